package build

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"example.com/hopfeed/internal/base/progress"
	"example.com/hopfeed/internal/base/s3"
	"example.com/hopfeed/internal/base/spool"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/dataset/format"
)

// DefaultMemory is the memory bound of a writer that was given none.
const DefaultMemory = 2 << 30

// Options are the settings of a folder and of the work that fills it.
type Options struct {
	Replace  bool  // whether a data set that is already there may be replaced
	Memory   int64 // bytes; half holds temporary arrays, which spill to disk past it
	Workers  int   // 0 means enough for all cores
	Progress *progress.Reporter
}

// ErrExists says that the destination holds a data set, and Options.Replace is not set.
var ErrExists = errors.New("a data set is already there")

// Folder is a data set that is being written. Nothing shows at its destination until Commit.
// Its files may be written from several goroutines.
type Folder struct {
	Options
	// Scratch holds temporary arrays until Close.
	Scratch *spool.Store

	// Dir is a folder on this machine that has the published files, at least until Close.
	Dir string

	name        string // of the destination
	destination destination
	staging     string // "" in memory
	lock        *flock.Flock
	syncs       errgroup.Group

	mu       sync.Mutex
	open     map[*Writer]bool
	contents map[string][]byte
}

// destination is where a folder appears.
type destination interface {
	// check lets through only what can be replaced without losing a user's own files.
	check() error
	// publish makes the staged files appear. Readers start with the one called last.
	publish(last string) error
	// settle leaves the destination whole, wherever a writer has stopped.
	settle() error
}

func newFolder(options Options) *Folder {
	options.Memory = cmp.Or(options.Memory, DefaultMemory)
	// A worker needs about 32 MiB of buffers. Spare ones fill the cores while others await their turn.
	options.Workers = int(min(int64(cmp.Or(options.Workers, workers.Cores()+2)), max(2, options.Memory>>27)))
	f := &Folder{Options: options, open: map[*Writer]bool{}}
	f.syncs.SetLimit(16)
	return f
}

// InMemory returns a folder whose files stay in memory, where Contents finds them.
func InMemory(options Options) *Folder {
	f := newFolder(options)
	f.Scratch, f.contents = spool.NewStore("", 0), map[string][]byte{}
	return f
}

// Contents returns a finished file of a folder in memory.
func (f *Folder) Contents(path string) []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.contents[path]
}

// Create starts a data set that will appear at dir, which is a folder or an s3:// address. The
// context bounds all calls to a bucket, those of Commit included. The caller must call Close.
func Create(ctx context.Context, dir string, options Options) (_ *Folder, err error) {
	f := newFolder(options)
	if s3.IsAddress(dir) {
		err = f.toBucket(ctx, dir)
	} else {
		err = f.toDisk(dir)
	}
	if err == nil {
		err = os.MkdirAll(f.staging, 0o777)
	}
	if err != nil {
		return nil, err
	}
	f.lock = flock.New(f.staged("lock"))
	// An error means a file system without locks, which is no reason to refuse.
	if locked, err := f.lock.TryLock(); err == nil && !locked {
		return nil, fmt.Errorf("another process is writing %s", dir)
	}
	f.Scratch = spool.NewStore(f.staged("spill"), f.Memory/2)
	if err = f.destination.settle(); err == nil {
		err = f.destination.check()
	}
	for _, name := range []string{"new", "spill"} { // a killed writer may have left them
		if err == nil {
			err = errors.Join(os.RemoveAll(f.staged(name)), os.Mkdir(f.staged(name), 0o777))
		}
	}
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return f, nil
}

func (f *Folder) staged(path ...string) string {
	return filepath.Join(f.staging, filepath.Join(path...))
}

// mayReplace judges a destination by the names in it, of which those of folders end in a slash.
func (f *Folder) mayReplace(names []string) error {
	for _, name := range names {
		if name != format.ManifestName && name != "shared/" && (!strings.HasPrefix(name, "part-") || !strings.HasSuffix(name, "/")) {
			return fmt.Errorf("the folder holds %q, which is no part of a data set; choose a new folder", strings.TrimSuffix(name, "/"))
		}
	}
	switch {
	case len(names) == 0:
		return nil
	case !slices.Contains(names, format.ManifestName):
		return errors.New("the folder is neither empty nor a data set; choose a new folder")
	case !f.Replace:
		return ErrExists
	}
	return nil
}

// Commit checks and writes the manifest, and publishes the folder.
func (f *Folder) Commit(manifest *format.Manifest) error {
	manifest.Format = manifest.Needs()
	text, err := json.MarshalIndent(manifest, "", " ")
	if err != nil {
		return err
	}
	if _, err := format.Parse(text); err != nil {
		return fmt.Errorf("the new manifest is not valid: %w", err)
	}
	if b, ok := f.destination.(*inBucket); ok {
		if err := f.syncs.Wait(); err != nil { // Windows renames no open file
			return err
		}
		if text, err = b.nameByChecksums(manifest.Files(), text); err != nil {
			return err
		}
	}
	return f.Publish(format.ManifestName, append(text, '\n'))
}

// Publish adds the file that describes the others, and makes all appear at the destination. A data
// set that it replaces is never changed, so a process that has it mapped goes on reading it.
func (f *Folder) Publish(name string, description []byte) error {
	if _, err := f.WriteFile(name, description); err != nil || f.staging == "" {
		return err
	}
	f.Scratch.Close() // before the kernel spends time on writing it out
	if err := f.syncs.Wait(); err != nil {
		return err
	}
	return f.destination.publish(name)
}

// Close deletes everything that was not published.
func (f *Folder) Close() {
	f.Scratch.Close()
	if f.lock == nil {
		return
	}
	for w := range f.open {
		_ = w.file.Close()
	}
	_ = f.syncs.Wait()
	lock := f.lock
	if f.lock = nil; f.destination.settle() != nil {
		_ = lock.Unlock() // the next writer needs what is staged
		return
	}
	_ = os.RemoveAll(f.staging)
	if _ = lock.Unlock(); runtime.GOOS == "windows" { // which cannot delete a locked file
		_ = os.RemoveAll(f.staging)
	}
	_ = os.Remove(f.staging) // on NFS, the lock's file is there until it is closed
}
