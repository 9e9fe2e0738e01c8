package table

import (
	"errors"
	"path/filepath"

	"golang.org/x/sys/windows"
)

func defaultHostRoot() string { return filepath.Join(sharedMemoryDir(), "hopfeed-tables") }

// checkPrivate has nothing to check: each user has a temporary folder of their own.
func checkPrivate(string) error { return nil }

// mayBeMoving reports whether opening failed as it does while another process renames or deletes the file.
func mayBeMoving(err error) bool {
	return errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
}
