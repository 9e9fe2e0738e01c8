package journal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"example.com/hopfeed/internal/base/fault"
)

// Folder is a folder of journals that one process has to itself.
type Folder struct {
	Dir  string
	lock *flock.Flock // the kernel frees it when the process dies
}

// lockWait outlasts a server that is still stopping, as the private one of a script that has just ended.
const lockWait = 3 * time.Second

// Lock takes a folder, which it makes if need be, and clears it of unfinished snapshots.
func Lock(dir string) (*Folder, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("the state folder: %w", err)
	}
	f := &Folder{dir, flock.New(filepath.Join(dir, "lock"))}
	waiting, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	if locked, err := f.lock.TryLockContext(waiting, 10*time.Millisecond); err != nil && waiting.Err() == nil {
		return nil, fmt.Errorf("the state folder: %w", err)
	} else if !locked {
		return nil, fault.New(fault.Conflict, "the state folder %s is in use by another server", dir)
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if err == nil && filepath.Ext(entry.Name()) == TempSuffix {
			err = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Settle stores a value under a name, unless one is there already, and returns the one that is.
func (f *Folder) Settle(name, value string) (stored string, err error) {
	path := filepath.Join(f.Dir, name)
	if err = Read(path, func(body []byte) error { stored = string(body); return nil }); !errors.Is(err, fs.ErrNotExist) {
		return stored, err
	}
	if err := Write(path, func(emit Emit) error { return emit([]byte(value)) }, nil); err != nil {
		return "", err
	}
	// The folders above may be new too. One that cannot be opened was there before.
	_, _ = SyncDir(filepath.Dir(f.Dir)), SyncDir(filepath.Dir(filepath.Dir(f.Dir)))
	return value, nil
}

// Has reports whether a name has been settled.
func (f *Folder) Has(name string) bool {
	_, err := os.Stat(filepath.Join(f.Dir, name))
	return !errors.Is(err, fs.ErrNotExist)
}

// Close frees the folder.
func (f *Folder) Close() error { return f.lock.Close() }
