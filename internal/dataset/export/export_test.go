package export_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/export"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/internal/ingest"
	"example.com/hopfeed/test/harness"
)

func roundTrip(t *testing.T, g *graph.Graph) {
	t.Helper()
	dir := t.TempDir()
	defer os.RemoveAll(dir)
	if err := export.Write(t.Context(), g, filepath.Join(dir, "out"), build.Options{Memory: 1}); err != nil {
		t.Fatal(err)
	}
	report, err := ingest.Import(t.Context(), filepath.Join(dir, "set"), ingest.Options{From: filepath.Join(dir, "out")})
	if err != nil {
		t.Fatal(err)
	}
	if report.DataSet.Fingerprint != g.Fingerprint() {
		t.Fatalf("another data set came back:\n%s", report)
	}
}

var awkward = rapid.SampledFrom([]string{"id", "ID", "7", "007", " a ", "=1+1", "a,\"b\"", "#", "../x", "日本", "NaN"})

func columns(t *rapid.T, rows int) (all blocks.Columns) {
	for _, name := range rapid.SliceOfNDistinct(awkward, 0, 2, rapid.ID).Draw(t, "columns") {
		c := blocks.Column{Name: name}
		c.Reset(blocks.DType(rapid.IntRange(int(blocks.Int8), int(blocks.Float64)).Draw(t, "dtype")), rows, rapid.SliceOfN(rapid.IntRange(1, 4), 0, 2).Draw(t, "shape")...)
		copy(c.Data, rapid.SliceOfN(rapid.Byte(), len(c.Data), len(c.Data)).Draw(t, "data"))
		all = append(all, c)
	}
	return all
}

func pick(t *rapid.T, from blocks.IDs, n int) (ids blocks.IDs) {
	for range n {
		ids.Append(from, rapid.IntRange(0, from.Len()-1).Draw(t, "node"))
	}
	return ids
}

var randomData = rapid.Custom(func(t *rapid.T) (data graph.Data) {
	typed := rapid.Bool().Draw(t, "typed")
	for _, name := range map[bool][]string{false: {""}, true: {"user", "id"}}[typed] {
		nodes := graph.NodeData{Type: name, IDs: blocks.IDs{Ints: []int64{0, 1, 2}}}
		switch rapid.IntRange(0, 2).Draw(t, "kind of ids") {
		case 1:
			nodes.IDs = blocks.IDs{Ints: rapid.SliceOfNDistinct(rapid.Int64(), 1, 6, rapid.ID).Draw(t, "ids")}
		case 2:
			nodes.IDs = blocks.IDs{Text: rapid.SliceOfNDistinct(rapid.OneOf(awkward, rapid.String()), 1, 6, rapid.ID).Draw(t, "ids")}
		}
		nodes.Columns = columns(t, nodes.IDs.Len())
		nodes.Splits = map[string]blocks.IDs{awkward.Draw(t, "split"): pick(t, nodes.IDs, rapid.IntRange(0, 3).Draw(t, "size"))}
		data.Nodes = append(data.Nodes, nodes)
	}
	for _, dst := range slices.Backward(data.Nodes) {
		n := rapid.IntRange(0, 8).Draw(t, "edges")
		edges := graph.EdgeData{Src: pick(t, data.Nodes[0].IDs, n), Dst: pick(t, dst.IDs, n), Undirected: rapid.Bool().Draw(t, "undirected"), Columns: columns(t, n)}
		if typed {
			edges.Type = "user:likes:" + dst.Type
		}
		if n > 0 {
			edges.Splits = map[string][]int64{"test": rapid.SliceOfN(rapid.Int64Range(0, int64(n-1)), 0, 3).Draw(t, "split")}
		}
		data.Edges = append(data.Edges, edges)
	}
	return data
})

func TestRoundTripKeepsTheFingerprint(t *testing.T) {
	for seed := range 40 {
		data := randomData.Example(seed)
		g, err := graph.Build(data)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		roundTrip(t, g)
	}
}

// There are more edges than one pass collects.
func TestRoundTripOfParts(t *testing.T) {
	g := harness.Open(t, harness.Generate(t, generate.Options{Nodes: 8000}))
	if g.EdgeTypes[0].Count <= 1<<16 {
		t.Fatalf("only %d edges", g.EdgeTypes[0].Count)
	}
	roundTrip(t, harness.Open(t, harness.Partition(t, g, 3, partition.WriteOptions{})))
}
