package ingest

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/ingest/schema"
	"example.com/hopfeed/internal/ingest/tabular"
)

// This file reads new rows of a type that was imported as a table. Each is a node, with an edge for
// each of its references.

// openTable takes the files of a node type over from its list.
func (u *updater) openTable(n *nodeSet, spec *schema.Table) error {
	reading := n.Reading
	t := &table{spec: spec, nodes: n, sheet: sheet{kind: "table", name: spec.Name, origin: schema.Origin{File: n.File}, reading: &reading}}
	n.File, u.tables = nil, append(u.tables, t)
	if len(spec.Key) != 1 || len(n.Columns) > 0 {
		return t.within(errors.New("this command needs a key of one column, and all the columns in one file; POST /update takes any rows"))
	}
	text, from := []bool{n.text}, []string(nil)
	for _, r := range spec.Refs {
		if len(r.From()) != 1 || !slices.Equal(u.Imported.Target(r), u.Imported.Table(r.Table).Key) {
			return t.within(fmt.Errorf("the reference %q does not hold the key of %q, so this command cannot follow it; POST /update takes its edges", r.Name, r.Table))
		}
		if column := r.From()[0]; column != spec.Key[0] && !slices.Contains(from, column) {
			text, from = append(text, u.nodesOf(r.Table).text), append(from, column)
		}
	}
	types := u.like.tableTypes(spec)
	maps.Copy(types, spec.Types)
	if reading.DateOrder == "" { // a few new rows may not show it
		reading.DateOrder = spec.DateOrder
	}
	if err := u.openSheet(&t.sheet, spec.Key, from, "", types); err != nil {
		return t.within(err)
	}
	if err := t.Load(text...); err != nil {
		return t.within(err)
	}
	u.report.addSheet(&t.sheet)
	return nil
}

func (u *updater) addTable(t *table) error {
	nodes := u.Graph.NodeTypes[t.nodes.index]
	var columns []build.Column
	for _, c := range t.Columns {
		name := c.Name
		if name == t.heading(t.spec.Time) {
			name = timeName
		} else if name == timeName && nodes.Column(timeName+"_") != nil {
			name += "_"
		}
		stored := nodes.Column(name)
		if stored == nil && slices.Contains(slices.Concat(t.spec.Skip, u.Imported.Skip), c.Name) {
			continue
		}
		column, err := u.feature(&t.sheet, c)
		if column.Name = name; err == nil {
			err = checkColumn(t.Table, &column, stored)
		}
		if err == nil && column.Kind == format.Padded {
			err = padLists(&column, stored)
		}
		if err != nil {
			return err
		}
		columns = append(columns, column)
	}
	u.add(t.Rows, t.Keys, columns, func(into *graph.Update, keys []blocks.IDs, rows graph.NewRows) {
		added := nodesIn(into, nodes.Name)
		added.IDs, added.NewRows = keys[0], rows
		for _, r := range t.spec.Refs {
			edges, targets := edgesIn(into, nodes.Name+":"+r.Name+":"+r.Table), keys[slices.Index(t.hints.Keys, r.From()[0])]
			for i := range targets.Len() {
				if targets.Text != nil && targets.Text[i] != "" || targets.Text == nil && targets.Ints[i] != tabular.NoID {
					edges.Src.Append(keys[0], i)
					edges.Dst.Append(targets, i)
				}
			}
		}
	})
	return nil
}

// padLists widens a column of lists to the graph's.
func padLists(c *build.Column, stored *graph.Column) error {
	has, wants := c.Shape[0], stored.RowBytes()/stored.DType.Size()
	if has > wants {
		return fmt.Errorf("column %q has a list of %d values, and the graph has room for %d", c.Name, has, wants)
	}
	narrow, padding := c.Data, numpyNaN
	if c.Classes != nil {
		padding = -1
	}
	c.Shape, c.Data = []int{wants}, words(func(first int64, into []int64) error {
		for row := range slices.Chunk(into, wants) {
			for i := range row {
				row[i] = padding
			}
			if err := build.ReadAt(narrow, rawslice.Bytes(row[:has]), first/int64(wants)*int64(8*has)); err != nil {
				return err
			}
			first += int64(wants)
		}
		return nil
	})
	return nil
}
