//go:build !purego

package rowcopy

import (
	"github.com/klauspost/cpuid/v2"
	"golang.org/x/sys/cpu"

	"example.com/hopfeed/internal/base/rawslice"
)

// streamBytes is the size of result from which it would only push the graph out of the cache.
const streamBytes = 8 << 20

// A row's start is asked for farBytes of rows before its turn, and the rest nearBytes before. One
// core waits on only so many lines at once; in between, the hardware fetches more by itself.
var farBytes, nearBytes = 6 << 10, 1 << 10

func init() {
	const zen5 = 0x1a // has room for many more lines, and is a tenth slower if it goes unused
	if cpuid.CPU.VendorID == cpuid.AMD && cpuid.CPU.Family >= zen5 {
		farBytes, nearBytes = 12<<10, 4<<10
	}
}

// copyRowsFast returns how many rows it has copied. It stops at one that is out of range.
func copyRowsFast(to []byte, positions []uint32, from []byte, indexes []uint64, rowBytes int) (done int) {
	if !cpu.X86.HasAVX2 || rowBytes%16 != 0 || rowBytes < 2*cacheLine || len(to) < streamBytes || len(from) == 0 || rawslice.Address(to)%16 != 0 {
		return 0
	}
	for done < len(indexes) { // assembly cannot be preempted, so it gets a slice of the work at a time
		count := min(max(1, 1<<20/rowBytes), len(indexes)-done)
		copied := streamRows(&to[0], &positions[done], &from[0], indexes[done:], count,
			rowBytes, len(to)/rowBytes, len(from)/rowBytes, max(2, farBytes/rowBytes), max(1, nearBytes/rowBytes))
		if done += copied; copied < count {
			break
		}
	}
	return done
}

// streamRows copies up to count rows with stores that bypass the cache.
//
//go:noescape
func streamRows(to *byte, positions *uint32, from *byte, indexes []uint64, count, rowBytes, toRows, fromRows, far, near int) (done int)
