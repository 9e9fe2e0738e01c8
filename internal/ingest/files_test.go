package ingest_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/ingest"
	"example.com/hopfeed/internal/ingest/schema"
)

// The graph that testdata/write_files.py writes in every form.
var (
	src, dst = ints(0, 1, 1, 2, 3), ints(1, 0, 2, 3, 3)
	names    = blocks.IDs{Text: []string{"007", "7", "zoë", `ü,"x"`}}
	weight   = blocks.Column{Name: "weight", Tensor: blocks.TensorOf([]float64{0.5, 1, 2, 4, 1.5})}
	times    = blocks.Column{Name: "time", Tensor: blocks.TensorOf([]int64{19000 * 86400, 19001 * 86400, 19020 * 86400, 19100 * 86400, 19200 * 86400})}
	feat     = blocks.Column{Name: "feat", Tensor: blocks.TensorOf([]float32{0, .25, .5, .75, 1, 1.25, 1.5, 1.75, 2, 2.25, 2.5, 2.75}, 4, 3)}
	label    = blocks.Column{Name: "label", Tensor: blocks.TensorOf([]int64{1, 0, -1, 2})}
	splits   = map[string]blocks.IDs{"train": ints(0, 3), "valid": ints(1), "test": ints(2)}
)

const written = "testdata/written/"

func ints(ids ...int64) blocks.IDs { return blocks.IDs{Ints: ids} }

func edgesWith(columns ...blocks.Column) []graph.EdgeData {
	return []graph.EdgeData{{Src: src, Dst: dst, Columns: columns}}
}

func byName(ids blocks.IDs) (text blocks.IDs) {
	for _, id := range ids.Ints {
		text.Append(names, int(id))
	}
	return text
}

// files describes a graph without types by "edges", "nodes", "split" or a column's name, each
// followed by its file.
func files(pairs ...string) ingest.Options {
	return ingest.Options{Amend: func(s *schema.Schema) error {
		for pair := range slices.Chunk(pairs, 2) {
			nodes, source := s.NodesOf(""), schema.Source{File: pair[1:]}
			switch pair[0] {
			case "edges":
				s.EdgesOf("").Source = source
			case "nodes":
				nodes.Source = source
			case "train":
				nodes.Splits = append(nodes.Splits, &schema.Subset{Name: pair[0], Source: source})
			default:
				nodes.Columns = append(nodes.Columns, &schema.Column{Name: pair[0], Source: source})
			}
		}
		return nil
	}}
}

func expect(t *testing.T, options ingest.Options, data graph.Data) *ingest.Report {
	t.Helper()
	want, err := graph.Build(data)
	if err != nil {
		t.Fatal(err)
	}
	report, err := ingest.Import(t.Context(), filepath.Join(t.TempDir(), "set"), options)
	if err != nil {
		t.Fatal(err)
	}
	if report.DataSet.Fingerprint != want.Fingerprint() {
		t.Errorf("another data set came out:\n%s%q", report, report.Warnings)
	}
	return report
}

func expectError(t *testing.T, options ingest.Options, parts ...string) {
	t.Helper()
	parent := t.TempDir()
	_, err := ingest.Import(t.Context(), filepath.Join(parent, "set"), options)
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
	if left, _ := os.ReadDir(parent); len(left) > 0 {
		t.Errorf("%s was left behind", left[0].Name())
	}
}

func TestEdgesAsPackagesWriteThem(t *testing.T) {
	for _, c := range []struct {
		files string
		edges []graph.EdgeData
	}{
		{`columns.npy rows-fortran.npy rows-big-endian.npy rows-float.npy all.npz:edge_index all.npz/edge_index.npy savetxt.txt
			savetxt-columns.txt coo.npz csr.npz pandas-unnamed.csv pandas-index.csv.gz pandas.csv.zip pandas.csv.bz2`, edgesWith()},
		{"named.npz pandas-german.csv pandas-zoned.tsv pandas.parquet text-dates.parquet spark spark/*.parquet hive", edgesWith(weight, times)},
		{"text.npy text.parquet text.csv", []graph.EdgeData{{Src: byName(src), Dst: byName(dst)}}},
		{"csc-weights.npz", []graph.EdgeData{{
			Src: ints(1, 0, 1, 2, 3), Dst: ints(0, 1, 2, 3, 3), Columns: blocks.Columns{{Name: "weight", Tensor: blocks.TensorOf([]float64{1, 0.5, 2, 4, 1.5})}},
		}}},
	} {
		for file := range strings.FieldsSeq(c.files) {
			t.Run(file, func(t *testing.T) { expect(t, files("edges", written+file), graph.Data{Edges: c.edges}) })
		}
	}
}

