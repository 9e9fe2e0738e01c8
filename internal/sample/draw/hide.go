package draw

import (
	"slices"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/bitset"
	"example.com/hopfeed/internal/base/keyed"
)

// Hidden stands for the splits of one edge type that a request hides.
type Hidden struct {
	edges  *graph.EdgeType
	splits uint64 // 0 if none
}

// EachHidden visits the named splits of t, and those of its reverse, whose edges are the same.
func EachHidden(t *graph.EdgeType, names []string, visit func(number int, split *graph.Split)) {
	for side, owner := range [...]*graph.EdgeType{t, t.Reverse} {
		for i := 0; owner != nil && i < len(owner.Splits); i++ {
			if split := owner.Splits[i]; slices.ContainsFunc(names, split.Called) {
				visit(2*i+side, split)
			}
		}
	}
}

// HiddenOf returns the named splits of t, as a value that can be compared.
func HiddenOf(t *graph.EdgeType, names []string) (key Hidden) {
	EachHidden(t, names, func(number int, _ *graph.Split) {
		key = Hidden{t, keyed.With(key.splits, uint64(number)) | 1}
	})
	return key
}

func (k *Kernel) hiddenEdges(key Hidden, names []string) bitset.Set {
	hidden, _ := k.hidden.Get(key, func() (bitset.Set, error) {
		hidden := bitset.New(key.edges.Count + 1)
		EachHidden(key.edges, names, func(_ int, split *graph.Split) {
			for _, id := range split.EdgeIDs {
				hidden.Add(uint64(id))
			}
		})
		return hidden, nil
	})
	return hidden
}
