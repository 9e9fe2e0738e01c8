package expand

import (
	"context"
	"fmt"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/sample/compiled"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/sampler"
)

// coverage counts in how many of some subgraphs each node and each edge is.
type coverage struct {
	subgraphs    int
	population   int      // the nodes that are not removed
	nodes, edges []uint32 // by row, and by edge id
}

type coverageKey struct {
	method, hide            string
	version                 int64
	draws, length, coverage int
	backward                bool
}

const maxCoverageSubgraphs = 1 << 20

// normalize gives a subgraph of GraphSAINT's the weights that make its loss and its messages unbiased.
//
// Every count includes the subgraph at hand. That keeps a count from being 0, and the inverse of a small
// count from being too large on average.
func (x *expansion) normalize(ctx context.Context) error {
	c, request := &x.request.Choose, *x.request
	key := coverageKey{c.Method, fmt.Sprintf("%q", request.Hide), x.Graph.Version(), c.Draws, c.Length, c.Coverage, c.Backward}
	e := x.Expander
	request.Hide = slices.Clone(request.Hide) // the caller may have gone before it is read
	seen, err := x.coverages.get(ctx, x.picker, key, "GraphSAINT's normalization", func(ctx context.Context, picker draw.Picker) (*coverage, error) {
		return e.cover(ctx, picker, &request)
	})
	if err != nil {
		return err
	}
	set, list, rows := &x.batch.NodeSets[0], &x.batch.Subgraph[0], x.nodes[0].rows
	set.Weights, list.Weights = rawslice.Resize(set.Weights, len(rows)), rawslice.Resize(list.Weights, len(list.Targets))
	for i, row := range rows {
		set.Weights[i] = float32(float64(seen.subgraphs+1) / float64(seen.nodes[row]+1) / float64(seen.population))
	}
	for i, target := range list.Targets {
		list.Weights[i] = float32(seen.nodes[rows[target]]+1) / float32(seen.edges[list.EdgeIDs[i]]+1)
	}
	return nil
}

// cover draws subgraphs until they have the request's coverage. They are the same for every rng_seed.
func (e *Expander) cover(ctx context.Context, picker draw.Picker, request *compiled.Request) (*coverage, error) {
	t, batch := e.Graph.EdgeTypes[0], new(blocks.Batch)
	seen := &coverage{nodes: make([]uint32, t.Dst.Count), edges: make([]uint32, t.Count)}
	for row := range uint32(t.Dst.Count) {
		if !t.Dst.Removed(row) {
			seen.population++
		}
	}
	missing := request.Choose.Coverage * seen.population
	for request.Choose.Coverage = 0; missing > 0; seen.subgraphs++ {
		if seen.subgraphs == maxCoverageSubgraphs {
			return nil, fault.Invalidf("choose: %d subgraphs do not reach the coverage; lower it, or raise draws", seen.subgraphs)
		}
		if err := e.Expand(ctx, picker, request, sampler.Subgraphs(1), keyed.Key(coverageDraws, uint64(seen.subgraphs)), 0, batch); err != nil {
			return nil, err
		}
		rows, list := batch.Nodes().Rows, &batch.Subgraph[0]
		if missing -= len(rows); len(rows) == 0 {
			break
		}
		for _, row := range rows {
			seen.nodes[row]++
		}
		for i, id := range list.EdgeIDs {
			if t.Reverse != t || list.Sources[i] <= list.Targets[i] { // an undirected edge is there both ways
				seen.edges[id]++
			}
		}
	}
	return seen, nil
}
