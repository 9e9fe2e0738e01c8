// Package wiretest has the graphs and the requests that the tests of messages, servers and
// clients share.
package wiretest

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

// Fixture is a graph, and requests for it that between them use every field.
type Fixture struct {
	Name  string
	Data  graph.Data
	Cases []Case
}

// Case is one request, as JSON and in Go. Its rng_seed is 7.
type Case struct {
	JSON    string
	Request source.Request
}

// Fixtures returns a graph without types and one with. The server's recorded messages are about
// these two graphs, so their data must not change.
func Fixtures() []Fixture { return []Fixture{Plain(1), Shop()} }

// Save writes the graph and returns its folder.
func (f Fixture) Save(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	if err := graph.Save(dir, f.Data); err != nil {
		t.Fatal(err)
	}
	return dir
}

// Open returns a source for the graph, until the test ends.
func (f Fixture) Open(t testing.TB) *source.Source {
	t.Helper()
	src, err := source.Open(f.Save(t), source.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = src.Close() })
	return src
}

func ints(ids ...int64) blocks.IDs  { return blocks.IDs{Ints: ids} }
func text(ids ...string) blocks.IDs { return blocks.IDs{Text: ids} }

func fill[T any](n int, value func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = value(i)
	}
	return values
}

func column[T blocks.Element](name string, rows, width int, value func(i int) T) blocks.Column {
	shape := []int{rows, width}
	if width == 1 {
		shape = shape[:1]
	}
	return blocks.Column{Name: name, Tensor: blocks.TensorOf(fill(rows*width, value), shape...)}
}

func newCase(fields string, request source.Request) Case {
	request.RNGSeed = 7
	return Case{`{"rng_seed": 7, ` + fields + "}", request}
}

type layers = []sampler.Layer

