package graph

import (
	"cmp"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/delta"
	"example.com/hopfeed/internal/dataset/format"
)

// This file makes the snapshots of a live graph. Its exported functions have internal types, so other
// programs cannot use them, and they may change.

// Changes returns how a snapshot differs from its data set, which it also returns. For a graph that
// was opened, they are nil and g itself.
func (g *Graph) Changes() (*delta.Graph, *Graph) { return g.changes, cmp.Or(g.base, g) }

// CopyOfChanges returns changes that describe g, for the caller to add to.
func (g *Graph) CopyOfChanges() *delta.Graph {
	if c := g.changes; c != nil {
		return &delta.Graph{Version: c.Version, Nodes: slices.Clone(c.Nodes), Edges: slices.Clone(c.Edges), Shared: c.Shared}
	}
	c := &delta.Graph{Version: g.Version()}
	for _, t := range g.NodeTypes {
		c.Nodes = append(c.Nodes, delta.Nodes{Rows: delta.Rows{Count: int64(t.Count), Columns: make([]delta.Column, len(t.Columns)), Removed: t.removed}})
	}
	for _, t := range g.EdgeTypes {
		c.Edges = append(c.Edges, delta.Edges{Rows: delta.Rows{Count: t.Count, Columns: make([]delta.Column, len(t.Columns)), Removed: t.removed}})
	}
	return c
}

// Changes returns how a column differs from its data set's.
func (c *Column) Changes() *delta.Column { return cmp.Or(c.changes, &unchanged) }

var unchanged delta.Column

// Stored returns the column's entry in the manifest, which is the same at every version.
func (c *Column) Stored() *format.Column { return c.stored }

// MappedFile returns the file behind one of a data set's arrays.
func (g *Graph) MappedFile(data []byte) format.MappedFile { return g.files.origin(data) }

// With returns a snapshot of g's data set, which has g's classes and splits.
func (g *Graph) With(changes *delta.Graph) *Graph {
	s := &Graph{manifest: g.manifest, rawManifest: g.rawManifest, files: g.files, changes: changes, base: cmp.Or(g.base, g)}
	for i, from := range g.NodeTypes {
		t, c := new(*from), &changes.Nodes[i]
		t.Count, t.added, t.removed = int(c.Count), c.IDs, c.Removed
		t.Columns = changedColumns(t.Columns, &c.Rows, t, nil, func(part int) int64 { return t.partSizeAt(c.Count-c.Extra, part) })
		t.Splits = splitsOf(t.Splits, t, nil)
		s.NodeTypes = append(s.NodeTypes, t)
	}
	for i, from := range g.EdgeTypes {
		t, c := new(*from), &changes.Edges[i]
		t.Src, t.Dst, t.Count, t.removed, t.snapshot = s.NodeTypes[t.Src.Index], s.NodeTypes[t.Dst.Index], c.Count, c.Removed, s
		t.Columns = changedColumns(t.Columns, &c.Rows, nil, t, func(part int) int64 {
			return format.EdgesInPart(c.Count-c.Extra, t.idsPerPart, part, g.Parts())
		})
		t.Splits = splitsOf(t.Splits, nil, t)
		t.changeLists(c)
		s.EdgeTypes = append(s.EdgeTypes, t)
	}
	for _, t := range s.EdgeTypes {
		if t.Reverse != nil {
			t.Reverse = s.EdgeTypes[t.Reverse.Index]
		}
	}
	return s
}

func changedColumns(columns []*Column, rows *delta.Rows, nodes *NodeType, edges *EdgeType, rowsIn func(part int) int64) []*Column {
	columns = slices.Clone(columns)
	for i, from := range columns {
		c := new(*from)
		columns[i], c.Nodes, c.Edges, c.changes, c.held = c, nodes, edges, &rows.Columns[i], rows.Count-rows.Extra
		if c.changes.Parts == nil {
			continue
		}
		c.parts, c.cold = slices.Clone(c.changes.Parts), nil
		for part, data := range c.parts {
			if data != nil {
				c.parts[part] = data[:rowsIn(part)*int64(c.StoredRowBytes())]
			}
		}
	}
	return columns
}

func splitsOf(splits []*Split, nodes *NodeType, edges *EdgeType) []*Split {
	splits = slices.Clone(splits)
	for i, from := range splits {
		splits[i] = new(*from)
		splits[i].Nodes, splits[i].Edges = nodes, edges
	}
	return splits
}

// changeLists points at the arrays that have the tails too, and no offsets. No list is taken to have just one edge.
func (t *EdgeType) changeLists(c *delta.Edges) {
	for direction := range t.lists {
		if c.Lists[direction] == nil && c.Extra == 0 {
			continue
		}
		all := slices.Clone(t.lists[direction])
		for part, stored := range all {
			if c.Lists[direction] != nil {
				l := &c.Lists[direction][part]
				all[part] = &Adjacency{Neighbors: l.Neighbors, EdgeIDs: blocks.TensorOf(l.EdgeIDs), Columns: l.Columns}
			} else if stored != nil {
				all[part] = &Adjacency{Offsets: stored.Offsets, Neighbors: stored.Neighbors, EdgeIDs: stored.EdgeIDs, Columns: stored.Columns}
			}
		}
		t.lists[direction] = all
	}
}

// changedDegrees returns the degrees at a version, given those of the data set.
func (t *EdgeType) changedDegrees(direction Direction, stored []uint32) []uint32 {
	owners, _ := t.Ends(direction)
	c, version := &t.snapshot.changes.Edges[t.Index], t.snapshot.changes.Version
	degrees := rawslice.Extend(slices.Clone(stored), owners.Count)
	clear(degrees[min(len(stored), len(degrees)):])
	var entries []uint32
	for row := 0; c.Lists[direction] != nil && row < owners.Count-int(t.snapshot.changes.Nodes[owners.Index].Extra); row++ {
		part, index := owners.Locate(uint32(row))
		lists := &c.Lists[direction][part]
		p := lists.Pieces(index, c.Count-c.Extra, version)
		if degrees[row] = p.Length + p.TailLength; p.Removal > 0 {
			entries = lists.AppendEntries(entries[:0], p, 0, &c.Removed)
			degrees[row] = uint32(len(entries))
		}
	}
	for owner := range c.ExtraEntries(direction == Out, t.Reverse == t) {
		degrees[owner]++
	}
	return degrees
}
