package machine

import (
	"os"

	"golang.org/x/sys/unix"
)

// StartWriteback lets the disk work while the cores do, and not only at the final sync.
func StartWriteback(file *os.File) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SyncFileRange(int(fd), 0, 0, unix.SYNC_FILE_RANGE_WRITE) })
	}
}
