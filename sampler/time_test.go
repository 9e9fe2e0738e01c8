package sampler_test

import (
	"math"
	"slices"
	"testing"
	"time"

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

func TestUnderCausalANeighbourGoesOnWithItsEdgesTime(t *testing.T) {
	const a, b, c = 1, 0, 2
	src := ofEdges(t, graph.EdgeData{Src: ints(a, c, c), Dst: ints(b, a, a), Columns: blocks.Columns{column[int64]("t", 8, 3, 9)}})
	r := timed(sampler.Nodes(b), []int64{10}, sampler.Full(), sampler.Full())
	r.Sampling.Layout = blocks.LayoutSubgraph
	equal(t, sample(t, src, r).Subgraph[0].EdgeIDs, "[0 1 2]")
	r.Sampling.Causal = true
	batch := sample(t, src, r)
	equal(t, []any{batch.Subgraph[0].EdgeIDs, batch.Nodes().Times.Float32s()}, "[[0 1] [10 8 3]]")
}

func TestHistoricalNegativesFollowTheSourcesPastEdges(t *testing.T) {
	src := ofEdges(t, graph.EdgeData{Src: ints(0, 0, 0, 0, 0, 5), Dst: ints(1, 2, 2, 3, 4, 0), Columns: blocks.Columns{column[int64]("t", 1, 2, 3, 4, 9, 9)}})
	negatives := func(from, to int64) map[int64]int {
		pairs := &sampler.Pairs{Src: ints(slices.Repeat([]int64{from}, 3000)...), Dst: ints(slices.Repeat([]int64{to}, 3000)...)}
		r := timed(sampler.Seeds{Pairs: pairs}, slices.Repeat([]int64{9}, 3000))
		r.Sampling.Negatives = sampler.Negatives{Count: 2, Historical: true}
		batch, counts := sample(t, src, r), map[int64]int{}
		for pair := range slices.Chunk(batch.Pairs.Negative, 2) {
			counts[batch.Nodes().IDs.Ints[pair[1]]]++
		}
		return counts
	}
	fits(t, negatives(0, 3), map[int64]float64{1: 1. / 3, 2: 2. / 3})
	fits(t, negatives(5, 0), map[int64]float64{1: .2, 2: .2, 3: .2, 4: .2, 5: .2})
}

func TestDatesAreRefusedForAColumnOfPlainNumbers(t *testing.T) {
	r := request(sampler.Nodes(0).At(time.Now()), sampler.Full())
	r.Sampling.Time = "t"
	_, err := ofEdges(t, stars(1, 1, column[int64]("t", 1))).Sample(t.Context(), r)
	refused(t, err, "seed_times", `"t" is not known to hold dates`)
}
