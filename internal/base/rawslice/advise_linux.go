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

func advise(b []byte, advice int) {
	skip := int(-Address(b) % uintptr(os.Getpagesize()))
	if skip < len(b) {
		_ = unix.Madvise(b[skip:], advice)
	}
}
