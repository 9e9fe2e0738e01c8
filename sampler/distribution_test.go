package sampler_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

// successive returns the exact chance of each subset under k draws by the remaining weights.
func successive(weights []float64, k int) map[string]float64 {
	subsets := map[string]float64{}
	var draw func(taken []int64, p float64)
	draw = func(taken []int64, p float64) {
		left := 0.0
		for i, weight := range weights {
			if !slices.Contains(taken, int64(i)) {
				left += weight
			}
		}
		if len(taken) == k || left == 0 {
			subsets[fmt.Sprint(slices.Sorted(slices.Values(taken)))] += p
			return
		}
		for i, weight := range weights {
			if next := p * weight / left; next > 1e-9 && !slices.Contains(taken, int64(i)) {
				draw(append(slices.Clone(taken), int64(i)), next)
			}
		}
	}
	draw(nil, 1)
	return subsets
}

func subsetCounts(picks [][]int64) map[string]int {
	counts := map[string]int{}
	for _, subset := range picks {
		counts[fmt.Sprint(subset)]++
	}
	return counts
}

func TestEverySubsetIsEquallyLikely(t *testing.T) {
	for _, c := range []struct{ degree, k int }{{4, 2}, {7, 3}, {6, 5}} {
		src, ones := ofEdges(t, stars(1, c.degree)), slices.Repeat([]float64{1}, c.degree)
		fits(t, subsetCounts(draws(t, src, sampler.Fixed(c.k), 60_000)), successive(ones, c.k))
		fits(t, subsetCounts(draws(t, src, sampler.Fanout{K: c.k, Sampler: sampler.Labor}, 10_000)), successive(ones, c.k))
	}
}

func TestTheStatisticsCatchABiasedSampler(t *testing.T) {
	biased := sampler.Func(func(node sampler.Node) error {
		first := node.Rand().IntN(4)
		node.Pick(first)
		node.Pick((first + 1 + node.Rand().IntN(25)%3) % 4) // 9, 8 and 8 in 25
		return nil
	})
	if p := chance(subsetCounts(draws(t, ofEdges(t, stars(1, 4)), biased, 60_000)), successive([]float64{1, 1, 1, 1}, 2)); p > 1e-4 {
		t.Errorf("the bias passed with p = %g", p)
	}
}

func TestEveryPositionOfAHubIsEquallyLikely(t *testing.T) {
	for _, c := range []struct {
		degree, draws int
		layer         sampler.Fanout
	}{{40_000, 50_000, sampler.Fixed(10)}, {2000, 1000, sampler.Fixed(100)}, {2000, 5000, sampler.Fanout{K: 10, Replace: true}}} {
		counts := map[int64]int{}
		for _, picks := range draws(t, ofEdges(t, stars(1, c.degree)), c.layer, c.draws) {
			for _, id := range picks {
				counts[id]++
			}
		}
		fits(t, counts, evenly(c.degree))
		if counts[0] == 0 || counts[int64(c.degree-1)] == 0 {
			t.Errorf("%+v never drew the first or the last edge", c.layer)
		}
	}
}

func TestDrawsAreIndependentBetweenNodesHopsAndBatches(t *testing.T) {
	src := ofEdges(t, stars(2, 5))
	nodes, hops, batches := map[int64]int{}, map[int64]int{}, map[int64]int{}
	var before int64
	for seed := range uint64(6000) {
		r := request(sampler.Nodes(0, -1), sampler.Fixed(1), sampler.Fixed(1))
		r.RNGSeed = seed
		batch := sample(t, src, r)
		first := batch.Block(1).EdgeIDs[0]
		nodes[5*first+batch.Block(1).EdgeIDs[1]%5]++
		hops[5*first+batch.Block(0).EdgeIDs[0]]++
		if seed%2 == 1 {
			batches[5*first+before]++
		}
		before = first
		batch.Release()
	}
	for _, counts := range []map[int64]int{nodes, hops, batches} {
		fits(t, counts, evenly(25))
	}
}

func TestWeightedDrawsAreSuccessive(t *testing.T) {
	long := make([]float64, 50) // spans three marks and a tail
	long[0], long[15], long[16], long[31], long[40], long[49] = 1, 2, 3, 1, 5, 2
	for _, c := range []struct {
		weights []float64
		k       int
	}{{[]float64{0, 1, 0, 3}, 1}, {[]float64{1, 2, 3, 4, 0.5}, 3}, {long, 1}, {long, 3}, {[]float64{1, 1e30, 2, 3}, 3}} {
		src := ofEdges(t, stars(1, len(c.weights), column("w", c.weights...)))
		fits(t, subsetCounts(draws(t, src, sampler.Fanout{K: c.k, Weight: "w"}, 20_000)), successive(c.weights, c.k))
	}
	src := ofEdges(t, stars(1, 4, column[int16]("w", 0, 1, 0, 3)))
	equal(t, subsetCounts(draws(t, src, sampler.Fanout{K: 3, Weight: "w"}, 100)), "map[[1 3]:100]")
	fits(t, subsetCounts(draws(t, src, sampler.Fanout{K: 2, Weight: "w", Replace: true}, 20_000)), map[string]float64{"[1 1]": 1. / 16, "[1 3]": 6. / 16, "[3 3]": 9. / 16})
	// Under LABOR the light edge wins where u/1 < v/3.
	fits(t, subsetCounts(draws(t, src, sampler.Fanout{K: 1, Weight: "w", Sampler: sampler.Labor}, 20_000)), map[string]float64{"[1]": 1. / 6, "[3]": 5. / 6})
}

