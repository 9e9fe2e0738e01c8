package rawslice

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

// Discard gives the memory of whole pages back to the system. They may be used again, with any contents.
func Discard(b []byte) {
	// The system would round a partial last page up, and with it clear its neighbour's bytes.
	if partial := int((Address(b) + uintptr(len(b))) % uintptr(os.Getpagesize())); partial < len(b) {
		advise(b[:len(b)-partial], unix.MADV_DONTNEED)
	}
}

func advise(b []byte, advice int) {
	skip := int(-Address(b) % uintptr(os.Getpagesize()))
	if skip < len(b) {
		_ = unix.Madvise(b[skip:], advice)
	}
}
