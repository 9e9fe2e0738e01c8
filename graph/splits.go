package graph

import "example.com/hopfeed/blocks"

// Split is a named list of nodes or of edges. Exactly one of Nodes and Edges is set.
type Split struct {
	Name  string
	Nodes *NodeType
	Rows  []uint32 // of the nodes; one may come many times
	// Times, which may be nil, and Labels have a row for each of Rows.
	Times  *SplitColumn
	Labels []*SplitColumn

	Edges    *EdgeType
	EdgeIDs  []int64
	Src, Dst []uint32 // the rows of each edge's ends
}

// SplitColumn is a value for each entry of a split. It is at hand whichever parts are.
type SplitColumn struct {
	Name    string
	Kind    Kind
	Classes []string // as in [Column]
	blocks.Tensor
}

// Label returns the split's label called name, or nil.
func (s *Split) Label(name string) *SplitColumn {
	for _, label := range s.Labels {
		if label.Name == name {
			return label
		}
	}
	return nil
}

// String returns the name with its type, as in "user:train".
func (s *Split) String() string {
	if s.Nodes != nil {
		return qualified(s.Nodes.Name, s.Name)
	}
	return qualified(s.Edges.Name, s.Name)
}

// Called reports whether name is the split's, bare or with its type.
func (s *Split) Called(name string) bool {
	if s.Nodes != nil {
		return called(name, s.Nodes.Name, s.Name)
	}
	return called(name, s.Edges.Name, s.Name)
}

// Splits is NodeColumns for splits, of nodes and of edges.
func (g *Graph) Splits(name string) ([]*Split, error) {
	var all []*Split
	for _, t := range g.NodeTypes {
		all = append(all, t.Splits...)
	}
	for _, t := range g.EdgeTypes {
		all = append(all, t.Splits...)
	}
	return matching(all, "split", name)
}
