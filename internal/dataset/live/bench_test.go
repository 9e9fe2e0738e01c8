//go:build unix

package live_test

import (
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/internal/dataset/live"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/test/harness"
)

// BenchmarkATenthMoreEdges times one worker before and after compaction, for profiling. HOPFEED_BENCH
// names a data set without edge columns.
func BenchmarkATenthMoreEdges(b *testing.B) {
	dir := os.Getenv("HOPFEED_BENCH")
	if dir == "" {
		dir = harness.Generate(b, generate.Options{Nodes: 200_000})
	}
	f, r := open(b, dir, live.Options{Keep: time.Hour}, source.Options{}), rand.New(rand.NewPCG(1, 1))
	imported := harness.Open(b, dir)
	ends := imported.EdgeTypes[0].Lists(graph.In, 0).Neighbors
	someEnds := func(count int) (ids blocks.IDs) {
		for range count {
			ids.Ints = append(ids.Ints, imported.NodeTypes[0].ID(ends[r.IntN(len(ends))]))
		}
		return ids
	}
	var applying time.Duration
	for range len(ends) / 10 / 10_000 {
		u := graph.Update{Edges: []graph.EdgeUpdate{{Src: someEnds(10_000), Dst: someEnds(10_000)}}}
		started := time.Now()
		f.apply(u)
		applying += time.Since(started)
	}
	b.Logf("applied in %v, in %d MB", applying, f.Stats().Memory>>20)
	sample := func(name string, version int64) {
		f.read(version, func(src *source.Source) {
			request := &source.Request{Layers: []sampler.Layer{sampler.Fixed(15), sampler.Fixed(10), sampler.Fixed(5)}}
			next := func() {
				request.Seeds, request.RNGSeed = sampler.Nodes(someEnds(1024).Ints...), r.Uint64()
				must(src.Sample(b.Context(), request))(b).Release()
			}
			b.Run(name, func(b *testing.B) {
				for range 20 {
					next()
				}
				for b.Loop() {
					next()
				}
			})
		})
	}
	sample("imported", 0)
	sample("appended", live.Latest)
	sample("pinned", f.Stats().Version/2)
	started := time.Now()
	f.compact()
	b.Logf("compacted in %v", time.Since(started))
	sample("compacted", live.Latest)
	sample("older than the compaction", f.Stats().Version/2)
}
