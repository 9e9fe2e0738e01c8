package ingest

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/ingest/schema"
	"example.com/hopfeed/internal/ingest/tabular"
)

const (
	blockBytes = 1 << 20
	// manyClasses is where a text column starts to slow down the opening of a data set.
	manyClasses = 100_000
)

// ownColumns returns the further columns of a node or edge list.
func (im *importer) ownColumns(in *input) (columns []build.Column, err error) {
	for _, c := range in.Columns {
		column, err := im.convert(in, c, c.Name)
		if err != nil {
			return nil, err
		}
		columns = append(columns, column)
	}
	return columns, nil
}

func (im *importer) convert(in *input, c *tabular.Column, name string) (build.Column, error) {
	spec := cmp.Or(in.column, new(schema.Column))
	classes, gap := spec.Classes, "NaN"
	switch {
	case spec.Kind == format.Text && c.IsText():
		return build.Column{Name: name, DType: c.DType, Rows: c.Rows, Data: c, Texts: c.Texts()}, nil
	case spec.Kind != "" && (c.IsText() || spec.Kind != format.Dates && spec.Kind != format.Padded):
		return build.Column{}, fmt.Errorf("%s: column %q cannot be of the kind %q, which is date or list for numbers, and text for text", in.Name, name, spec.Kind)
	}
	if c.Text != nil {
		var err error
		if classes, err = im.classes(in.Name, c, name); err != nil {
			return build.Column{}, err
		}
		gap = "class -1"
	}
	if c.Missing > 0 && !spec.Labels {
		im.warn("%s: column %q lacks %d of its values; each gap is stored as %s", in.Name, name, c.Missing, gap)
	}
	column := build.Column{Name: name, DType: c.DType, Shape: c.Shape, Classes: classes, Rows: c.Rows, Data: c, Kind: spec.Kind, Measure: spec.Stats}
	if c.IsDate() {
		column.Kind = format.Dates
	}
	return column, nil
}

// classes numbers a column's texts in their order, and returns them.
func (im *importer) classes(file string, c *tabular.Column, name string) ([]string, error) {
	classes, err := c.Classes()
	if len(classes) > manyClasses {
		im.warn("%s: column %q has %d different texts, which all go into the manifest; --skip-column leaves it out", file, name, len(classes))
	} else if a, b := lookalikes(classes); a != b {
		im.warn("%s: in column %q, %.40q and %.40q are different classes", file, name, a, b)
	}
	return classes, err
}

// lookalikes returns two classes that may be one, typed in two ways.
func lookalikes(classes []string) (a, b string) {
	seen := map[string]string{}
	for _, class := range classes {
		key := strings.ToLower(strings.Trim(norm.NFKC.String(class), " ."))
		if earlier, ok := seen[key]; ok {
			return earlier, class
		}
		seen[key] = class
	}
	return "", ""
}

// chosen returns the columns of a table that make up the one asked for: its only column, the one of
// that name, or else all but those of text, which it returns too.
func (in *input) chosen() (parts, text []*tabular.Column) {
	for _, c := range in.Columns {
		switch {
		case len(in.Columns) == 1 || strings.EqualFold(c.Name, in.name()):
			return []*tabular.Column{c}, nil
		case c.IsText():
			text = append(text, c)
		default:
			parts = append(parts, c)
		}
	}
	return parts, text
}

// dataColumn makes one column of a table's chosen ones, side by side.
func (im *importer) dataColumn(in *input) (build.Column, error) {
	name := in.name()
	parts, text := in.chosen()
	for _, c := range text {
		im.warn("%s: column %q holds text, and is left out of %q", in.Name, c.Name, name)
	}
	if len(parts) == 0 {
		return build.Column{}, fmt.Errorf("%s has no column of numbers", in.Name)
	}
	dtype, width := parts[0].DType, 0
	for _, c := range parts {
		dtype, width = commonType(dtype, c.DType), width+c.Width()
	}
	if dtype == blocks.Float64 && (in.column.Narrow || width > 1 && in.IsText()) && !slices.ContainsFunc(parts, (*tabular.Column).IsDate) {
		dtype = blocks.Float32
	}
	if wanted, ok := im.hints(in.source, nil).ColumnType[name]; ok {
		_ = dtype.UnmarshalText([]byte(wanted)) // "text" and "date" are for the reader
	}
	for _, c := range parts {
		if !c.IsText() && c.DType != dtype {
			c.Cast(dtype)
		}
	}
	column, err := im.convert(in, parts[0], name)
	if len(parts) > 1 {
		column.Kind, column.Shape, column.Data = "", []int{width}, &sideBySide{parts: parts, rowBytes: column.DType.Size() * width}
		if parts[0].Missing == 0 && slices.ContainsFunc(parts, func(c *tabular.Column) bool { return c.Missing > 0 }) {
			im.warn("%s lacks some values; each gap is stored as NaN", in.Name)
		}
	} else if in.column.Labels && width == 1 && err == nil {
		column.Shape = nil
		return im.asClasses(column, parts[0])
	}
	return column, err
}

func commonType(a, b blocks.DType) blocks.DType {
	switch {
	case a == b:
		return a
	case a == blocks.Float64 || b == blocks.Float64:
		return blocks.Float64
	case a.IsFloat() || b.IsFloat():
		return blocks.Float32
	}
	return blocks.Int64
}

// sideBySide reads columns of one dtype as the rows of a matrix.
type sideBySide struct {
	parts    []*tabular.Column
	rowBytes int
}

