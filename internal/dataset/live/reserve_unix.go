//go:build unix

package live

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/format"
)

// reserve returns an array that starts with stored and goes on with room zeros, which take no memory
// until they are written. If stored is a mapped file, most of it is mapped again and is read-only.
func reserve(stored []byte, from format.MappedFile, room int64) (array []byte, free func(), err error) {
	const unit = format.WriteUnit
	size := len(stored) + int(room)
	all, err := unix.Mmap(-1, 0, size+unit, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return nil, nil, fault.New(fault.Internal, "no addresses are left for the graph to grow into; give changes less memory: %w", err)
	}
	array = all[-rawslice.Address(all)%unit:][:size:size]
	mapped := len(stored) / unit * unit
	if mapped > 0 && !mapOver(array[:mapped], from) {
		mapped = 0
	}
	if copy(array[mapped:], stored[mapped:]); len(stored) >= unit {
		rawslice.PreferHugePages(array)
	}
	forget := fault.Mapped(from.Path, array[:mapped])
	return array, func() { forget(); _ = unix.Munmap(all) }, nil
}

// mapOver fails if there is no such file any more.
func mapOver(place []byte, from format.MappedFile) bool {
	file, err := os.Open(from.Path)
	if err != nil {
		return false
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !os.SameFile(info, from.Info) {
		return false
	}
	_, err = unix.MmapPtr(int(file.Fd()), 0, unsafe.Pointer(&place[0]), uintptr(len(place)), unix.PROT_READ, unix.MAP_SHARED|unix.MAP_FIXED)
	return err == nil
}
