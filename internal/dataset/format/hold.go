package format

import (
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"example.com/hopfeed/internal/base/machine"
)

// Hold tells writers on other hosts that the data set in dir is in use, until release is called. Only
// a network file system needs that, since there a mapping does not keep a deleted file alive.
func Hold(dir string) (release func()) {
	lock := flock.New(filepath.Join(dir, ManifestName), flock.SetFlag(os.O_RDONLY))
	if machine.OnNetwork(dir) {
		_, _ = lock.TryRLock() // where there are no locks, Held says yes
	}
	return func() { _ = lock.Close() }
}

// Held reports whether any process may hold the data set in dir.
func Held(dir string) bool {
	manifest := filepath.Join(dir, ManifestName)
	if _, err := os.Stat(manifest); os.IsNotExist(err) {
		return false
	}
	lock := flock.New(manifest, flock.SetFlag(os.O_RDWR)) // NFS has no exclusive lock for a reader
	defer lock.Close()
	free, _ := lock.TryLock()
	return !free
}
