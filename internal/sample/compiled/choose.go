package compiled

import (
	"cmp"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/sampler"
)

// Imply sets the options that a chooser stands for, and its defaults.
func Imply(o *sampler.Options) {
	switch c := &o.Choose; c.Method {
	case "", sampler.PinSAGE:
	case sampler.PPR:
		c.Alpha, c.Epsilon = cmp.Or(c.Alpha, 0.15), cmp.Or(c.Epsilon, 1e-4)
	case sampler.ShaDow:
		o.Layout, o.Induced, o.Disjoint = blocks.LayoutSubgraph, true, o.Disjoint || !c.Shared
	default:
		o.Layout, o.Induced = blocks.LayoutSubgraph, true
	}
}

// Ranks reports whether a chooser ranks other nodes to be each node's neighbours.
func Ranks(o *sampler.Options) bool {
	return o.Choose.Method == sampler.PPR || o.Choose.Method == sampler.PinSAGE
}

// WeighsEdges reports whether a batch's edges have Weights.
func WeighsEdges(o *sampler.Options) bool { return Ranks(o) && !o.Induced || WeighsNodes(o) }

// WeighsNodes reports whether a batch's nodes have Weights.
func WeighsNodes(o *sampler.Options) bool { return o.Choose.Coverage > 0 }

// Path is the edge types that a chooser walks along, which end at the node type where they start.
type Path struct {
	Types     []*graph.EdgeType
	Direction graph.Direction
	Home      *graph.NodeType
}

// ResolvePath sets Path, if the chooser walks.
func (r *Request) ResolvePath() error {
	if !Ranks(&r.Options) && r.Choose.Method != sampler.SAINTWalk {
		return nil
	}
	names, p := r.Choose.Metapath, &r.Path
	if len(names) == 0 {
		names = []string{""}
	}
	if p.Direction = graph.Out; r.Choose.Backward {
		p.Direction = graph.In
	}
	for _, name := range names {
		t, err := r.Graph.EdgeType(name)
		if err != nil {
			return fault.Invalidf("choose: metapath: %w", err)
		}
		p.Types = append(p.Types, t)
	}
	for i, t := range p.Types {
		next := p.Types[(i+1)%len(p.Types)]
		_, end := t.Ends(p.Direction)
		if p.Home, _ = next.Ends(p.Direction); end != p.Home {
			return fault.Invalidf("choose: metapath: %q leads to %q, where %q does not start", t, end, next)
		}
	}
	return nil
}

// Relation returns the node sets that an edge type's messages flow between, in a hop that follows it in
// some direction. Ranked neighbours are listed under the first edge type of their path.
func (r *Request) Relation(t *graph.EdgeType, direction graph.Direction) blocks.Relation {
	owners, neighbors := t.Ends(direction)
	if Ranks(&r.Options) && !r.Induced && t == r.Path.Types[0] {
		owners, neighbors = r.Path.Home, r.Path.Home
	}
	return blocks.Relation{Type: t.Name, Src: neighbors.Index, Dst: owners.Index}
}
