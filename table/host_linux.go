package table

import (
	"errors"
	"os"
	"unsafe"

	"github.com/edsrzf/mmap-go"
	"golang.org/x/sys/unix"

	"example.com/hopfeed/internal/base/rawslice"
)

func sharedMemoryDir() string {
	if info, err := os.Stat("/dev/shm"); err == nil && info.IsDir() {
		return "/dev/shm"
	}
	return os.TempDir()
}

// reserve claims the unused bytes from start to end of a file.
func reserve(file *os.File, start, end int64) error {
	const step = 16 << 20 // a signal undoes a whole call, so a long one might never finish
	makeHuge(file, start&^(hugePage-1), end&^(hugePage-1))
	for start < end {
		switch err := unix.Fallocate(int(file.Fd()), 0, start, min(step, end-start)); {
		case err == nil:
			start += step
		case errors.Is(err, unix.EOPNOTSUPP):
			return reserveByWriting(file, start, end)
		case !errors.Is(err, unix.EINTR):
			return &os.PathError{Op: "allocate", Path: file.Name(), Err: err}
		}
	}
	return nil
}

const hugePage = 2 << 20

// makeHuge asks for whole huge pages of a file to be such, which spares each random read a walk of the
// page tables. Most systems give shared memory none unless asked this way, from Linux 6.1 on.
func makeHuge(file *os.File, start, end int64) {
	if start >= end {
		return
	}
	pages, unmap, err := mapAligned(file, start, int(end-start), unix.PROT_READ)
	if err != nil {
		return
	}
	defer unmap()
	for at := 0; at < len(pages) && err == nil; at += hugePage {
		if err = unix.Fallocate(int(file.Fd()), 0, start+int64(at), 1); err == nil { // an empty page is refused
			err = unix.Madvise(pages[at:at+hugePage], unix.MADV_COLLAPSE)
		}
	}
}

func mapWhole(file *os.File, protection int) (data []byte, unmap func(), err error) {
	info, err := file.Stat()
	if err != nil {
		return nil, nil, err
	}
	if protection == mmap.RDWR {
		return mapAligned(file, 0, int(info.Size()), unix.PROT_READ|unix.PROT_WRITE)
	}
	return mapAligned(file, 0, int(info.Size()), unix.PROT_READ)
}

// mapAligned maps part of a file at the start of a huge page, as its own huge pages need.
func mapAligned(file *os.File, start int64, size, protection int) (data []byte, unmap func(), err error) {
	room, err := unix.Mmap(-1, 0, size+hugePage, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, nil, err
	}
	data, unmap = room[-rawslice.Address(room)%hugePage:][:size:size], func() { _ = unix.Munmap(room) }
	if _, err := unix.MmapPtr(int(file.Fd()), start, unsafe.Pointer(unsafe.SliceData(data)), uintptr(size), protection, unix.MAP_SHARED|unix.MAP_FIXED); err != nil {
		unmap()
		return nil, nil, err
	}
	return data, unmap, nil
}
