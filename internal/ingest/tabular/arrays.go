package tabular

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/npy"
)

// array is one column of a NumPy file, read in place.
type array struct {
	name     string
	header   *npy.Array
	rows     int64
	rowShape []int
	data     io.ReaderAt
}

func (r *Reader) openArray(c *content, name string) (array, error) {
	data, size, err := r.randomAccess(c)
	if err != nil {
		return array{}, err
	}
	a, err := npy.Open(data, size)
	if errors.Is(err, npy.ErrObjects) {
		err = fmt.Errorf("%w; if you trust it, convert it with this Python:\n  import numpy; numpy.save('out.npy', numpy.array(numpy.load(%+q, allow_pickle=True).tolist()))", err, c.name)
	}
	if err != nil {
		return array{}, in(c.name, err)
	}
	if len(a.Shape) == 0 {
		return array{name: name, header: a, rows: 1, data: a}, nil
	}
	return array{name: name, header: a, rows: int64(a.Shape[0]), rowShape: a.Shape[1:], data: a}, nil
}

// arrays returns the columns of a .npy or .npz file.
func (t *Table) arrays(c *content) (arrays []array, err error) {
	if c.format == npyFormat {
		a, err := t.reader.openArray(c, "")
		if err != nil {
			return nil, err
		}
		arrays = append(arrays, a)
	}
	for _, member := range c.members {
		opened, err := t.reader.open(member)
		if err != nil {
			return nil, err
		}
		a, err := t.reader.openArray(opened, strings.TrimSuffix(member.member, ".npy"))
		if err != nil {
			return nil, err
		}
		arrays = append(arrays, a)
	}
	if named(arrays, "format") != nil && named(arrays, "shape") != nil {
		arrays, err = t.sparse(arrays)
		return arrays, in(c.name, err)
	}
	if len(arrays) == 1 {
		arrays[0].name = ""
	}
	at := slices.IndexFunc(arrays, func(a array) bool { return a.name == "" || a.name == "edge_index" || a.name == "edges" })
	switch a := &arrays[max(at, 0)]; {
	case at < 0 || t.role == NodeData || t.role == Plain:
	case t.role != EdgeList && slices.Equal(a.rowShape, []int{1}):
		a.rowShape = nil
	case t.role == EdgeList || t.role == Members && len(a.rowShape) > 0:
		ends, err := t.splitEdges(*a)
		if err != nil {
			return nil, in(c.name, err)
		}
		arrays = slices.Concat(ends, arrays[:at], arrays[at+1:])
	}
	return arrays, nil
}

func named(arrays []array, name string) *array {
	if i := slices.IndexFunc(arrays, func(a array) bool { return a.name == name }); i >= 0 {
		return &arrays[i]
	}
	return nil
}

// splitEdges makes columns of an array of shape [2, E] or [E, 2], or with further values.
func (t *Table) splitEdges(a array) ([]array, error) {
	shape, layout, size := a.header.Shape, t.hints.EdgeLayout, int64(a.header.ElementSize())
	if len(shape) != 2 {
		return nil, fmt.Errorf("edges have the shape [2, E] or [E, 2], not %v", shape)
	}
	switch {
	case layout != "":
	case shape[0] == 2 && shape[1] == 2:
		corners := make([]byte, 2*size)
		if layout = "rows"; build.ReadAt(a.data, corners, size) != nil || !slices.Equal(corners[:size], corners[size:]) {
			return nil, errors.New("in the shape [2 2] an edge may be a row or a column; give --edge-layout rows or --edge-layout columns")
		}
	case shape[0] == 2:
		layout = "columns"
	case shape[1] == 2 || shape[1] <= 8 && shape[0] > 8:
		layout = "rows"
	}
	values, edges := int64(shape[1]), int64(shape[0])
	if layout == "columns" {
		values, edges = edges, values
	}
	if layout == "" || values < 2 || values > 1024 {
		return nil, fmt.Errorf("edges have the shape [2, E] or [E, 2], not %v; for further values per edge give --edge-layout, and save an adjacency matrix with scipy.sparse.save_npz", shape)
	}
	columns := make([]array, values)
	for i := range values {
		columns[i] = array{header: a.header, rows: edges, data: &strided{a.data, size, i, values}}
		if layout == "columns" {
			columns[i].data = io.NewSectionReader(a.data, i*edges*size, edges*size)
		}
	}
	if a.name != "" {
		columns[0].name, columns[1].name = "src", "dst"
	}
	return columns, nil
}

// strided reads one column of a matrix.
type strided struct {
	matrix              io.ReaderAt
	size, column, width int64
}

