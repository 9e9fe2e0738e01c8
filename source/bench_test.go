package source_test

import (
	"math/rand/v2"
	"os"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/test/harness"
)

// BenchmarkSample times one worker, for profiling. HOPFEED_BENCH names the data set to use.
func BenchmarkSample(b *testing.B) {
	dir := os.Getenv("HOPFEED_BENCH")
	if dir == "" {
		dir = harness.Generate(b, generate.Options{Nodes: 200_000, Weights: true, Times: true})
	}
	src := open(b, harness.Open(b, dir), source.Options{})
	train, err := sampler.Split("train").Resolve(src.Graph())
	if err != nil {
		b.Fatal(err)
	}
	for _, c := range []struct {
		name    string
		fanout  sampler.Fanout
		request source.Request
	}{
		{name: "plain"},
		{name: "features", request: source.Request{Features: []string{"feat"}}},
		{name: "half", request: source.Request{Features: []string{"feat"}, Half: true}},
		{name: "subgraph", request: source.Request{Sampling: sampler.Options{Layout: blocks.LayoutSubgraph}}},
		{name: "disjoint", request: source.Request{Sampling: sampler.Options{Disjoint: true}}},
		{name: "labor", fanout: sampler.Fanout{Sampler: sampler.Labor}},
		{name: "weighted", fanout: sampler.Fanout{Weight: "weight"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			for _, c.fanout.K = range []int{15, 10, 5} {
				c.request.Layers = append(c.request.Layers, c.fanout)
			}
			if err := src.Check(&c.request); err != nil {
				b.Skip(err)
			}
			indexes, r := make([]int64, 1024), rand.New(rand.NewPCG(1, 1))
			b.ReportAllocs()
			for b.Loop() {
				for i := range indexes {
					indexes[i] = r.Int64N(int64(train.Len()))
				}
				train.Take(indexes, &c.request.Seeds)
				c.request.RNGSeed++
				batch, err := src.Sample(b.Context(), &c.request)
				if err != nil {
					b.Fatal(err)
				}
				batch.Release()
			}
		})
	}
}
