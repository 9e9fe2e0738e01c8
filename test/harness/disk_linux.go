package harness

import (
	"testing"

	"golang.org/x/sys/unix"
)

// FillDisk makes writes fail past a size in any file, part way, as they do on a full disk.
func FillDisk(t *testing.T, size uint64) (free func()) {
	var old unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_FSIZE, &old); err != nil {
		t.Fatal(err)
	}
	free = func() { _ = unix.Setrlimit(unix.RLIMIT_FSIZE, &old) }
	t.Cleanup(free)
	if err := unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: old.Max}); err != nil {
		t.Fatal(err)
	}
	return free
}
