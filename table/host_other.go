//go:build !linux

package table

import "os"

// sharedMemoryDir has ordinary files, whose mapped pages all processes share just the same.
func sharedMemoryDir() string { return os.TempDir() }

// reserve claims the unused bytes from start to end of a file.
func reserve(file *os.File, start, end int64) error { return reserveByWriting(file, start, end) }
