package ingest_test

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/export"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/ingest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// described is an import of a schema and its files, in which a slash ends a line.
func described(t *testing.T, text string, files ...string) ingest.Options {
	pairs := []string{"schema.yaml", text}
	for pair := range slices.Chunk(files, 2) {
		pairs = append(pairs, pair[0], strings.ReplaceAll(pair[1], " / ", "\n")+"\n")
	}
	return ingest.Options{From: write(t, pairs...)}
}

func spell(values blocks.Tensor, classes []string) string {
	var cells []string
	for i := range len(values.Data) / values.DType.Size() {
		switch v := values.Float(i); {
		case v != v || v >= graph.NoTime || classes != nil && v < 0:
			cells = append(cells, "_")
		case classes != nil:
			cells = append(cells, fmt.Sprint(v, ":", classes[int(v)]))
		default:
			cells = append(cells, strconv.FormatFloat(v, 'f', -1, 64))
		}
	}
	return strings.Join(cells, ",")
}

// spellOut returns a line for each node type, split and edge type.
func spellOut(g *graph.Graph) (lines []string) {
	each := func(n int, cell func(int) string) string {
		cells := make([]string, n)
		for i := range cells {
			cells[i] = strings.Trim(cell(i), `"`)
		}
		return strings.Join(cells, ",")
	}
	columns := func(columns []*graph.Column, rows int) (text string) {
		for _, c := range columns {
			values := spell(blocks.Tensor{DType: c.DType, Data: c.Part(0)}, c.Classes)
			if c.Kind == graph.Text {
				values = each(rows, func(row int) string { return must(c.Text(int64(row))) })
			}
			text += fmt.Sprintf(" %s=%s", strings.TrimSuffix(c.Name+"/"+string(c.Kind), "/"), values)
		}
		return text
	}
	for _, t := range g.NodeTypes {
		lines = append(lines, t.Name+" "+each(t.Count, func(row int) string { return t.Quote(uint32(row)) })+columns(t.Columns, t.Count))
		for _, s := range t.Splits {
			line := s.String() + " " + each(len(s.Rows), func(i int) string { return t.Quote(s.Rows[i]) })
			for _, c := range append([]*graph.SplitColumn{s.Times}, s.Labels...) {
				if c != nil {
					line += " " + c.Name + "=" + spell(c.Tensor, c.Classes)
				}
			}
			lines = append(lines, line)
		}
	}
	for _, t := range g.EdgeTypes {
		var sides [2]string
		for direction := range sides {
			edges, lists := make([]string, t.Count), t.Lists(graph.Direction(direction), 0)
			for row, end := range lists.Offsets[1:] {
				for i := lists.Offsets[row]; i < end; i++ {
					ends := []uint32{lists.Neighbors[i], uint32(row)}
					edges[lists.EdgeIDs.Int(int(i))] = strings.ReplaceAll(t.Src.Quote(ends[direction])+">"+t.Dst.Quote(ends[1-direction]), `"`, "")
				}
			}
			sides[direction] = strings.Join(edges, ",")
		}
		lines = append(lines, t.Name+" "+strings.Join(slices.Compact(sides[:]), " but outgoing ")+columns(t.Columns, 0))
	}
	return lines
}

// expectLines imports, and finds each line in the data set, or within the report. The schema that
// the data set keeps, and its export, must import to the same.
func expectLines(t *testing.T, options ingest.Options, want ...string) (dir string) {
	t.Helper()
	dir = filepath.Join(t.TempDir(), "set")
	report, err := ingest.Import(t.Context(), dir, options)
	if err != nil {
		t.Fatal(err)
	}
	g := must(graph.Open(dir))
	defer g.Close()
	got, said := spellOut(g), report.String()+strings.Join(report.Warnings, "\n")
	for _, line := range want {
		if words, reported := strings.CutPrefix(line, "says "); !slices.Contains(got, line) && (!reported || !strings.Contains(said, words)) {
			t.Errorf("want %s\ngot\n%s\n%s", line, strings.Join(got, "\n"), said)
		}
	}
	if err := export.Write(t.Context(), g, dir+"-out", build.Options{}); err != nil {
		t.Fatal(err)
	}
	for _, from := range []string{filepath.Join(dir, format.SchemaPath), dir + "-out"} {
		again, err := ingest.Import(t.Context(), filepath.Join(t.TempDir(), "again"), ingest.Options{From: from})
		if err != nil || again.DataSet.String() != report.DataSet.String() {
			t.Errorf("%s gives %v\n%v\nin place of\n%s", from, err, again, report.DataSet)
		}
	}
	return dir
}

