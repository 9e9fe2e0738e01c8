package tabular

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"example.com/hopfeed/internal/base/inorder"
	"example.com/hopfeed/internal/ingest/schema"
)

// OpenRows is Open for a table that comes as cells of text, such as a database's. It calls open
// for each pass over the rows, and closes them before it or Load returns.
func (r *Reader) OpenRows(name string, open func() (schema.Rows, error), role Role, hints Hints) (*Table, error) {
	t := r.newTable(name, role, hints)
	t.reopen = func(hints Hints) (*Table, error) { return r.OpenRows(name, open, role, hints) }
	return t, t.openRows(open)
}

func (t *Table) openRows(open func() (schema.Rows, error)) error {
	fields, first, err := firstRows(open)
	if err != nil {
		return in(t.Name, err)
	}
	var names []string
	for _, field := range fields {
		names = append(names, field.Name)
	}
	if len(names) == 0 {
		return fmt.Errorf("%s has no columns", t.Name)
	}
	if err := t.setFields(names, true); err != nil {
		return err
	}
	for i, c := range t.fields {
		c.declare(fields[i].Type)
	}
	t.text, t.hints.Decimal = &textLayout{}, cmp.Or(t.hints.Decimal, "point")
	t.loadAll = func() error {
		rows, err := open()
		if err != nil {
			return in(t.Name, err)
		}
		return cmp.Or(t.loadRows(rows), in(t.Name, rows.Close()))
	}
	return t.typeTextFields(first)
}

func firstRows(open func() (schema.Rows, error)) (fields []schema.Field, first []row, err error) {
	rows, err := open()
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = cmp.Or(err, rows.Close()) }()
	for size := 0; len(first) < previewRows && size < chunkSize; {
		cells, err := rows.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, nil, err
		}
		next := row{cells: make([]string, len(cells))}
		for i, cell := range cells {
			next.cells[i], size = string(cell), size+len(cell)+1
		}
		first = append(first, next)
	}
	return rows.Columns(), first, nil
}

// batch is a chunk of rows whose cells are already apart.
type batch struct {
	chunk
	ends []int // of each cell in data
}

func (t *Table) loadRows(rows schema.Rows) error {
	if err := t.settleKeys(); err != nil {
		return err
	}
	placed, hasLines := rows.(interface{ Place() (string, int64) })
	var taken int64
	ended := false
	return inorder.Run(t.reader.Context, t.reader.Workers, inorder.Stages[batch]{
		Take: func(b *batch, i int64) (bool, error) {
			if t.reader.Preview && i > 0 {
				t.Partial = t.Partial || !ended
				return false, nil
			}
			b.start(len(t.fields))
			for b.data, b.ends = b.data[:0], b.ends[:0]; !ended && len(b.data)+len(b.ends) < chunkSize; {
				cells, err := rows.Next()
				if ended = errors.Is(err, io.EOF); ended {
					break
				} else if err != nil {
					return false, in(t.Name, err)
				} else if len(cells) != len(t.fields) {
					return false, in(t.Name, errors.New("the columns changed while they were being read"))
				}
				for _, cell := range cells {
					b.data = append(b.data, cell...)
					b.ends = append(b.ends, len(b.data))
				}
				taken++
				name, line := t.Name, taken
				if hasLines {
					name, line = placed.Place()
				}
				b.mark(name, line, 1)
			}
			return b.rows > 0, nil
		},
		Work: t.parseBatch,
		Emit: func(b *batch) error { return t.addChunk(&b.chunk, t.fields) },
	})
}

func (t *Table) parseBatch(b *batch) error {
	start := 0
	for i, end := range b.ends {
		cell, column := b.data[start:end], i%len(t.fields)
		start = end
		if field := t.fields[column]; !field.skipped {
			if field.kind != textKind {
				cell = bytes.TrimSpace(cell)
			}
			if err := field.parse(&b.values[column], cell); err != nil {
				return in(t.place(b.marks, int64(i/len(t.fields)))+", "+field.title(), err)
			}
		}
	}
	return nil
}
