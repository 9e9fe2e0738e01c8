package sampler_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

func TestANodeGetsTheLesserOfKAndItsDegree(t *testing.T) {
	for _, k := range []int{10, 100} {
		for _, degree := range []int{k - 1, k, k + 1, 2 * k, 70_000} {
			picks := draws(t, ofEdges(t, stars(1, degree)), sampler.Fixed(k), 1)[0]
			if distinct := len(slices.Compact(picks)); distinct != min(k, degree) {
				t.Errorf("k = %d, degree %d: %d distinct edges", k, degree, distinct)
			}
		}
	}
}

func TestSeedsComeFirstAndOnce(t *testing.T) {
	nodes := sample(t, ofEdges(t, stars(1, 9)), request(sampler.Nodes(8, 3, 8), sampler.Full())).Nodes()
	equal(t, []any{nodes.IDs.Ints, nodes.SeedIndex}, "[[8 3] [0 1 0]]")
}

func TestBlocksAreWellFormedWithoutEdges(t *testing.T) {
	src, three := ofEdges(t, stars(1, 2)), slices.Repeat([]sampler.Layer{sampler.Fanout{K: 2, Replace: true}}, 3)
	for want, seeds := range map[string]sampler.Seeds{"[0 0 [0] []]": sampler.Nodes(), "[1 1 [0 0] []]": sampler.Nodes(1)} {
		batch := sample(t, src, request(seeds, three...))
		for i := range 3 {
			edges := batch.Block(i)
			equal(t, []any{edges.NumSrc, edges.NumDst, edges.Indptr, edges.Indices}, want)
		}
	}
}

func TestTheFirstFanoutIsTheSeeds(t *testing.T) {
	var complete graph.EdgeData
	for i := range int64(400) {
		complete.Src.Ints, complete.Dst.Ints = append(complete.Src.Ints, i/20), append(complete.Dst.Ints, i%20)
	}
	batch := sample(t, ofEdges(t, complete), request(sampler.Nodes(0), sampler.Fixed(2), sampler.Fixed(7)))
	equal(t, []int{len(batch.Block(1).Sources(0)), len(batch.Block(0).Sources(0))}, "[2 7]")
}

func TestBlocksResampleAndSubgraphsDoNot(t *testing.T) {
	src := ofEdges(t, graph.EdgeData{Src: ints(4, 3, 2, 1), Dst: ints(3, 2, 1, 0)})
	r := request(sampler.Nodes(0), sampler.Fixed(1), sampler.Fixed(1), sampler.Fixed(1))
	equal(t, sample(t, src, r).NumEdges(), "6")
	r.Sampling.Layout = blocks.LayoutSubgraph
	batch := sample(t, src, r)
	equal(t, []any{batch.Subgraph[0].Sources, batch.Subgraph[0].Targets, batch.Subgraph[0].EdgeIDs, batch.Nodes().NumSampled}, "[[1 2 3] [0 1 2] [3 2 1] [1 1 1 1]]")
}

func TestAColumnIsReadFromItsOwnDomain(t *testing.T) {
	src := build(t, source.Options{}, graph.Data{
		Nodes: []graph.NodeData{{Count: 2, Columns: blocks.Columns{column[int64]("x", 10, 11)}}},
		Edges: []graph.EdgeData{{Src: ints(0, 1), Dst: ints(1, 0), Columns: blocks.Columns{column[int64]("x", 20, 21)}}},
	})
	batch := sample(t, src, &source.Request{Seeds: sampler.Nodes(0), Layers: []sampler.Layer{sampler.Full()}, Features: []string{"x"}, EdgeFeatures: []string{"x"}})
	equal(t, []any{batch.Feature("x").Float32s(), batch.Block(0).Features.Get("x").Float32s(), batch.Block(0).EdgeIDs}, "[[10 11] [21] []]")
}

func TestExclusionComesBeforeTheDrawAndCoversOtherTypes(t *testing.T) {
	src := ofEdges(t,
		graph.EdgeData{Type: "user:buys:item", Src: ints(1, 2, 3, 1), Dst: ints(0, 0, 0, 0)},
		graph.EdgeData{Type: "item:sold_to:user", Src: ints(0, 5), Dst: ints(1, 1)})
	for seed := range uint64(20) {
		r := request(sampler.Seeds{Pairs: &sampler.Pairs{Type: "user:buys:item", Src: ints(1), Dst: ints(0)}}, sampler.Fixed(2))
		r.RNGSeed = seed
		got := map[string][]int64{}
		for _, edges := range sample(t, src, r).Blocks[0] {
			got[edges.Type] = edges.EdgeIDs
		}
		equal(t, got, "map[item:sold_to:user:[1] user:buys:item:[1 2]]")
	}
}

