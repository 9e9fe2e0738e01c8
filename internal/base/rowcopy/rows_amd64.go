//go:build !purego

package rowcopy

import (
	"golang.org/x/sys/cpu"

	"example.com/hopfeed/internal/base/rawslice"
)

const (
	// streamBytes is the size of result from which it would only push the graph out of the cache.
	streamBytes = 8 << 20
	// aheadBytes of rows are on their way from memory, and fit the first level of cache.
	aheadBytes = 12 << 10
)

func copyRowsFast(to []byte, positions []uint32, from []byte, indexes []uint64, rowBytes int) (copied bool) {
	if !cpu.X86.HasAVX2 || rowBytes%16 != 0 || rowBytes < 2*cacheLine || len(to) < streamBytes || rawslice.Address(to)%16 != 0 {
		return false
	}
	// Assembly cannot be preempted, so it gets a slice of the work at a time.
	for step := max(1, 1<<20/rowBytes); len(indexes) > 0; positions, indexes = positions[step:], indexes[step:] {
		step = min(step, len(indexes))
		streamRows(&to[0], &positions[0], &from[0], indexes, step, rowBytes, max(1, aheadBytes/rowBytes))
	}
	return true
}

// streamRows copies count rows with stores that bypass the cache, and prefetches the row that
// is so many ahead.
//
//go:noescape
func streamRows(to *byte, positions *uint32, from *byte, indexes []uint64, count, rowBytes, ahead int)
