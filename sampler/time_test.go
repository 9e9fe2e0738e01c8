package sampler_test

import (
	"math"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

func timed[T blocks.Element](seeds sampler.Seeds, times []T, layers ...sampler.Layer) *source.Request {
	r := request(seeds, layers...)
	r.Seeds.Times, r.Sampling.Time = blocks.TensorOf(times), "t"
	return r
}

func TestAWindowHoldsItsStartButNotItsEnd(t *testing.T) {
	for _, times := range []blocks.Column{column[int64]("t", 9, 5, 1), column[float32]("t", 9, 5, 1), column[uint8]("t", 9, 5, 1)} {
		src := ofEdges(t, stars(1, 3, times))
		for window, want := range map[float64]string{4: "[1]", 3.5: "[]", 7.9: "[1]", 8: "[1 2]", 1e30: "[1 2]", math.Inf(1): "[1 2]"} {
			r := timed(sampler.Nodes(0), []int64{9}, sampler.Full())
			r.Sampling.TimeWindow = window
			equal(t, sample(t, src, r).Block(0).EdgeIDs, want)
			r.Sampling.TimeWindow, r.Layers[0] = 1, sampler.Fanout{K: sampler.All, TimeWindow: window}
			equal(t, sample(t, src, r).Block(0).EdgeIDs, want)
		}
	}
}

func TestAWindowDoesNotWrapAround(t *testing.T) {
	r := timed(sampler.Nodes(0), []int64{math.MinInt64 + 5}, sampler.Fanout{K: 1, TimeWindow: 100})
	equal(t, sample(t, ofEdges(t, stars(1, 1, column[int64]("t", math.MinInt64+1))), r).Block(0).EdgeIDs, "[0]")
}

func TestBadWindowsAreRefused(t *testing.T) {
	src := ofEdges(t, graph.EdgeData{Src: ints(1), Dst: ints(0), Columns: blocks.Columns{column[int64]("t", 1)}})
	own := sampler.Fanout{K: 1, TimeWindow: 2}
	for want, r := range map[string]*source.Request{
		"needs time":         request(sampler.Nodes(0), own),
		"time_window is -1":  timed(sampler.Nodes(0), []int64{3}, sampler.Fanout{TimeWindow: -1}),
		"time_window is NaN": timed(sampler.Nodes(0), []int64{3}, sampler.Fanout{TimeWindow: math.NaN()}),
		"window of its own":  timed(sampler.Nodes(0), []int64{3}, sampler.Func(func(node sampler.Node) error { return own.Sample(node.Chunk()) })),
	} {
		_, err := src.Sample(t.Context(), r)
		refused(t, err, want)
	}
}
