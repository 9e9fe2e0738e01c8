package ingest

import (
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/ingest/tabular"
)

// add appends a stretch of rows to the changes. put gets the keys and the columns of some of them.
func (u *updater) add(rows int64, keys []*tabular.Column, columns []build.Column, put func(*graph.Update, []blocks.IDs, graph.NewRows)) {
	u.changes.Rows += rows
	u.changes.stretches = append(u.changes.stretches, stretch{rows, func(into *graph.Update, first int64, n int) (err error) {
		ids, values := make([]blocks.IDs, len(keys)), graph.NewRows{Text: map[string][]string{}}
		for i := 0; i < len(keys) && err == nil; i++ {
			ids[i], err = readIDs(keys[i], first, n)
		}
		for i := 0; i < len(columns) && err == nil; i++ {
			err = readRows(&columns[i], first, n, &values)
		}
		if err == nil {
			put(into, ids, values)
		}
		return err
	}})
}

// readIDs gives a gap as tabular.NoID, or as empty text.
func readIDs(key *tabular.Column, first int64, n int) (blocks.IDs, error) {
	values := make([]int64, n)
	if err := key.Ints(first, values); err != nil || key.Text == nil {
		return blocks.IDs{Ints: values}, err
	}
	text := make([]string, n)
	for i, entry := range values {
		if entry >= 0 {
			text[i] = string(key.Text.TextOf(uint32(entry)))
		}
	}
	return blocks.IDs{Text: text}, nil
}

// readRows gives classes by their names, since the graph numbers them in its own way.
func readRows(c *build.Column, first int64, n int, into *graph.NewRows) error {
	var rows blocks.Tensor
	rows.Reset(c.DType, n, c.Shape...)
	if err := build.ReadAt(c.Data, rows.Data, first*int64(c.RowBytes())); err != nil {
		return err
	}
	if c.Classes == nil && c.Texts == nil {
		into.Columns = append(into.Columns, blocks.Column{Name: c.Name, Tensor: rows})
		return nil
	}
	texts := make([]string, n*rows.Width())
	for i := range texts {
		if entry := rows.Int(i); entry >= 0 && c.Texts == nil {
			texts[i] = c.Classes[entry]
		} else if entry >= 0 {
			text, err := c.Texts.Append(nil, entry)
			if texts[i] = string(text); err != nil {
				return err
			}
		}
	}
	into.Text[c.Name] = texts
	return nil
}

func joinIDs(a, b blocks.IDs) blocks.IDs {
	return blocks.IDs{Ints: append(a.Ints, b.Ints...), Text: append(a.Text, b.Text...)}
}

// nodesIn returns an update's entry for a type, which it adds if there is none.
func nodesIn(u *graph.Update, name string) *graph.NodeUpdate {
	i := slices.IndexFunc(u.Nodes, func(n graph.NodeUpdate) bool { return n.Type == name })
	if i < 0 {
		i, u.Nodes = len(u.Nodes), append(u.Nodes, graph.NodeUpdate{Type: name})
	}
	return &u.Nodes[i]
}

func edgesIn(u *graph.Update, name string) *graph.EdgeUpdate {
	i := slices.IndexFunc(u.Edges, func(e graph.EdgeUpdate) bool { return e.Type == name })
	if i < 0 {
		i, u.Edges = len(u.Edges), append(u.Edges, graph.EdgeUpdate{Type: name})
	}
	return &u.Edges[i]
}
