package build

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"example.com/hopfeed/internal/base/machine"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/format"
)

// Writer writes one file of a folder from start to end. Its first error sticks, so a caller may
// check only that of Finish.
type Writer struct {
	folder  *Folder
	path    string
	file    *os.File // nil in memory
	pending []byte
	size    int64
	hash    *xxh3.Hasher
	err     error

	writingBack atomic.Bool
}

// NewFile starts the file at path, which is relative and has forward slashes.
func (f *Folder) NewFile(path string) *Writer {
	w := &Writer{folder: f, path: path, hash: xxh3.New()}
	if f.staging == "" {
		return w
	}
	name := f.staged("new", filepath.FromSlash(path))
	err := os.MkdirAll(filepath.Dir(name), 0o777)
	if err == nil {
		w.file, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	}
	if w.err = w.explain(err); err == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.open[w] = true
	}
	return w
}

// Link makes path another name of the same file in the data set at dir, if the file system can.
func (f *Folder) Link(dir, path string) (linked bool) {
	from, err := filepath.EvalSymlinks(filepath.Join(dir, filepath.FromSlash(path)))
	name := f.staged("new", filepath.FromSlash(path))
	return err == nil && f.staging != "" && os.MkdirAll(filepath.Dir(name), 0o777) == nil && os.Link(from, name) == nil
}

// WriteFile writes a whole file.
func (f *Folder) WriteFile(path string, data []byte) (format.File, error) {
	w := f.NewFile(path)
	_, _ = w.Write(data)
	return w.Finish()
}

// explain names the file as the user will know it.
func (w *Writer) explain(err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("write %s: %w", w.folder.name+"/"+w.path, err)
}

func (w *Writer) Write(p []byte) (int, error) {
	_, _ = w.hash.Write(p)
	w.size += int64(len(p))
	for rest := p; len(rest) > 0 && w.err == nil; {
		n := len(rest)
		if w.file != nil && len(w.pending) == 0 && n >= format.WriteUnit {
			n -= n % format.WriteUnit
			w.flush(rest[:n])
		} else {
			if w.file != nil {
				n = min(n, format.WriteUnit-len(w.pending))
			}
			w.pending = rawslice.Extend(w.pending, len(w.pending)+n)
			copy(w.pending[len(w.pending)-n:], rest)
			if w.file != nil && len(w.pending) == format.WriteUnit {
				w.flush(w.pending)
				w.pending = w.pending[:0]
			}
		}
		rest = rest[n:]
	}
	if w.err != nil {
		return 0, w.err
	}
	return len(p), nil
}

func (w *Writer) flush(p []byte) {
	_, err := w.file.Write(p)
	if w.err = w.explain(err); w.size >= 4*format.WriteUnit && w.writingBack.CompareAndSwap(false, true) {
		w.folder.syncs.Go(func() error {
			defer w.writingBack.Store(false)
			machine.StartWriteback(w.file)
			return nil
		})
	}
}

// Finish ends the file and returns its entry for the manifest.
func (w *Writer) Finish() (format.File, error) {
	if w.file != nil && w.err == nil {
		w.flush(w.pending)
	}
	if w.err != nil {
		return format.File{}, w.err
	}
	f := w.folder
	f.mu.Lock()
	if delete(f.open, w); w.file == nil {
		f.contents[w.path] = w.pending
	}
	f.mu.Unlock()
	if w.pending = nil; w.file != nil {
		f.syncs.Go(func() error { return w.explain(errors.Join(w.file.Sync(), w.file.Close())) })
	}
	return format.File{Path: w.path, Size: w.size, Checksum: format.Checksum(w.hash.Sum64())}, nil
}
