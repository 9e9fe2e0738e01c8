package expand

import (
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/hopfeed/internal/base/rawslice"
)

func TestRelabellingMatchesAMapWhileTheBaseWraps(t *testing.T) {
	r, list := rand.New(rand.NewPCG(1, 2)), nodeList{base: 1<<31 - 20_000}
	for round := range 60 {
		contexts := round % 3 // none and dense, none and hashed, or two
		list.start(nil, 3000*(1-min(contexts, 1)))
		known := map[[2]uint32]int32{}
		for range 3 {
			rows, of := make([]uint32, r.IntN(2000)), []uint32(nil)
			want := make([]int32, len(rows))
			for i := range rows {
				if rows[i] = r.Uint32N(3000); contexts == 2 {
					of = append(of, r.Uint32N(2))
				}
				node := [2]uint32{rows[i], contextAt(of, i)}
				if _, met := known[node]; !met {
					known[node] = int32(len(known))
				}
				want[i] = known[node]
			}
			got := make([]int32, len(rows))
			if err := list.add(t.Context(), got, rows, of); err != nil || !slices.Equal(got, want) || len(list.rows) != len(known) {
				t.Fatalf("round %d: the positions differ", round)
			}
		}
	}
	if list.base > 1<<30 {
		t.Error("the base never wrapped")
	}
}

func TestOneTreeMayHoldNearlyAllTheNodes(t *testing.T) {
	var list nodeList
	list.start(nil, 0)
	const nodes = cachedBuckets
	rows, contexts, got := make([]uint32, 2*nodes), make([]uint32, 2*nodes), make([]int32, 2*nodes)
	for i := range rows {
		rows[i] = uint32(i % nodes)
	}
	contexts[0], contexts[nodes] = 5000, 5000
	if err := list.add(t.Context(), got, rows, contexts); err != nil || !slices.Equal(got, rawslice.Cast[int32](rows)) {
		t.Errorf("the positions differ, or %v", err)
	}
}
