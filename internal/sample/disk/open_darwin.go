package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

func openDirect(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err == nil {
		_, _ = unix.FcntlInt(file.Fd(), unix.F_NOCACHE, 1) // without it, reads are only cached
	}
	return file, err
}
