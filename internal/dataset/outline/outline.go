// Package outline describes a version of a live graph to a client: its ids, places, splits and
// degrees, without its lists or rows. It has the form of a data set, whose files are made on demand.
package outline

import (
	"context"
	"fmt"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/format"
)

// Outline is valid for as long as its graph.
type Outline struct {
	Manifest *format.Manifest

	ctx    context.Context
	makers map[string]func() ([]byte, error) // by path
}

// Of returns the outline of a snapshot. The context bounds the making of its files.
func Of(ctx context.Context, g *graph.Graph) (*Outline, error) {
	m, err := format.Parse(g.Manifest())
	if err != nil {
		return nil, err
	}
	o := &Outline{Manifest: m, ctx: ctx, makers: map[string]func() ([]byte, error){}}
	m.Updates, m.SharedTopology = g.Version(), false
	if stored := m.Schema.Path; stored != "" {
		m.Schema = o.add(format.SchemaPath, func() ([]byte, error) { return g.File(stored) })
	}
	changes, _ := g.Changes()
	for i, t := range g.NodeTypes {
		if changes != nil {
			m.NodeTypes[i].Removed.Count = changes.Nodes[i].Removed.Count
		}
		o.nodeType(&m.NodeTypes[i], t)
	}
	for i, t := range g.EdgeTypes {
		if changes != nil {
			m.EdgeTypes[i].Removed.Count = changes.Edges[i].Removed.Count
		}
		o.edgeType(&m.EdgeTypes[i], t)
	}
	return o, nil
}

// File returns the contents of a file that the manifest names.
func (o *Outline) File(path string) ([]byte, error) {
	if contents := o.makers[path]; contents != nil {
		return contents()
	}
	return nil, fault.New(fault.NotFound, "the outline has no file %.100q", path)
}

// add names a file. Servers at one version may have compacted differently, and so differ in which
// files they need; the name must not depend on that.
func (o *Outline) add(name string, contents func() ([]byte, error)) format.File {
	o.makers[name] = contents
	return format.File{Path: name}
}

func array[T uint32 | uint64 | int64 | byte](o *Outline, name string, values func() []T) format.File {
	return o.add(name, func() ([]byte, error) { return rawslice.Bytes(values()), nil })
}

func (o *Outline) nodeType(into *format.NodeType, t *graph.NodeType) {
	name := fmt.Sprint("nodes-", t.Index)
	into.Count, into.Added = int64(t.Count), int64(t.Count-t.Imported)
	starts := []uint32{0}
	for part := range into.PartSizes {
		into.PartSizes[part] = int64(t.PartSize(part))
		starts = append(starts, starts[part]+uint32(t.PartSize(part)))
	}
	places := array(o, name+"-places", func() []uint32 {
		places := make([]uint32, t.Count)
		for row := range places {
			part, index := t.Locate(uint32(row))
			places[row] = starts[part] + index
		}
		return places
	})
	if into.Places.Path != "" || len(into.PartSizes) > 1 {
		into.Places = places
	}
	o.ids(into, t, name)
	o.removed(&into.Removed, name, into.Count, func(row int64) bool { return t.Removed(uint32(row)) })
	o.columns(into.Columns, t.Columns, name, into.Count)
	o.splits(into.Splits, t.Splits, name)
}

func (o *Outline) ids(into *format.NodeType, t *graph.NodeType, name string) {
	for row := t.Imported; row < t.Count && into.IDKind == format.RowIDs; row++ {
		if t.ID(uint32(row)) != int64(row) {
			into.IDKind = format.IntegerIDs
		}
	}
	values := array(o, name+"-ids", func() []int64 { return idTable(t, false).Values })
	index := array(o, name+"-index", func() []uint32 { return idTable(t, true).Index })
	if into.IDKind != format.RowIDs {
		into.IDs, into.IDIndex = values, index
	}
	if t.HasTextIDs() {
		into.IDText = array(o, name+"-text", func() []byte { return idTable(t, false).Text })
	}
}

