package graph

import (
	"strconv"
	"strings"

	"example.com/hopfeed/internal/dataset/delta"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/format"
)

// NodeType holds the nodes of one type. A node is known by its row at import.
type NodeType struct {
	Name  string
	Index int // in Graph.NodeTypes
	Count int // rows, those of removed nodes included
	// Imported is the Count at the import, before any update.
	Imported int
	Columns  []*Column
	Splits   []*Split

	ids    *format.IDTable // nil if ids are rows
	places []uint32        // nil if places are rows
	starts []uint32        // the first place of each part, then the number of stored rows

	added   []delta.IDs // of later rows
	removed delta.Removed
}

// Removed reports whether an update has removed a node. Its row stays, without edges, and its id is unknown.
func (t *NodeType) Removed(row uint32) bool { return t.removed.Has(uint64(row)) }

func (t *NodeType) stored() uint32 { return t.starts[len(t.starts)-1] }

func (t *NodeType) String() string { return t.Name }

// HasTextIDs reports whether the ids are text and not integers.
func (t *NodeType) HasTextIDs() bool { return t.ids != nil && t.ids.IsText }

// PartSize returns the number of nodes that a part owns.
func (t *NodeType) PartSize(part int) int { return int(t.partSizeAt(int64(t.Count), part)) }

// partSizeAt is PartSize at the version that has so many rows.
func (t *NodeType) partSizeAt(count int64, part int) int64 {
	parts := len(t.starts) - 1
	return int64(t.starts[part+1]-t.starts[part]) + delta.Dealt(count, part, parts) - delta.Dealt(int64(t.stored()), part, parts)
}

// Locate returns the part that owns a row, and the row's index within that part.
func (t *NodeType) Locate(row uint32) (part int, index uint32) {
	if row >= t.stored() {
		part = int(row) % (len(t.starts) - 1)
		return part, uint32(t.partSizeAt(int64(row), part))
	}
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
	done, stored := 0, t.stored()
	for i := 0; t.Count > int(stored) && i < len(rows); i++ {
		if rows[i] >= stored {
			t.locateStored(rows[done:i], parts[done:], indexes[done:])
			part, index := t.Locate(rows[i])
			parts[i], indexes[i], done = uint16(part), index, i+1
		}
	}
	t.locateStored(rows[done:], parts[done:], indexes[done:])
}

func (t *NodeType) locateStored(rows []uint32, parts []uint16, indexes []uint32) {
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
// Storing nodes by community or by degree would save only 4 to 6% of a batch's time.
func (t *NodeType) InRowOrder() bool { return t.places == nil && len(t.starts) == 2 }

// AppendRows appends the row of each id to rows, or blocks.NoRow where there is no such node.
// Against text ids, an integer stands for its decimal digits.
func (t *NodeType) AppendRows(rows []uint32, ids blocks.IDs) ([]uint32, error) {
	return t.appendRows(rows, ids, false)
}

// AppendAllRows is AppendRows that also finds removed nodes.
func (t *NodeType) AppendAllRows(rows []uint32, ids blocks.IDs) ([]uint32, error) {
	return t.appendRows(rows, ids, t.removed.Count > 0)
}

func (t *NodeType) appendRows(rows []uint32, ids blocks.IDs, removedToo bool) ([]uint32, error) {
	if len(ids.Text) > 0 && !t.HasTextIDs() {
		return rows, fault.Invalidf("id %s is text, but these nodes have integer ids", ids.Quote(0))
	}
	first := len(rows)
	rows = rawslice.Extend(rows, first+ids.Len())
	for i := range ids.Len() {
		row, found := t.find(ids, i)
		if !found && removedToo && len(ids.Text) > 0 {
			row, found = t.ids.FindText(format.ErasedID(ids.Text[i]))
		}
		if !found || int(row) >= t.Count || !removedToo && t.Removed(row) {
			row = blocks.NoRow
		}
		rows[first+i] = row
	}
	return rows, nil
}

// find returns the row of ids[i], even if it is removed or belongs to a later version.
func (t *NodeType) find(ids blocks.IDs, i int) (row uint32, found bool) {
	switch {
	case t.ids == nil:
		row, found = uint32(ids.Ints[i]), uint64(ids.Ints[i]) < uint64(t.stored())
	case len(ids.Text) > 0:
		row, found = t.ids.FindText(ids.Text[i])
	case t.ids.IsText:
		return t.find(blocks.IDs{Text: []string{strconv.FormatInt(ids.Ints[i], 10)}}, 0)
	default:
		row, found = t.ids.FindInt(ids.Ints[i])
	}
	for j := 0; !found && j < len(t.added); j++ {
		row, found = t.added[j].Find(ids, i)
	}
	return row, found
}

// addedID returns where the id of a row is that the data set lacks.
func (t *NodeType) addedID(row uint32) (blocks.IDs, int) {
	j := len(t.added) - 1
	for t.added[j].First > int64(row) {
		j--
	}
	return t.added[j].IDs, int(int64(row) - t.added[j].First)
}

// AppendIDs appends the id of each row to ids. Text is copied, so it outlives the graph.
func (t *NodeType) AppendIDs(ids *blocks.IDs, rows []uint32) {
	done, stored := 0, t.stored()
	for i := 0; t.Count > int(stored) && i < len(rows); i++ {
		if rows[i] >= stored {
			t.appendStoredIDs(ids, rows[done:i])
			ids.Append(t.addedID(rows[i]))
			done = i + 1
		}
	}
	t.appendStoredIDs(ids, rows[done:])
}

func (t *NodeType) appendStoredIDs(ids *blocks.IDs, rows []uint32) {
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
	if row >= t.stored() && int(row) < t.Count && !t.HasTextIDs() {
		ids, i := t.addedID(row)
		return ids.Ints[i]
	}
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