func TestTables(t *testing.T) {
	const users = "tables:\n  u: {file: u.csv, key: id}\n"
	for name, c := range map[string]struct {
		schema      string
		files, want []string
	}{
		"two references, with gaps and strays": {
			users + "  p: {file: p.csv, key: id, refs: {from: u, to: u}}",
			[]string{"u.csv", "id,age / 7,30 / 5,\\N", "p.csv", "id,from,to,sum / 3,5,7,1.5 / 1,7,,2 / 2,5,9,\\N / 4,7,\\N,8"},
			[]string{
				"u 5,7 age=_,30", "p 1,2,3,4 sum=2,_,1.5,8", "p:from:u 1>7,2>5,3>5,4>7", "p:to:u 3>7", "u:rev_to:p 7>3",
				"says 2 empty references in to; 1 dangling reference in to", `says the first is 9 in column "to"`,
			},
		},
		"a reference to itself, by text": {
			"tables: {u: {file: u.csv, key: id, refs: {boss: u}}}",
			[]string{"u.csv", "id,boss / cy,007 / 007, / 7,cy"},
			[]string{"u 007,7,cy", "u:boss:u 7>cy,cy>007", "u:rev_boss:u cy>7,007>cy"},
		},
		"composite and other keys": {
			"tables:\n  s: {file: s.csv, key: [day, seat]}\n  b: {file: b.csv, refs: {slot: {table: s, columns: [d, s]}, code: {table: s, to: code}}}",
			[]string{"s.csv", "day,seat,code,price / 1,a,x,5 / 1,b,y,6 / 2,a,z,7", "b.csv", "d,s,code / 2,a,y / 1,,x / 2,b,q / 1,a,z"},
			[]string{"s 0,1,2 price=5,6,7", "b:slot:s 0>2,3>0", "b:code:s 0>1,1>0,3>2"},
		},
		"times through two references": {
			"tables:\n  r: {file: r.csv, key: id, time: day}\n  e: {file: e.csv, key: id, time: r.day, refs: {r: r}}\n  l: {file: l.csv, time: e.time, refs: {e: e}}",
			[]string{"r.csv", "id,day,time / 2,1970-01-03,9 / 1,1970-01-02,8 / 3,,7", "e.csv", "id,r / 6,1 / 5,2 / 7,3 / 8,", "l.csv", "e,n / 5,1 / 8,2 / 6,3"},
			[]string{
				"r 1,2,3 time/date=86400,172800,_ time_=8,9,7", "e 5,6,7,8 time/date=172800,86400,_,_", "l 0,1,2 time/date=172800,_,86400 n=1,2,3",
				"says table e: 2 rows without a time",
			},
		},
		"a table that leaks": {
			"tables:\n  r: {file: r.csv, key: id, time: at}\n  e: {file: e.csv, refs: {r: r}}",
			[]string{"r.csv", "id,at / 1,2.5", "e.csv", "r,n / 1,1"},
			[]string{"r 1 time=2.5", `says table "e" has no time, but refers to table "r"`},
		},
		"kinds of column": {
			"tables: {u: {file: u.csv, key: id, skip: url, types: {zip: category, bio: text, n: float32}}}",
			[]string{"u.csv", `id,code,zip,bio,n,born,vec,tags,sizes,url / 2,\N,10,"a, ""b"".",1,\N,"[1, 2]","{x,y}",[3],u / 1,HAM,9,\N,\N,1970-01-02,\N,{y},"[1, 2]",v`},
			[]string{`u 1,2 code=0:HAM,_ zip=1:9,0:10 bio/text=,a, "b". n=_,1 born/date=86400,_ vec=_,_,1,2 tags/list=1:y,_,0:x,1:y sizes/list=1,2,3,_`},
		},
		"a short row, and codes": {
			users, []string{"u.csv", "id,zip,url / 1,10,u / 2,007 / 3,7,w"},
			[]string{"u 1,2,3 zip=1:10,0:007,2:7 url=0:u,_,1:w", "says 1 short row"},
		},
		"a spreadsheet's habits": {
			"tables: {u: {file: u.csv, key: id, time: at}}", []string{"u.csv", "id,at,price / 1,44269.5,$1.50 / 2,44270,$2 / Total,,$3.50"},
			[]string{`says column "at" may hold a spreadsheet's day`, `says as text because of "$1.50"`, `says as text because of "Total"`},
		},
		"splits": {
			"tables: {u: {file: u.csv, key: id, time: at}}\nsplits:\n  a: {file: a.csv, table: u, id: who, time: when}\n  b: {file: b.csv, table: u}",
			[]string{"u.csv", "id,at / 9,1970-01-01 / 8,1970-01-01", "a.csv", "who,when,y,kind / 9,1970-01-02,0.5,z / 8,1970-01-02,1,b / 9,1970-01-03,2,z", "b.csv", "id,kind / 8,1"},
			[]string{"u:a 9,8,9 time=86400,86400,172800 y=0.5,1,2 kind=2:z,1:b,2:z", "u:b 8 kind=0:1"},
		},
		"lists beside a table": {
			users + "nodes: [{type: u, columns: [{name: x, file: x.txt}], splits: [{name: m, file: m.txt}]}]\nedges: [{type: 'u:likes:u', file: e.csv}]",
			[]string{"u.csv", "id / 3 / 1 / 2", "x.txt", "30 / 10 / 20", "m.txt", "true / false / false", "e.csv", "src,dst / 3,1"},
			[]string{"u 1,2,3 x=10,20,30", "u:m 3", "u:likes:u 3>1"},
		},
		"no rows": {
			users + "  p: {file: p.csv, key: id, time: at, refs: {u: u}}",
			[]string{"u.csv", "id / 1", "p.csv", "id,u,at"}, []string{"p:u:u "},
		},
		"held-out pairs with text": {
			"edges: [{file: e.csv, held_out: [{name: test, file: h.csv}, {name: val, file: v.csv}]}]",
			[]string{"e.csv", "src,dst,kind,w / 0,1,c,1 / 0,2,,2", "h.csv", "src,dst,w,kind,more / 1,2,3,b,0 / 2,0,4,c,0", "v.csv", "src,dst,kind,w / 1,0,07,5"},
			[]string{" 0>1,0>2,1>2,2>0,1>0 kind=2:c,_,1:b,2:c,0:07 w=1,2,3,4,5", `says column "more" is left out`},
		},
	} {
		t.Run(name, func(t *testing.T) { expectLines(t, described(t, c.schema, c.files...), c.want...) })
	}
}