// Plain returns a graph of 300 nodes, whose ids are their rows, that differs with the seed.
func Plain(seed uint64) Fixture {
	const nodes, edges = 300, 4000
	random := rand.New(rand.NewPCG(seed, 0))
	anyNode := func(int) int64 { return random.Int64N(nodes) }
	count := func(i int) int64 { return int64(i) }
	data := graph.Data{
		Nodes: []graph.NodeData{{
			Columns: blocks.Columns{column("feat", nodes, 16, func(int) float32 { return random.Float32() }), column("label", nodes, 1, anyNode)},
			Splits:  map[string]blocks.IDs{"train": ints(fill(50, count)...)},
		}},
		Edges: []graph.EdgeData{{
			Src: ints(fill(edges, anyNode)...), Dst: ints(fill(edges, anyNode)...),
			Columns: blocks.Columns{column("w", edges, 1, func(int) float64 { return random.Float64() }), column("t", edges, 1, anyNode)},
			Splits:  map[string][]int64{"valid": fill(3, count)},
		}},
	}
	seeds, two := sampler.Nodes(8, 3, 8), layers{sampler.Fixed(3), sampler.Fixed(2)}
	pairs := func(p sampler.Pairs) sampler.Seeds {
		p.Src, p.Dst = ints(1, 3), ints(2, 4)
		return sampler.Seeds{Pairs: &p}
	}
	timed := seeds
	timed.Times = blocks.TensorOf([]int64{100, 200, 250})
	type options = sampler.Options
	return Fixture{"plain", data, []Case{
		newCase(`"seeds": [8, 3, 8], "fanouts": [3, 2], "features": ["feat"], "labels": ["label"]`,
			source.Request{Seeds: seeds, Layers: two, Features: []string{"feat"}, Labels: []string{"label"}}),
		newCase(`"seeds": [], "fanouts": [3, 2], "features": ["feat"], "edge_ids": true`,
			source.Request{Seeds: sampler.Nodes(), Layers: two, Features: []string{"feat"}, Sampling: options{EdgeIDs: true}}),
		newCase(`"split": "train", "fanouts": [null, -1], "features": ["feat"], "half": true, "edge_features": ["w"]`,
			source.Request{Seeds: sampler.Split("train"), Layers: layers{sampler.Full(), sampler.Full()}, Features: []string{"feat"}, Half: true, EdgeFeatures: []string{"w"}}),
		newCase(`"seeds": [8, 3, 8], "fanouts": [30, {"k": 2, "replace": false, "direction": "in", "sampler": "top"}], "replace": true, "direction": "out", "weight": "w"`,
			source.Request{Seeds: seeds, Layers: layers{sampler.Fanout{K: 30, Replace: true, Direction: graph.Out, Weight: "w"}, sampler.Fanout{K: 2, Weight: "w", Sampler: sampler.Top}}}),
		newCase(`"seeds": [8, 3, 8], "fanouts": [3, 2], "sampler": "labor", "layout": "subgraph", "edge_ids": true, "edge_features": ["t"]`,
			source.Request{
				Seeds: seeds, Layers: layers{sampler.Fanout{K: 3, Sampler: sampler.Labor}, sampler.Fanout{K: 2, Sampler: sampler.Labor}},
				Sampling: options{Layout: blocks.LayoutSubgraph, EdgeIDs: true}, EdgeFeatures: []string{"t"},
			}),
		newCase(`"seeds": [8, 3, 8], "fanouts": [3, 2], "layout": "subgraph", "induced": true`,
			source.Request{Seeds: seeds, Layers: two, Sampling: options{Layout: blocks.LayoutSubgraph, Induced: true}}),
		newCase(`"seeds": [8, 3, 8], "fanouts": [3, 2], "disjoint": true, "hide": ["valid"]`,
			source.Request{Seeds: seeds, Layers: two, Sampling: options{Disjoint: true, Hide: []string{"valid"}}}),
		newCase(`"seeds": [8, -5], "fanouts": [3, 2], "unknown_seeds": "isolated", "features": ["feat"]`,
			source.Request{Seeds: sampler.Nodes(8, -5), Layers: two, Sampling: options{IsolateUnknown: true}, Features: []string{"feat"}}),
		newCase(`"seeds": [8, 3, 8], "fanouts": [{"k": 3, "sampler": "recent"}, 2], "time": "t", "time_inclusive": true, "seed_times": [100, 200, 250]`,
			source.Request{Seeds: timed, Layers: layers{sampler.Fanout{K: 3, Sampler: sampler.Recent}, sampler.Fixed(2)}, Sampling: options{Time: "t", TimeInclusive: true}}),
		newCase(`"pairs": [[1, 2], [3, 4]], "fanouts": [3, 2], "negatives": 3, "negative_sampling": "degree", "filter_negatives": true, "exclude": false, "pair_labels": [0.5, 1]`,
			source.Request{Seeds: pairs(sampler.Pairs{Labels: blocks.TensorOf([]float64{0.5, 1})}), Layers: two, Sampling: options{
				Negatives: sampler.Negatives{Count: 3, ByDegree: true, NeverTrue: true}, Exclude: sampler.ExcludeNever,
			}}),
		newCase(`"pairs": [[1, 2], [3, 4]], "fanouts": [3, 2], "negatives": [[5, 6], [7, 8]], "pair_edge_ids": [10, 11], "time": "t", "exclude": true`,
			source.Request{Seeds: pairs(sampler.Pairs{Candidates: ints(5, 6, 7, 8), EdgeIDs: []int64{10, 11}}), Layers: two, Sampling: options{Time: "t", Exclude: sampler.ExcludeAlways}}),
		newCase(`"split": "valid", "fanouts": [3, 2], "negatives": 1, "labels": ["w"]`,
			source.Request{Seeds: sampler.Split("valid"), Layers: two, Labels: []string{"w"}, Sampling: options{Negatives: sampler.Negatives{Count: 1}}}),
		newCase(`"seeds": [8, 3, 8], "fanouts": [3, 2], "choose": "shadow", "pad": {"seeds": 4, "nodes": 40, "edges": [99]}, "features": ["feat"], "labels": ["label"]`,
			source.Request{Seeds: seeds, Layers: two, Features: []string{"feat"}, Labels: []string{"label"}, Sampling: options{
				Choose: sampler.Chooser{Method: sampler.ShaDow}, Pad: sampler.Padding{Seeds: sampler.Each(4), Nodes: sampler.Each(40), Edges: sampler.Each(99)},
			}}),
		newCase(`"seeds": [8, 3, 8], "fanouts": [3, 2], "choose": {"method": "ppr", "alpha": 0.3, "epsilon": 0.002, "backward": true}, "pad": {"seeds": 2}`,
			source.Request{Seeds: seeds, Layers: two, Sampling: options{
				Choose: sampler.Chooser{Method: sampler.PPR, Alpha: 0.3, Epsilon: 0.002, Backward: true}, Pad: sampler.Padding{Seeds: sampler.Each(2)},
			}}),
		newCase(`"subgraphs": [5], "fanouts": [], "choose": {"method": "saint_walk", "draws": 40, "length": 2, "coverage": 1}, "labels": ["label"]`,
			source.Request{Seeds: sampler.Seeds{Subgraphs: []int64{5}}, Labels: []string{"label"}, Sampling: options{
				Choose: sampler.Chooser{Method: sampler.SAINTWalk, Draws: 40, Length: 2, Coverage: 1},
			}}),
	}}
}