func idTable(t *graph.NodeType, indexed bool) *format.IDTable {
	rows := make([]uint32, t.Count)
	for row := range rows {
		rows[row] = uint32(row)
	}
	var ids blocks.IDs
	t.AppendIDs(&ids, rows)
	table := &format.IDTable{Values: ids.Ints, IsText: t.HasTextIDs()}
	if table.IsText {
		table.Values = []int64{0}
	}
	for row, id := range ids.Text {
		// The files of one outline are made at different times, and a compaction may erase the id between.
		if t.Removed(uint32(row)) && !format.IsErasedID(id) {
			id = format.ErasedID(id)
		}
		table.Text = append(table.Text, id...)
		table.Values = append(table.Values, int64(len(table.Text)))
	}
	if indexed {
		table.Index = make([]uint32, format.IndexSlots(int64(t.Count)))
		for _, row := range rows {
			table.Insert(row)
		}
	}
	return table
}

func (o *Outline) removed(into *format.Removed, name string, rows int64, isRemoved func(row int64) bool) {
	if into.Count == 0 {
		return
	}
	into.Bits = array(o, name+"-removed", func() []uint64 {
		bits := build.NewBits(rows)
		for row := range rows {
			if isRemoved(row) {
				bits.Set(row)
			}
		}
		return bits
	})
}

func (o *Outline) edgeType(into *format.EdgeType, t *graph.EdgeType) {
	name := fmt.Sprint("edges-", t.Index)
	into.PerPart, into.Count = into.IDsPerPart(o.Manifest.Parts), t.Count
	for direction, lists := range [...]*format.Lists{graph.In: &into.In, graph.Out: &into.Out} {
		lists.Degrees = o.add(fmt.Sprint(name, "-degrees-", direction), func() ([]byte, error) {
			degrees, err := t.DegreesContext(o.ctx, graph.Direction(direction))
			return rawslice.Bytes(degrees), err
		})
	}
	o.removed(&into.Removed, name, t.Count, t.Removed)
	o.columns(into.Columns, t.Columns, name, t.Count)
	o.splits(into.Splits, t.Splits, name)
}

func (o *Outline) columns(into []format.Column, columns []*graph.Column, owner string, rows int64) {
	for i, c := range columns {
		stored, name := &into[i], fmt.Sprint(owner, "-column-", i)
		if stored.Classes = c.Classes; stored.Whole.Path != "" {
			stored.Whole = o.add(name, func() ([]byte, error) {
				whole, err := c.WholeContext(o.ctx)
				return whole.Data, err
			})
		}
		if e := stored.Encoding; e != nil && e.Scales.Path != "" {
			e.Scales = array(o, name+"-scales", func() []byte { return rawslice.Bytes(c.Encoding.Scales) })
		}
		if c.Kind == graph.Text {
			stored.Text = o.add(name+"-text", func() ([]byte, error) {
				text, _, err := texts(c, rows)
				return text, err
			})
			stored.TextOffsets = o.add(name+"-offsets", func() ([]byte, error) {
				_, offsets, err := texts(c, rows)
				return rawslice.Bytes(offsets), err
			})
		}
	}
}

func texts(c *graph.Column, rows int64) (all []byte, offsets []int64, err error) {
	offsets = make([]int64, rows+1)
	for row := range rows {
		if c.Nodes != nil && !c.Nodes.Removed(uint32(row)) || c.Edges != nil && !c.Edges.Removed(row) {
			text, err := c.Text(row)
			if err != nil {
				return nil, nil, err
			}
			all = append(all, text...)
		}
		offsets[row+1] = int64(len(all))
	}
	return all, offsets, nil
}

func (o *Outline) splits(into []format.Split, splits []*graph.Split, owner string) {
	for i, s := range splits {
		stored, name := &into[i], fmt.Sprint(owner, "-split-", i)
		stored.Count = int64(len(s.Rows) + len(s.EdgeIDs))
		stored.Rows = array(o, name, func() []byte { return slices.Concat(rawslice.Bytes(s.Rows), rawslice.Bytes(s.EdgeIDs)) })
		if s.Edges != nil {
			stored.Src = array(o, name+"-src", func() []uint32 { return s.Src })
			stored.Dst = array(o, name+"-dst", func() []uint32 { return s.Dst })
		}
		if s.Times != nil {
			stored.Times.Whole = array(o, name+"-times", func() []byte { return s.Times.Data })
		}
		for at, label := range s.Labels {
			stored.Labels[at].Whole = array(o, fmt.Sprint(name, "-label-", at), func() []byte { return label.Data })
		}
	}
}