func (s *strided) ReadAt(p []byte, offset int64) (int, error) {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	for piece := range slices.Chunk(p, int(s.size*max(1, blockRows/s.width))) {
		*buffer = rawslice.Resize(*buffer, len(piece)*int(s.width))
		if err := build.ReadAt(s.matrix, *buffer, offset*s.width); err != nil {
			return 0, err
		}
		for i := int64(0); i < int64(len(piece)); i += s.size {
			copy(piece[i:i+s.size], (*buffer)[i*s.width+s.column*s.size:])
		}
		offset += int64(len(piece))
	}
	return len(p), nil
}

func (t *Table) openArrays(c *content) error {
	first, err := t.arrays(c)
	if err != nil {
		return err
	}
	var names []string
	for _, a := range first {
		names = append(names, a.name)
	}
	if err := t.setFields(names, false); err != nil {
		return err
	}
	for i, a := range first {
		if t.fields[i].Shape = a.rowShape; a.header.IsText() {
			t.fields[i].kind = textKind
		}
	}
	if c.format == npyFormat {
		t.Notes[0] += fmt.Sprintf(" of shape %v", first[0].header.Shape)
	}
	if err := t.chooseKeys(); err != nil {
		return err
	}
	if t.role >= NodeData && len(t.Columns)+len(t.Keys) > 1 && len(t.Columns) != 1 && (t.role != Members || names[0] != "" && len(t.Keys) != 1) {
		return fmt.Errorf("%s holds the arrays %s; name one, as in %s:%s", c.name, listNames(names), c.name, names[0])
	}
	t.load = func(shard *content) (err error) {
		arrays := first
		if shard != c {
			if arrays, err = t.arrays(shard); err != nil {
				return err
			}
		}
		if !slices.EqualFunc(arrays, first, func(a, b array) bool {
			return a.name == b.name && slices.Equal(a.rowShape, b.rowShape) && a.header.IsText() == b.header.IsText()
		}) {
			return fmt.Errorf("%s and %s differ in their arrays, so they cannot be shards of one table", c.name, shard.name)
		}
		return t.loadArrays(shard.name, arrays)
	}
	return nil
}

func (t *Table) loadArrays(name string, arrays []array) error {
	t.marks = append(t.marks, mark{row: t.Rows, file: name})
	rows := int64(-1)
	for i, a := range arrays {
		c := t.fields[i]
		switch {
		case c.skipped:
			continue
		case c.isKey && len(a.rowShape) > 0:
			return fmt.Errorf("%s: ids are a flat list, not of shape %v", name, a.header.Shape)
		case c.Width() == 0:
			return fmt.Errorf("%s: the shape %v leaves nothing in a row", name, a.header.Shape)
		case rows >= 0 && a.rows != rows:
			return fmt.Errorf("%s: array %q has %d rows and another has %d; name one as %s:NAME, or give --skip-column", name, a.name, a.rows, rows, name)
		}
		if rows = a.rows; t.reader.Preview && rows > 10*previewRows {
			a.rows, t.Partial = 10*previewRows, true
		}
		if err := c.addArray(a); err != nil {
			return in(name, err)
		}
	}
	if t.Partial {
		rows = 10 * previewRows
	}
	t.Rows += max(0, rows)
	return nil
}

var (
	secondsPer = map[string]int64{"W": 7 * 86400, "D": 86400, "h": 3600, "m": 60, "s": 1}
	perSecond  = map[string]int64{"ms": 1e3, "us": 1e6, "ns": 1e9}
)

func (c *Column) addArray(a array) error {
	total, unit, size := a.rows*int64(c.Width()), a.header.TimeUnit, int64(a.header.ElementSize())
	if !a.header.IsText() && unit == "" {
		c.widen(a.header.DType)
		c.addRun(total, a.header.DType, a.data, 0)
		if c.DType == blocks.Bool {
			c.kind = booleanKind
		}
		return nil
	}
	if !a.header.IsText() {
		if c.kind = dateKind; secondsPer[unit]+perSecond[unit] == 0 || a.header.DType != blocks.Int64 {
			return fmt.Errorf("times in units of %q are not supported; convert them with astype('datetime64[s]')", unit)
		}
	}
	var raw, text []byte
	var values cells
	step := max(1, chunkSize/size)
	for first := int64(0); first < total; first += step {
		raw = rawslice.Resize(raw, int(min(step, total-first)*size))
		if err := build.ReadAt(a.data, raw, first*size); err != nil {
			return err
		}
		values.reset()
		for element := range slices.Chunk(raw, int(size)) {
			if a.header.IsText() {
				text = a.header.AppendText(text[:0], element)
				values.addBytes(text)
			} else if ticks := rawslice.Cast[int64](element)[0]; ticks == math.MinInt64 {
				values.addMissing()
			} else {
				values.addTicks(ticks*max(1, secondsPer[unit]), max(1, perSecond[unit]))
			}
		}
		if err := c.add(&values); err != nil {
			return err
		}
	}
	return nil
}
