package ingest_test

import (
	"archive/zip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/ingest"
	"example.com/hopfeed/internal/ingest/schema"
	"example.com/hopfeed/internal/ingest/tabular"
)

// write makes a folder of files, each name followed by its text. It returns the first file.
func write(t testing.TB, pairs ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(pairs); i += 2 {
		if err := os.WriteFile(filepath.Join(dir, pairs[i]), []byte(pairs[i+1]), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, pairs[0])
}

func unzip(t *testing.T, path string) string {
	t.Helper()
	archive, err := zip.OpenReader(path)
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	dir := t.TempDir()
	if err := os.CopyFS(dir, archive); err != nil {
		t.Fatal(err)
	}
	return dir
}

func amended(options ingest.Options, change func(*schema.Schema)) ingest.Options {
	describe := options.Amend
	options.Amend = func(s *schema.Schema) error {
		defer change(s)
		return describe(s)
	}
	return options
}

// withHints says how to read the edge list.
func withHints(options ingest.Options, hints schema.Source) ingest.Options {
	return amended(options, func(s *schema.Schema) {
		hints.File = s.Edges[0].File
		s.Edges[0].Source = hints
	})
}

func zstdOf(text string) string {
	encoder, _ := zstd.NewWriter(nil)
	defer encoder.Close()
	return string(encoder.EncodeAll([]byte(text), nil))
}

var (
	twoEdges     = graph.EdgeData{Src: ints(7, -2), Dst: ints(1000, 7)}
	integerForms = map[string]string{
		"bare":             "7,1000\n-2,7",
		"bars and CRLF":    "\ufeff7|1000\r\n-2|7\r\n\r\n",
		"old Mac":          "a,b\r7,1000\r-2,7\r",
		"aligned":          "    7 \t1000  \n   -2    7\n",
		"padded":           "7, 1000\n -2 , 7 \n",
		"quoted":           "\"From\";\"To\"\n\"7\";\"1000\"\n\"-2\";\"7\"\n",
		"reversed":         "TARGET,Source\n1000,7\n7,-2\n",
		"index":            "Unnamed: 0,a,b\n0,7,1000\n1,-2,7\n",
		"R":                "\"from\" \"to\"\n\"1\" 7 1000\n\"2\" -2 7\n",
		"R, unknown names": "\"a\" \"b\"\n\"1\" 7 1000\n\"2\" -2 7\n",
		"floats":           "7.0 1e+03\n-2.000000000000000000e+00 7e+00\n",
		"title":            "Links of 2024,,\nExported,today,\n,,\nuser,friend,\n7,1000,\n,,\n-2,7,\n,,\n",
		"title and spaces": "All my links\n\n7 1000\n-2 7\n",
		"Excel's sep":      "sep=;\nsrc;dst\n7;1 000\n-2;7\n",
		"SNAP":             "# Directed graph: \"a\n# FromNodeId\tToNodeId\n7\t1000\n#no more\n-2\t7\n",
		"KONECT":           "% asym unweighted\n% 2 3 3\n7 1000 \n-2 7 \n",
		"Neo4j":            "x:IGNORE,:END_ID(Person),:START_ID(Person)\nq,1000,7\nq,7,-2\n",
		"concatenated":     "src,dst\n7,1000\n\ufeffsrc,dst\n-2,7\n",
		"UTF-16":           "\xfe\xff\x007\x00\t\x001\x000\x000\x000\x00\n\x00-\x002\x00\t\x007",
		"zstd":             zstdOf("7,1000\n-2,7\n"),
	}
)

func TestFormsOfIntegerEdges(t *testing.T) {
	for name, text := range integerForms {
		t.Run(name, func(t *testing.T) {
			expect(t, files("edges", write(t, "e", text)), graph.Data{Edges: []graph.EdgeData{twoEdges}})
		})
	}
}

func TestFormsOfTextIDs(t *testing.T) {
	for text, ends := range map[string]string{
		"ann,bob\nbob,cy\n":                                      "ann|bob|bob|cy",
		"u1 u2\nu30 u4\n":                                        "u1|u30|u2|u4",
		"7,007\n07,7\n":                                          "7|07|007|7",
		"src,dst\n7,x\n8,9\n":                                    "7|8|x|9",
		"src,dst\nNA,null\nUS,NA\n":                              "NA|US|null|NA",
		"#go,#c\n# a comment\n#c,%d\n":                           "#go|#c|#c|%d",
		"src;dst\nZoë;New York\n€;5\" disk\n":                    "Zoë|€|New York|5\" disk",
		"src,dst\n\"a,\"\"b\"\"\",\" c\nd\"\n\"e\\\"f\",\"g\\\"": "a,\"b\"|e\"f| c\nd|g\\",
	} {
		t.Run(text, func(t *testing.T) {
			ids := strings.Split(ends, "|")
			expect(t, files("edges", write(t, "e", text)), graph.Data{Edges: []graph.EdgeData{{Src: blocks.IDs{Text: ids[:2]}, Dst: blocks.IDs{Text: ids[2:]}}}})
		})
	}
}

func TestFormsOfValues(t *testing.T) {
	const day = 1706659200 // 31 January 2024
	numbers, days := blocks.TensorOf([]float64{1234.5, -2}), blocks.TensorOf([]int64{day, day + 86400})
	for values, want := range map[string]blocks.Tensor{
		"1234.5|-2": numbers, "1234,5|-2": numbers, "1.234,50|−2,0": numbers, "1,234.5|-2e0": numbers, "1\u00a0234,5|-2": numbers,
		"2024-01-31|2024-02-01": days, "31/01/2024|01/02/2024": days, "1/31/24|2/1/24": days, "31.01.2024|1.2.2024 00:00": days,
		"2024-01-31T01:00:00+01:00|2024-02-01 00:00:00.000 UTC": days, "31 Jan 2024|Feb 1, 2024": days, "1/31/2024 12:00 AM|2/1/2024 12:00:00 AM": days,
		"2024-01-31T00:00:00.25Z|2024-02-01": blocks.TensorOf([]float64{day + 0.25, day + 86400}),
		"TRUE|false":                         blocks.TensorOf([]bool{true, false}),
		"9007199254740993|0":                 blocks.TensorOf([]int64{1<<53 + 1, 0}),
	} {
		t.Run(values, func(t *testing.T) {
			first, second, _ := strings.Cut(values, "|")
			edges := twoEdges
			edges.Columns = blocks.Columns{{Name: "x", Tensor: want}}
			expect(t, files("edges", write(t, "e", fmt.Sprintf("x;src;dst\n%s;7;1000\n%s;-2;7\n", first, second))), graph.Data{Edges: []graph.EdgeData{edges}})
		})
	}
}

var refusedForms = map[string][]string{
	"1,2\n\n# c\n3\n4,5\n":                 {"e, line 4", "expected 2 columns"},
	"3\n1,2\n4,5\n":                        {"e, line 1"},
	"a,b,w\n1,2,0,5\n":                     {"e, line 2", "found 4"},
	"1,2\n3,x\n":                           {"e, line 2", `"x"`, "--text-ids"},
	"7,2\n007,3\n":                         {"e, line 2", "leading zero"},
	"1,2\n1.5,3\n":                         {"e, line 2", "whole number"},
	"1,2\n9007199254740993.0,3\n":          {"e, line 2", "lost digits"},
	"1,2\n1.23457E+11,3\n":                 {"e, line 2", "lost digits"},
	"1,2\n1.00000000000000000001,3\n":      {"e, line 2", "whole number"},
	"18446744073709551615,2\n":             {"e, line 1", "--text-ids"},
	",1\n1,2\n2,3\n":                       {"e, line 1", "missing"},
	"src,dst,w\n1,2,3\n1,2,4\n1,2,lots\n":  {"e, line 4", `"lots"`, "--column-type"},
	"src,dst\n\"a\nb\",c\n\"d,e\n":         {"e, line 4", "never closed"},
	"ann,bob\ncy,dee\n":                    {"e, line 1", "--header"},
	"src,dst,t\n1,2,01/02/2024\n":          {"01/02/2024", "--date-order"},
	"src;dst;w\n1;2;1,234\n":               {"1,234", "--decimal"},
	"a,b,t\n1,2,9007199254740993\n1,2,\n":  {"lose digits"},
	"% bip unweighted\n1 1\n":              {"bipartite"},
	"src,dst\nZo\xeb,a\n":                  {"e, line 2", "--encoding windows-1252"},
	"\x007\x00,\x001\x00\n":                {"--encoding utf-16be"},
	"":                                     {"no rows"},
	"\x01\x02\x03\x04\x05\x06\x07\x01\x02": {"neither text"},
}

func TestTextThatIsRefused(t *testing.T) {
	for text, parts := range refusedForms {
		t.Run(text, func(t *testing.T) { expectError(t, files("edges", write(t, "e", text)), parts...) })
	}
	expectError(t, files("edges", write(t, "e", "1,2\n"+strings.Repeat("1", tabular.MaxLine+2<<20))), "e, line 2", "longer than 16 MiB")
}

func TestHintsSettleDoubts(t *testing.T) {
	edges := twoEdges
	edges.Columns = blocks.Columns{{Name: "t", Tensor: blocks.TensorOf([]int64{86400, 86400})}}
	for text, hints := range map[string]schema.Source{
		"src,dst,t\n7,1000,01/02/1970\n-2,7,01/02/1970":  {Reading: schema.Reading{DateOrder: "mdy"}},
		"src;dst;t\n7;1.000;86.400\n-2;7;86.400":         {Reading: schema.Reading{Decimal: "comma"}},
		"1,2,3\n86400:1000:7\n86400:7:-2":                {Reading: schema.Reading{SkipRows: 1, Separator: ":", Names: []string{"t", "b", "a"}}, Src: "a", Dst: "2"},
		"src,dst,t,x\n7,1000,19700102,\n-2,7,19700102,y": {Reading: schema.Reading{Choices: schema.Choices{Types: map[string]string{"t": "date"}, Skip: []string{"x"}}}},
	} {
		t.Run(text, func(t *testing.T) {
			expect(t, withHints(files("edges", write(t, "e", text)), hints), graph.Data{Edges: []graph.EdgeData{edges}})
		})
	}
}

func TestEncodingsAreNamed(t *testing.T) {
	for encoding, text := range map[string]string{"windows-1252": "\xeb,\x80", "utf-16be": "\x00\xeb\x00,\x20\xac", "utf-32": "\xeb\x00\x00\x00,\x00\x00\x00\xac\x20\x00\x00"} {
		options := withHints(files("edges", write(t, "e", text)), schema.Source{Reading: schema.Reading{Encoding: encoding, Header: "no"}})
		expect(t, options, graph.Data{Edges: []graph.EdgeData{{Src: blocks.IDs{Text: []string{"ë"}}, Dst: blocks.IDs{Text: []string{"€"}}}}})
	}
}

func TestShards(t *testing.T) {
	want := graph.Data{Edges: []graph.EdgeData{twoEdges}}
	for _, second := range []string{"src,dst\n-2,7\n", "dst,src\n7,-2\n", "-2,7\n", zstdOf("# c\nsrc,dst\n-2,7\n")} {
		first := write(t, "p-1", "", "p-2", "src,dst\n", "p-9", "src,dst\n7,1000", "p-10", second, "_SUCCESS", "", ".p-1.crc", "x", "README.md", "Hello")
		expect(t, files("edges", filepath.Dir(first)), want)
		expect(t, files("edges", filepath.Join(filepath.Dir(first), "*")), want)
	}
	expect(t, files("edges", filepath.Dir(write(t, "p0", "a,b\n", "p1", "a,b\n7,1000\n-2,7\n"))), want)
	expectError(t, files("edges", filepath.Dir(write(t, "a", "1,2\n", "b", "1,2\n1\n"))), "b, line 2")
	expectError(t, files("edges", filepath.Dir(write(t, "edges", "src,dst\na,b\n", "nodes", "id,label\na,c\n"))), "choose the shards")
}

// Rows whose quotes span lines straddle the chunks, and only a late row shows the column's type.
func TestLongFileKeepsOrderAndLineNumbers(t *testing.T) {
	const rows = 50_000
	var text strings.Builder
	var edges graph.EdgeData
	weights := make([]float64, rows)
	text.WriteString("src,dst,w,note\n")
	for i := range int64(rows) {
		if weights[i] = float64(i); i == rows-1 {
			weights[i] = 0.5
		}
		fmt.Fprintf(&text, "%d,%d,%v,\"a long note, with\n1,2,3,a line break\"\n", i*i, i%7, weights[i])
		edges.Src.Ints, edges.Dst.Ints = append(edges.Src.Ints, i*i), append(edges.Dst.Ints, i%7)
	}
	edges.Columns = blocks.Columns{{Name: "w", Tensor: blocks.TensorOf(weights)}}
	hints := schema.Source{Reading: schema.Reading{Choices: schema.Choices{Skip: []string{"note"}}}}
	options := withHints(files("edges", write(t, "e", text.String())), hints)
	options.Memory = 1 << 20
	expect(t, options, graph.Data{Edges: []graph.EdgeData{edges}})
	expectError(t, withHints(files("edges", write(t, "e", text.String()+"1,2,x,\n")), hints), fmt.Sprintf("line %d,", 2*rows+2))

	options.DryRun = true
	if report, err := ingest.Import(t.Context(), "unused", options); err != nil || !report.Partial || report.Edges[0].Count >= rows {
		t.Errorf("a dry run gave %v, %v", report, err)
	}
}

func TestNumberedHeaderOfPandas(t *testing.T) {
	edges, ends := write(t, "e", "0,1\n"), []graph.EdgeData{{Src: ints(0), Dst: ints(1)}}
	x := blocks.Columns{{Name: "x", Tensor: blocks.TensorOf([]float32{0.5, 1, 2, 3}, 2, 2)}}
	expect(t, files("edges", edges, "x", write(t, "x", "0,1\n0.5,1.0\n2.0,3.0\n")), graph.Data{Nodes: []graph.NodeData{{Columns: x}}, Edges: ends})

	labels := write(t, "y", "0\n4\n5\n")
	y := blocks.Columns{{Name: "y", Tensor: blocks.TensorOf([]int64{0, 4, 5})}}
	if report := expect(t, files("edges", edges, "y", labels), graph.Data{Nodes: []graph.NodeData{{Columns: y}}, Edges: ends}); len(report.Warnings) != 1 {
		t.Errorf("a first row that may be a header gave the warnings %q", report.Warnings)
	}
	expectError(t, files("edges", edges, "nodes", write(t, "n", "1\n0\n"), "y", labels), "--header")
}

func TestNumberedHeaderAboveIDs(t *testing.T) {
	shards := filepath.Dir(write(t, "a", "0,1\n7,1000\n", "b", "0,1\n-2,7\n"))
	expect(t, withHints(files("edges", shards), schema.Source{Reading: schema.Reading{Header: "yes"}}), graph.Data{Edges: []graph.EdgeData{twoEdges}})

	for text, doubtful := range map[string]bool{"0,1\n1,0\n": true, "1,0\n0,1\n": false, "# SNAP\n0 1\n1 0\n": false} {
		report, err := ingest.Import(t.Context(), t.TempDir(), files("edges", write(t, "e", text)))
		if err != nil || report.Edges[0].Count != 2 || len(report.Warnings) > 0 || strings.Contains(report.String(), "--header") != doubtful {
			t.Errorf("%q gives %v, %v", text, report, err)
		}
	}
}

func TestWarningsOfWhatCannotBeSeen(t *testing.T) {
	for want, options := range map[string]ingest.Options{
		"look the same": files("edges", write(t, "e", "src,dst\nZo\u00eb,ann\nann,Zoe\u0308\n")),
		"is empty":      files("edges", write(t, "e", "1,2\n"), "train", write(t, "s", "")),
	} {
		report, err := ingest.Import(t.Context(), t.TempDir(), options)
		if err != nil || len(report.Warnings) != 1 || !strings.Contains(report.Warnings[0], want) {
			t.Errorf("got %v, %v; want a warning with %q", report, err, want)
		}
	}
}

func TestNodeFiles(t *testing.T) {
	edges := write(t, "e", "7,1000\n-2,7\n")
	age := blocks.Columns{{Name: "age", Tensor: blocks.TensorOf([]int64{30, 20, 10, 20})}}
	listed := graph.Data{Nodes: []graph.NodeData{{IDs: ints(1000, 7, -2, 5), Columns: age}}, Edges: []graph.EdgeData{twoEdges}}
	for _, text := range []string{
		"age\tId\n30\t1000\n20\t7\n10\t-2\n20\t5", ",age\n1000,30\n7,20\n-2,10\n5,20", ",user,age\n0,1000,30\n1,7,20\n2,-2,10\n3,5,20",
		"age:int,personId:ID(P)\n30,1000\n20,7\n10,-2\n20,5",
	} {
		expect(t, files("edges", edges, "nodes", write(t, "n", text)), listed)
	}
	nodes := write(t, "n", "1000\n7\n-2\n5\n")
	for _, text := range []string{"30\n20\n10\n20\n", "age\n30\n20\n10\n20\n", ",age\n0,30\n1,20\n2,10\n3,20", "id,x,age\n5,1,20\n-2,1,10\n7,1,20\n1000,1,30"} {
		expect(t, files("edges", edges, "nodes", nodes, "age", write(t, "a", text)), listed)
	}
	listed.Nodes[0].Splits = map[string]blocks.IDs{"train": ints(7, 5)}
	for _, text := range []string{"7\n5\n", "node_id\n7\n5\n", "My split\n\"\"\nid\n7\n5\n", ",0\n0,7\n1,5\n", "false\nTrue\nFalse\nTRUE\n", "0\n1\n0\n1\n"} {
		expect(t, files("edges", edges, "nodes", nodes, "age", write(t, "a", "30\n20\n10\n20\n"), "train", write(t, "s", text)), listed)
	}

	expectError(t, files("edges", edges, "nodes", write(t, "n", "id\n7\n\n1000\n\n7\n")), "n, line 6", "repeated from", "n, line 2")
	expectError(t, files("edges", edges, "nodes", write(t, "n", "id\n7\n1000\n")), "e, line 2", "-2 is none of the 2 nodes")
	expectError(t, files("edges", edges, "nodes", nodes, "age", write(t, "a", "1\n2\n")), "a has 2 rows", "4 nodes")
	expectError(t, files("edges", edges, "age", write(t, "a", "id,age\n7,1\n7,2\n")), "a, line 3", "repeated")
	expectError(t, files("edges", edges, "age", write(t, "a", "id,age\n7,1\n")), "no row for node -2", "--fill")
	expectError(t, files("edges", edges, "x", write(t, "a", "7,0.5\n-2,0.5\n1000,1\n")), "--id")
	expectError(t, files("edges", edges, "train", write(t, "s", "7\n8\n")), "s, line 2", "8 is none")
}
