package compiled

import (
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/sample/draw"
)

// Shape is the sizes that every batch of a request is padded to.
type Shape struct {
	Nodes [][]int // the seeds, then the nodes up to each hop or of the subgraph; by node type
	Edges [][]int // for each hop, or for the subgraph; by edge type
	Dense bool    // each destination has the same number of edges
}

// ResolveShape sets Shape, if the request pads. Its sizes have passed sampler.Compile.
func (r *Request) ResolveShape(limits *draw.Limits) error {
	if len(r.Pad.Seeds) == 0 {
		return nil
	}
	s, lists := &Shape{Nodes: [][]int{nil}, Dense: len(r.Pad.Edges) == 0}, len(r.Hops)
	if r.Layout == blocks.LayoutSubgraph {
		lists = 1
	}
	for _, t := range r.Graph.NodeTypes {
		s.Nodes[0] = append(s.Nodes[0], r.Pad.Seeds.Of(t.Name)[0])
	}
	total := 0
	for hop := range lists {
		nodes, edges := slices.Clone(s.Nodes[hop]), make([]int, len(r.Graph.EdgeTypes))
		for i, t := range r.Graph.EdgeTypes {
			if !s.Dense {
				edges[i] = r.Pad.Edges.Of(t.Name)[hop]
			} else if k := r.slots(hop, t); k < 0 || r.Hops[hop][i].Custom != nil {
				return fault.Invalidf("pad: without edges, each fan-out must be a number from 0 up")
			} else {
				relation := r.Relation(t, r.Hops[hop][i].Direction)
				edges[i] = min(k, limits.Edges+1) * s.Nodes[hop][relation.Dst]
				nodes[relation.Src] += edges[i]
			}
			if total += edges[i]; total > limits.Edges {
				return limits.TooManyEdges()
			}
		}
		for i, t := range r.Graph.NodeTypes {
			if len(r.Pad.Nodes) > 0 {
				nodes[i] = r.Pad.Nodes.Of(t.Name)[hop]
			}
			if nodes[i] < s.Nodes[hop][i] {
				return fault.Invalidf("pad: nodes counts the seeds and all hops so far, so it cannot fall from %d to %d", s.Nodes[hop][i], nodes[i])
			}
		}
		if Sum(nodes) > limits.Nodes {
			return limits.TooManyNodes()
		}
		s.Nodes, s.Edges = append(s.Nodes, nodes), append(s.Edges, edges)
	}
	r.Shape = s
	return nil
}

// slots returns the most edges of a type that a hop gives one node.
func (r *Request) slots(hop int, t *graph.EdgeType) int {
	if Ranks(&r.Options) && t != r.Path.Types[0] {
		return 0
	}
	return r.Hops[hop][t.Index].K
}

// Sum adds up the sizes of all types.
func Sum(sizes []int) (total int) {
	for _, size := range sizes {
		total += size
	}
	return total
}
