package sampler

import (
	"slices"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/keyed"
)

// hiddenKey stands for the splits of one edge type that a request hides.
type hiddenKey struct {
	edges  *graph.EdgeType
	splits uint64 // 0 if none
}

// eachHidden visits the named splits of t, and those of its reverse, whose edges are the same.
func eachHidden(t *graph.EdgeType, names []string, visit func(number int, split *graph.Split)) {
	for side, owner := range [...]*graph.EdgeType{t, t.Reverse} {
		for i := 0; owner != nil && i < len(owner.Splits); i++ {
			if split := owner.Splits[i]; slices.ContainsFunc(names, split.Called) {
				visit(2*i+side, split)
			}
		}
	}
}

func hiddenOf(t *graph.EdgeType, names []string) (key hiddenKey) {
	eachHidden(t, names, func(number int, _ *graph.Split) {
		key = hiddenKey{t, keyed.With(key.splits, uint64(number)) | 1}
	})
	return key
}

func (e *Engine) hiddenEdges(key hiddenKey, names []string) bitset {
	hidden, _ := e.hidden.get(key, func() (bitset, error) {
		hidden := newBitset(key.edges.Count + 1)
		eachHidden(key.edges, names, func(_ int, split *graph.Split) {
			for _, id := range split.EdgeIDs {
				hidden.add(uint64(id))
			}
		})
		return hidden, nil
	})
	return hidden
}

func (e *Engine) checkHide(names []string) error {
	for i, name := range names {
		if slices.ContainsFunc(e.graph.EdgeTypes, func(t *graph.EdgeType) bool { return hiddenOf(t, names[i:i+1]).splits != 0 }) {
			continue
		}
		if _, err := e.graph.Splits(name); err != nil {
			return fault.Invalidf("hide: %w", err)
		}
		return fault.Invalidf("hide: split %q lists nodes, and only edges can be hidden", name)
	}
	return nil
}
