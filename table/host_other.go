//go:build !linux

package table

import (
	"os"

	"github.com/edsrzf/mmap-go"
)

// sharedMemoryDir has ordinary files, whose mapped pages all processes share just the same.
func sharedMemoryDir() string { return os.TempDir() }

// reserve claims the unused bytes from start to end of a file.
func reserve(file *os.File, start, end int64) error { return reserveByWriting(file, start, end) }

func mapWhole(file *os.File, protection int) (data []byte, unmap func(), err error) {
	mapped, err := mmap.Map(file, protection, 0)
	return mapped, func() { _ = mapped.Unmap() }, err
}
