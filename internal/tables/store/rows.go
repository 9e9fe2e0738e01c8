package store

import (
	"math/rand/v2"
	"slices"

	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/prefetch"
	"example.com/hopfeed/internal/base/rawslice"
)

const (
	pageBytes = 4 << 20
	// indexBytes is about what the index and the list of ids take for each row.
	indexBytes = 48
	// maxRows keeps the number of every row and of its two rows of state within 32 bits.
	maxRows = 1 << 30
	// Lookups go in chunks, whose cache misses overlap.
	lookupChunk = 256
)

// rowSet holds the written rows of a table, each followed by its optimizer state. A row keeps
// its slot until it is deleted, so a scan by slot misses none.
type rowSet struct {
	stride int
	rows   rawslice.Region
	ids    []int64 // by slot; stale where the slot is free
	free   []int

	// index is a hash table with linear probing, at most half full. Go's map cannot prefetch.
	index []indexEntry
	seed  uint64
}

type indexEntry struct {
	id   int64
	slot int // counted from 1, so that 0 is empty
}

func newRowSet(stride int) rowSet {
	return rowSet{stride: stride, index: make([]indexEntry, 8), seed: rand.Uint64()}
}

func (r *rowSet) clear() {
	r.rows.Free()
	*r = newRowSet(r.stride)
}

func (r *rowSet) count() int { return len(r.ids) - len(r.free) }

func (r *rowSet) at(slot int) []byte { return r.rows.Bytes[slot*r.stride:][:r.stride:r.stride] }

func (r *rowSet) home(id int64) uint32 {
	return uint32(keyed.Mix(uint64(id)^r.seed)) & uint32(len(r.index)-1)
}

// probe returns where an id is in the index, or would go.
func (r *rowSet) probe(id int64, at uint32) uint32 {
	for r.index[at].slot != 0 && r.index[at].id != id {
		at = (at + 1) & uint32(len(r.index)-1)
	}
	return at
}

// locate appends the slot of each id, or -1, and counts those without one.
func (r *rowSet) locate(slots []int, ids []int64) (_ []int, absent int) {
	var homes [lookupChunk]uint32
	for chunk := range slices.Chunk(ids, lookupChunk) {
		for i, id := range chunk {
			homes[i] = r.home(id)
		}
		prefetch.At32(r.index, homes[:len(chunk)])
		for i, id := range chunk {
			slot := r.index[r.probe(id, homes[i])].slot - 1
			if slots = append(slots, slot); slot < 0 {
				absent++
			}
		}
	}
	return slots, absent
}

// claim returns the slot of an id, and whether it is new and holds anything. Rows may move.
func (r *rowSet) claim(id int64) (slot int, fresh bool) {
	entry := &r.index[r.probe(id, r.home(id))]
	if entry.slot != 0 {
		return entry.slot - 1, false
	}
	if last := len(r.free) - 1; last >= 0 {
		slot, r.free = r.free[last], r.free[:last]
		r.ids[slot] = id
	} else {
		slot, r.ids = len(r.ids), append(r.ids, id)
		r.rows.Grow(len(r.ids) * r.stride)
	}
	if *entry = (indexEntry{id, slot + 1}); 2*r.count() > len(r.index) {
		old := r.index
		r.index = rawslice.Resize[indexEntry](nil, 2*len(old))
		for _, entry := range old {
			if entry.slot != 0 {
				r.index[r.probe(entry.id, r.home(entry.id))] = entry
			}
		}
	}
	return slot, true
}

func (r *rowSet) remove(id int64) {
	hole, mask := r.probe(id, r.home(id)), uint32(len(r.index)-1)
	if r.index[hole].slot == 0 {
		return
	}
	if r.free = append(r.free, r.index[hole].slot-1); r.count() == 0 {
		r.clear()
		return
	}
	// Later entries move up into the hole, unless that would put one before its home.
	for at := (hole + 1) & mask; r.index[at].slot != 0; at = (at + 1) & mask {
		if (at-r.home(r.index[at].id))&mask >= (at-hole)&mask {
			r.index[hole], hole = r.index[at], at
		}
	}
	r.index[hole] = indexEntry{}
}

// bytes counts free slots too, since only new rows of this table can use them.
func (r *rowSet) bytes() int64 { return int64(len(r.ids)) * int64(r.stride+indexBytes) }

// page appends about pageBytes of rows, from a slot on. next is 0 after the last.
func (r *rowSet) page(slot int, ids []int64, data []byte) (_ []int64, _ []byte, next int) {
	for ; slot < len(r.ids); slot++ {
		if len(data)+8*len(ids) >= pageBytes {
			return ids, data, slot
		}
		if id := r.ids[slot]; len(r.free) == 0 || r.index[r.probe(id, r.home(id))].slot == slot+1 {
			ids, data = append(ids, id), append(data, r.at(slot)...)
		}
	}
	return ids, data, 0
}