func TestMistakesInTables(t *testing.T) {
	const timed = "tables: {u: {file: u.csv, key: id, time: at}}"
	for _, c := range []struct{ schema, rows, want string }{
		{timed, "id,at / 7,1 / 5,1 / 7,2", `table "u" ... line 4: duplicate key: 7 in column "id" is repeated from ... line 2`},
		{timed, "id,at / b,1 / a,1 / a,2", `table "u" ... line 4: duplicate key: "a" in column "id"`},
		{"tables: {u: {file: u.csv, key: [a, b]}}", "a,b / 1,x / 1,y / 1,x", `table "u" ... (1, "x") in columns "a", "b"`},
		{timed, "id,at / 1,1 / ,2", `table "u" ... line 3, column "id": the id is missing`},
		{"tables: {u: {file: u.csv, refs: {shop: shops}}}", "shop / 1", `table "u": column "shop" refers to the table "shops"`},
		{"tables: {u: {file: u.csv, key: id, refs: {boss: u}}}", "id / 1", `table "u" ... no column "boss"`},
		{timed, "id,at / 1,2021-03-01 / 2,2021-02-30", `table "u" ... line 3, column "at": "2021-02-30" is not a date`},
		{timed, "id,at / 1,soon / 2,2021-03-01", `table "u" ... line 2, column "at": "soon" is not a date`},
		{timed, "id,at / 1,2021-03-01 10:00 / 2,2021-03-01T10:00:00Z", `table "u" ... column "at": "2021-03-01T10:00:00Z" has a time zone and "2021-03-01 10:00" has none`},
		{timed, "id,x,at / 1,1,1 / 2,1 / 3,1,1", `table "u" ... line 3 ... stops short of its column "at"`},
		{timed, "id,when / 1,1", `table "u": the time "at" is no column`},
		{"tables: {u: {file: u.csv, key: id, time: v.time, refs: {v: v}}, v: {file: u.csv, key: id, time: u.time, refs: {u: u}}}", "id,u,v / 1,1,1", `cycle: table "u" takes "v.time", table "v" takes "u.time"`},
		{timed + "\nsplits: {a: {file: u.csv, table: u, id: x}}", "id,at,x / 1,1,4", `split "a" ... line 2: 4 in column "x" is no row of table "u"`},
		{timed + "\nsplits: {a: {file: u.csv, table: u, time: x}}", "id,at,x / 1,1,4 / 2,1,", `split "a" ... line 3, column "x": the time is empty`},
		{timed + "\nsplits: {a: {file: u.csv, table: u, time: x}}", "id,at,x / 1,2021-03-01,2021", `split "a" ... holds numbers ... holds dates`},
	} {
		expectError(t, described(t, c.schema, "u.csv", c.rows), strings.Split(c.want, " ... ")...)
	}
}

