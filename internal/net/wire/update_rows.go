package wire

import (
	"maps"
	"math"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/rawslice"
)

// newRows is the data of new nodes or edges: by column, an array or a list with an entry per row.
type newRows struct {
	*graph.NewRows
	column func(name string) *graph.Column // for reading
}

func rowsIfAny(rows *graph.NewRows) *newRows {
	if len(rows.Columns)+len(rows.Text) == 0 {
		return nil
	}
	return &newRows{NewRows: rows}
}

func (n newRows) Encode(w *Writer) {
	w.Object()
	for _, column := range n.Columns {
		w.Field(column.Name, column.Tensor)
	}
	for _, name := range slices.Sorted(maps.Keys(n.Text)) {
		w.Field(name, n.Text[name])
	}
	w.End()
}

func (n newRows) Decode(r *Reader) {
	for name := range r.Fields() {
		var numbers blocks.Tensor
		var texts []string
		switch column := n.column(name); {
		case column == nil:
			r.Failf("the data set has no such column here")
		case r.Peek() != List:
			r.Tensor(&numbers)
		case column.Kind == "" && column.Classes == nil:
			r.listWith(&numbers, listReader{gaps: true})
		default:
			numbers, texts = readCells(r, column)
		}
		if texts == nil {
			n.Columns = append(n.Columns, blocks.Column{Name: name, Tensor: numbers})
		} else if n.Text == nil {
			n.Text = map[string][]string{name: texts}
		} else {
			n.Text[name] = texts
		}
	}
}

// cells is the entries of a column that may be written as text, or whose rows differ in length.
type cells struct {
	listReader
	textual bool
	texts   []string // an entry for each cell, until one is a number
	worded  bool     // some are text
	gap     number
}

// readCells returns the column as numbers if it has any, and else as texts.
func readCells(r *Reader, column *graph.Column) (numbers blocks.Tensor, texts []string) {
	c := cells{listReader: listReader{Reader: r}, textual: column.Kind != graph.Lists || column.Classes != nil, gap: floatNumber(math.NaN())}
	switch {
	case column.Classes != nil:
		c.gap = number{bits: math.MaxUint64} // -1
	case column.Kind == graph.Dates && !column.DType.IsFloat():
		c.gap = number{bits: graph.NoTime}
	}
	width, nested := column.RowBytes()/column.DType.Size(), false
	for range r.Items() {
		if r.Peek() != List && (r.Peek() != Null || !nested && column.Kind != graph.Lists) {
			c.read()
			continue
		}
		count, absent := 0, r.Null()
		if nested = true; !absent {
			for range r.Items() {
				c.read()
				count++
			}
		}
		if count > width || count < width && column.Kind != graph.Lists && !absent {
			r.Failf("this list has %d entries, and a row of the column %d", count, width)
		}
		for ; count < width; count++ {
			c.addGap()
		}
	}
	if c.textual && len(c.values) == 0 {
		return numbers, c.texts
	}
	numbers = blocks.Tensor{DType: c.form.dtype(), Shape: []int{len(c.values)}, Data: rawslice.Bytes(c.values)}
	if nested {
		numbers.Shape = append([]int{len(c.values) / max(width, 1)}, column.Shape...)
	}
	return numbers, nil
}

func (c *cells) read() {
	switch isText := c.textual && c.Peek() == String; {
	case c.Null():
		c.addGap()
	case isText && len(c.values) == 0:
		c.texts, c.worded = push(c.Reader, c.texts, c.String()), true
	case isText || c.worded:
		c.Failf("the list mixes text with numbers")
	default:
		for range c.texts {
			c.put(c.gap)
		}
		c.texts = nil
		c.put(c.real())
	}
}

func (c *cells) addGap() {
	if c.textual && len(c.values) == 0 {
		c.texts = push(c.Reader, c.texts, "")
	} else {
		c.put(c.gap)
	}
}