// Shop returns a graph of users, with text ids, who buy items, whose ids are beyond 2⁵³.
func Shop() Fixture {
	const users, items, edges, firstItem = 40, 60, 500, 9007199254740993
	random := rand.New(rand.NewPCG(2, 0))
	user := func(i int) string { return fmt.Sprintf("u\"%d\né", i) }
	item := func(i int) int64 { return firstItem + 2*int64(i) }
	anyUser := func(int) string { return user(random.IntN(users)) }
	anyTime := func(int) int64 { return random.Int64N(100) }
	data := graph.Data{
		Nodes: []graph.NodeData{
			{Type: "item", IDs: ints(fill(items, item)...), Columns: blocks.Columns{column("feat", items, 4, func(int) float32 { return random.Float32() })}},
			{Type: "user", IDs: text(fill(users, user)...), Columns: blocks.Columns{column("feat", users, 3, func(i int) uint8 { return uint8(i) })}},
		},
		Edges: []graph.EdgeData{
			{
				Type: "user:buys:item", Undirected: true, Columns: blocks.Columns{column("t", edges, 1, anyTime)},
				Src: text(fill(edges, anyUser)...), Dst: ints(fill(edges, func(int) int64 { return item(random.IntN(items)) })...),
			},
			{Type: "user:follows:user", Src: text(fill(edges, anyUser)...), Dst: text(fill(edges, anyUser)...)},
		},
	}
	both := sampler.Seeds{Nodes: []sampler.NodeSeeds{{Type: "item", IDs: ints(item(0))}, {Type: "user", IDs: text(user(1), user(2))}}}
	const bothJSON = `"seeds": {"user": ["u\"1\né", "u\"2\n\u00e9"], "item": [9007199254740993]}`
	timed := both
	timed.Times = blocks.TensorOf([]int64{90, 50, 70})
	buying := func(k, others int) sampler.Layer {
		return sampler.ByType{Types: map[string]sampler.Layer{"user:buys:item": sampler.Fixed(k)}, Default: sampler.Fixed(others)}
	}
	return Fixture{"shop", data, []Case{
		newCase(bothJSON+`, "fanouts": [{"user:buys:item": 4, "default": 1}, 2], "features": ["feat"], "edge_features": {"user:buys:item": ["t"]}`,
			source.Request{Seeds: both, Layers: layers{buying(4, 1), sampler.Fixed(2)}, Features: []string{"feat"}, EdgeFeatures: []string{"user:buys:item:t"}}),
		newCase(bothJSON+`, "fanouts": {"user:buys:item": [4, 0], "default": [1, 2]}, "labels": {"user": ["feat"]}, "disjoint": true`,
			source.Request{Seeds: both, Layers: layers{buying(4, 1), buying(0, 2)}, Labels: []string{"user:feat"}, Sampling: sampler.Options{Disjoint: true}}),
		newCase(bothJSON+`, "fanouts": [2], "direction": "out", "layout": "subgraph"`,
			source.Request{Seeds: both, Layers: layers{sampler.Out(sampler.Fixed(2))}, Sampling: sampler.Options{Layout: blocks.LayoutSubgraph}}),
		newCase(bothJSON+`, "fanouts": [2, 2], "time": "t", "seed_times": {"user": [50, 70], "item": [90]}`,
			source.Request{Seeds: timed, Layers: layers{sampler.Fixed(2), sampler.Fixed(2)}, Sampling: sampler.Options{Time: "t"}}),
		newCase(`"seeds": {"user": ["nobody"]}, "fanouts": [2], "unknown_seeds": "isolated"`,
			source.Request{Seeds: sampler.Seeds{Nodes: []sampler.NodeSeeds{{Type: "user", IDs: text("nobody")}}}, Layers: layers{sampler.Fixed(2)}, Sampling: sampler.Options{IsolateUnknown: true}}),
		newCase(`"pairs": {"user:buys:item": [["u\"1\né", 9007199254740993]]}, "negatives": {"user:buys:item": [[9007199254740995]]}, "fanouts": [2]`,
			source.Request{Layers: layers{sampler.Fixed(2)}, Seeds: sampler.Seeds{Pairs: &sampler.Pairs{
				Type: "user:buys:item", Src: text(user(1)), Dst: ints(item(0)), Candidates: ints(item(1)),
			}}}),
		newCase(`"seeds": {"item": [9007199254740993]}, "fanouts": [3], "choose": {"method": "pinsage", "walks": 9, "length": 2, "stop": 0.5, "metapath": ["item:rev_buys:user", "user:buys:item"]}`,
			source.Request{Seeds: sampler.Seeds{Nodes: both.Nodes[:1]}, Layers: layers{sampler.Fixed(3)}, Sampling: sampler.Options{
				Choose: sampler.Chooser{Method: sampler.PinSAGE, Walks: 9, Length: 2, Stop: 0.5, Metapath: []string{"item:rev_buys:user", "user:buys:item"}},
			}}),
		newCase(bothJSON+`, "fanouts": [5, 5], "choose": {"method": "hgt", "budget": {"user": [4, 1], "default": [2, 3]}}`,
			source.Request{Seeds: both, Layers: layers{sampler.Fixed(5), sampler.Fixed(5)}, Sampling: sampler.Options{
				Choose: sampler.Chooser{Method: sampler.HGT, Budget: sampler.Sizes{"user": {4, 1}, "": {2, 3}}},
			}}),
		newCase(`"subgraphs": [1], "fanouts": [], "choose": {"method": "cluster", "clusters": 2}`,
			source.Request{Seeds: sampler.Seeds{Subgraphs: []int64{1}}, Sampling: sampler.Options{Choose: sampler.Chooser{Method: sampler.ClusterGCN, Clusters: 2}}}),
	}}
}
