package server

import (
	"encoding/json"
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/net/wire/wiretest"
)

func TestKeysMayComeBackAsJavaScriptHasThem(t *testing.T) {
	s := start(t, Config{Data: wiretest.Plain(1).Save(t)})
	const request = `{"seeds": [8, 3, 5], "rng_seed": 1, "fanouts": [{"sampler": "caller"}]`
	listing := s.expect(200, "", "POST /sample", request+"}").body
	answer := func(keys any) string {
		text, _ := json.Marshal(keys)
		return s.expect(200, "", "POST /sample", request+`, "picks": [[{"keys": `+string(text)+`, "indptr": [0, 1, 1, 2], "positions": [0, 0]}]]}`).body
	}
	var exact struct{ Frontiers []struct{ Keys []uint64 } }
	var rounded struct{ Frontiers []struct{ Keys []float64 } }
	if err := errors.Join(json.Unmarshal([]byte(listing), &exact), json.Unmarshal([]byte(listing), &rounded)); err != nil {
		t.Fatal(err)
	}
	if want, got := answer(exact.Frontiers[0].Keys), answer(rounded.Frontiers[0].Keys); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAListingOfAHubIsMeasuredBeforeItIsCopied(t *testing.T) {
	const leaves = 100_000
	sources := make([]int64, leaves)
	for i := range sources {
		sources[i] = int64(i + 1)
	}
	star := wiretest.Fixture{Data: graph.Data{Edges: []graph.EdgeData{{Src: blocks.IDs{Ints: sources}, Dst: blocks.IDs{Ints: make([]int64, leaves)}}}}}
	s := start(t, Config{Data: star.Save(t), MemoryBudget: 1 << 30})
	trees := func(n int) string {
		return `{"seeds": [0` + strings.Repeat(",0", n-1) + `], "disjoint": true, "fanouts": [{"sampler": "caller"}]}`
	}
	var listing struct{ Frontiers []struct{ Neighbors []int64 } }
	if err := json.Unmarshal([]byte(s.expect(200, "", "POST /sample", trees(2)).body), &listing); err != nil ||
		!slices.Equal(listing.Frontiers[0].Neighbors, slices.Concat(sources, sources)) {
		t.Errorf("the listing is wrong: %v", err)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	s.expect(413, "--memory-budget", "POST /sample", trees(300))
	s.expect(413, "--max-edges", "POST /sample", trees(30_000))
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 64<<20 {
		t.Errorf("two refusals took %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}
