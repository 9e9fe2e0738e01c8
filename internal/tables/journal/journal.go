// Package journal keeps records in one file that survives a crash at any moment.
//
// A file is a snapshot, which appears whole or not at all, and then records appended one by one.
// Writing a new snapshot drops those, which bounds the file's size.
//
//	file   = magic, snapshot's end (8 bytes each), record...
//	record = length, synced, checksum of the body, checksum of these three (8 bytes each),
//	         body, zeros up to a multiple of 8
//
// synced is how much of the file was known to be on disk when the record was written. It tells
// a torn tail, which is dropped, from damage to acknowledged records, which is an error.
package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/edsrzf/mmap-go"
	"github.com/zeebo/xxh3"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/machine"
)

const (
	magic       = "hopfTBL1"
	fileHeader  = 16
	frameHeader = 32
	// The disk starts on each writebackBytes of a large record while the next are written.
	writebackBytes = 2 << 20
	// TempSuffix ends the name of a snapshot that is still being written.
	TempSuffix = ".partial"
)

var order = binary.LittleEndian

// Emit writes one record, whose body is the pieces joined.
type Emit func(pieces ...[]byte) error

// Journal is a file that is being appended to. It is open only during a call, so any number of
// journals fit a process's descriptors. Append and Close are for one goroutine at a time; Sync is for any.
type Journal struct {
	path     string
	snapshot int64
	end      atomic.Int64
	synced   atomic.Int64
	failure  atomic.Pointer[error] // once set, the file's tail cannot be trusted
	syncing  sync.Mutex
}

// Write makes path a snapshot of the records that fill emits. On an error, path is as it was.
// beforeRename, if given, closes the journal of the old file.
func Write(path string, fill func(Emit) error, beforeRename func()) (err error) {
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*"+TempSuffix)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = file.Close()
			_ = os.Remove(file.Name())
		}
	}()
	end := int64(fileHeader)
	if err := fill(func(pieces ...[]byte) (err error) {
		end, err = writeRecord(file, end, 0, pieces)
		return err
	}); err != nil {
		return err
	}
	if _, err := file.WriteAt(order.AppendUint64([]byte(magic), uint64(end)), 0); err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	if beforeRename != nil {
		beforeRename()
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// RemoveUnfinished removes what earlier calls of Write for path left behind when they were killed.
func RemoveUnfinished(path string) {
	entries, _ := os.ReadDir(filepath.Dir(path)) // Write reports a folder that is of no use
	for _, entry := range entries {
		rest, ours := strings.CutPrefix(entry.Name(), filepath.Base(path)+".")
		if ours && strings.TrimLeft(rest, "0123456789") == TempSuffix {
			_ = os.Remove(filepath.Join(filepath.Dir(path), entry.Name()))
		}
	}
}

// SyncDir makes a folder's list of files survive a loss of power.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" { // which cannot, and whose file system logs the change itself
		return nil
	}
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func writeRecord(file *os.File, at, synced int64, pieces [][]byte) (end int64, err error) {
	length, sum := 0, xxh3.New()
	for _, piece := range pieces {
		length += len(piece)
		_, _ = sum.Write(piece)
	}
	pending := make([]byte, 0, 1024)
	for _, word := range []uint64{uint64(length), uint64(synced), sum.Sum64()} {
		pending = order.AppendUint64(pending, word)
	}
	pending = order.AppendUint64(pending, xxh3.HashSeed(pending, uint64(at)))
	write := func(data []byte) {
		if err == nil && len(data) > 0 {
			_, err = file.WriteAt(data, at)
			at += int64(len(data))
		}
	}
	for _, piece := range pieces {
		if len(piece) < 32<<10 { // small pieces share a system call
			pending = append(pending, piece...)
			continue
		}
		write(pending)
		for some := range slices.Chunk(piece, writebackBytes) {
			if write(some); len(some) == writebackBytes {
				machine.StartWriteback(file)
			}
		}
		pending = pending[:0]
	}
	write(append(pending, make([]byte, -length&7)...))
	return at, err
}

// Read calls visit with the body of each record, which is aligned to 8 bytes and valid only
// during the call. It ignores a torn tail.
func Read(path string, visit func(body []byte) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, _, err = replay(file, visit)
	return err
}

// Open is Read that then cuts off a torn tail, for appending. With a nil visit it
// reads nothing, and trusts that Write has just made the file.
func Open(path string, visit func(body []byte) error) (*Journal, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	snapshot, end, err := replay(file, visit)
	if err == nil {
		// What a killed process wrote and never synced is about to be acknowledged to a retry.
		err = errors.Join(file.Truncate(end), file.Sync())
	}
	if err != nil {
		return nil, err
	}
	j := &Journal{path: path, snapshot: snapshot}
	j.end.Store(end)
	j.synced.Store(end)
	return j, nil
}