func TestEachSeedKeepsItsOwnTime(t *testing.T) {
	src := ofEdges(t, graph.EdgeData{Src: ints(2, 2, 3, 4), Dst: ints(0, 1, 2, 2), Columns: blocks.Columns{column[int64]("t", 1, 1, 4, 5)}})
	r := request(sampler.Nodes(0, 1), sampler.Full(), sampler.Full())
	r.Seeds.Times, r.Sampling.Time = blocks.TensorOf([]int64{5, 50}), "t"
	nodes := sample(t, src, r).Nodes()
	equal(t, []any{nodes.IDs.Ints, nodes.Times.Float32s()}, "[[0 1 2 2 3 3 4] [5 50 5 50 5 50 50]]")
}

func TestAPairOfASplitSeesItsHistoryButNotItself(t *testing.T) {
	src := ofEdges(t, graph.EdgeData{
		Src: ints(1, 1), Dst: ints(0, 0), Splits: map[string][]int64{"train": {1}},
		Columns: blocks.Columns{column[float32]("t", 0.1, 0.7), column[int8]("rating", 2, 5)},
	})
	r := request(sampler.Split("train"), sampler.Full())
	r.Sampling.Time, r.Labels = "t", []string{"rating"}
	batch := sample(t, src, r)
	equal(t, []any{batch.Block(0).EdgeIDs, batch.Pairs.Labels.Data}, "[[0] [5]]")
	r.Seeds.Times = blocks.TensorOf([]float64{0.7}) // just above the float32
	equal(t, sample(t, src, r).Block(0).EdgeIDs, "[0]")
}

func TestNanosecondsAreNeverRounded(t *testing.T) {
	const now = 1<<60 + 255 // rounds up as a float
	timed := graph.EdgeData{Type: "a:x:a", Src: ints(1, 2), Dst: ints(0, 0), Columns: blocks.Columns{column[int64]("t", now-1, now)}}
	r := request(sampler.Nodes(0), sampler.Full())
	r.Seeds.Times, r.Sampling.Time = blocks.TensorOf([]int64{now}), "t"
	equal(t, sample(t, ofEdges(t, timed), r).Block(0).EdgeIDs, "[0]")
	_, err := ofEdges(t, timed, graph.EdgeData{Type: "a:y:a", Src: ints(1), Dst: ints(0), Columns: blocks.Columns{column("t", 0.5)}}).Sample(t.Context(), r)
	refused(t, err, "is not exact as a float")
}

func TestBadRequestsAreRefusedByName(t *testing.T) {
	src := build(t, source.Options{Limits: sampler.Limits{Seeds: 4, Hops: 2, Nodes: 3, Edges: 9, Bytes: 999}}, graph.Data{
		Nodes: []graph.NodeData{{Type: "a", Count: 4, Splits: map[string]blocks.IDs{"train": ints(0)},
			Columns: blocks.Columns{{Name: "wide", Tensor: blocks.TensorOf(make([]float32, 1200), 4, 300)}}}},
		Edges: []graph.EdgeData{{Type: "a:x:a", Src: ints(1, 2, 3), Dst: ints(0, 0, 0), Columns: blocks.Columns{
			column[int32]("minus", 1, -2, 1), column("nan", 1, 1, math.NaN()), {Name: "two", Tensor: blocks.TensorOf(make([]int8, 6), 3, 2)},
		}}, {Type: "a:y:a", Src: ints(0), Dst: ints(1)}},
	})
	layers := func(layers ...sampler.Layer) source.Request {
		return source.Request{Seeds: sampler.Nodes(0), Layers: layers}
	}
	options := func(o sampler.Options) source.Request { return source.Request{Seeds: sampler.Nodes(0), Sampling: o} }
	for want, r := range map[string]source.Request{
		"fan-out -2":                     layers(sampler.Fixed(-2)),
		"a layer is nil":                 layers(nil),
		`unknown sampler "best"`:         layers(sampler.Fanout{Sampler: "best"}),
		`unknown edge column "nope"`:     layers(sampler.Fanout{Weight: "nope"}),
		`"a:x:a:minus" is -2 for edge 1`: layers(sampler.Fanout{Weight: "minus"}),
		`"a:x:a:nan" is NaN for edge 2`:  layers(sampler.Fanout{Weight: "nan"}),
		`"a:x:a:two" has rows of shape`:  layers(sampler.Fanout{Weight: "two"}),
		`for edge type "a:y:a"`:          layers(sampler.ByType{Types: map[string]sampler.Layer{"a:x:a": sampler.Full()}}),
		`unknown edge type "a:z:a"`:      layers(sampler.ByType{Types: map[string]sampler.Layer{"a:z:a": sampler.Full()}}),
		`"recent" needs time`:            layers(sampler.Fanout{Sampler: sampler.Recent}),
		"--max-hops":                     layers(sampler.Full(), sampler.Full(), sampler.Full()),
		"--max-nodes":                    layers(sampler.Full()),
		"--max-edges":                    layers(sampler.Fanout{K: math.MaxInt, Replace: true}),
		`time column "a:x:a:nan" is NaN`: options(sampler.Options{Time: "nan"}),
		`time: unknown edge column "t"`:  options(sampler.Options{Time: "t"}),
		"needs seed_times":               options(sampler.Options{Time: "minus"}),
		`split "train" lists nodes`:      options(sampler.Options{Hide: []string{"train"}}),
		"negatives need pairs":           options(sampler.Options{Negatives: sampler.Negatives{Count: 1}}),
		"induced needs":                  options(sampler.Options{Induced: true}),
		"unknown seed 9":                 {Seeds: sampler.Nodes(9)},
		"--max-seeds":                    {Seeds: sampler.Nodes(0, 0, 0, 0, 0)},
		"--max-bytes":                    {Seeds: sampler.Nodes(0), Features: []string{"wide"}},
		`unknown node column "feat"`:     {Features: []string{"feat"}},
		`unknown split "test"`:           {Seeds: sampler.Split("test")},
		`unknown node type "b"`:          {Seeds: sampler.Seeds{Nodes: []sampler.NodeSeeds{{Type: "b"}}}},
		"destination of a pair 9":        {Seeds: sampler.Seeds{Pairs: &sampler.Pairs{Type: "a:x:a", Src: ints(0), Dst: ints(9)}}},
	} {
		_, err := src.Sample(t.Context(), &r)
		refused(t, err, want)
	}
	equal(t, sample(t, src, request(sampler.Nodes(1), sampler.Fixed(math.MaxInt))).NumEdges(), "1")
}