func TestLikeKeepsClassNumbers(t *testing.T) {
	const text = "tables: {u: {file: u.csv, key: id}}\nsplits: {a: {file: a.csv, table: u}}\nedges: [{type: 'u:e:u', file: e.csv}]\n"
	old := expectLines(t, described(t, text, "u.csv", "id,c,zip / 1,m,x / 2,z,7", "a.csv", "id,y / 1,no / 2,yes", "e.csv", "src,dst,k / 1,2,q"))
	today := []string{"u.csv", "id,c,zip / 1,z,7 / 2,a,7 / 3,,5", "a.csv", "id,y / 1,yes / 2,maybe", "e.csv", "src,dst,k / 1,2,b / 2,1,q"}
	expectLines(t, described(t, text+"like: "+old, today...),
		"u 1,2,3 c=1:z,2:a,_ zip=0:7,0:7,2:5", "u:a 1,2 y=1:yes,2:maybe", "u:e:u 1>2,2>1 k=1:b,0:q", `says column "c" keeps the 2 classes`)
	expectError(t, described(t, text+"like: nowhere", today...), "--like takes a data set")
}

func writeParquet[T any](t *testing.T, path string, rows []T, options ...parquet.WriterOption) {
	var file bytes.Buffer
	if err := cmp.Or(parquet.Write(&file, rows, options...), os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, file.Bytes(), 0o666)); err != nil {
		t.Fatal(err)
	}
}

func TestListsInParquet(t *testing.T) {
	type row struct {
		ID    int64     `parquet:"id"`
		Vec   []float32 `parquet:"vec,list"`
		Sizes []int64   `parquet:"sizes,list"`
		Tags  []string  `parquet:"tags,list"`
	}
	options := described(t, "tables: {u: {file: u.parquet, key: id}}")
	writeParquet(t, filepath.Join(filepath.Dir(options.From), "u.parquet"), []row{
		{3, []float32{1, 2}, []int64{4}, []string{`a, "b"`, "<é>"}}, {1, nil, nil, nil}, {2, []float32{3, 4}, []int64{5, 6}, []string{"<é>"}},
	})
	expectLines(t, options, `u 1,2,3 vec=_,_,3,4,1,2 sizes/list=_,_,5,6,4,_ tags/list=_,_,0:<é>,_,1:a, "b",0:<é>`)
}

// With little memory, the rows are ordered in many windows and the text is kept on disk.
func TestTheOrderOfRowsDoesNotMatter(t *testing.T) {
	rows := make([]string, 70_000)
	for i := range rows {
		rows[i] = fmt.Sprintf("%d,%d,%d,text %d", 3*i, i*i%9000, i%77, i*7919%69_997)
	}
	var fingerprints []string
	for range 2 {
		options := described(t, "tables: {u: {file: u.csv, key: id, time: boss.at, refs: {boss: u}}}", "u.csv", "id,boss,at,note / "+strings.Join(rows, "\n"))
		options.Memory = 1 << 20
		set := must(ingest.Import(t.Context(), filepath.Join(t.TempDir(), "set"), options)).DataSet
		if fingerprints = append(fingerprints, set.Fingerprint); set.NodeTypes[0].Columns[2].Kind != graph.Text {
			t.Errorf("the notes are not kept as text:\n%s", set)
		}
		rand.New(rand.NewPCG(1, 2)).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	}
	if fingerprints[0] != fingerprints[1] {
		t.Error("shuffled rows give another data set")
	}
}
