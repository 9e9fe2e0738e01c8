package tabular

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/hopfeed/internal/base/spool"
	"example.com/hopfeed/internal/ingest/schema"
)

func newReader(t testing.TB) *Reader {
	r := &Reader{Context: t.Context(), Scratch: spool.NewStore("", 0), Workers: 2}
	t.Cleanup(r.Close)
	return r
}

// write makes a folder of files, each name followed by its text. It returns the first file.
func write(t testing.TB, pairs ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(pairs); i += 2 {
		path := filepath.Join(dir, pairs[i])
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(pairs[i+1]), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, pairs[0])
}

func load(t testing.TB, path string, role Role, hints Hints) (*Table, error) {
	table, err := newReader(t).Open([]string{path}, role, hints)
	if err == nil {
		err = table.Load()
	}
	return table, err
}

// values returns a column's elements as text, with "_" for a gap among ids or text.
func values(t testing.TB, c *Column) (all []string) {
	t.Helper()
	floats := make([]float64, c.Rows*int64(c.Width()))
	if err := c.Floats(0, floats); err != nil {
		t.Fatal(err)
	}
	for _, v := range floats {
		switch {
		case v == NoID || c.IsText() && v < 0:
			all = append(all, "_")
		case c.IsText():
			text, err := c.Texts().Append(nil, int64(v))
			if err != nil {
				t.Fatal(err)
			}
			all = append(all, "'"+string(text))
		default:
			all = append(all, strings.TrimSuffix(fmt.Sprintf("%.3f", v), ".000"))
		}
	}
	return all
}

// show spells out a table as "key=1,2 | column=0.500,'text", or else its error.
func show(t testing.TB, table *Table, err error) string {
	t.Helper()
	if err != nil {
		return "error: " + err.Error()
	}
	var words []string
	for _, c := range append(append(table.Keys[:len(table.Keys):len(table.Keys)], nil), table.Columns...) {
		if c == nil {
			words = append(words, "|")
		} else {
			words = append(words, c.Name+"="+strings.Join(values(t, c), ","))
		}
	}
	return strings.Join(words, " ")
}

// expect compares a table with want, or its error with the parts of "error: part ... part".
func expect(t *testing.T, path string, role Role, hints Hints, want string) *Table {
	t.Helper()
	table, err := load(t, path, role, hints)
	got := show(t, table, err)
	if parts, refused := strings.CutPrefix(want, "error: "); refused {
		for part := range strings.SplitSeq(parts, " ... ") {
			if err == nil || !strings.Contains(got, part) {
				t.Errorf("got %s\nwant an error with %q", got, part)
			}
		}
	} else if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	} else if again, err := load(t, path, role, decided(table)); show(t, again, err) != want {
		t.Errorf("with the hints %+v, got %s", decided(table), show(t, again, err))
	}
	return table
}

func decided(table *Table) Hints {
	var source schema.Source
	table.Record(&source)
	h, d := table.hints, HintsOf(&source)
	h.Separator, h.Header, h.SkipRows, h.Decimal, h.DateOrder = d.Separator, d.Header, d.SkipRows, d.Decimal, d.DateOrder
	h.Src, h.Dst, h.ID = d.Src, d.Dst, d.ID
	return h
}

func TestTablesOfASchema(t *testing.T) {
	hints := Hints{Keys: []string{"id", "ref"}, MayLack: []string{"ref"}, Needed: []string{"at"}, ShortRows: true, MixedIsText: true}
	for text, want := range map[string]string{
		"id,ref,code\n1,\\N,HAM\n2,7,\\N\n3,,x\n":                     "id=1,2,3 ref=_,7,_ | code='HAM,_,'x",
		"id,ref\na,\\N\nb,NA\nc,x\n":                                  "id='a,'b,'c ref=_,'NA,'x |",
		"My table;;\n\nid;ref;x\n1;2;0,5\n":                           "id=1 ref=2 | x=0.500",
		"id,name,ref,url\n1,a,5,u\n2,b\n3\n":                          "id=1,2,3 ref=5,_,_ | name='a,'b,_ url='u,_,_",
		"id,ref,place\n1,1,01\n2,1,2\n3,1,R\n":                        "id=1,2,3 ref=1,1,1 | place='01,'2,'R",
		"id,ref,v\n1,1,\"[0.5, 2]\"\n2,1,\n3,1,[1 3.]\n":              "id=1,2,3 ref=1,1,1 | v=0.500,2,NaN,NaN,1,3",
		"id,ref,v\n1,1,\"{1,2}\"\n2,1,{3}\n":                          "id=1,2 ref=1,1 | v='{1,2},'{3}",
		"id,ref,url\n1,1,u\n2,1":                                      "error: line 3 ... truncated",
		"id,ref,at\n1,1,5\n2,1\n":                                     `error: line 3 ... short of its column "at"`,
		"id,ref\na,1\n\\N,1\n":                                        "error: line 3 ... missing",
		"id,other\n1,1\n":                                             `error: no column "ref"`,
		"id,ref,at\n1,1,2024-01-31 10:00\n2,1,2024-01-31T10:00:00Z\n": "error: has a time zone",
	} {
		t.Run(text, func(t *testing.T) { expect(t, write(t, "t", text), Plain, hints, want) })
	}
}

type listedRows struct {
	fields []schema.Field
	row    func(i int) string
	count  int
	next   int
}

func (l *listedRows) Columns() []schema.Field { return l.fields }
func (l *listedRows) Close() error            { return nil }

func (l *listedRows) Next() (cells [][]byte, err error) {
	if l.next++; l.next > l.count {
		return nil, io.EOF
	}
	for cell := range strings.SplitSeq(l.row(l.next-1), ",") {
		cells = append(cells, []byte(cell))
	}
	return cells, nil
}

// Only the last row shows that one column is text and that another has gaps.
func TestLateWordsAndLongText(t *testing.T) {
	const count = 2 * maxHeldTexts
	fields := []schema.Field{{Name: "id"}, {Name: "place"}, {Name: "n", Type: "int64"}, {Name: "note", Type: schema.String}}
	row := func(i int) string {
		if i == count-1 {
			return fmt.Sprintf("%d,R,,", i)
		}
		return fmt.Sprintf("%d,1.50,%[1]d,note %[1]d", i)
	}
	var text strings.Builder
	text.WriteString("id,place,n,note\n")
	for i := range count {
		text.WriteString(row(i) + "\n")
	}
	hints := Hints{Keys: []string{"id"}, MixedIsText: true, KeepsText: true}
	file, err := load(t, write(t, "t", text.String()), Plain, hints)
	if err != nil {
		t.Fatal(err)
	}
	rows, err := newReader(t).OpenRows("t", func() (schema.Rows, error) { return &listedRows{fields: fields, row: row, count: count}, nil }, Plain, hints)
	if err == nil {
		err = rows.Load()
	}
	if show(t, rows, err) != show(t, file, nil) {
		t.Fatalf("rows and a file differ: %v", err)
	}
	place, note := values(t, file.Columns[0]), values(t, file.Columns[2])
	if got := fmt.Sprint(place[0], place[count-1], note[0], note[count-2], note[count-1]); got != fmt.Sprintf("'1.50'R'note 0'note %d_", count-2) {
		t.Error(got)
	}
	if file.Columns[2].Text != nil || rows.Where(4) != "t, row 5" {
		t.Errorf("the notes stayed in memory, or the fifth row is %q", rows.Where(4))
	}
}
