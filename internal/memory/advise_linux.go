package memory

import (
	"os"

	"golang.org/x/sys/unix"
)

// PreferHugePages asks for b to be backed by huge pages, which spares random reads a walk of
// the page tables. It is only a hint.
func PreferHugePages(b []byte) { advise(b, unix.MADV_HUGEPAGE) }

func advise(b []byte, advice int) {
	skip := int(-address(b) % uintptr(os.Getpagesize()))
	if skip < len(b) {
		_ = unix.Madvise(b[skip:], advice)
	}
}
