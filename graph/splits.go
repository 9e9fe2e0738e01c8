package graph

// Split is a named list of nodes or of edges. Exactly one of Nodes and Edges is set.
type Split struct {
	Name  string
	Nodes *NodeType
	Rows  []uint32 // of the nodes

	Edges    *EdgeType
	EdgeIDs  []int64
	Src, Dst []uint32 // the rows of each edge's ends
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
