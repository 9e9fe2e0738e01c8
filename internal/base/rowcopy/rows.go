// Package rowcopy copies scattered rows of a matrix, between slices and to or from streams.
package rowcopy

import (
	"slices"

	"example.com/hopfeed/internal/base/prefetch"
	"example.com/hopfeed/internal/base/rawslice"
)

const (
	cacheLine = 64
	rowsStep  = 8 // rows on their way from memory while as many are copied
)

// Copy copies row indexes[i] of from to row positions[i] of to. It panics on a row out of range.
func Copy(to []byte, positions []uint32, from []byte, indexes []uint64, rowBytes int) {
	to, positions, from = slices.Clip(to), positions[:len(indexes)], slices.Clip(from)
	switch rowBytes {
	case 4:
		copyNumbers(rawslice.Cast[uint32](to), positions, rawslice.Cast[uint32](from), indexes)
	case 8:
		copyNumbers(rawslice.Cast[uint64](to), positions, rawslice.Cast[uint64](from), indexes)
	default:
		done := copyRowsFast(to, positions, from, indexes, rowBytes)
		copyRows(to, positions[done:], from, indexes[done:], rowBytes)
	}
}

func copyNumbers[T uint32 | uint64](to []T, positions []uint32, from []T, indexes []uint64) {
	for i, index := range indexes {
		to[positions[i]] = from[index]
	}
}

func copyRows(to []byte, positions []uint32, from []byte, indexes []uint64, rowBytes int) {
	for i, index := range indexes {
		if ahead := indexes[min(len(indexes), i+rowsStep):]; i%rowsStep == 0 {
			// Past a row's first lines, the hardware follows on by itself.
			for offset := 0; offset < min(rowBytes, 8*cacheLine); offset += cacheLine {
				prefetch.At64(from[min(offset, len(from)):], rowBytes, ahead[:min(len(ahead), rowsStep)])
			}
		}
		copy(to[int(positions[i])*rowBytes:][:rowBytes], from[index*uint64(rowBytes):][:rowBytes])
	}
}
