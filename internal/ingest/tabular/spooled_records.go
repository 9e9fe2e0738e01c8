package tabular

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/ingest/schema"
)

// maxNesting bounds lists, objects and elements within one another.
const maxNesting = 32

var errNesting = fmt.Errorf("values are nested more than %d deep", maxNesting)

// A recordReader parses one file of a format whose rows name their own values.
type recordReader func(text io.Reader, into *records) error

// records keeps such rows in scratch space, since the columns are known only once all are read.
// A row is stored as its file, its line, and then a column and a value for each that it has.
type records struct {
	*Table
	columns []schema.Field
	indexes map[string]int
	files   []string
	shard   file  // the last of files
	line    int64 // for errors, and of the row that ends next
	row     []byte
	rows    int64
	out     *bufio.Writer
}

// set gives the current row a value. An empty one only makes the column.
func (r *records) set(name string, value []byte) {
	index, known := r.indexes[name]
	if !known {
		index, r.indexes[name], r.columns = len(r.columns), len(r.columns), append(r.columns, schema.Field{Name: name})
	}
	r.row = append(binary.AppendUvarint(binary.AppendUvarint(r.row, uint64(index)), uint64(len(value))), value...)
}

// setOwn is set for a value that the user has named, and that must not replace an id.
func (r *records) setOwn(name string, value []byte) {
	if slices.Contains([]string{r.hints.Src, r.hints.Dst, r.hints.ID}, name) {
		name += "_"
	}
	r.set(name, value)
}

func (r *records) endRow() error {
	if strings.Contains(r.shard.member, "=") {
		for name, value := range folderValues(r.shard) {
			r.set(name, []byte(value))
		}
	}
	if r.rows++; len(r.columns) > maxColumns {
		return fmt.Errorf("the rows have more than %d different names", maxColumns)
	} else if r.reader.Preview && r.rows > previewRows {
		return errEnough
	}
	var head []byte
	for _, n := range []int64{int64(len(r.files) - 1), r.line, int64(len(r.row))} {
		head = binary.AppendUvarint(head, uint64(n))
	}
	_, _ = r.out.Write(head) // a bufio.Writer keeps its first error
	_, err := r.out.Write(r.row)
	r.row = r.row[:0]
	return err
}

// noteFormat has the report call the files by their format, and not text.
func (r *records) noteFormat(format string) {
	if len(r.files) == 1 {
		r.Notes[0] = strings.Replace(r.Notes[0], string(textFormat), format, 1)
	}
}

// wantsEdges reports whether the edges of a file that has nodes too are asked for, and names the keys.
func (r *records) wantsEdges(format string) bool {
	r.noteFormat(format)
	if r.ListsNodes = true; r.role == EdgeList {
		r.hints.Src, r.hints.Dst, r.hints.ID = cmp.Or(r.hints.Src, "source"), cmp.Or(r.hints.Dst, "target"), ""
		r.set("source", nil)
		r.set("target", nil)
	} else {
		r.hints.Src, r.hints.Dst, r.hints.ID = "", "", cmp.Or(r.hints.ID, "id")
		r.set("id", nil)
	}
	return r.role == EdgeList
}

// eachLine calls visit with the lines that are not blank, or comments after #.
func (r *records) eachLine(text io.Reader, visit func(line []byte) error) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, MaxLine)
	for r.line = 1; lines.Scan(); r.line++ {
		if line := bytes.TrimSpace(lines.Bytes()); len(line) > 0 && line[0] != '#' {
			if err := visit(line); err != nil {
				return err
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errLongLine
	}
	return explainRead(lines.Err())
}

// openRecords reads all the shards, of which the first has been begun.
func (t *Table) openRecords(c *content, h *head, read recordReader) (err error) {
	stored := t.reader.Scratch.New()
	r := &records{Table: t, indexes: map[string]int{}, out: bufio.NewWriterSize(stored, chunkSize)}
	t.hints.MixedIsText, t.hasLines, t.sharded = true, true, len(t.shards) > 0
	for text := io.MultiReader(bytes.NewReader(h.data), h.rest); ; {
		r.files, r.shard = append(r.files, c.name), c.file
		err = read(text, r)
		if c.close(); errors.Is(err, errEnough) {
			t.Partial = true
			break
		} else if err != nil {
			return in(atLine(c.name, r.line), err)
		} else if len(t.shards) == 0 {
			break
		}
		if c, err = t.nextShard(); err == nil {
			text, err = t.decode(c)
		}
		if err != nil {
			return err
		}
	}
	if err := r.out.Flush(); err != nil {
		return in(t.Name, err)
	}
	open := func() (schema.Rows, error) {
		return &storedRecords{records: r, in: bufio.NewReader(io.NewSectionReader(stored, 0, stored.Size()))}, nil
	}
	t.shards, t.reopen = nil, func(hints Hints) (*Table, error) { return t.reader.OpenRows(t.Name, open, t.role, hints) }
	return t.openRows(open)
}

// storedRecords reads records back.
type storedRecords struct {
	*records
	in         *bufio.Reader
	file, line uint64
	data       []byte
	cells      [][]byte
}

func (s *storedRecords) Columns() []schema.Field { return s.columns }
func (s *storedRecords) Place() (string, int64)  { return s.files[s.file], int64(s.line) }
func (s *storedRecords) Close() error            { return nil }

func (s *storedRecords) Next() (_ [][]byte, err error) {
	var size uint64
	for _, n := range []*uint64{&s.file, &s.line, &size} {
		if *n, err = binary.ReadUvarint(s.in); err != nil {
			return nil, err
		}
	}
	s.data, s.cells = rawslice.Resize(s.data, int(size)), rawslice.Resize(s.cells, len(s.columns))
	_, err = io.ReadFull(s.in, s.data)
	clear(s.cells)
	for data := s.data; len(data) > 0 && err == nil; {
		index, a := binary.Uvarint(data)
		length, b := binary.Uvarint(data[a:])
		s.cells[index], data = data[a+b:][:length], data[a+b+int(length):]
	}
	return s.cells, err
}
