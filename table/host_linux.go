package table

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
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
