package draw

import (
	"math"
	"math/bits"

	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/prefetch"
	"example.com/hopfeed/internal/base/rawslice"
)

// tally counts how often one list has named a neighbour so far. The stamp says which list.
type tally struct{ stamp, row, count uint32 }

type laborScratch struct {
	rows, hopefuls []uint32
	ordinals       []uint32
	narrowed       []uint8
	tallies        []tally
	stamp          uint32
}

// sampleLabor keeps each node's k edges with the smallest random numbers. A number belongs to
// the neighbour and the edge's ordinal among its parallel ones, and is divided by any weight.
func (d *Drawer) sampleLabor(k int, column *Values, low, high int) {
	var cache *listCache[uint8]
	if d.part != fetched {
		cache, _ = d.kernel.ordinals.Get(d.filter.key, func() (*listCache[uint8], error) {
			return newListCache[uint8](d, len(d.stored.Neighbors)), nil
		})
		prefetch.At64(cache.items, 1, d.starts[low:high])
		prefetch.At32(cache.states, d.upcoming())
	}
	for slot := low; slot < high; slot++ {
		if next := slot + 2; next < high {
			edges := min(d.degrees[next], listAhead)
			prefetch.Start(d.lists.Neighbors[d.starts[next]:][:edges])
			if cache != nil && !d.filter.thinned[next] {
				prefetch.Start(cache.items[d.starts[next]:][:edges])
			}
		}
		if int(d.degrees[slot]) <= k && column.Absent() {
			d.sampleUniform(k, slot, slot+1)
			continue
		}
		d.laborNode(k, column, cache, slot)
	}
}

// laborNode finds the ordinals of a node's edges, which are cached unless one needs more than a byte.
func (d *Drawer) laborNode(k int, column *Values, cache *listCache[uint8], slot int) {
	uncut, shared := d.filter.uncut(d, slot)
	if !shared {
		cache = nil
	}
	index, start := d.indexes[d.first+slot], d.starts[slot]
	if _, found := cache.lookup(index); found {
		pickSmallest(d, k, column, slot, d.neighborsOf(slot, d.degrees[slot]), cache.items[start:])
		return
	}
	s, rows := &d.scratch.labor, d.neighborsOf(slot, uncut)
	largest := d.countOrdinals(rows)
	if d.ctx.Err() != nil {
		return
	}
	if largest > math.MaxUint8 {
		pickSmallest(d, k, column, slot, rows[:d.degrees[slot]], s.ordinals)
		return
	}
	cache.store(index, start, s.narrowed, 0)
	pickSmallest(d, k, column, slot, rows[:d.degrees[slot]], s.narrowed)
}

// laborNumber returns an edge's 63 random bits.
func laborNumber(keys keyed.Family, row, ordinal uint32) int64 {
	return int64(keys.Key(uint64(ordinal)<<32|uint64(row)) >> 1)
}

func pickSmallest[T uint8 | uint32](d *Drawer, k int, column *Values, slot int, rows []uint32, ordinals []T) {
	s, keys, best := &d.scratch.labor, keyed.Under(d.inContext(^d.hopKey, slot)), d.shortlist(k)
	if !column.Absent() {
		for i, row := range rows {
			if d.givenUp(i) {
				return
			}
			if weight := column.float(int(d.entry(slot, uint32(i)))); weight > 0 {
				best.offer(ranked{floatKey(float64(laborNumber(keys, row, uint32(ordinals[i]))) / weight), uint32(i)})
			}
		}
		d.pickShortlist(slot, &best)
		return
	}
	// The numbers are uniform, so a bar can be set that few more than k are likely to pass.
	s.hopefuls = rawslice.Resize(s.hopefuls, 2*(len(rows)+4*vectorLanes))
	count := 0
	for expected := k + k/2 + 3; count < k; expected *= 2 {
		bar := int64(math.MaxInt32*min(1, float64(expected)/float64(len(rows))))<<32 | math.MaxUint32
		narrow, listed := any(ordinals).([]uint8)
		if listed {
			count, listed = listVectors(s.hopefuls, k, bar, keys, rows, narrow)
		}
		if !listed {
			count = listUpTo(s.hopefuls, bar, keys, rows, ordinals)
		}
	}
	if count == k {
		for _, i := range s.hopefuls[:k] {
			d.pick(slot, i)
		}
		return
	}
	for step, i := range s.hopefuls[:count] {
		if d.givenUp(step) {
			return
		}
		best.offer(ranked{laborNumber(keys, rows[i], uint32(ordinals[i])), i})
	}
	d.pickShortlist(slot, &best)
}

// vectorLanes rows fit a vector register, and listAhead are on their way from memory.
const vectorLanes, listAhead = 8, 128

// listUpTo lists the edges whose numbers are at most bar, whose low 32 bits are all set. Alone, its
// loop fits in the registers.
//
//go:noinline
func listUpTo[T uint8 | uint32](positions []uint32, bar int64, keys keyed.Family, rows []uint32, ordinals []T) (count int) {
	ordinals = ordinals[:len(rows)]
	for i, row := range rows {
		positions[count] = uint32(i)
		count += 1 + int((bar-laborNumber(keys, row, uint32(ordinals[i])))>>63)
	}
	return count
}

// neighborsOf returns the rows that a node's first edges lead to, valid until the next call.
func (d *Drawer) neighborsOf(slot int, edges uint32) []uint32 {
	list, order := d.lists.Neighbors[d.starts[slot]:], d.filter.orders[slot]
	if order == nil {
		return list[:edges]
	}
	s := &d.scratch.labor
	s.rows = rawslice.Resize(s.rows, int(edges))
	for i, position := range order[:edges] {
		s.rows[i] = list[position]
	}
	return s.rows
}

// countOrdinals finds, for each edge, how many earlier ones lead to the same neighbour.
func (d *Drawer) countOrdinals(rows []uint32) (largest uint32) {
	s := &d.scratch.labor
	size := 1 << bits.Len(uint(min(8*len(rows), max(2*len(rows), 1<<14))))
	if s.stamp++; size > len(s.tallies) || s.stamp == 0 {
		s.tallies, s.stamp = make([]tally, size), 1
	}
	s.ordinals, s.narrowed = rawslice.Resize(s.ordinals, len(rows)), rawslice.Resize(s.narrowed, len(rows)+vectorLanes)[:len(rows)]
	tallies, stamp := s.tallies[:size], s.stamp
	for i, row := range rows {
		if d.givenUp(i) {
			break
		}
		at := int(keyed.Mix(uint64(row))) & (size - 1)
		for (uint64(tallies[at].stamp^stamp)<<32|uint64(tallies[at].row^row))-1 < math.MaxUint32 { // another row of this list
			at = (at + 1) & (size - 1)
		}
		ordinal := tallies[at].count
		if tallies[at].stamp != stamp {
			ordinal = 0
		}
		tallies[at] = tally{stamp, row, ordinal + 1}
		s.ordinals[i], s.narrowed[i], largest = ordinal, uint8(ordinal), max(largest, ordinal)
	}
	return largest
}
