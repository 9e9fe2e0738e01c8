package draw

import (
	"math/bits"
	"slices"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/bitset"
	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/prefetch"
	"example.com/hopfeed/internal/base/rawslice"
)

// sampleBuiltIn draws for the slots from low up to high.
func (d *Drawer) sampleBuiltIn(f Fanout, weight *graph.Column, low, high int) error {
	var column Values
	if weight != nil {
		column, _ = d.Values(weight) // only a node column can fail
	}
	if weight != nil && d.part == fetched { // the weights of lists at hand are checked once
		for _, index := range d.indexes[d.first+low : d.first+high] {
			if err := checkListed(weight, d.lists, f.use(), d.lists.Offsets[index], d.lists.Offsets[index+1]); err != nil {
				return err
			}
		}
	}
	if !d.hasRoom(f, low, high) {
		return d.kernel.TooManyEdges()
	}
	if f.K == All {
		f.K, f.Replace = int(slices.Max(d.degrees[low:high])), false
	}
	switch {
	case f.K == 0:
	case f.Sampler == Labor:
		d.sampleLabor(f.K, &column, low, high)
	case f.Sampler == Top && !column.Absent():
		d.sampleTop(f, &column, low, high)
	case f.Sampler == Recent && !d.filter.times.Absent():
		d.sampleRecent(f, low, high)
	case !column.Absent():
		return d.sampleWeighted(f, &column, low, high)
	case f.Replace:
		for slot := low; slot < high; slot++ {
			d.pickReplacing(f.K, slot, 0)
		}
	default:
		d.sampleUniform(f.K, low, high)
	}
	return nil
}

// hasRoom reports whether the picks will fit, before any memory is taken for them.
func (d *Drawer) hasRoom(f Fanout, low, high int) bool {
	room := d.room - len(d.picks)
	if f.K != All && f.K <= room/chunkNodes {
		return true
	}
	for _, degree := range d.degrees[low:high] {
		if f.K == All || !f.Replace {
			room -= int(min(uint(f.K), uint(degree)))
		} else if degree > 0 {
			room -= f.K
		}
		if room < 0 {
			return false
		}
	}
	return true
}

// pickReplacing draws k times among a node's edges from first on.
func (d *Drawer) pickReplacing(k, slot int, first uint32) {
	if d.degrees[slot] == first {
		return
	}
	d.picks = rawslice.Extend(d.picks, len(d.picks)+k)[:len(d.picks)]
	for i := 0; i < k && !d.givenUp(i); i++ {
		d.pick(slot, first+uint32(d.streams[slot].Below(uint64(d.degrees[slot]-first))))
	}
}

// smallFanout is the largest k for which k²/2 steps without a branch beat Floyd's method and a sort.
const smallFanout = 48

func (d *Drawer) sampleUniform(k, low, high int) {
	before, size, largest := len(d.picks), len(d.picks), uint32(0)
	for slot := low; slot < high; slot++ {
		count := min(k, int(d.degrees[slot]))
		d.counts[slot] += int32(count)
		size, largest = size+count, max(largest, d.degrees[slot])
	}
	d.picks = rawslice.Extend(d.picks, size+vectorFanout)[:size]
	if !d.drawVectors(d.picks[before:size+vectorFanout], k, largest, low, high) {
		d.drawEach(d.picks[before:], k, low, high)
	}
	if d.filter.active {
		d.followOrders(d.picks[before:])
	}
	if k <= vectorFanout && !d.unsorted {
		d.prefetched += size - before
	}
	d.unsorted = d.unsorted || before > 0 && before < size && d.picks[before] < d.picks[before-1]
}

// vectorFanout is the largest k whose picks fit in vector registers.
const vectorFanout = 16

func (d *Drawer) drawEach(rest []uint64, k, low, high int) {
	for slot := low; slot < high; slot++ {
		degree := uint64(d.degrees[slot])
		picks := rest[:min(uint64(k), degree)]
		rest = rest[len(picks):]
		base := uint64(slot)<<slotShift | d.starts[slot]
		switch {
		case degree <= uint64(k):
			for i := range picks {
				picks[i] = base + uint64(i)
			}
		case k <= smallFanout:
			drawInOrder(picks, base, degree, &d.streams[slot])
		default:
			d.drawFloyd(picks, base, degree, &d.streams[slot])
		}
		prefetch.At64(d.lists.Neighbors, 1, picks[:min(len(picks), vectorFanout)]) // the next node's draws hide the wait
	}
}

// followOrders turns picks by position in view into picks by stored position.
func (d *Drawer) followOrders(picks []uint64) {
	if !slices.ContainsFunc(d.filter.orders[:d.size], func(order []uint32) bool { return order != nil }) {
		return
	}
	for i, pick := range picks {
		slot := pick >> slotShift
		if order := d.filter.orders[slot]; order != nil {
			base := slot<<slotShift | d.starts[slot]
			picks[i], d.unsorted = base+uint64(order[pick-base]), true
		}
	}
}

// drawInOrder fills picks with base plus an ascending uniform subset of [0, n).
//
// Each draw is a rank among the positions still free. Meanwhile a pick is kept as the number of
// free positions below it, which makes inserting the new one a chain of min and max.
func drawInOrder(picks []uint64, base, n uint64, stream *keyed.Stream) {
	random := *stream
	for drawn := range picks {
		rank := int64(random.Below(n - uint64(drawn)))
		carried := rank
		for i, below := range picks[:drawn] {
			picks[i] = uint64(min(int64(below), carried))
			carried = max(rank, int64(below)-1)
		}
		picks[drawn] = uint64(carried)
	}
	for i := range picks {
		picks[i] += base + uint64(i)
	}
	*stream = random
}

// drawFloyd is drawInOrder for many picks, by Floyd's method.
func (d *Drawer) drawFloyd(picks []uint64, base, n uint64, stream *keyed.Stream) {
	if uint64(len(d.scratch.seen))*64 < n {
		d.scratch.seen = bitset.New(int64(2 * n))
	}
	seen := d.scratch.seen
	for i := range picks {
		last := n - uint64(len(picks)-i)
		position := stream.Below(last + 1)
		if seen.Has(position) {
			position = last
		}
		seen.Add(position)
		picks[i] = base + position
	}
	if n > 512*uint64(len(picks)) {
		for _, pick := range picks {
			seen.Remove(pick - base)
		}
		slices.Sort(picks)
		return
	}
	picks = picks[:0] // reading the set is quicker than sorting
	for i, word := range seen[:(n+63)/64] {
		for seen[i] = 0; word != 0; word &= word - 1 {
			picks = append(picks, base+uint64(64*i+bits.TrailingZeros64(word)))
		}
	}
}
