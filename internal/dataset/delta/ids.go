package delta

import (
	"math/bits"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/keyed"
)

// IDs are those of the rows from First on. A copy keeps the ids that it has while one writer adds
// more to the original.
type IDs struct {
	First int64
	blocks.IDs
	index []atomic.Uint32 // linear probing; a position plus one
}

func hashOf(ids blocks.IDs, i int) uint64 {
	if len(ids.Text) > 0 {
		return xxh3.HashString(ids.Text[i])
	}
	return keyed.Mix(uint64(ids.Ints[i]))
}

// Find returns the row of ids[i], which is of the same kind as t's own.
func (t *IDs) Find(ids blocks.IDs, i int) (row uint32, found bool) {
	count, mask := t.Len(), uint64(len(t.index)-1)
	for slot := hashOf(ids, i); count > 0; slot++ {
		at := int(t.index[slot&mask].Load()) - 1
		switch {
		case at < 0 || at >= count: // an id lies before all that were added later
			return 0, false
		case len(t.Text) > 0 && t.Text[at] == ids.Text[i], len(t.Ints) > 0 && t.Ints[at] == ids.Ints[i]:
			return uint32(t.First) + uint32(at), true
		}
	}
	return 0, false
}

// Add gives ids[i], which is new, the next row.
func (t *IDs) Add(ids blocks.IDs, i int) (row uint32) {
	t.Append(ids, i)
	count := t.Len()
	first := count - 1
	if 2*count > len(t.index) {
		t.index, first = make([]atomic.Uint32, 4<<bits.Len(uint(count))), 0
	}
	for at, mask := first, uint64(len(t.index)-1); at < count; at++ {
		slot := hashOf(t.IDs, at)
		for t.index[slot&mask].Load() != 0 {
			slot++
		}
		t.index[slot&mask].Store(uint32(at + 1))
	}
	return uint32(t.First) + uint32(count-1)
}
