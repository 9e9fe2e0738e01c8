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

// kite has the out-degrees 3, 1, 2, 1, 0 and the in-degrees 2, 1, 2, 1, 1.
var kite = graph.EdgeData{Src: ints(0, 0, 0, 1, 2, 2, 3), Dst: ints(1, 2, 3, 2, 0, 4, 0)}

func choosing(seeds sampler.Seeds, c sampler.Chooser, layers ...sampler.Layer) *source.Request {
	return &source.Request{Seeds: seeds, Layers: layers, Sampling: sampler.Options{Choose: c}}
}

// stepsFrom sums the chances of being at each node of the kite after each step from node 0, each times a factor.
func stepsFrom(steps int, factor func(step int) float64) (sums [5]float64) {
	at := [5]float64{1}
	for step := range steps + 1 {
		var next [5]float64
		for i, from := range kite.Src.Ints {
			next[kite.Dst.Ints[i]] += at[from] / []float64{3, 1, 2, 1}[from]
		}
		for node := range at {
			sums[node] += at[node] * factor(step)
		}
		at = next
	}
	return sums
}

func TestRankedNeighborsHaveTheirExactScores(t *testing.T) {
	src := ofEdges(t, kite)
	for _, c := range []struct {
		sampler.Chooser
		want      [5]float64
		tolerance float64
	}{
		{sampler.Chooser{Method: sampler.PPR, Alpha: 0.2, Epsilon: 1e-6}, stepsFrom(200, func(step int) float64 { return 0.2 * math.Pow(0.8, float64(step)) }), 1e-5},
		{sampler.Chooser{Method: sampler.PinSAGE, Walks: 40000, Length: 4, Stop: 0.3}, stepsFrom(4, func(step int) float64 {
			return float64(min(step, 1)) * 40000 * math.Pow(0.7, float64(step-1))
		}), 500},
	} {
		batch := sample(t, src, choosing(sampler.Nodes(0), c.Chooser, sampler.Full()))
		edges := batch.Block(0)
		equal(t, len(edges.Indices), "5")
		for i, position := range edges.Indices {
			if id := batch.Nodes().IDs.Ints[position]; math.Abs(float64(edges.Weights[i])-c.want[id]) > c.tolerance {
				t.Errorf("%s gives node %d the weight %v, not %v", c.Method, id, edges.Weights[i], c.want[id])
			}
		}
	}
}

// outcomes counts the first two nodes after the seeds given, over many rng_seeds.
func outcomes(t *testing.T, src *source.Source, r *source.Request) map[[2]int64]int {
	counts := map[[2]int64]int{}
	for r.RNGSeed = range 4000 {
		batch := sample(t, src, r)
		ids := batch.Nodes().IDs.Ints[r.Seeds.Len()-len(r.Seeds.Subgraphs):]
		counts[[2]int64{ids[0], ids[len(ids)-1]}]++
		batch.Release()
	}
	return counts
}

func TestSAINTAndHGTDrawWithTheirProbabilities(t *testing.T) {
	src, one := ofEdges(t, kite), sampler.Subgraphs(1)
	type odds = map[[2]int64]float64
	fits(t, outcomes(t, src, choosing(one, sampler.Chooser{Method: sampler.SAINTNode, Draws: 1})),
		odds{{0, 0}: 3. / 8, {1, 1}: 1. / 8, {2, 2}: 2. / 8, {3, 3}: 1. / 8, {4, 4}: 1. / 8})
	edges, walks := odds{}, odds{{4, 4}: 0.2}
	for i, from := range kite.Src.Ints {
		to, out := kite.Dst.Ints[i], []float64{3, 1, 2, 1}[from]
		edges[[2]int64{min(from, to), max(from, to)}] += (1/out + 1/[]float64{2, 1, 2, 1, 1}[to]) / 9
		walks[[2]int64{min(from, to), max(from, to)}] += 0.2 / out
	}
	fits(t, outcomes(t, src, choosing(one, sampler.Chooser{Method: sampler.SAINTEdge, Draws: 1})), edges)
	fits(t, outcomes(t, src, choosing(one, sampler.Chooser{Method: sampler.SAINTWalk, Draws: 1, Length: 1})), walks)

	// The seeds 0 and 1 give the nodes 2, 3 and 4 the credits 1/3, 5/6 and 5/6.
	src, twoDraws := ofEdges(t, graph.EdgeData{Src: ints(2, 3, 4, 3, 4), Dst: ints(0, 0, 0, 1, 1)}), odds{}
	squares := map[int64]float64{2: 4, 3: 25, 4: 25}
	for a := range squares {
		for b := range squares {
			if a != b {
				twoDraws[[2]int64{a, b}] = squares[a] / 54 * squares[b] / (54 - squares[a])
			}
		}
	}
	fits(t, outcomes(t, src, choosing(sampler.Nodes(0, 1), sampler.Chooser{Method: sampler.HGT, Budget: sampler.Each(2)}, sampler.Full())), twoDraws)
}

