// Package prefetch asks the CPU to load memory into its cache before it is read.
package prefetch

import "unsafe"

// IndexBits is how many low bits of a 64-bit index count for At64. The rest are the
// caller's to tag it with.
const IndexBits = 48

// At32 starts loading s[i] into the cache for each i of indexes, and does not wait. An
// index out of range is harmless.
func At32[T any](s []T, indexes []uint32) {
	prefetch32(unsafe.Pointer(unsafe.SliceData(s)), unsafe.Sizeof(s[0]), indexes)
}

// At64 is At32 for 64-bit indexes into rows of width elements.
func At64[T any](s []T, width int, indexes []uint64) {
	prefetch64(unsafe.Pointer(unsafe.SliceData(s)), unsafe.Sizeof(s[0])*uintptr(width), indexes)
}

const cacheLine = 64

var firstLines = [...]uint32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}

// Start starts loading the first kilobyte of s. The hardware follows on by itself.
func Start[T any](s []T) {
	lines := min(uintptr(len(s))*unsafe.Sizeof(s[0])/cacheLine+2, uintptr(len(firstLines)))
	prefetch32(unsafe.Pointer(unsafe.SliceData(s)), cacheLine, firstLines[:lines])
}
