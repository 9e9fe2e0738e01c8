package build

import (
	"bytes"
	"slices"
	"strconv"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/format"
)

// IDs collects the distinct ids of a node type, and gives each the next row.
type IDs struct {
	format.IDTable
	sorted bool // the index was patched, and is not as rows entering in order would make it
}

// NewIDs returns an empty collection of text or integer ids.
func NewIDs(text bool) *IDs {
	ids := &IDs{IDTable: format.IDTable{IsText: text}}
	if text {
		ids.Values = []int64{0}
	}
	ids.reindex(0)
	return ids
}

// DistinctInts returns the collection of some ids that all differ. It keeps the slice.
func DistinctInts(values []int64) *IDs {
	ids := &IDs{IDTable: format.IDTable{Values: values}}
	ids.reindex(ids.Len())
	return ids
}

// Len returns the number of ids.
func (t *IDs) Len() int64 {
	if t.IsText {
		return int64(len(t.Values) - 1)
	}
	return int64(len(t.Values))
}

// AddInt returns the row of an id, and whether the id is new. Among text ids, an integer stands
// for its digits.
func (t *IDs) AddInt(id int64) (row uint32, added bool) {
	if t.IsText {
		var digits [20]byte
		return t.AddText(strconv.AppendInt(digits[:0], id, 10))
	}
	t.Values = append(t.Values, id)
	return t.indexLast()
}

// AddText is AddInt for a text id, which it copies.
func (t *IDs) AddText(id []byte) (row uint32, added bool) {
	t.Text = append(t.Text, id...)
	t.Values = append(t.Values, int64(len(t.Text)))
	if row, added = t.indexLast(); !added {
		t.Text = t.Text[:len(t.Text)-len(id)]
	}
	return row, added
}

func (t *IDs) indexLast() (row uint32, added bool) {
	last := uint32(t.Len() - 1)
	if earlier, repeated := t.Insert(last); repeated {
		t.Values = t.Values[:len(t.Values)-1]
		return earlier, false
	}
	if format.IndexSlots(t.Len()) >= int64(len(t.Index)) {
		t.reindex(2 * t.Len())
	}
	return last, true
}

func (t *IDs) reindex(room int64) {
	t.Index, t.sorted = rawslice.Resize([]uint32(nil), int(format.IndexSlots(room))), false
	for row := range t.Len() {
		t.Insert(uint32(row))
	}
}

// Sort puts the ids in ascending order, text by its bytes, and returns each old row's new one.
func (t *IDs) Sort() []uint32 {
	old := t.IDTable
	t.sorted = true
	moved := make([]uint32, t.Len())
	if !t.IsText {
		t.Values = slices.Clone(old.Values)
		slices.Sort(t.Values)
		for row, id := range t.Values {
			was, _ := old.FindInt(id)
			moved[was] = uint32(row)
		}
	} else {
		order := make([]uint32, t.Len())
		for row := range order {
			order[row] = uint32(row)
		}
		slices.SortFunc(order, func(a, b uint32) int { return bytes.Compare(old.TextOf(a), old.TextOf(b)) })
		t.Values, t.Text = make([]int64, 1, len(old.Values)), make([]byte, 0, len(old.Text))
		for row, was := range order {
			t.Text = append(t.Text, old.TextOf(was)...)
			t.Values = append(t.Values, int64(len(t.Text)))
			moved[was] = uint32(row)
		}
	}
	for slot, entry := range t.Index {
		if entry != 0 {
			t.Index[slot] = moved[entry-1] + 1
		}
	}
	return moved
}

// AreRows reports whether each id equals its row, so that none need be stored.
func (t *IDs) AreRows() bool {
	for row, id := range t.Values {
		if id != int64(row) {
			return false
		}
	}
	return !t.IsText
}

// CheckCount refuses more nodes than a type can have.
func CheckCount(nodes int64) error {
	if nodes < 0 || nodes > format.MaxNodes {
		return fault.Invalidf("a node type cannot have %d nodes; the most is %d", nodes, int64(format.MaxNodes))
	}
	return nil
}
