package sampler_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

func ints(ids ...int64) blocks.IDs { return blocks.IDs{Ints: ids} }

func column[T blocks.Element](name string, values ...T) blocks.Column {
	return blocks.Column{Name: name, Tensor: blocks.TensorOf(values)}
}

func build(t testing.TB, options source.Options, data graph.Data) *source.Source {
	t.Helper()
	g, err := graph.Build(data)
	if err != nil {
		t.Fatal(err)
	}
	src, err := source.New(g, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = src.Close() })
	return src
}

func ofEdges(t testing.TB, edges ...graph.EdgeData) *source.Source {
	t.Helper()
	return build(t, source.Options{}, graph.Data{Edges: edges})
}

// stars gives each of the nodes 0, -1, -2 and so on an edge from each of the nodes 1 to degree.
// The edge at position i of a list has an id of i modulo degree.
func stars(centers, degree int, columns ...blocks.Column) graph.EdgeData {
	edges := graph.EdgeData{Columns: columns}
	for i := range int64(centers * degree) {
		edges.Src.Ints, edges.Dst.Ints = append(edges.Src.Ints, 1+i%int64(degree)), append(edges.Dst.Ints, -i/int64(degree))
	}
	return edges
}

func request(seeds sampler.Seeds, layers ...sampler.Layer) *source.Request {
	return &source.Request{Seeds: seeds, Layers: layers, Sampling: sampler.Options{EdgeIDs: true}}
}

func sample(t testing.TB, src *source.Source, request *source.Request) *blocks.Batch {
	t.Helper()
	batch, err := src.Sample(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return batch
}

func equal(t testing.TB, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func refused(t testing.TB, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got error %v, want one with %q", err, word)
		}
	}
}

// draws returns the edge ids of many independent draws for node 0, each in a tree of its own.
func draws(t testing.TB, src *source.Source, layer sampler.Layer, n int) [][]int64 {
	t.Helper()
	r := request(sampler.Nodes(make([]int64, n)...), layer)
	r.Sampling.Disjoint = true
	edges := sample(t, src, r).Block(0)
	picks := make([][]int64, n)
	for i := range picks {
		picks[i] = edges.EdgeIDs[edges.Indptr[i]:edges.Indptr[i+1]]
	}
	return picks
}

// chance returns how likely counts at least this far from the probabilities are, by Pearson's test.
func chance[K comparable](counts map[K]int, probabilities map[K]float64) float64 {
	total, statistic := 0.0, 0.0
	for outcome, count := range counts {
		if total += float64(count); probabilities[outcome] == 0 {
			return 0
		}
	}
	for outcome, p := range probabilities {
		statistic += math.Pow(float64(counts[outcome])-p*total, 2) / (p * total)
	}
	return distuv.ChiSquared{K: float64(len(probabilities) - 1)}.Survival(statistic)
}

func fits[K comparable](t testing.TB, counts map[K]int, probabilities map[K]float64) {
	t.Helper()
	if p := chance(counts, probabilities); !(p > 1e-4) {
		t.Errorf("p = %g for the counts %.300s against %.300s", p, fmt.Sprint(counts), fmt.Sprint(probabilities))
	}
}

func evenly(n int) map[int64]float64 {
	probabilities := map[int64]float64{}
	for i := range int64(n) {
		probabilities[i] = 1 / float64(n)
	}
	return probabilities
}
