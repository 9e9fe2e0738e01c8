package draw

import (
	"math"
	"math/bits"
	"slices"

	"example.com/hopfeed/internal/base/rawslice"
)

func (d *Drawer) sortPicks() {
	if slices.IsSorted(d.picks) {
		return
	}
	if !slices.IsSortedFunc(d.picks, func(a, b uint64) int { return int(a>>slotShift) - int(b>>slotShift) }) {
		slices.Sort(d.picks)
		return
	}
	rest := d.picks
	for _, count := range d.counts[:d.size] {
		picks := rest[:count]
		if rest = rest[count:]; count > smallFanout {
			d.sortMany(picks)
			continue
		}
		for sorted, carried := range picks { // an insertion sort without a branch to mispredict
			for i, pick := range picks[:sorted] {
				picks[i], carried = min(pick, carried), max(pick, carried)
			}
			picks[sorted] = carried
		}
	}
}

// sortMany sorts one node's picks. Where they lie close together it counts them, in linear time.
func (d *Drawer) sortMany(picks []uint64) {
	low := slices.Min(picks)
	span := slices.Max(picks) - low + 1
	if span > 16*uint64(len(picks)) {
		slices.Sort(picks)
		return
	}
	d.scratch.tallies = rawslice.Resize(d.scratch.tallies, int(span))
	tallies := d.scratch.tallies
	clear(tallies)
	for i, pick := range picks {
		if tallies[pick-low]++; d.givenUp(i) {
			return
		}
	}
	picks = picks[:0]
	for i, count := range tallies {
		for range count {
			picks = append(picks, low+uint64(i))
		}
	}
}

// sortByKey sorts edges by key and keeps ties in order, with spare as scratch memory. Every list that
// a batch reaches for the first time waits for it.
func sortByKey(edges, spare []ranked) (sorted, left []ranked) {
	spare = rawslice.Resize(spare, len(edges))
	spread(edges, spare)
	for i, edge := range spare {
		at := i
		for ; at > 0 && spare[at-1].key > edge.key; at-- {
			spare[at] = spare[at-1]
		}
		spare[at] = edge
	}
	return spare, edges
}

// crowded is the most edges of a bucket that are left to an insertion sort.
const crowded = 16

// spread deals edges into about twice as many buckets of equal width, and those of a crowded bucket
// again. It spoils from.
func spread(from, to []ranked) {
	low, high := int64(math.MaxInt64), int64(math.MinInt64)
	for _, edge := range from {
		low, high = min(low, edge.key), max(high, edge.key)
	}
	if low >= high {
		copy(to, from)
		return
	}
	const mostBits = 11
	shift := max(0, bits.Len64(uint64(high-low))-min(mostBits, bits.Len(uint(len(from)))+1)) % 64
	var few [256]uint32 // most lists are short, and spare clearing the rest
	next := few[:]
	if buckets := uint64(high-low)>>shift + 1; buckets > uint64(len(few)) {
		next = new([1 << mostBits]uint32)[:buckets]
	} else {
		next = next[:buckets]
	}
	for _, edge := range from {
		next[uint64(edge.key-low)>>shift]++
	}
	var before, most uint32
	for i, count := range next {
		next[i], before, most = before, before+count, max(most, count)
	}
	for _, edge := range from {
		at := &next[uint64(edge.key-low)>>shift]
		to[*at] = edge
		*at++
	}
	if most <= crowded {
		return
	}
	before = 0
	for _, end := range next {
		if end-before > crowded {
			copy(from[before:end], to[before:end])
			spread(from[before:end], to[before:end])
		}
		before = end
	}
}
