package rawslice

import "golang.org/x/sys/unix"

func (r *Region) remap(size int) bool {
	size = (size + hugePage - 1) &^ (hugePage - 1)
	var grown []byte
	var err error
	if r.mapped {
		grown, err = unix.Mremap(r.Bytes, size, unix.MREMAP_MAYMOVE)
	} else if grown, err = unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON); err == nil {
		PreferHugePages(grown)
		copy(grown, r.Bytes)
	}
	if err == nil {
		r.Bytes, r.mapped = grown, true
	}
	return err == nil
}

func (r *Region) unmap() { _ = unix.Munmap(r.Bytes) }
