// Package rowcopy copies scattered rows of a matrix, between slices and to or from streams.
package rowcopy

import (
	"slices"

	"github.com/x448/float16"

	"example.com/hopfeed/internal/base/prefetch"
	"example.com/hopfeed/internal/base/rawslice"
)

const (
	cacheLine = 64
	rowsStep  = 8 // rows on their way from memory while as many are copied
)

// Copy copies row indexes[i] of from to row positions[i] of to. It panics on a row out of range.
func Copy(to []byte, positions []uint32, from []byte, indexes []uint64, rowBytes int) {
	if len(indexes) == 0 {
		return
	}
	_, _ = to[(int(slices.Max(positions[:len(indexes)]))+1)*rowBytes-1], from[(slices.Max(indexes)+1)*uint64(rowBytes)-1]
	switch {
	case rowBytes == 4:
		copyNumbers(rawslice.Cast[uint32](to), positions, rawslice.Cast[uint32](from), indexes)
	case rowBytes == 8:
		copyNumbers(rawslice.Cast[uint64](to), positions, rawslice.Cast[uint64](from), indexes)
	case !copyRowsFast(to, positions, from, indexes, rowBytes):
		eachRow(to, positions, rowBytes, from, indexes, rowBytes, func(to, from []byte) { copy(to, from) })
	}
}

// HalveRows is Copy from float32 to float16; rowBytes is the size of a row of from.
func HalveRows(to []byte, positions []uint32, from []byte, indexes []uint64, rowBytes int) {
	eachRow(to, positions, rowBytes/2, from, indexes, rowBytes, func(to, from []byte) { Halve(rawslice.Cast[uint16](to), rawslice.Cast[float32](from)) })
}

// Halve rounds each float32 to the nearest float16.
func Halve(to []uint16, from []float32) {
	for i := halveFast(to[:len(from)], from); i < len(from); i++ {
		to[i] = float16.Fromfloat32(from[i]).Bits()
	}
}

func copyNumbers[T uint32 | uint64](to []T, positions []uint32, from []T, indexes []uint64) {
	for i, index := range indexes {
		to[positions[i]] = from[index]
	}
}

func eachRow(to []byte, positions []uint32, toBytes int, from []byte, indexes []uint64, fromBytes int, move func(to, from []byte)) {
	for i, index := range indexes {
		if ahead := indexes[min(len(indexes), i+rowsStep):]; i%rowsStep == 0 {
			// Past a row's first lines, the hardware follows on by itself.
			for offset := 0; offset < min(fromBytes, 8*cacheLine); offset += cacheLine {
				prefetch.At64(from[offset:], fromBytes, ahead[:min(len(ahead), rowsStep)])
			}
		}
		move(to[int(positions[i])*toBytes:][:toBytes], from[index*uint64(fromBytes):][:fromBytes])
	}
}
