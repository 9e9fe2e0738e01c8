package graph

import (
	"strconv"
	"strings"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/format"
)

// NodeType holds the nodes of one type. A node is known by its row at import.
type NodeType struct {
	Name    string
	Index   int // in Graph.NodeTypes
	Count   int
	Columns []*Column
	Splits  []*Split

	ids    *format.IDTable // nil if ids are rows
	places []uint32        // nil if places are rows
	starts []uint32        // the first place of each part, then Count
}

func (t *NodeType) String() string { return t.Name }

// HasTextIDs reports whether the ids are text and not integers.
func (t *NodeType) HasTextIDs() bool { return t.ids != nil && t.ids.IsText }

// PartSize returns the number of nodes that a part owns.
func (t *NodeType) PartSize(part int) int { return int(t.starts[part+1] - t.starts[part]) }

// Locate returns the part that owns a row, and the row's index within that part.
func (t *NodeType) Locate(row uint32) (part int, index uint32) {
	place := row
	if t.places != nil {
		place = t.places[row]
	}
	// A search without branches, since the owners of a frontier follow no pattern.
	for n := len(t.starts) - 1; n > 1; n -= n / 2 {
		part += n / 2 & int((int64(t.starts[part+n/2])-int64(place)-1)>>63)
	}
	return part, place - t.starts[part]
}

// LocateAll is Locate for many rows, in passes whose cache misses overlap. It fills the start of
// parts and of indexes, which may be rows itself.
func (t *NodeType) LocateAll(rows []uint32, parts []uint16, indexes []uint32) {
	parts, indexes = parts[:len(rows)], indexes[:len(rows)]
	if places := t.places; places == nil {
		copy(indexes, rows)
	} else {
		for i, row := range rows {
			indexes[i] = places[row]
		}
	}
	clear(parts)
	starts := t.starts
	for n := len(starts) - 1; n > 1; n -= n / 2 {
		half, later := uint16(n/2), starts[n/2:]
		for i, place := range indexes {
			parts[i] += half & uint16((int64(later[parts[i]])-int64(place)-1)>>63)
		}
	}
	for i, part := range parts {
		indexes[i] -= starts[part]
	}
}

// InRowOrder reports whether there is one part, with each row at the index of its number.
func (t *NodeType) InRowOrder() bool { return t.places == nil && len(t.starts) == 2 }

// AppendRows appends the row of each id to rows, or blocks.NoRow where there is no such node.
// Against text ids, an integer stands for its decimal digits.
func (t *NodeType) AppendRows(rows []uint32, ids blocks.IDs) ([]uint32, error) {
	if len(ids.Text) > 0 && !t.HasTextIDs() {
		return rows, fault.Invalidf("id %s is text, but these nodes have integer ids", ids.Quote(0))
	}
	first := len(rows)
	rows = rawslice.Extend(rows, first+ids.Len())
	for i := range ids.Len() {
		var row uint32
		var found bool
		switch {
		case t.ids == nil:
			row, found = uint32(ids.Ints[i]), uint64(ids.Ints[i]) < uint64(t.Count)
		case len(ids.Text) > 0:
			row, found = t.ids.FindText(ids.Text[i])
		case t.ids.IsText:
			row, found = t.ids.FindText(strconv.FormatInt(ids.Ints[i], 10))
		default:
			row, found = t.ids.FindInt(ids.Ints[i])
		}
		if !found {
			row = blocks.NoRow
		}
		rows[first+i] = row
	}
	return rows, nil
}

// AppendIDs appends the id of each row to ids. Text is copied, so it outlives the graph.
func (t *NodeType) AppendIDs(ids *blocks.IDs, rows []uint32) {
	if t.HasTextIDs() {
		ids.Text = t.appendText(ids.Text, rows)
		return
	}
	first := len(ids.Ints)
	ids.Ints = rawslice.Extend(ids.Ints, first+len(rows))
	out := ids.Ints[first:][:len(rows)]
	if t.ids == nil {
		for i, row := range rows {
			out[i] = int64(row)
		}
		return
	}
	values := t.ids.Values
	for i, row := range rows {
		out[i] = values[row]
	}
}

func (t *NodeType) appendText(text []string, rows []uint32) []string {
	size := 0
	for _, row := range rows {
		size += len(t.ids.TextOf(row))
	}
	var all strings.Builder // one allocation for all the ids
	all.Grow(size)
	for _, row := range rows {
		start := all.Len()
		all.Write(t.ids.TextOf(row))
		text = append(text, all.String()[start:])
	}
	return text
}

// ID returns the integer id of a row; where ids are text, the row stands in for it.
func (t *NodeType) ID(row uint32) int64 {
	if t.ids == nil || t.ids.IsText {
		return int64(row)
	}
	return t.ids.Values[row]
}

// Quote returns the id of a row as a message shows it.
func (t *NodeType) Quote(row uint32) string {
	var id blocks.IDs
	t.AppendIDs(&id, []uint32{row})
	return id.Quote(0)
}
