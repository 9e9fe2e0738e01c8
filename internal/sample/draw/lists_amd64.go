//go:build !purego

package draw

import (
	"math/bits"
	"slices"
	"unsafe"

	"golang.org/x/sys/cpu"

	"example.com/hopfeed/internal/base/keyed"
)

// listVectors is listUpTo, where that is possible, but of a short list it keeps only the k best and
// those that may tie with them. The second half of positions is its scratch memory. It reads a
// vector past the rows and the ordinals, and writes four past either half of the positions.
func listVectors(positions []uint32, k int, bar int64, keys keyed.Family, rows []uint32, ordinals []uint8) (count int, listed bool) {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasBMI2 || len(rows) > chunkWork || min(cap(rows), cap(ordinals)) < len(rows)+vectorLanes {
		return 0, false
	}
	numbers := positions[len(positions)/2:]
	count = listAVX2(&positions[0], &numbers[0], uint32(bar>>32), keys, rows, unsafe.SliceData(ordinals), &setLanes)
	if k < count && count <= 4*vectorLanes {
		count = narrowAVX2(&positions[0], &numbers[0], count, k, &setLanes)
	}
	return count, true
}

// listAVX2 also lists the top 31 bits of the edges' numbers.
//
//go:noescape
func listAVX2(positions, numbers *uint32, bar uint32, keys keyed.Family, rows []uint32, ordinals *uint8, lanes *[256][vectorLanes]uint8) (count int)

// narrowAVX2 keeps the positions that have fewer than k numbers below theirs.
//
//go:noescape
func narrowAVX2(positions, numbers *uint32, count, k int, lanes *[256][vectorLanes]uint8) (kept int)

// setLanes lists the bits that are set in each byte.
var setLanes = func() (lanes [256][vectorLanes]uint8) {
	for mask := range lanes {
		for i, rest := 0, uint8(mask); rest != 0; i, rest = i+1, rest&(rest-1) {
			lanes[mask][i] = uint8(bits.TrailingZeros8(rest))
		}
	}
	return lanes
}()

// indexOf is slices.Index, but may read up to the list's capacity.
func indexOf(list []uint32, row uint32) int {
	if !cpu.X86.HasAVX2 || len(list) == 0 || len(list) > chunkWork || cap(list) < len(list)+4*vectorLanes {
		return slices.Index(list, row)
	}
	if at := indexAVX2(list, row); at < len(list) {
		return at
	}
	return -1
}

//go:noescape
func indexAVX2(list []uint32, row uint32) (at int)
