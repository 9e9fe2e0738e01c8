package plan

import (
	"context"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/sampler"
)

// cutByEdges gives every rank as many steps as the neediest one.
func (p *Plan) cutByEdges(ctx context.Context, g *graph.Graph, layers []sampler.Layer, teams teams) error {
	costs, err := seedCosts(ctx, g, p.seeds, layers)
	if err != nil {
		return err
	}
	for rank := range p.settings.WorldSize {
		p.steps = max(p.steps, len(p.cut(teams.shareOf(rank), costs, 0))-1)
	}
	fewest, _ := teams.extremes()
	p.cuts = p.cut(p.share, costs, p.steps)
	return checkSteps(fewest, p.steps)
}

// cut fills each batch as far as the bounds allow, but keeps back a seed for each remaining step.
func (p *Plan) cut(s share, costs []int64, steps int) []int {
	cuts, count := []int{0}, s.len()
	var load int64
	for turn := range count {
		cost, seeds := costs[s.team.input(s.place(turn))], turn-cuts[len(cuts)-1]
		full := load+cost > p.settings.BatchEdges || seeds == p.settings.BatchSize
		if seeds > 0 && (full || count-turn <= steps-len(cuts)) {
			cuts, load = append(cuts, turn), 0
		}
		load += cost
	}
	return append(cuts, count)
}

// seedCosts returns, for each seed, one more than the edges that it can get.
func seedCosts(ctx context.Context, g *graph.Graph, seeds sampler.Seeds, layers []sampler.Layer) ([]int64, error) {
	if seeds.Pairs != nil || len(layers) != 1 || !sampler.Portable(layers[0]) {
		return nil, fault.Invalidf("batches bounded by edges need nodes as seeds and exactly one layer, of a built-in sampler")
	}
	type lists struct {
		fanout  sampler.Fanout
		degrees []uint32
	}
	byOwner := make([][]lists, len(g.NodeTypes))
	for _, t := range g.EdgeTypes {
		fanout := fanoutOf(layers[0], t)
		degrees, err := t.DegreesContext(ctx, fanout.Direction)
		if err != nil {
			return nil, err
		}
		owners, _ := t.Ends(fanout.Direction)
		byOwner[owners.Index] = append(byOwner[owners.Index], lists{fanout, degrees})
	}
	costs := make([]int64, 0, seeds.Len())
	err := seeds.Rows(g, func(t *graph.NodeType, row uint32) {
		cost := int64(1)
		for _, l := range byOwner[t.Index] {
			if row != blocks.NoRow {
				cost += mostEdges(l.fanout, int64(l.degrees[row]))
			}
		}
		costs = append(costs, cost)
	})
	return costs, err
}

// fanoutOf leaves it to the sampler to refuse a type without a fan-out.
func fanoutOf(layer sampler.Layer, t *graph.EdgeType) sampler.Fanout {
	if byType, ok := layer.(sampler.ByType); ok {
		if layer = byType.Types[t.Name]; layer == nil {
			layer = byType.Default
		}
	}
	fanout, _ := layer.(sampler.Fanout)
	fanout.Direction = min(fanout.Direction, graph.Out)
	return fanout
}

func mostEdges(f sampler.Fanout, degree int64) int64 {
	switch {
	case f.K < 0 || degree == 0:
		return degree
	case f.Replace:
		return min(int64(f.K), 1<<32)
	default:
		return min(int64(f.K), degree)
	}
}
