package table

import (
	"math/bits"

	"example.com/hopfeed/internal/memory"
)

const (
	chunkBytes = 4 << 20
	// indexBytes is about what the index and the list of ids take for each row.
	indexBytes = 40
)

// rowSet holds the written rows of a table, each followed by its optimizer state. A row keeps
// its slot until it is deleted, so a scan by slot misses none, and growing moves no large array.
type rowSet struct {
	stride int
	shift  int // a chunk holds 1<<shift rows
	chunks [][]byte
	slots  map[int64]int
	ids    []int64 // by slot; stale where the slot is free
	free   []int
}

func newRowSet(stride int) rowSet {
	return rowSet{stride: stride, shift: bits.Len(uint((chunkBytes - 1) / stride)), slots: map[int64]int{}}
}

func (r *rowSet) at(slot int) []byte {
	start := slot & (1<<r.shift - 1) * r.stride
	return r.chunks[slot>>r.shift][start : start+r.stride : start+r.stride]
}

// locate appends the slot of each id, or -1, and counts those without one. A pass of its own
// lets the lookups' cache misses overlap.
func (r *rowSet) locate(slots []int, ids []int64) (_ []int, absent int) {
	for _, id := range ids {
		slot, found := r.slots[id]
		if !found {
			slot = -1
			absent++
		}
		slots = append(slots, slot)
	}
	return slots, absent
}

// claim returns the row of an id, and whether it is new and holds anything.
func (r *rowSet) claim(id int64) (row []byte, fresh bool) {
	slot, found := r.slots[id]
	if found {
		return r.at(slot), false
	}
	if last := len(r.free) - 1; last >= 0 {
		slot, r.free = r.free[last], r.free[:last]
		r.ids[slot] = id
	} else {
		slot, r.ids = len(r.ids), append(r.ids, id)
		switch chunk := slot >> r.shift; {
		case slot == 0:
			r.chunks = [][]byte{memory.Resize[byte](nil, r.stride)}
		case chunk == 0: // grows by steps, so that a small table stays small
			r.chunks[0] = memory.Extend(r.chunks[0], (slot+1)*r.stride)
		case chunk == len(r.chunks):
			r.chunks = append(r.chunks, make([]byte, r.stride<<r.shift))
			memory.PreferHugePages(r.chunks[chunk])
		}
	}
	r.slots[id] = slot
	return r.at(slot), true
}

func (r *rowSet) remove(id int64) {
	if slot, found := r.slots[id]; found {
		delete(r.slots, id)
		r.free = append(r.free, slot)
		if len(r.slots) == 0 {
			*r = newRowSet(r.stride)
		}
	}
}

// bytes counts free slots too, since only new rows of this table can use them.
func (r *rowSet) bytes() int64 { return int64(len(r.ids)) * int64(r.stride+indexBytes) }

// page appends about chunkBytes of rows, from a slot on. next is 0 after the last.
func (r *rowSet) page(slot int, ids []int64, data []byte) (_ []int64, _ []byte, next int) {
	for ; slot < len(r.ids); slot++ {
		if len(data)+8*len(ids) >= chunkBytes {
			return ids, data, slot
		}
		if len(r.free) > 0 {
			if current, found := r.slots[r.ids[slot]]; !found || current != slot {
				continue
			}
		}
		ids, data = append(ids, r.ids[slot]), append(data, r.at(slot)...)
	}
	return ids, data, 0
}