func TestSAINTsNormalizationIsUnbiased(t *testing.T) {
	for _, undirected := range []bool{false, true} {
		edges := kite
		edges.Undirected = undirected
		src, r := ofEdges(t, edges), choosing(sampler.Subgraphs(1), sampler.Chooser{Method: sampler.SAINTWalk, Draws: 1, Length: 2, Coverage: 1000})
		const draws = 4000
		var loss, messages, seen [5]float64
		for r.RNGSeed = range draws {
			batch := sample(t, src, r)
			nodes, list := batch.Nodes(), batch.Subgraph[0]
			for i, id := range nodes.IDs.Ints {
				loss[id], seen[id] = loss[id]+float64(nodes.Weights[i]), seen[id]+1
			}
			for i, target := range list.Targets {
				messages[nodes.IDs.Ints[target]] += float64(list.Weights[i])
			}
			batch.Release()
		}
		degrees, _ := src.Graph().EdgeTypes[0].Degrees(graph.In)
		for node, degree := range degrees {
			if share, sum := loss[node]/draws, messages[node]/seen[node]; math.Abs(share*5-1) > 0.1 || math.Abs(sum/float64(degree)-1) > 0.1 {
				t.Errorf("node %d has %.3f of the loss, not 0.2, and %.2f messages, not %d", node, share, sum, degree)
			}
		}
	}
}

func TestClustersAreTheCommunities(t *testing.T) {
	var edges graph.EdgeData // node i is in clique i modulo 6, and a ring joins them
	for a := range int64(60) {
		for b := a + 1; b < 60; b++ {
			if a%6 == b%6 || b == a+1 && a < 6 {
				edges.Src.Ints, edges.Dst.Ints = append(edges.Src.Ints, a), append(edges.Dst.Ints, b)
			}
		}
	}
	src, found := ofEdges(t, edges), []int64{}
	r := choosing(sampler.Seeds{}, sampler.Chooser{Method: sampler.ClusterGCN, Clusters: 6})
	for number := range int64(6) {
		r.Seeds.Subgraphs = []int64{number}
		batch := sample(t, src, r)
		equal(t, []int{batch.Nodes().NumSeeds, batch.NumEdges()}, "[10 45]")
		found = append(found, batch.Nodes().IDs.Ints...)
	}
	slices.Sort(found)
	equal(t, len(slices.Compact(found)), "60")
	r.Seeds = sampler.Subgraphs(6)
	equal(t, sample(t, src, r).NumEdges(), "276")
}

func TestClustersComeFromAColumn(t *testing.T) {
	src := build(t, source.Options{}, graph.Data{Edges: []graph.EdgeData{kite}, Nodes: []graph.NodeData{{Columns: blocks.Columns{column[int32]("part", 2, 0, 2, 1, 2)}}}})
	r := choosing(sampler.Seeds{Subgraphs: []int64{2, 0}}, sampler.Chooser{Method: sampler.ClusterGCN, Clusters: 3, Column: "part"})
	equal(t, sample(t, src, r).Nodes().IDs.Ints, "[0 2 4 1]")
	r.Seeds, r.Sampling.Choose.Clusters = sampler.Subgraphs(1), 2
	_, err := src.Sample(t.Context(), r)
	refused(t, err, `column "part" has 2 for node 0`)
}

func TestASharedShaDowHasTheNodesOfBlocks(t *testing.T) {
	src, hop := ofEdges(t, stars(1, 50)), sampler.Fixed(3)
	plain := sample(t, src, request(sampler.Nodes(0), hop, hop))
	shared := sample(t, src, choosing(sampler.Nodes(0), sampler.Chooser{Method: sampler.ShaDow, Shared: true}, hop, hop))
	equal(t, shared.Nodes().IDs, fmt.Sprint(plain.Nodes().IDs))
	equal(t, shared.NumEdges(), "5") // two draws of three, with one in common
}

