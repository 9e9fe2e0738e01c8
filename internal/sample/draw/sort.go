package draw

import (
	"cmp"
	"math"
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

// sortByKey sorts edges by key and keeps ties in order, with spare as scratch memory.
// It is a radix sort over the bytes in
// which the keys differ, since every list that a batch reaches for the first time waits for it.
func sortByKey(edges, spare []ranked) (sorted, left []ranked) {
	if len(edges) <= 24 {
		slices.SortStableFunc(edges, func(a, b ranked) int { return cmp.Compare(a.key, b.key) })
		return edges, spare
	}
	var differing int64
	for _, edge := range edges {
		differing |= edge.key ^ edges[0].key
	}
	spare = rawslice.Resize(spare, len(edges))
	for shift := 0; shift < 64; shift += 8 {
		if uint8(differing>>shift) == 0 {
			continue
		}
		digit := func(edge ranked) uint8 { return uint8((edge.key ^ math.MinInt64) >> shift) }
		var next [256]uint32
		for _, edge := range edges {
			next[digit(edge)]++
		}
		before := uint32(0)
		for i, count := range &next {
			next[i], before = before, before+count
		}
		for _, edge := range edges {
			spare[next[digit(edge)]] = edge
			next[digit(edge)]++
		}
		edges, spare = spare, edges
	}
	return edges, spare
}
