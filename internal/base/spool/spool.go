// Package spool keeps temporary arrays in memory while a shared budget lasts, and on disk after.
package spool

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"example.com/hopfeed/internal/base/rawslice"
)

const (
	pageSize = 256 << 10
	slabSize = 16 << 20
)

// Store is the budget and the folder that some spools share.
type Store struct {
	dir string

	mu        sync.Mutex
	left      int64 // bytes that may still be allocated
	allocated int64
	free      [][]byte // pages that no spool holds
	files     map[*os.File]bool
}

// NewStore returns a store that spills to dir past budget bytes. With no dir it never spills.
func NewStore(dir string, budget int64) *Store {
	return &Store{dir: dir, left: budget, files: map[*os.File]bool{}}
}

// Close deletes the files of the spools that are still open.
func (s *Store) Close() {
	for file := range s.files {
		s.remove(file)
	}
	s.free = nil
}

// page returns a page with any contents, or nil if the budget is spent.
func (s *Store) page() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(s.free); n > 0 {
		page := s.free[n-1]
		s.free = s.free[:n-1]
		return page
	}
	if s.dir != "" && s.left < pageSize {
		return nil
	}
	// A store that is in earnest takes its pages in slabs, which the kernel can back with huge ones.
	size := int64(pageSize)
	if s.allocated >= slabSize && (s.dir == "" || s.left >= slabSize) {
		size = slabSize
	}
	slab := make([]byte, size)
	if s.left, s.allocated = s.left-size, s.allocated+size; size == slabSize {
		rawslice.PreferHugePages(slab)
	}
	s.free = slices.AppendSeq(s.free, slices.Chunk(slab[pageSize:], pageSize))
	return slab[:pageSize]
}

func (s *Store) create() (*os.File, error) {
	file, err := os.CreateTemp(s.dir, "spill-")
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.files[file] = true
	}
	return file, err
}

func (s *Store) remove(file *os.File) {
	_ = file.Close()
	_ = os.Remove(file.Name())
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.files, file)
}

// Spool is a temporary array of bytes. Reads and writes of different ranges may run at once.
// Bytes that were never written have any value.
type Spool struct {
	store *Store

	mu    sync.Mutex
	pages [][]byte // the start of the array; the rest lies in file
	file  *os.File
	size  int64
}

// New returns an empty spool.
func (s *Store) New() *Spool { return &Spool{store: s} }

// Size returns the end of the furthest write.
func (s *Spool) Size() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size
}

// Write appends p.
func (s *Spool) Write(p []byte) (int, error) { return s.WriteAt(p, s.Size()) }

// WriteAt implements io.WriterAt.
func (s *Spool) WriteAt(p []byte, offset int64) (int, error) {
	pages, file, err := s.grow(offset + int64(len(p)))
	rest := p
	for err == nil && len(rest) > 0 && offset/pageSize < int64(len(pages)) {
		n := copy(pages[offset/pageSize][offset%pageSize:], rest)
		rest, offset = rest[n:], offset+int64(n)
	}
	if err == nil && len(rest) > 0 {
		_, err = file.WriteAt(rest, offset-int64(len(pages))*pageSize)
	}
	if err != nil {
		return 0, fmt.Errorf("spill to disk: %w", err)
	}
	return len(p), nil
}

func (s *Spool) grow(size int64) (pages [][]byte, file *os.File, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.file == nil && err == nil && int64(len(s.pages))*pageSize < size {
		if page := s.store.page(); page != nil {
			s.pages = append(s.pages, page)
		} else {
			s.file, err = s.store.create()
		}
	}
	s.size = max(s.size, size)
	return s.pages, s.file, err
}

// ReadAt implements io.ReaderAt.
func (s *Spool) ReadAt(p []byte, offset int64) (int, error) {
	s.mu.Lock()
	pages, file, size := s.pages, s.file, s.size
	s.mu.Unlock()
	if offset < 0 {
		return 0, errors.New("spool: negative offset")
	}
	wanted := int(max(0, min(int64(len(p)), size-offset)))
	rest := p[:wanted]
	for len(rest) > 0 && offset/pageSize < int64(len(pages)) {
		n := copy(rest, pages[offset/pageSize][offset%pageSize:])
		rest, offset = rest[n:], offset+int64(n)
	}
	if len(rest) > 0 {
		if _, err := file.ReadAt(rest, offset-int64(len(pages))*pageSize); err != nil {
			return 0, err
		}
	}
	if wanted < len(p) {
		return wanted, io.EOF
	}
	return wanted, nil
}

// Close empties the spool and gives its memory back to the store.
func (s *Spool) Close() {
	if s.file != nil {
		s.store.remove(s.file)
	}
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	s.store.free = append(s.store.free, s.pages...)
	s.pages, s.file, s.size = nil, nil, 0
}