func (s *sideBySide) ReadAt(p []byte, offset int64) (int, error) {
	first, skip := offset/int64(s.rowBytes), int(offset%int64(s.rowBytes))
	rows := (skip + len(p) + s.rowBytes - 1) / s.rowBytes
	matrix := make([]byte, rows*s.rowBytes)
	var values []byte
	at := 0
	for _, c := range s.parts {
		size := c.Width() * c.DType.Size()
		values = rawslice.Resize(values, rows*size)
		if _, err := c.ReadAt(values, first*int64(size)); err != nil {
			return 0, err
		}
		for row := range rows {
			copy(matrix[row*s.rowBytes+at:][:size], values[row*size:])
		}
		at += size
	}
	return copy(p, matrix[skip:]), nil
}

// asClasses turns labels that are floats only to have room for NaN back into integers.
func (im *importer) asClasses(column build.Column, c *tabular.Column) (build.Column, error) {
	if !column.DType.IsFloat() {
		return column, nil
	}
	out, whole, unlabelled := im.folder.Scratch.New(), true, 0
	floats, ints := make([]float64, blockRows), make([]int64, blockRows)
	err := im.eachBlock(c.Rows, blockRows, func(first int64, n int) error {
		if err := c.Floats(first, floats[:n]); err != nil {
			return err
		}
		for i, v := range floats[:n] {
			if ints[i] = int64(v); math.IsNaN(v) {
				ints[i] = -1
				unlabelled++
			} else if v < 0 || float64(ints[i]) != v {
				whole = false
			}
		}
		_, err := out.Write(rawslice.Bytes(ints[:n]))
		return err
	})
	if whole {
		column.DType, column.Data = blocks.Int64, out
		im.note("column %q is stored as int64, with -1 for its %d NaN", column.Name, unlabelled)
	}
	return column, err
}

func (im *importer) nodeColumn(n *nodeSet, in *input) (build.Column, error) {
	column, err := im.dataColumn(in)
	keyed := in.keyed()
	switch {
	case err != nil:
		return column, err
	case keyed == nil && column.Rows == n.count+1 && in.MayHaveHeader:
		return column, fmt.Errorf("%s has one row more than the %d nodes (%s); if its first is a header, give --header %q", in.Name, n.count, n.origin, in.source.File[0]+"=yes")
	case keyed == nil && column.Rows != n.count:
		return column, fmt.Errorf("%s has %d rows, but there are %d nodes (%s)", in.Name, column.Rows, n.count, n.origin)
	case keyed == nil:
		column.Data, err = im.inKeyOrder(n.table, column.Data, column.RowBytes())
		return column, err
	case keyed.Rows != column.Rows:
		return column, fmt.Errorf("%s has %d rows, but %s has %d", in.Name, column.Rows, keyed.Name, keyed.Rows)
	}
	return im.inNodeOrder(n, in, column)
}

// inNodeOrder moves the rows of a table keyed by id to their nodes' places.
func (im *importer) inNodeOrder(n *nodeSet, in *input, column build.Column) (build.Column, error) {
	keyed, size := in.keyed(), int64(column.RowBytes())
	rowsOf, step := n.rowsOf(keyed, keyed.Keys[0]), max(1, blockBytes/size)
	out, given := im.folder.Scratch.New(), build.NewBits(n.count)
	rows, values := make([]uint32, min(step, column.Rows)), rawslice.Resize([]byte(nil), int(min(step, column.Rows)*size))
	task := im.Progress.Start("ordering "+column.Name, column.Rows)
	defer task.End()
	err := im.eachBlock(column.Rows, step, func(first int64, count int) error {
		if err := cmp.Or(rowsOf(first, rows[:count]), build.ReadAt(column.Data, values[:int64(count)*size], first*size)); err != nil {
			return err
		}
		for i, row := range rows[:count] {
			if given.Has(int64(row)) && in.ids == nil {
				return fmt.Errorf("%s: the node id %s is repeated", in.Where(first+int64(i)), n.quote(row))
			}
			given.Set(int64(row))
			if _, err := out.WriteAt(values[int64(i)*size:][:size], int64(row)*size); err != nil {
				return err
			}
		}
		task.Add(int64(count))
		return nil
	})
	var filler []byte
	for row := int64(0); row < n.count && err == nil; row++ {
		if given.Has(row) {
			continue
		}
		if filler == nil {
			if filler, err = im.filler(in, column); err != nil {
				return column, fmt.Errorf("%s has no row for node %s, nor for %d more; %w", in.Name, n.quote(uint32(row)), n.count-given.Count()-1, err)
			}
		}
		_, err = out.WriteAt(filler, row*size)
	}
	in.Release()
	column.Rows, column.Data = n.count, out
	return column, err
}

// filler returns the row of a node that a table omits.
func (im *importer) filler(in *input, column build.Column) ([]byte, error) {
	value := -1.0
	switch {
	case in.ids != nil && column.DType.IsFloat():
		value = math.NaN()
	case in.ids != nil && (column.DType == blocks.Bool || column.DType >= blocks.Uint8):
		value = 0
	case in.ids != nil:
	case im.schema.Fill == nil:
		return nil, fmt.Errorf("--fill VALUE gives such nodes a value")
	case column.Classes == nil:
		value = *im.schema.Fill
	}
	element, fits := tabular.Constant(value, column.DType)
	if !fits {
		return nil, fmt.Errorf("--fill %v does not fit %s", value, column.DType)
	}
	return bytes.Repeat(element, column.RowBytes()/len(element)), nil
}

func (n *nodeSet) quote(row uint32) string {
	switch {
	case n.ids == nil:
		return fmt.Sprint(row)
	case n.text:
		return fmt.Sprintf("%.60q", n.ids.TextOf(row))
	}
	return fmt.Sprint(n.ids.Values[row])
}
