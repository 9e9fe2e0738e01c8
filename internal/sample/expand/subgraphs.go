package expand

import (
	"context"
	"slices"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/keyed"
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
	given := &x.seeding.given[0]
	for _, number := range numbers {
		if err := x.drawSubgraph(ctx, keyed.Key(x.rngSeed, subgraphDraws, uint64(number))); err != nil {
			return err
		}
		given.rows = append(given.rows, x.choosing.drawn.rows...)
	}
	slices.Sort(given.rows)
	given.rows = slices.Compact(given.rows)
	return nil
}

// drawnNodes is a subgraph of GraphSAINT's while it is drawn.
type drawnNodes struct {
	rows     []uint32 // with repeats
	contexts []uint64
	ends     [2][]uint32 // by the direction in which they look for the other end
}

func (x *expansion) drawSubgraph(ctx context.Context, key uint64) error {
	chooser, d, random := &x.request.Choose, &x.choosing.drawn, keyed.Stream(key)
	pools, err := x.saintPools(ctx)
	if err != nil {
		return err
	}
	d.rows, d.contexts, d.ends = d.rows[:0], d.contexts[:0], [2][]uint32{d.ends[0][:0], d.ends[1][:0]}
	in, out := pools[graph.In], pools[graph.Out]
	inMass, outMass := in.mass(in.count), out.mass(out.count)
	for i := 0; i < chooser.Draws && inMass+outMass > 0; i++ {
		if point := random.Below(inMass + outMass); point < inMass {
			d.ends[graph.In] = append(d.ends[graph.In], in.at(in.count, point))
		} else {
			d.ends[graph.Out] = append(d.ends[graph.Out], out.at(out.count, point-inMass))
		}
		d.contexts = append(d.contexts, uint64(i))
	}
	for side, rows := range d.ends {
		direction, steps := graph.Direction(side), chooser.Length
		if chooser.Method == sampler.SAINTEdge {
			steps = 1
		} else if chooser.Method == sampler.SAINTWalk {
			direction = x.request.Path.Direction
		}
		rule, err := x.rule(0, draw.Fanout{K: 1, Direction: direction}, x.request.Filter())
		if err != nil {
			return err
		}
		first := len(d.rows)
		d.rows = append(d.rows, rows...)
		for step := 0; step < steps && first < len(d.rows); step++ {
			rows = d.rows[first:]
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
