package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
	"unsafe"

	"github.com/edsrzf/mmap-go"
	"github.com/gofrs/flock"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/tables/rowshape"
)

const (
	lockTimeout = 2 * time.Minute
	// slackBytes is the least room in a file, and the garbage that is never worth a move.
	slackBytes = 1 << 20
)

// Put sets the entries of ids. It takes every field, each with a row per id; for an id given
// twice the last row wins. On an error nothing has changed. If the process is killed during the
// call, each entry is either set or as it was.
func (h *Host) Put(ids []int64, fields blocks.Columns) error {
	rows := make([][]byte, len(h.layout.fields))
	for _, given := range fields {
		if h.layout.find(given.Name) < 0 {
			return fault.Invalidf("host table %q has no field %q", h.name, given.Name)
		}
	}
	if len(ids) == 0 && len(fields) == 0 {
		return nil
	}
	for f, field := range h.layout.fields {
		given := fields.Get(field.Name)
		if err := rowshape.CheckRows(given, len(ids), field.DType, field.Shape); err != nil {
			return fault.Invalidf("host table %q, field %q: %w", h.name, field.Name, err)
		}
		rows[f] = given.Data
	}
	fill := func(s *hostFile) {
		first := int(s.header.used.Load())
		copy(s.ids[first:], ids)
		for f, size := range h.layout.sizes {
			copy(s.fields[f][first*size:], rows[f])
		}
		s.header.used.Add(uint64(len(ids)))
		for i := range ids {
			s.publish(first + i)
		}
	}
	return h.write(func(s *hostFile, file *os.File) error {
		used := int(s.header.used.Load())
		if used+len(ids) <= s.capacity && !s.wasteful() {
			if err := s.reserveEntries(file, used, used+len(ids)); err == nil {
				fill(s)
				return nil
			} else if used == s.count() { // a move would free nothing
				return err
			}
		}
		return h.move(s, len(ids), fill)
	})
}

// Delete removes the entries of ids. Those that the table does not hold are ignored.
func (h *Host) Delete(ids []int64) error {
	return h.write(func(s *hostFile, _ *os.File) error {
		for _, id := range ids {
			if slot, entry := s.find(id); entry >= 0 {
				s.slots[slot].Store(tombstone)
				s.header.live.Add(^uint64(0))
			}
		}
		if s.wasteful() {
			_ = h.move(s, 0, func(*hostFile) {}) // without room to move, the next write tries again
		}
		return nil
	})
}

func (s *hostFile) wasteful() bool {
	live := int(s.header.live.Load())
	garbage := int(s.header.used.Load()) - live
	return garbage >= live && garbage*s.layout.stride >= slackBytes
}

// write calls change with the newest file, writable, while it holds the table's lock.
func (h *Host) write(change func(*hostFile, *os.File) error) (err error) {
	h.writing.Lock()
	defer h.writing.Unlock()
	s, err := h.acquire() // a removed table must not get a new lock file
	if err != nil {
		return err
	}
	s.release()
	unlock, err := takeLock(h.lock)
	if err != nil {
		return fmt.Errorf("host table %q: %w", h.name, err)
	}
	defer unlock()
	if s, err = h.acquire(); err != nil {
		return err
	}
	defer s.release()
	if s.writable == nil {
		if s.writable, err = mapFile(s.file, mmap.RDWR); err != nil {
			return err
		}
		tidy(h.dir, s.number)
	}
	header := s.writable.header
	if header.dirty.Load() != 0 { // the last writer was killed
		header.live.Store(uint64(s.count()))
		header.status.Store(statusCurrent)
		tidy(h.dir, s.number)
	}
	header.dirty.Store(1)
	s.writable.number = s.number
	err = change(s.writable, s.file)
	header.dirty.Store(0)
	if header.status.Load() == statusRetired {
		_, _ = h.follow(s) // lets go of the old memory now; on an error the next call follows
		tidy(h.dir, s.number+1)
	}
	if fault.CodeOf(err) == fault.DiskFull {
		return fmt.Errorf("host table %q could not grow in %s (set %s to use another folder): %w",
			h.name, filepath.Dir(h.dir), hostDirVariable, err)
	}
	return err
}

func takeLock(lock *flock.Flock) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	if _, err := lock.TryLockContext(ctx, 200*time.Microsecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, fault.New(fault.Overloaded, "another process has held %s for %s", lock.Path(), lockTimeout)
	} else if err != nil {
		return nil, err
	}
	return func() { _ = lock.Unlock() }, nil
}

// move copies the live entries to a new file, lets fill add more, and makes it the newest.
func (h *Host) move(old *hostFile, more int, fill func(*hostFile)) error {
	entries := int(old.header.live.Load()) + more
	if entries > maxEntries {
		return fault.Bound{Name: "host_entries", Value: maxEntries}.Passed(
			"host table %q cannot hold more than %d entries", h.name, maxEntries)
	}
	draft, err := draftFile(h.dir, h.layout, old.header.life, entries, func(next *hostFile) {
		n := 0
		for i := range old.slots {
			if entry := old.entryOf(old.slots[i].Load()); entry >= 0 && n < entries-more {
				next.ids[n] = old.ids[entry]
				for f := range next.fields {
					copy(next.value(n, f), old.value(entry, f))
				}
				next.publish(n)
				n++
			}
		}
		next.header.used.Store(uint64(n))
		fill(next)
	})
	if err != nil {
		return err
	}
	// Readers learn to look first. If this process dies now, they find nothing newer and stay.
	old.header.status.Store(statusRetired)
	if err := os.Rename(draft, filePath(h.dir, old.number+1)); err != nil {
		old.header.status.Store(statusCurrent)
		return errors.Join(err, os.Remove(draft))
	}
	return nil
}

// draftFile writes a file that has memory for some entries and room for as many again.
// Memory is reserved before it is touched: touching what a full /dev/shm cannot give is a crash.
func draftFile(dir string, l layout, life uint64, entries int, fill func(*hostFile)) (path string, err error) {
	fields := l.describe()
	g := newGeometry(l, len(fields), min(max(2*entries, slackBytes/l.stride, 1), maxEntries))
	file, err := createLike(dir, "draft")
	if err != nil {
		return "", err
	}
	defer func() {
		if err = errors.Join(err, file.Close()); err != nil {
			_ = os.Remove(file.Name())
		}
	}()
	header := &fileHeader{magic: fileMagic, life: life, fieldsBytes: uint64(len(fields)), capacity: uint64(g.capacity)}
	start := make([]byte, headerBytes, headerBytes+len(fields))
	copy(start, rawslice.Bytes(unsafe.Slice(&header.magic, unsafe.Sizeof(*header)/8)))
	if err := file.Truncate(g.size); err != nil {
		return "", err
	}
	if err := cmp.Or(reserve(file, 0, g.arrays[0].start), g.reserveEntries(file, 0, entries)); err != nil {
		return "", err
	}
	if _, err := file.WriteAt(append(start, fields...), 0); err != nil {
		return "", err
	}
	s, err := mapFile(file, mmap.RDWR)
	if err != nil {
		return "", err
	}
	defer s.release()
	fill(s)
	return file.Name(), nil
}

// reserveByWriting claims the unused bytes from start to end of a file, on any file system.
func reserveByWriting(file *os.File, start, end int64) error {
	zeros := make([]byte, min(end-start, 1<<20))
	for at := start; at < end; at += int64(len(zeros)) {
		if _, err := file.WriteAt(zeros[:min(int64(len(zeros)), end-at)], at); err != nil {
			return err
		}
	}
	return nil
}
