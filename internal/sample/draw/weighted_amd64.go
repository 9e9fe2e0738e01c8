//go:build !purego

package draw

import (
	"math/bits"
	"unsafe"

	"golang.org/x/sys/cpu"

	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/rawslice"
)

// weightLanes is drawSkipping for the nodes of a chunk whose weights are stored float32. A node's
// draws depend on each other, so the nodes take theirs in step, each in a lane of a vector, and
// their cache misses overlap. A node that would stop short is left to the plain code.
type weightLanes struct {
	lanes [chunkNodes]uint8 // by slot, from 1; 0 if it has none

	// Assembly reads and writes the rest, by lane.
	marks          [chunkNodes]*float64 // to before the first
	counts         [chunkNodes]uint64   // of the marks
	steps          [chunkNodes]uint64   // the first of a search
	starts, ends   [chunkNodes]uint64   // entries
	left, least    [chunkNodes]float64
	points, sums   [chunkNodes]float64 //nolint:unused // by assembly
	entries, skips [chunkNodes]uint64  //nolint:unused // by assembly
	failed         [chunkNodes]uint64
	taken          [smallFanout]takenLanes // ascending
}

type takenLanes struct {
	entries         [chunkNodes]uint64
	starts, weights [chunkNodes]float64 //nolint:unused // by assembly
}

// draw draws for those slots from low up to high that it can.
func (l *weightLanes) draw(w *weighing, cache *listCache[float64], f Fanout, low, high int) {
	d, weights := w.d, w.column.float32s
	if l.lanes = [chunkNodes]uint8{}; !cpu.X86.HasAVX2 || f.Replace || f.K > smallFanout || cache == nil || d.kernel.hasUnfit.Load() {
		return
	}
	var streams [chunkNodes]keyed.Stream
	var slots, levels [chunkNodes]uint8
	var next [33]uint8
	count := 0
	for slot := low; slot < high; slot++ {
		// A stretch is scanned past its list's end, so that must not be the end of the weights.
		if degree := d.degrees[slot]; int(degree) > f.K && d.filter.orders[slot] == nil && d.starts[slot]+uint64(degree)+markEvery < uint64(min(len(weights), len(d.stored.Neighbors))) {
			slots[count], levels[count] = uint8(slot), uint8(bits.Len32(degree/markEvery))
			next[levels[count]]++
			count++
		}
	}
	for level, before := 0, uint8(0); int(before) < count; level++ { // the lanes of a vector search equally long
		next[level], before = before, before+next[level]
	}
	for i, slot := range slots[:count] {
		lane := next[levels[i]]
		next[levels[i]]++
		w.slot, l.failed[lane], l.counts[lane], l.marks[lane] = int(slot), 1, 0, &cache.items[0]
		if _, shared := d.filter.uncut(d, w.slot); shared && w.measure(cache, f.Weight) && w.total > 0 {
			l.failed[lane], l.counts[lane], l.marks[lane] = 0, uint64(len(w.marks)), &cache.items[d.marksAt(w.slot)]
		}
		l.lanes[slot], l.steps[lane], streams[lane] = lane+1, 1<<levels[i]/2, d.streams[slot]
		l.starts[lane], l.ends[lane] = d.starts[slot], d.starts[slot]+uint64(d.degrees[slot])
		l.left[lane], l.least[lane] = w.total, w.total*0x1p-20
	}
	for lane := count; lane%4 != 0; lane++ {
		l.marks[lane], l.counts[lane], l.steps[lane], l.starts[lane] = l.marks[0], 0, l.steps[count-1], l.starts[0]
	}
	for drawn := 0; drawn < f.K && count > 0; drawn++ {
		for lane := range streams[:count] {
			l.points[lane] = streams[lane].Float64()
		}
		drawWeightedAVX2(l, unsafe.SliceData(weights), count, drawn)
	}
	clear(l.marks[:]) // the drawer outlives the cache
	for _, slot := range slots[:count] {
		if lane := l.lanes[slot] - 1; l.failed[lane] != 0 {
			l.lanes[slot] = 0
		} else {
			d.streams[slot] = streams[lane]
		}
	}
}

func (l *weightLanes) has(slot int) bool { return l.lanes[slot] != 0 }

// pick picks a slot's k edges, if draw has drawn them.
func (l *weightLanes) pick(d *Drawer, slot, k int) (picked bool) {
	if !l.has(slot) {
		return false
	}
	lane, before := (l.lanes[slot]-1)%chunkNodes, len(d.picks)
	d.picks, d.unsorted = rawslice.Extend(d.picks, before+k), true
	d.counts[slot] += int32(k)
	for i, picks := 0, d.picks[before:]; i < len(picks); i++ {
		picks[i] = uint64(slot)<<slotShift | l.taken[i].entries[lane]
	}
	return true
}

// drawWeightedAVX2 takes one more draw in each lane. It finds its random number in points.
//
//go:noescape
func drawWeightedAVX2(l *weightLanes, weights *float32, lanes, drawn int)
