package build

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"example.com/hopfeed/internal/base/progress"
	"example.com/hopfeed/internal/base/spool"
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

	destination string
	staging     string // beside the destination, so that a rename can move it; "" in memory
	lock        *flock.Flock
	syncs       errgroup.Group

	mu       sync.Mutex
	open     map[*Writer]bool
	contents map[string][]byte
}

func newFolder(options Options) *Folder {
	options.Memory = cmp.Or(options.Memory, DefaultMemory)
	// A worker needs about 32 MiB of buffers. Spare ones fill the cores while others await their turn.
	options.Workers = int(min(int64(cmp.Or(options.Workers, runtime.GOMAXPROCS(0)+2)), max(2, options.Memory>>27)))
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

// Create starts a data set that will appear at dir. The caller must call Close.
func Create(dir string, options Options) (*Folder, error) {
	f := newFolder(options)
	var err error
	if f.destination, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if target, err := filepath.EvalSymlinks(f.destination); err == nil {
		f.destination = target
	}
	if err := f.checkDestination(); err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	f.staging = filepath.Join(filepath.Dir(f.destination), "."+filepath.Base(f.destination)+".partial")
	if err := os.MkdirAll(f.staging, 0o777); err != nil {
		return nil, err
	}
	f.lock = flock.New(filepath.Join(f.staging, "lock"))
	// An error means a file system without locks, which is no reason to refuse.
	if locked, err := f.lock.TryLock(); err == nil && !locked {
		return nil, fmt.Errorf("another process is writing %s", dir)
	}
	f.Scratch = spool.NewStore(f.staged("spill"), f.Memory/2)
	f.restore()
	for _, name := range []string{"new", "spill"} { // a killed writer may have left them
		if err := errors.Join(os.RemoveAll(f.staged(name)), os.Mkdir(f.staged(name), 0o777)); err != nil {
			f.Close()
			return nil, err
		}
	}
	return f, nil
}

func (f *Folder) staged(path ...string) string {
	return filepath.Join(f.staging, filepath.Join(path...))
}

// checkDestination lets through only what can be replaced without losing a user's own files.
func (f *Folder) checkDestination() error {
	entries, err := os.ReadDir(f.destination)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	hasManifest := false
	for _, entry := range entries {
		name := entry.Name()
		hasManifest = hasManifest || name == format.ManifestName
		if name != format.ManifestName && (!entry.IsDir() || name != "shared" && !strings.HasPrefix(name, "part-")) {
			return fmt.Errorf("the folder holds %q, which is no part of a data set; choose a new folder", name)
		}
	}
	switch {
	case len(entries) == 0:
		return nil
	case !hasManifest:
		return errors.New("the folder is neither empty nor a data set; choose a new folder")
	case !f.Replace:
		return ErrExists
	}
	return nil
}

// restore puts back a data set that was moved aside and never replaced.
func (f *Folder) restore() {
	if _, err := os.Lstat(f.destination); errors.Is(err, fs.ErrNotExist) {
		_ = os.Rename(f.staged("old"), f.destination)
	}
	_ = os.RemoveAll(f.staged("old"))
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
	if _, err := f.WriteFile(format.ManifestName, append(text, '\n')); err != nil {
		return err
	}
	return f.Publish()
}

// Publish moves the finished files to the destination. A data set that it replaces is unlinked
// and never changed, so a process that has it mapped goes on reading it.
func (f *Folder) Publish() error {
	if f.staging == "" {
		return nil
	}
	f.Scratch.Close() // before the kernel spends time on writing it out
	if err := f.syncs.Wait(); err != nil {
		return err
	}
	if err := f.checkDestination(); err != nil {
		return fmt.Errorf("%s: %w", f.destination, err)
	}
	_ = filepath.WalkDir(f.staged("new"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			syncDir(path)
		}
		return nil
	})
	if err := os.Rename(f.destination, f.staged("old")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Rename(f.staged("new"), f.destination); err != nil {
		return err
	}
	syncDir(filepath.Dir(f.destination))
	return nil
}

// syncDir makes a folder's entries durable, on the systems that can.
func syncDir(path string) {
	if dir, err := os.Open(path); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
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
	f.restore()
	_ = os.RemoveAll(f.staging)
	if _ = f.lock.Unlock(); runtime.GOOS == "windows" { // which cannot delete a locked file
		_ = os.RemoveAll(f.staging)
	}
	f.lock = nil
}
