package memory

import "unsafe"

// IndexBits is how many low bits of a 64-bit index count for Prefetch64. The rest are the
// caller's to tag it with.
const IndexBits = 48

// Prefetch32 starts loading s[i] into the cache for each i of indexes, and does not wait. An
// index out of range is harmless.
func Prefetch32[T any](s []T, indexes []uint32) {
	prefetch32(unsafe.Pointer(unsafe.SliceData(s)), unsafe.Sizeof(s[0]), indexes)
}

// Prefetch64 is Prefetch32 for 64-bit indexes into rows of width elements.
func Prefetch64[T any](s []T, width int, indexes []uint64) {
	prefetch64(unsafe.Pointer(unsafe.SliceData(s)), unsafe.Sizeof(s[0])*uintptr(width), indexes)
}

var firstLines = [...]uint32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}

// PrefetchStart starts loading the first kilobyte of s. The hardware follows on by itself.
func PrefetchStart[T any](s []T) {
	lines := min(uintptr(len(s))*unsafe.Sizeof(s[0])/cacheLine+2, uintptr(len(firstLines)))
	prefetch32(unsafe.Pointer(unsafe.SliceData(s)), cacheLine, firstLines[:lines])
}
