package sampler

import (
	"cmp"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/sample/draw"
)

// Padding gives every array with a row per node or edge a fixed length, and the batch masks that tell
// its own rows from the padding after them. A batch that does not fit is an error.
//
// With Edges, the padding edges lead to the last destination, so the sizes must leave one node spare.
// Without, a block has K edges for each destination, its own first: Indices is a matrix [NumDst, K].
type Padding struct {
	Seeds Sizes // one number: the distinct seeds
	// Nodes has a number for each layer, the nodes up to that hop; or one for LayoutSubgraph. Without
	// Edges it may be left out, for the most that the fan-outs can reach.
	Nodes Sizes
	Edges Sizes // by edge type: a number for each layer, or one for LayoutSubgraph
}

func (p *Padding) check(k *draw.Kernel, hops [][]draw.Rule, o *Options) error {
	if len(p.Seeds)+len(p.Nodes)+len(p.Edges) == 0 {
		return nil
	}
	lists := len(hops)
	if o.Layout == blocks.LayoutSubgraph {
		if lists = 1; len(p.Edges) == 0 {
			return fault.Invalidf("pad: the layout subgraph needs nodes and edges")
		}
	}
	err := checkSizes("pad: seeds", p.Seeds, k.Graph.NodeTypes, 1, k.Nodes)
	if len(p.Nodes)+len(p.Edges) > 0 {
		err = cmp.Or(err, checkSizes("pad: nodes", p.Nodes, k.Graph.NodeTypes, lists, k.Nodes))
	}
	if len(p.Edges) > 0 {
		err = cmp.Or(err, checkSizes("pad: edges", p.Edges, k.Graph.EdgeTypes, lists, k.Edges))
	}
	return err
}