func replay(file *os.File, visit func([]byte) error) (snapshot, end int64, err error) {
	info, err := file.Stat()
	if err != nil {
		return 0, 0, err
	}
	if !info.Mode().IsRegular() || info.Size() < fileHeader {
		return 0, 0, fault.New(fault.Corrupt, "%s is not a table file", file.Name())
	}
	data, err := mmap.Map(file, mmap.RDONLY, 0)
	if err != nil {
		return 0, 0, &fs.PathError{Op: "map", Path: file.Name(), Err: err}
	}
	defer func() { _ = data.Unmap() }()
	if snapshot, end, err = Parse(data, visit); err != nil {
		err = fmt.Errorf("%s: %w", file.Name(), err)
	}
	return snapshot, end, err
}

// Parse is Read over a file's bytes. It returns where the snapshot and the last whole record end.
func Parse(data []byte, visit func([]byte) error) (snapshot, end int64, err error) {
	if err := checkMagic(data); err != nil {
		return 0, 0, err
	}
	snapshot, end = int64(order.Uint64(data[len(magic):])), fileHeader
	size := int64(len(data))
	if snapshot < fileHeader || snapshot > size {
		return 0, 0, fault.New(fault.Corrupt, "the file is cut short: it has %d bytes of %d", size, uint64(snapshot))
	}
	if visit == nil {
		return snapshot, size, nil
	}
	for hasHeader(data, end) {
		rest, length := data[end+frameHeader:], order.Uint64(data[end:])
		if length > uint64(len(rest)&^7) || xxh3.Hash(rest[:length]) != order.Uint64(data[end+16:]) {
			break
		}
		if err := visit(rest[:length:length]); err != nil {
			return 0, 0, err
		}
		end += frameHeader + int64(length+7)&^7
	}
	damaged := end < snapshot
	for at := end; at < size && !damaged; at += 8 {
		damaged = hasHeader(data, at) && order.Uint64(data[at+8:]) > uint64(end)
	}
	if damaged {
		return 0, 0, fault.New(fault.Corrupt, "the record at byte %d is damaged", end)
	}
	return snapshot, end, nil
}

func checkMagic(data []byte) error {
	const last = len(magic) - 1 // the format's digit
	switch {
	case len(data) < fileHeader || string(data[:last]) != magic[:last] || data[last] < magic[last] || data[last] > '9':
		return fault.New(fault.Corrupt, "not a table file")
	case data[last] > magic[last]:
		return fault.New(fault.Corrupt, "the table file has format %c and this hopfeed reads up to %c; upgrade hopfeed", data[last], magic[last])
	}
	return nil
}

func hasHeader(data []byte, at int64) bool {
	return at+frameHeader <= int64(len(data)) && xxh3.HashSeed(data[at:at+24], uint64(at)) == order.Uint64(data[at+24:])
}

// Append adds a record, which then survives the death of the process. On an error, such as a
// full disk, the file is as it was.
func (j *Journal) Append(pieces ...[]byte) error {
	if err := j.Err(); err != nil {
		return err
	}
	file, err := os.OpenFile(j.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	start := j.end.Load()
	end, err := writeRecord(file, start, j.synced.Load(), pieces)
	if err != nil {
		if file.Truncate(start) != nil {
			j.failure.Store(&err)
		}
		return err
	}
	j.end.Store(end)
	return nil
}

// Sync returns once every record appended before the call survives a loss of power. Callers
// that wait together share one flush.
func (j *Journal) Sync() error {
	wanted := j.end.Load()
	if j.synced.Load() >= wanted {
		return nil
	}
	j.syncing.Lock()
	defer j.syncing.Unlock()
	if j.synced.Load() >= wanted {
		return nil
	}
	if err := j.Err(); err != nil {
		return err
	}
	file, err := os.OpenFile(j.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	end := j.end.Load()
	if err := file.Sync(); err != nil {
		j.failure.Store(&err) // the kernel may have dropped the pages, so a second try would lie
		return err
	}
	j.synced.Store(end)
	return nil
}

// Err returns the failure, if any, after which only a new snapshot can be trusted.
func (j *Journal) Err() error {
	if err := j.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Sizes returns the bytes of the snapshot and of the records after it.
func (j *Journal) Sizes() (snapshot, appended int64) { return j.snapshot, j.end.Load() - j.snapshot }

// Close syncs the file, and makes later appends fail.
func (j *Journal) Close() error {
	err := j.Sync()
	j.failure.Store(&fs.ErrClosed)
	return err
}
