package expand

import (
	"context"
	"math/bits"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/bitset"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/sampler"
)

// listSubgraphs lists the nodes of the subgraphs that a request numbers, as its seeds.
func (x *expansion) listSubgraphs(ctx context.Context) error {
	chooser, numbers := &x.request.Choose, x.seeds.Subgraphs
	if chooser.Method == sampler.ClusterGCN {
		return x.listClusters(ctx)
	}
	if chooser.Coverage > 0 && len(numbers) > 1 {
		return fault.Invalidf("choose: coverage normalizes one subgraph, but the batch has %d; use a batch size of 1", len(numbers))
	}
	if len(numbers) > x.Limits.Seeds/chooser.Draws/(1+max(chooser.Length, 1)) {
		return x.TooManySeeds()
	}
	d := &x.choosing.drawn
	d.chosen = rawslice.Resize(d.chosen, (x.Graph.NodeTypes[0].Count+63)/64)
	clear(d.chosen)
	for _, number := range numbers {
		if err := x.drawSubgraph(ctx, keyed.Key(x.rngSeed, subgraphDraws, uint64(number))); err != nil {
			return err
		}
		for _, row := range d.rows {
			d.chosen.Add(uint64(row))
		}
	}
	given := &x.seeding.given[0]
	for i, word := range d.chosen {
		for ; word != 0; word &= word - 1 {
			given.rows = append(given.rows, uint32(64*i+bits.TrailingZeros64(word)))
		}
	}
	return nil
}

// drawnNodes is a subgraph of GraphSAINT's while it is drawn.
type drawnNodes struct {
	rows     []uint32 // with repeats
	contexts []uint64
	points   [2][]uint64 // by pool
	chosen   bitset.Set  // by row, for all the batch's subgraphs
}

func (x *expansion) drawSubgraph(ctx context.Context, key uint64) error {
	chooser, d, random := &x.request.Choose, &x.choosing.drawn, keyed.Stream(key)
	pools, err := x.saintPools(ctx)
	if err != nil {
		return err
	}
	d.rows, d.contexts, d.points = d.rows[:0], d.contexts[:0], [2][]uint64{d.points[0][:0], d.points[1][:0]}
	inMass := pools[graph.In].mass(pools[graph.In].count)
	all := inMass + pools[graph.Out].mass(pools[graph.Out].count)
	for i := 0; i < chooser.Draws && all > 0; i++ {
		if point := random.Below(all); point < inMass {
			d.points[graph.In] = append(d.points[graph.In], point)
		} else {
			d.points[graph.Out] = append(d.points[graph.Out], point-inMass)
		}
		d.contexts = append(d.contexts, uint64(i))
	}
	for side, points := range d.points {
		direction, steps := graph.Direction(side), chooser.Length
		switch chooser.Method {
		case sampler.SAINTEdge:
			steps = 1
		case sampler.SAINTWalk:
			direction = x.request.Path.Direction
		}
		rule, err := x.rule(0, draw.Fanout{K: 1, Direction: direction}, x.request.Filter())
		if err != nil {
			return err
		}
		first := len(d.rows)
		d.rows = rawslice.Extend(d.rows, first+len(points))
		pools[side].atAll(d.rows[first:], points)
		for step := 0; step < steps && first < len(d.rows); step++ {
			rows := d.rows[first:]
			picks, err := x.pickFor(ctx, draw.Ask{Rule: rule, RNGSeed: key, Hop: step, Rows: rows, Contexts: d.contexts[:len(rows)]})
			if err != nil {
				return err
			}
			first, d.rows = len(d.rows), append(d.rows, picks.Rows...)
		}
	}
	return nil
}

type saintKey struct {
	method string
	hidden draw.Hidden
}

// saintPools returns the nodes that GraphSAINT starts from. Only the method of edges has some for the
// direction In: an edge is drawn in proportion to 1/out-degree + 1/in-degree by drawing one of all the
// lists that are not empty, and then one of its edges.
func (x *expansion) saintPools(ctx context.Context) ([2]*candidates, error) {
	t, method := x.Graph.EdgeTypes[0], x.request.Choose.Method
	return x.starts.Get(saintKey{method, draw.HiddenOf(t, x.request.Hide)}, func() (pools [2]*candidates, _ error) {
		pools = [2]*candidates{{}, {}}
		for side, pool := range pools {
			if side == int(graph.In) && method != sampler.SAINTEdge {
				continue
			}
			degrees, err := visibleDegrees(ctx, t, graph.Direction(side), x.request.Hide)
			if err != nil {
				return pools, err
			}
			for row, degree := range degrees {
				if method == sampler.SAINTEdge && degree == 0 || t.Src.Removed(uint32(row)) {
					continue
				}
				if method == sampler.SAINTNode {
					pool.sums = append(pool.sums, pool.mass(pool.count)+uint64(max(degree, 1)))
				}
				pool.order, pool.count = append(pool.order, uint32(row)), pool.count+1
			}
		}
		return pools, nil
	})
}
