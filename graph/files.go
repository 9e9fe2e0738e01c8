package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"sync"

	"github.com/edsrzf/mmap-go"
	"golang.org/x/sync/singleflight"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/format"
)

// ErrNotAtHand says that a call needs a part whose files were not opened.
var ErrNotAtHand = errors.New("the part's files are not at hand")

// files loads each of a data set's arrays once.
type files struct {
	format.Location
	fetches singleflight.Group // by path
	mu      sync.Mutex
	loaded  map[string][]byte
	mapped  []mappedFile
	origins map[*byte]format.MappedFile // by the first byte of each mapping
	release func()                      // undoes format.Hold
}

type mappedFile struct {
	data   mmap.MMap
	path   string
	opened os.FileInfo
	forget func() // undoes fault.Mapped
}

func (f *files) holds(part int) bool {
	_, held := f.Parts[part]
	return held
}

func (f *files) shared(file format.File) ([]byte, error) { return f.load(f.Shared, file) }

// sharedWithin is shared that stops waiting for a fetch when ctx ends. The fetch goes on, for later calls.
func (f *files) sharedWithin(ctx context.Context, file format.File) ([]byte, error) {
	if _, known := f.cached(file.Path); known || f.Shared != "" {
		return f.shared(file)
	}
	select {
	case fetched := <-f.fetches.DoChan(file.Path, func() (any, error) { return f.readOnce("", file) }):
		if fetched.Err != nil {
			return nil, fetched.Err
		}
		return f.shared(file)
	case <-ctx.Done():
		return nil, fmt.Errorf("%s (%d bytes) is still on its way from the servers, and will be kept; try again, or allow more time: %w",
			file.Path, file.Size, context.Cause(ctx))
	}
}

func (f *files) load(dir string, file format.File) ([]byte, error) {
	if file.Path == "" {
		return nil, nil
	}
	data, known := f.cached(file.Path)
	if !known {
		// No lock is held meanwhile, since a fetch can be long and other files are in use.
		loaded, err, _ := f.fetches.Do(file.Path, func() (any, error) { return f.readOnce(dir, file) })
		if err != nil {
			return nil, err
		}
		data = loaded.([]byte)
	}
	if int64(len(data)) != file.Size && f.Outline == nil {
		return nil, fault.New(fault.Corrupt, "%s has %d bytes, but the manifest says %d: the data set is truncated or damaged",
			filepath.Join(dir, file.Path), len(data), file.Size)
	}
	return data[:len(data):len(data)], nil
}

func (f *files) cached(path string) (data []byte, known bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	data, known = f.loaded[path]
	return data, known
}

func (f *files) readOnce(dir string, file format.File) (data []byte, err error) {
	data, known := f.cached(file.Path)
	if known {
		return data, nil
	}
	if data, err = f.read(dir, file); err == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.loaded[file.Path] = data
	}
	return data, err
}

func (f *files) read(dir string, file format.File) ([]byte, error) {
	if dir == "" {
		if f.Fetch == nil {
			return nil, fmt.Errorf("%s: %w", file.Path, ErrNotAtHand)
		}
		return f.Fetch(file.Path, file.Size, file.Checksum)
	}
	opened, err := os.Open(filepath.Join(dir, filepath.FromSlash(file.Path)))
	if err != nil {
		return nil, fault.New(fault.Corrupt, "the data set is incomplete: %w", err)
	}
	defer func() { _ = opened.Close() }() // the mapping outlives the descriptor
	info, err := opened.Stat()
	if err != nil || info.Size() == 0 {
		return []byte{}, err
	}
	data, err := mmap.Map(opened, mmap.RDONLY, 0)
	if err != nil {
		return nil, fmt.Errorf("map %s: %w", opened.Name(), err)
	}
	rawslice.PreferHugePages(data)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.mapped = append(f.mapped, mappedFile{data, opened.Name(), info, fault.Mapped(opened.Name(), data)})
	f.origins[&data[0]] = format.MappedFile{Path: opened.Name(), Info: info}
	return data, nil
}

func (f *files) origin(data []byte) format.MappedFile {
	if len(data) == 0 {
		return format.MappedFile{}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.origins[&data[0]]
}

// atHand reports whether a file of the manifest can be loaded.
func (f *files) atHand(file format.File) bool {
	return file.Part() < 0 || f.holds(file.Part()) || f.has(file)
}

func (f *files) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	var err error
	for i := range f.mapped {
		f.mapped[i].forget()
		err = errors.Join(err, f.mapped[i].data.Unmap())
	}
	f.mapped = nil
	f.release()
	clear(f.loaded)
	return err
}

// CheckFiles returns an error that names a file which has been truncated since it was opened, if
// there is one. Unlike [Graph.Verify], it is quick and does not read the contents.
func (g *Graph) CheckFiles() error {
	g.files.mu.Lock()
	mapped := g.files.mapped
	g.files.mu.Unlock()
	for _, file := range mapped {
		now, err := os.Stat(file.path)
		if err != nil || !os.SameFile(now, file.opened) {
			// The file has been renamed or replaced, so only a read of its end can tell.
			err = fault.Reading(func() error { _ = crc32.ChecksumIEEE(file.data[len(file.data)-1:]); return nil })
		} else if now.Size() < file.opened.Size() {
			err = fault.Truncated(file.path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// File returns the contents of a file that the manifest names, if it is shared or its part is at
// hand. They are those that were opened, even if a new import has replaced the folder since.
func (g *Graph) File(path string) ([]byte, error) {
	for _, file := range g.manifest.Files() {
		if part := file.Part(); file.Path == path && g.files.atHand(file) {
			return g.files.load(cmp.Or(g.files.Parts[part], g.files.Shared), file)
		}
	}
	return nil, fault.New(fault.NotFound, "the file %q is not at hand", path)
}