func TestNodeDataAsPackagesWriteIt(t *testing.T) {
	const edges = written + "columns.npy"
	want := graph.Data{Nodes: []graph.NodeData{{Columns: blocks.Columns{feat}, Splits: map[string]blocks.IDs{"train": ints(0, 3)}}}, Edges: edgesWith()}
	for file := range strings.FieldsSeq("feat.npy feat-fortran.npy feat.txt all.npz:x feat-sparse.npz feat-lists.parquet feat-by-index.csv feat-wide.parquet") {
		t.Run(file, func(t *testing.T) {
			expect(t, files("edges", edges, "feat", written+file, "train", written+"mask.npy"), want)
		})
	}
	expect(t, files("edges", edges, "nodes", written+"nodes.parquet", "train", written+"mask.npy"), want)
	expect(t, files("edges", written+"text.csv", "nodes", written+"names.npy", "feat", written+"feat.npy"), graph.Data{
		Nodes: []graph.NodeData{{IDs: names, Columns: blocks.Columns{feat}}}, Edges: []graph.EdgeData{{Src: byName(src), Dst: byName(dst)}},
	})
}

func TestEveryNumericType(t *testing.T) {
	cube := make([]float32, 24)
	for i := range cube {
		cube[i] = float32(i)
	}
	for name := range strings.FieldsSeq("i1 i4 u8 f2 f8 longdouble c8") {
		options := files("edges", written+"columns.npy", "cube", written+"cubes.npz:"+name)
		options = amended(options, func(s *schema.Schema) { s.Types = map[string]string{"cube": "float32"} })
		expect(t, options, graph.Data{Nodes: []graph.NodeData{{Columns: blocks.Columns{{Name: "cube", Tensor: blocks.TensorOf(cube, 4, 3, 2)}}}}, Edges: edgesWith()})
	}
}

func TestNullsInParquet(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "set")
	if _, err := ingest.Import(t.Context(), dir, files("nodes", written+"gaps.parquet")); err != nil {
		t.Fatal(err)
	}
	g, err := graph.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer g.Close()
	var got []string
	for _, c := range g.NodeTypes[0].Columns {
		got = append(got, fmt.Sprint(c.DType, blocks.Tensor{DType: c.DType, Data: c.Part(0)}.Float32s(), c.Classes))
	}
	nan := math.NaN()
	want := []string{
		fmt.Sprint("float64 ", []float64{nan, nan, 1, nan, nan, nan, 3, 4}, []string{}), "float64 [1 NaN 3 4] []", "int64 [1 -1 0 1] [a b]", "bool [1 0 1 1] []",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestWholeDataSets(t *testing.T) {
	typed := func(item graph.NodeData, edgeSplits map[string][]int64) graph.Data {
		item.Type = "item"
		return graph.Data{Nodes: []graph.NodeData{item, {Type: "user", Count: 5}}, Edges: []graph.EdgeData{{Type: "user:buys:item", Src: src, Dst: dst, Splits: edgeSplits}}}
	}
	labelled, all := graph.NodeData{Columns: blocks.Columns{feat, label}}, graph.NodeData{Columns: blocks.Columns{feat, label}, Splits: splits}
	narrow := blocks.Columns{{Name: "weight", Tensor: blocks.TensorOf(weight.Float32s())}}
	for _, c := range []struct {
		name, says string
		data       graph.Data
	}{
		{"products", "reverse edges are added", graph.Data{Nodes: []graph.NodeData{all}, Edges: []graph.EdgeData{{Src: src, Dst: dst, Undirected: true, Columns: narrow}}}},
		{"mag", "reverse edges are not added", typed(all, nil)},
		{"ogbn-binary", "torch.load", graph.Data{Nodes: []graph.NodeData{labelled}, Edges: edgesWith()}},
		{"ogbn-typed", "no published set", typed(labelled, nil)},
		{"graphbolt", "no edge reaches", typed(all, nil)},
		{"graphbolt-links", "--held-out", typed(graph.NodeData{Columns: blocks.Columns{feat}}, map[string][]int64{"train": {0, 3}})},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, from := range []string{written + c.name + ".zip", filepath.Join(unzip(t, written+c.name+".zip"), c.name)} {
				report := expect(t, ingest.Options{From: from}, c.data)
				if said := fmt.Sprint(report.Notes, report.Warnings); !strings.Contains(said, c.says) {
					t.Errorf("%s lacks %q", said, c.says)
				}
			}
		})
	}
}

func TestFilesThatAreRefused(t *testing.T) {
	expectError(t, files("edges", written+"edges.pt"), "pickle", "torch.load")
	expectError(t, files("edges", written+"edges.pkl"), "pickle.load")
	expectError(t, files("edges", written+"objects.npy"), "allow_pickle=True")
	expectError(t, files("edges", written+"feat.npy"), "feat.npy", "[4 3]")
	expectError(t, files("edges", written+"all.npz:y"), `"edge_index" "x"`)
	expectError(t, files("nodes", written+"ragged.parquet"), "ragged.parquet, row 2", "--skip-column")
	expectError(t, files("feat", written+"cubes.npz"), "cubes.npz:i1")
	expectError(t, files("edges", written+"text.csv", "feat", written+"feat.npy"), "text ids", "--nodes")
}

func TestTruncatedFilesAreRefused(t *testing.T) {
	for name := range strings.FieldsSeq("columns.npy named.npz pandas.parquet pandas-index.csv.gz pandas.csv.zip pandas.csv.bz2") {
		data, err := os.ReadFile(written + name)
		if err != nil {
			t.Fatal(err)
		}
		for _, cut := range []int{1, 9, len(data) / 2} {
			expectError(t, files("edges", write(t, name, string(data[:len(data)-cut]))), name)
		}
	}
}