type faulty func(sampler.Node) error

func (f faulty) Sample(chunk sampler.Chunk) error {
	for node := range chunk.Nodes() {
		if chunk.Hop() == 1 && node.ID() == -40 {
			return f(node)
		}
	}
	return nil
}

func TestAFaultySamplerIsAnErrorThatNamesIt(t *testing.T) {
	src := build(t, source.Options{Limits: sampler.Limits{Edges: 1000}}, graph.Data{Edges: []graph.EdgeData{stars(50, 3)}})
	var none map[int]int
	for want, layer := range map[string]faulty{
		"nil map":                           func(sampler.Node) error { none[0]++; return nil },
		"position 3 is out of range":        func(node sampler.Node) error { node.Pick(3); return nil },
		"position -1 is out of range":       func(node sampler.Node) error { node.Neighbor(-1); return nil },
		"sampler.Out around":                func(node sampler.Node) error { return sampler.Out(sampler.Full()).Sample(node.Chunk()) },
		"needs time":                        func(node sampler.Node) error { return sampler.Fanout{Sampler: sampler.Recent}.Sample(node.Chunk()) },
		"no luck":                           func(sampler.Node) error { return errors.New("no luck") },
		`weight: unknown edge column "gone`: func(node sampler.Node) error { return sampler.Fanout{Weight: "gone"}.Sample(node.Chunk()) },
	} {
		_, err := src.Sample(t.Context(), request(sampler.EveryNode(src.Graph()), layer, layer))
		refused(t, err, "sampler_test.faulty", "hop 1, node -40", want)
	}
	_, err := src.Sample(t.Context(), request(sampler.Nodes(0), sampler.Func(func(node sampler.Node) error {
		for {
			node.Pick(0)
		}
	})))
	refused(t, err, "--max-edges")
}

func TestARegisteredSamplerRunsByName(t *testing.T) {
	last := func(f sampler.Fanout) (sampler.Layer, error) {
		return sampler.Func(func(node sampler.Node) error {
			for i := range f.K {
				node.Pick(node.Degree() - 1 - i)
			}
			return nil
		}), nil
	}
	src := build(t, source.Options{Samplers: sampler.Registry{"last": last}}, graph.Data{Edges: []graph.EdgeData{stars(1, 5)}})
	equal(t, draws(t, src, sampler.Fanout{K: 2, Sampler: "last"}, 1), "[[3 4]]")
}

func TestTakeGroupsSeedsByType(t *testing.T) {
	all := sampler.Seeds{Nodes: []sampler.NodeSeeds{{Type: "a", IDs: ints(10, 11)}, {Type: "b", IDs: ints(20, 21)}}, Times: blocks.TensorOf([]uint8{0, 1, 2, 3})}
	indexes := []int64{3, 1, 2, 0}
	var some sampler.Seeds
	all.Take(indexes, &some)
	equal(t, []any{indexes, some.Nodes, some.Times.Data}, "[[1 0 3 2] [{a {[11 10] []}} {b {[21 20] []}}] [1 0 3 2]]")
}