func TestTheMostRecentNeighborsComeAsAMatrix(t *testing.T) {
	src := ofEdges(t, graph.EdgeData{Src: ints(2, 3, 4, 2), Dst: ints(0, 0, 0, 1), Columns: blocks.Columns{column[int64]("t", 10, 20, 30, 40)}})
	r := request(sampler.Nodes(0, 1), sampler.Fanout{K: 2, Sampler: sampler.Recent})
	r.Seeds.Times, r.Sampling.Time, r.Sampling.Pad.Seeds = blocks.TensorOf([]int64{50, 50}), "t", sampler.Each(3)
	batch := sample(t, src, r)
	edges := batch.Block(0)
	equal(t, batch.Nodes().IDs.Ints, "[0 1 3 4 2 -1 -1 -1 -1]")
	equal(t, []any{edges.Indptr, edges.Indices, edges.EdgeIDs, edges.Mask}, "[[0 2 4 6] [2 3 4 8 8 8] [1 2 3 -1 -1 -1] [true true true false false false]]")
}

func TestBadChoosersAndPaddingAreRefused(t *testing.T) {
	src, node, one, hop := ofEdges(t, kite), sampler.Nodes(0), sampler.Subgraphs(1), sampler.Fixed(2)
	type chooser = sampler.Chooser
	padded := func(p sampler.Padding, layers ...sampler.Layer) *source.Request {
		return &source.Request{Seeds: sampler.Nodes(0, 1), Layers: layers, Sampling: sampler.Options{Pad: p}}
	}
	each := sampler.Each
	for words, r := range map[string]*source.Request{
		`unknown method "metis"`:       choosing(node, chooser{Method: "metis"}),
		"takes no walks":               choosing(node, chooser{Method: sampler.PPR, Walks: 3}, hop),
		"takes no alpha":               choosing(node, chooser{Alpha: 0.1}, hop),
		"alpha is NaN":                 choosing(node, chooser{Method: sampler.PPR, Alpha: math.NaN()}, hop),
		"set backward":                 choosing(node, chooser{Method: sampler.PPR}, sampler.Out(hop)),
		"walks is 0":                   choosing(node, chooser{Method: sampler.PinSAGE, Length: 2}, hop),
		"has 0 numbers, but needs 1":   choosing(node, chooser{Method: sampler.HGT}, hop),
		`unknown type "user"`:          choosing(node, chooser{Method: sampler.HGT, Budget: sampler.Sizes{"user": {1}}}, hop),
		"numbers of subgraphs":         choosing(node, chooser{Method: sampler.SAINTNode, Draws: 2}),
		"subgraphs as seeds need":      choosing(one, chooser{}, hop),
		"takes no fan-outs":            choosing(one, chooser{Method: sampler.SAINTNode, Draws: 2}, hop),
		"use a batch size of 1":        choosing(sampler.Subgraphs(2), chooser{Method: sampler.SAINTNode, Draws: 2, Coverage: 1}),
		"there is no cluster 2":        choosing(sampler.Subgraphs(3), chooser{Method: sampler.ClusterGCN, Clusters: 2}),
		"5 nodes cannot be cut into 9": choosing(one, chooser{Method: sampler.ClusterGCN, Clusters: 9}),
		"pad has 1 seeds":              padded(sampler.Padding{Seeds: each(1)}, hop),
		"for the padding edges":        padded(sampler.Padding{Seeds: each(2), Nodes: each(9), Edges: each(9)}, hop),
		"pad has 3 nodes at hop 1":     padded(sampler.Padding{Seeds: each(2), Nodes: each(3)}, hop),
		"each fan-out must be":         padded(sampler.Padding{Seeds: each(2)}, sampler.Full()),
		"pad: seeds has 0 numbers":     padded(sampler.Padding{Nodes: each(9)}, hop),
		"--max-edges":                  padded(sampler.Padding{Seeds: each(1 << 27)}, sampler.Fixed(3)),
	} {
		_, err := src.Sample(t.Context(), r)
		refused(t, err, words)
	}
}
