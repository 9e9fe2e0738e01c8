// Package rawslice treats slices of numbers as raw memory: it casts them between element types,
// resizes them without clearing, and tells the kernel how their pages will be read.
package rawslice

import "unsafe"

// Number is a type that can be read straight from little-endian bytes.
type Number interface {
	~bool | ~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Cast views the memory of s as elements of another type. The caller sees to alignment.
func Cast[To, From Number](s []From) []To {
	var from From
	var to To
	size, room := uintptr(len(s))*unsafe.Sizeof(from), uintptr(cap(s))*unsafe.Sizeof(from)
	if room < unsafe.Sizeof(to) {
		return nil
	}
	all := unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), room/unsafe.Sizeof(to))
	return all[:size/unsafe.Sizeof(to)]
}

// Bytes views the memory of s as bytes.
func Bytes[T Number](s []T) []byte { return Cast[byte](s) }

// Resize returns a slice of length n with any contents, in the memory of s if that is enough.
func Resize[T any](s []T, n int) []T {
	if n <= cap(s) {
		return s[:n]
	}
	return allocate[T](n, n/16) // the next batch is rarely more than a little larger
}

// Extend returns s at length n. Elements up to its old capacity keep their values, so the
// buffers that they hold are recycled too.
func Extend[T any](s []T, n int) []T {
	if n <= cap(s) {
		return s[:n]
	}
	grown := allocate[T](n, max(n/16, cap(s)/2))
	copy(grown, s[:cap(s)])
	return grown
}

func allocate[T any](n, spare int) []T {
	// Sixteen elements or more keep a byte slice out of Go's unaligned tiny allocator.
	s := make([]T, n, (n+spare+16)&^15)
	var element T
	if size := uintptr(cap(s)) * unsafe.Sizeof(element); size >= 2*hugePage {
		PreferHugePages(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), size))
	}
	return s
}

const hugePage = 2 << 20

// Address returns where b starts in memory.
func Address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// Offset returns where part starts in whole, if it is a slice of it.
func Offset(whole, part []byte) (offset int, within bool) {
	distance := Address(part) - Address(whole)
	return int(distance), distance < uintptr(len(whole))
}

// Records views aligned bytes as structs that have no pointers.
func Records[T any](data []byte) []T {
	var record T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(record)))
}

// RecordBytes undoes Records.
func RecordBytes[T any](records []T) []byte {
	var record T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(records))), len(records)*int(unsafe.Sizeof(record)))
}
