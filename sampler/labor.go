package sampler

import (
	"math"
	"math/bits"

	"example.com/hopfeed/internal/keyed"
	"example.com/hopfeed/internal/memory"
)

// tally counts how often one list has named a neighbour so far. The stamp says which list.
type tally struct{ stamp, row, count uint32 }

type laborScratch struct {
	rows, hopefuls []uint32
	numbers        []int64
	ordinals       []uint32
	narrowed       []uint8
	tallies        []tally
	stamp          uint32
}

// sampleLabor keeps each node's k edges with the smallest random numbers. A number belongs to
// the neighbour and the edge's ordinal among its parallel ones, and is divided by any weight.
func (d *drawer) sampleLabor(k int, column *Values, low, high int) {
	var cache *listCache[uint8]
	if d.part != fetched {
		cache, _ = d.engine.ordinals.get(d.filter.key, func() (*listCache[uint8], error) {
			return newListCache[uint8](d.lists, len(d.lists.Neighbors)), nil
		})
		memory.Prefetch32(cache.states, d.indexes[d.first+low:d.first+high])
	}
	for slot := low; slot < high; slot++ {
		if next := slot + 2; next < high {
			memory.PrefetchStart(d.lists.Neighbors[d.starts[next]:][:d.degrees[next]])
			if cache != nil {
				memory.PrefetchStart(cache.items[d.starts[next]:][:d.degrees[next]])
			}
		}
		if int(d.degrees[slot]) <= k && column.absent() {
			d.sampleUniform(k, slot, slot+1)
			continue
		}
		numbers, best := d.laborNumbers(cache, slot), d.shortlist(k)
		if column.absent() {
			for _, position := range d.scratch.labor.smallAmong(numbers, k) {
				best.offer(ranked{numbers[position], position})
			}
		} else {
			for position, number := range numbers {
				if weight := column.float(int(d.entry(slot, uint32(position)))); weight > 0 {
					best.offer(ranked{floatKey(float64(number) / weight), uint32(position)})
				}
			}
		}
		d.pickShortlist(slot, &best)
	}
}

// laborNumbers returns 63 random bits for each edge of a node. The ordinals of a list are cached,
// unless one needs more than a byte.
func (d *drawer) laborNumbers(cache *listCache[uint8], slot int) []int64 {
	s, keys := &d.scratch.labor, keyed.Under(d.inContext(^d.hopKey, slot))
	s.numbers = memory.Resize(s.numbers, int(d.degrees[slot]))
	uncut, shared := d.filter.uncut(d, slot)
	if !shared {
		cache = nil
	}
	index, start := d.indexes[d.first+slot], d.starts[slot]
	if _, found := cache.lookup(index); found {
		numberEdges(s.numbers, keys, d.neighborsOf(slot, d.degrees[slot]), cache.items[start:])
		return s.numbers
	}
	rows := d.neighborsOf(slot, uncut)
	if largest := s.countOrdinals(rows); largest <= math.MaxUint8 {
		cache.store(index, start, s.narrowed, 0)
	}
	numberEdges(s.numbers, keys, rows, s.ordinals)
	return s.numbers
}

func numberEdges[T uint8 | uint32](numbers []int64, keys keyed.Family, rows []uint32, ordinals []T) {
	rows, ordinals = rows[:len(numbers)], ordinals[:len(numbers)]
	for i := range numbers {
		numbers[i] = int64(keys.Key(uint64(ordinals[i])<<32|uint64(rows[i])) >> 1)
	}
}

// neighborsOf returns the rows that a node's first edges lead to, valid until the next call.
func (d *drawer) neighborsOf(slot int, edges uint32) []uint32 {
	list, order := d.lists.Neighbors[d.starts[slot]:], d.filter.orders[slot]
	if order == nil {
		return list[:edges]
	}
	s := &d.scratch.labor
	s.rows = memory.Resize(s.rows, int(edges))
	for i, position := range order[:edges] {
		s.rows[i] = list[position]
	}
	return s.rows
}

// countOrdinals finds, for each edge, how many earlier ones lead to the same neighbour.
func (s *laborScratch) countOrdinals(rows []uint32) (largest uint32) {
	size := 1 << bits.Len(uint(min(8*len(rows), max(2*len(rows), 1<<14))))
	if s.stamp++; size > len(s.tallies) || s.stamp == 0 {
		s.tallies, s.stamp = make([]tally, size), 1
	}
	s.ordinals, s.narrowed = memory.Resize(s.ordinals, len(rows)), memory.Resize(s.narrowed, len(rows))
	tallies, stamp := s.tallies[:size], s.stamp
	for i, row := range rows {
		at := int(keyed.Mix(uint64(row))) & (size - 1)
		for tallies[at].stamp == stamp && tallies[at].row != row {
			at = (at + 1) & (size - 1)
		}
		ordinal := uint32(0)
		if tallies[at].stamp == stamp {
			ordinal = tallies[at].count
		}
		tallies[at] = tally{stamp, row, ordinal + 1}
		s.ordinals[i], s.narrowed[i], largest = ordinal, uint8(ordinal), max(largest, ordinal)
	}
	return largest
}

// smallAmong returns a few positions that include those of the k smallest of some uniform numbers.
func (s *laborScratch) smallAmong(numbers []int64, k int) []uint32 {
	s.hopefuls = memory.Resize(s.hopefuls, len(numbers))
	hopefuls := s.hopefuls
	for expected := k + k/2 + 2; ; expected *= 2 {
		bar := int64(math.MaxInt64)
		if expected < len(numbers) {
			bar = bar / int64(len(numbers)) * int64(expected)
		}
		count := 0
		for position, number := range numbers {
			hopefuls[count] = uint32(position)
			count += int(uint64(^(bar - number)) >> 63)
		}
		if count >= k {
			return hopefuls[:count]
		}
	}
}
