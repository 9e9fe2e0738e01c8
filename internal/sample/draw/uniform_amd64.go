//go:build !purego

package draw

import (
	"unsafe"

	"golang.org/x/sys/cpu"

	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/prefetch"
)

// The first CPUs with AVX-512, which lack VBMI2, lower their clock to run it.
var hasQuickAVX512 = cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VBMI2

// drawVectors is drawEach with a node's picks in vector registers, where that is possible. It may
// write vectorFanout entries past the last pick.
func (d *Drawer) drawVectors(picks []uint64, k int, largestDegree uint32, low, high int) (drawn bool) {
	if !cpu.X86.HasAVX2 || k > vectorFanout || largestDegree >= 1<<30 {
		return false
	}
	next := d.lists.Neighbors // what is read at the picks
	if f := &d.filter; f.cache != nil && f.orders[low] != nil && !f.thinned[low] {
		next = f.cache.items
		prefetch.At64(next, 1, d.starts[low:high])
	}
	if hasQuickAVX512 && high-low == chunkNodes {
		drawAVX512(&picks[0], &d.starts, &d.degrees, &d.streams, unsafe.SliceData(next), k)
	} else {
		drawAVX2(&picks[0], &d.starts, &d.degrees, &d.streams, unsafe.SliceData(next), k, low, high)
	}
	return true
}

// drawAVX2 also prefetches each node's picks, so that the next node's draws hide the wait.
//
//go:noescape
func drawAVX2(picks *uint64, starts *[chunkNodes]uint64, degrees *[chunkNodes]uint32, streams *[chunkNodes]keyed.Stream, neighbors *uint32, k, low, high int)

// drawAVX512 draws for a whole chunk, eight nodes at a time.
//
//go:noescape
func drawAVX512(picks *uint64, starts *[chunkNodes]uint64, degrees *[chunkNodes]uint32, streams *[chunkNodes]keyed.Stream, neighbors *uint32, k int)
