package draw

import (
	"math/bits"

	"example.com/hopfeed/internal/base/prefetch"
	"example.com/hopfeed/internal/base/rawslice"
)

// Sieve has a bit for each node of a set, which other nodes may share. It lets a scan of whole lists
// drop nearly all the edges that leave the set, without leaving the CPU's cache.
//
// The nodes of one context lie in a window of the bits, which starts where the context's key says.
type Sieve struct {
	words     []uint32
	startMask uint32 // of a window's first word
	rowMask   uint32
}

const (
	bitsPerNode = 64
	// maxSieveBits keeps a sieve in the cache, unless it would then pass too much.
	maxSieveBits = 1 << 23
)

// Reset empties the sieve for so many nodes, of a type with so many rows, under so many contexts.
func (s *Sieve) Reset(nodes, rows, contexts int) {
	atLeast := func(n int) int { return 1 << bits.Len(uint(max(n, 32)-1)) }
	size := atLeast(min(bitsPerNode*nodes, max(maxSieveBits, 8*nodes), 1<<31))
	window := min(atLeast(rows), max(size, 1<<20)) // one bit per row is exact
	if s.startMask = 0; contexts > 0 {
		window, s.startMask = min(atLeast(size/contexts), window), uint32(size/32-1)
	}
	s.rowMask, s.words = uint32(window-1), rawslice.Resize(s.words, int(s.startMask)+window/32)
	clear(s.words)
}

// Add puts a node in the set, under the key of its context or 0.
func (s *Sieve) Add(row uint32, context uint64) {
	s.window(context)[row&s.rowMask/32] |= 1 << (row % 32)
}

func (s *Sieve) window(context uint64) []uint32 {
	return s.words[uint32(context*0x9e3779b97f4a7c15>>32)&s.startMask:]
}

// sift writes base plus the index of each row that has its bit, and returns their number. Into has
// room for all the rows.
func sift(into []uint64, rows, window []uint32, rowMask uint32, base uint64) (passed int) {
	done, passed := siftFast(into, rows, window, rowMask, base)
	for i, row := range rows[done:] {
		into[passed] = base + uint64(done+i)
		passed += int(window[row&rowMask/32] >> (row % 32) & 1)
	}
	return passed
}

// sampleAmong picks every edge of the chunk whose neighbour passes the ask's sieve.
func (d *Drawer) sampleAmong() {
	const ahead = 2
	sieve, neighbors := d.ask.Among, d.lists.Neighbors
	for slot := range d.size {
		if later := slot + ahead; later < d.size && d.filter.orders[later] == nil {
			prefetch.Start(neighbors[d.starts[later]:][:d.degrees[later]])
		}
		window, before := sieve.words, len(d.picks)
		if len(d.ask.Contexts) > 0 {
			window = sieve.window(d.ask.Contexts[d.first+slot])
		}
		start, degree := d.starts[slot], int(d.degrees[slot])
		if d.filter.orders[slot] != nil {
			for position := range d.degrees[slot] {
				if row := neighbors[d.entry(slot, position)]; window[row&sieve.rowMask/32]>>(row%32)&1 != 0 {
					d.pick(slot, position)
				}
			}
			continue
		}
		d.picks = rawslice.Extend(d.picks, before+degree)
		passed := sift(d.picks[before:], neighbors[start:][:degree], window, sieve.rowMask, uint64(slot)<<slotShift|start)
		d.picks, d.counts[slot] = d.picks[:before+passed], int32(passed)
	}
}
