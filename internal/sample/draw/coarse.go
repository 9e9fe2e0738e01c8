package draw

import (
	"encoding/binary"
	"math/bits"

	"example.com/hopfeed/internal/base/prefetch"
	"example.com/hopfeed/internal/base/rawslice"
)

// A search of a view that is not in stored order would miss the cache twice at each step: for the
// position, and for its time. So such a view keeps coarse times beside it, in order: the first key,
// and then the top 16 bits of each key's distance from that. The cache's number is the bits dropped.
const coarseHead = 4 // entries that hold the first key

// coarseAt returns where the cache has a list's coarse times.
func (d *Drawer) coarseAt(slot int) uint64 {
	return d.starts[slot] + coarseHead*uint64(d.indexes[d.first+slot])
}

// loadCoarse finds the coarse times of the chunk's views, and makes those that are missing.
func (f *filter) loadCoarse(d *Drawer) {
	var heads, middles [chunkNodes]uint64
	var slots [chunkNodes]uint8
	count := 0
	for slot := range d.size {
		if f.coarse[slot] = nil; f.orders[slot] != nil && !f.thinned[slot] && d.degrees[slot] > 0 {
			heads[count], slots[count] = d.coarseAt(slot), uint8(slot)
			middles[count] = heads[count] + coarseHead + uint64(d.degrees[slot]/2)
			count++
		}
	}
	if count == 0 || f.cache == nil {
		return
	}
	if f.coarseCache == nil {
		f.coarseCache, _ = d.kernel.coarse.Get(f.key, func() (*listCache[uint16], error) {
			return newListCache[uint16](d, len(d.stored.Neighbors)+coarseHead*len(d.stored.Offsets)), nil
		})
	}
	cache := f.coarseCache
	prefetch.At64(cache.items, 1, heads[:count])
	prefetch.At32(cache.states, d.upcoming())
	prefetch.At64(cache.items, 1, middles[:count])
	for i, slot := range slots[:count] {
		index := d.indexes[d.first+int(slot)]
		shift, found := cache.lookup(index)
		if !found {
			made, dropped := f.coarsen(d, int(slot))
			cache.store(index, heads[i], made, dropped)
			shift, found = cache.lookup(index)
		}
		if found {
			f.coarse[slot], f.dropped[slot] = cache.items[heads[i]:][:coarseHead+d.degrees[slot]], uint8(shift)
		}
	}
}

// coarsen returns the coarse times of a view, valid until the next call, and the bits dropped.
func (f *filter) coarsen(d *Drawer, slot int) (coarse []uint16, dropped uint32) {
	f.timed = rawslice.Resize(f.timed, len(f.orders[slot]))
	for i, position := range f.orders[slot] {
		f.timed[i].position = position
	}
	f.times.fillKeys(f.timed, d.starts[slot])
	first := f.timed[0].key
	dropped = uint32(max(0, bits.Len64(uint64(f.timed[len(f.timed)-1].key-first))-16))
	f.made = rawslice.Resize(f.made, coarseHead+len(f.timed))
	binary.LittleEndian.PutUint64(rawslice.Bytes(f.made), uint64(first))
	for i, edge := range f.timed {
		f.made[coarseHead+i] = uint16(uint64(edge.key-first) >> dropped)
	}
	return f.made, dropped
}

// narrow does as much of countUpTo as coarse times can, and leaves the rest open.
func (f *filter) narrow(d *Drawer, keys *[chunkNodes]int64, kept, open *[chunkNodes]uint32) {
	var times [chunkNodes][]uint16
	var bars, counts, left [chunkNodes]uint32 // the times below a bar are early enough, or tie
	var searched, searching [chunkNodes]uint8
	count := 0
	for slot, coarse := range f.coarse[:d.size] {
		if coarse == nil || open[slot] == 0 {
			continue
		}
		if first := int64(binary.LittleEndian.Uint64(rawslice.Bytes(coarse[:coarseHead]))); keys[slot] >= first {
			bars[slot] = uint32(min(uint64(keys[slot]-first)>>(f.dropped[slot]%64), 1<<16)) + 1
			times[slot], left[slot], searched[count] = coarse[coarseHead:], open[slot], uint8(slot)
			count++
		}
		open[slot] = 0
	}
	searching = searched
	for slots := searching[:count]; len(slots) > 0; {
		for _, slot := range slots {
			slot %= chunkNodes
			half := left[slot] / 2
			early := (uint32(times[slot][counts[slot]+half]) - bars[slot]) >> 31
			counts[slot], left[slot] = counts[slot]+(half+1)&-early, (left[slot]-early)/2
		}
		going := 0
		for _, slot := range slots {
			slots[going] = slot
			going += int((uint64(left[slot%chunkNodes]) + 1<<32 - 1) >> 32)
		}
		slots = slots[:going]
	}
	for _, slot := range searched[:count] {
		// The first edge is early enough, so the count is 1 or more.
		if f.dropped[slot] > 0 && uint32(times[slot][counts[slot]-1])+1 == bars[slot] {
			open[slot] = counts[slot]
		} else {
			kept[slot] = counts[slot]
		}
	}
}
