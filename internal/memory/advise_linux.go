package memory

import (
	"os"

	"golang.org/x/sys/unix"
)

// PreferHugePages asks for b to be backed by huge pages, which spares random reads a walk of
// the page tables. It is only a hint.
func PreferHugePages(b []byte) { advise(b, unix.MADV_HUGEPAGE) }

// PreferSinglePages asks for a read of a mapped file to load its own page and no other.
func PreferSinglePages(b []byte) {
	advise(b, unix.MADV_NOHUGEPAGE)
	advise(b, unix.MADV_RANDOM)
}

// ReadAhead starts reading some rows of a mapped file from the disk, all at once, and does not wait.
func ReadAhead(file []byte, indexes []uint64, rowBytes int) {
	page := uint64(os.Getpagesize())
	for _, index := range indexes {
		start := index * uint64(rowBytes)
		advise(file[start&^(page-1):start+uint64(rowBytes)], unix.MADV_WILLNEED)
	}
}

func advise(b []byte, advice int) {
	skip := int(-address(b) % uintptr(os.Getpagesize()))
	if skip < len(b) {
		_ = unix.Madvise(b[skip:], advice)
	}
}
