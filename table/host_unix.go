//go:build unix

package table

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"example.com/hopfeed/internal/base/fault"
)

func defaultHostRoot() string {
	return filepath.Join(sharedMemoryDir(), "hopfeed-"+strconv.Itoa(os.Geteuid()))
}

// checkPrivate refuses a folder that another user made, or can reach.
func checkPrivate(dir string) error {
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || !info.IsDir() || int(stat.Uid) != os.Geteuid() || info.Mode().Perm()&0o077 != 0 {
		return fault.New(fault.Forbidden, "%s is not a folder private to this user; remove it, or set %s", dir, hostDirVariable)
	}
	return nil
}

// mayBeMoving is for Windows: here, renaming or deleting a file never holds up opening it.
func mayBeMoving(error) bool { return false }