func TestManyWeightedDrawsLeaveOutTheLightEdge(t *testing.T) {
	const heavy = 60 // of weight 2, beside one of weight 1: it is left out if each draw misses it
	missed := 1.0
	for left := heavy; left > 0; left-- {
		missed *= float64(2*left) / float64(2*left+1)
	}
	src, counts := ofEdges(t, stars(1, heavy+1, column("w", append([]float32{1}, slices.Repeat([]float32{2}, heavy)...)...))), map[bool]int{}
	for _, picks := range draws(t, src, sampler.Fanout{K: heavy, Weight: "w"}, 3000) {
		counts[picks[0] != 0]++
	}
	fits(t, counts, map[bool]float64{true: missed, false: 1 - missed})
}

func TestLaborSharesNeighboursButNotBetweenParallelEdges(t *testing.T) {
	labor := sampler.Fanout{K: 10, Sampler: sampler.Labor}
	equal(t, sample(t, ofEdges(t, stars(3, 100)), request(sampler.Nodes(0, -1, -2), labor)).NumNodes(), "13")
	parallel := stars(10, 10)
	clear(parallel.Dst.Ints)
	distinct := 0.0
	for _, picks := range draws(t, ofEdges(t, parallel), labor, 2000) {
		neighbors := map[int64]bool{}
		for _, id := range picks {
			neighbors[id%10] = true
		}
		distinct += float64(len(neighbors)) / 2000
	}
	if math.Abs(distinct-6.695) > 0.1 { // 10 × (1 − C(90,10)/C(100,10))
		t.Errorf("a draw has %.2f distinct neighbours", distinct)
	}
}

func TestNegativesFollowTheirDistribution(t *testing.T) {
	src := build(t, source.Options{}, graph.Data{
		Nodes: []graph.NodeData{{Count: 5, Columns: blocks.Columns{column[int64]("born", 0, 9, 1, 2, 3)}}},
		Edges: []graph.EdgeData{{Src: ints(0, 4, 4, 4, 3, 0), Dst: ints(1, 1, 2, 3, 3, 4), Splits: map[string][]int64{"test": {5}}}},
	})
	for _, c := range []struct {
		options sampler.Options
		want    map[int64]float64
	}{
		{sampler.Options{}, evenly(5)},
		{sampler.Options{Negatives: sampler.Negatives{ByDegree: true}}, map[int64]float64{1: 2. / 6, 2: 1. / 6, 3: 2. / 6, 4: 1. / 6}},
		{sampler.Options{Negatives: sampler.Negatives{ByDegree: true}, Hide: []string{"test"}}, map[int64]float64{1: .4, 2: .2, 3: .4}},
		{sampler.Options{Negatives: sampler.Negatives{NeverTrue: true}}, map[int64]float64{0: .5, 3: .5}},
		{sampler.Options{Negatives: sampler.Negatives{NeverTrue: true}, Hide: []string{"test"}}, map[int64]float64{0: 1. / 3, 3: 1. / 3, 4: 1. / 3}},
		{sampler.Options{Negatives: sampler.Negatives{ByDegree: true}, Time: "born"}, map[int64]float64{2: 1. / 3, 3: 2. / 3}},
	} {
		r := &source.Request{Seeds: sampler.Seeds{Pairs: &sampler.Pairs{Src: ints(0), Dst: ints(2)}}, Sampling: c.options}
		if r.Sampling.Negatives.Count = 10_000; c.options.Time != "" {
			r.Seeds.Times = blocks.TensorOf([]int64{3})
		}
		batch, counts := sample(t, src, r), map[int64]int{}
		for pair := range slices.Chunk(batch.Pairs.Negative, 2) {
			counts[batch.Nodes().IDs.Ints[pair[1]]]++
		}
		fits(t, counts, c.want)
	}
}

func TestANegativeIsFoundWhenAlmostAllAreTrue(t *testing.T) {
	edges := stars(1, 3000)
	edges.Src, edges.Dst = edges.Dst, edges.Src // 0 points at all but itself
	r := &source.Request{Seeds: sampler.Seeds{Pairs: &sampler.Pairs{Src: ints(0), Dst: ints(1)}}}
	r.Sampling.Negatives = sampler.Negatives{Count: 3, NeverTrue: true}
	src := ofEdges(t, edges)
	equal(t, sample(t, src, r).Pairs.Negative, "[0 0 0 0 0 0]")
	r.Seeds.Pairs.Dst = ints(0)
	_, err := src.Sample(t.Context(), r)
	refused(t, err, "no node can be a negative for the pair (0, 0)")
}
