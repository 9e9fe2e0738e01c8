package table

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/edsrzf/mmap-go"
	"github.com/gofrs/flock"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/tables/rowshape"
)

const (
	hostDirVariable = "HOPFEED_SHM_DIR"
	filePrefix      = "segment-"
)

// hostRoot returns the folder of this user's host tables, and makes it if it is missing. A folder
// named by the variable is taken as it is, and its permissions decide who shares its tables.
func hostRoot() (string, error) {
	if dir := os.Getenv(hostDirVariable); dir != "" {
		return dir, os.MkdirAll(dir, 0o700)
	}
	dir := defaultHostRoot()
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return dir, checkPrivate(dir)
}

func hostDir(name string) (string, error) {
	if err := rowshape.CheckName(name); err != nil {
		return "", err
	}
	root, err := hostRoot()
	return filepath.Join(root, name+".host"), err
}

func lockPath(dir string) string { return filepath.Join(dir, "lock") }

func filePath(dir string, number uint64) string {
	return filepath.Join(dir, filePrefix+strconv.FormatUint(number, 10))
}

// createLike makes an empty file that is open to whoever its folder is open to.
func createLike(dir, name string) (*os.File, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		_ = file.Chmod(info.Mode().Perm() & 0o666) // fails only for another user's, which has that mode
	}
	return file, err
}

// CreateHost opens the host table called name, and creates it empty if there is none. A table of
// that name with other fields is an error.
//
// Tables are kept in /dev/shm on Linux and in the temporary folder elsewhere, private to their
// user. The variable HOPFEED_SHM_DIR names another folder, whose permissions they then take.
func CreateHost(name string, fields ...Field) (*Host, error) {
	l, err := newLayout(fields)
	if err != nil {
		return nil, fault.Invalidf("host table %q: %w", name, err)
	}
	var h *Host
	err = manageHost(name, func(dir string) (err error) {
		if h, err = OpenHost(name); fault.CodeOf(err) != fault.NotFound {
			return err
		}
		if err := buildHost(dir, l); err != nil {
			return fmt.Errorf("host table %q could not be created: %w", name, errors.Join(err, os.RemoveAll(dir)))
		}
		h, err = OpenHost(name)
		return err
	})
	if err != nil {
		return nil, err
	}
	if has := h.layout.describe(); !bytes.Equal(has, l.describe()) {
		return nil, errors.Join(fault.New(fault.Conflict, "host table %q exists with other fields: %s", name, has), h.Close())
	}
	return h, nil
}

// manageHost calls work with a table's folder while no other process creates or removes one.
func manageHost(name string, work func(dir string) error) error {
	dir, err := hostDir(name)
	if err != nil {
		return err
	}
	lock, err := createLike(filepath.Dir(dir), "lock")
	if err != nil {
		return err
	}
	_ = lock.Close()
	unlock, err := takeLock(flock.New(lock.Name()))
	if err != nil {
		return err
	}
	defer unlock()
	return work(dir)
}

// buildHost makes a table's folder. The table exists from the moment that it has a file.
func buildHost(dir string, l layout) error {
	root, err := os.Stat(filepath.Dir(dir))
	if err != nil {
		return err
	}
	_ = os.RemoveAll(dir) // what a killed creation or removal left
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := os.Chmod(dir, root.Mode()&(fs.ModePerm|fs.ModeSetgid)); err != nil {
		return err
	}
	lock, err := createLike(dir, "lock")
	if err != nil {
		return err
	}
	_ = lock.Close()
	draft, err := draftFile(dir, l, rand.Uint64(), 0, func(*hostFile) {})
	if err != nil {
		return err
	}
	number, _ := newestNumber(dir) // Windows keeps a removed table's file while it is mapped
	return os.Rename(draft, filePath(dir, number+1))
}

// OpenHost opens a host table that exists.
func OpenHost(name string) (*Host, error) {
	dir, err := hostDir(name)
	if err != nil {
		return nil, err
	}
	s, err := openNewest(dir, nil)
	if fault.CodeOf(err) == fault.NotFound {
		return nil, fault.New(fault.NotFound, "unknown host table %q: %s has none of that name", name, filepath.Dir(dir))
	} else if err != nil {
		return nil, fmt.Errorf("host table %q: %w", name, err)
	}
	return newHost(name, dir, s), nil
}

var errNoFile = fault.New(fault.NotFound, "no file of entries")

// newestNumber returns the highest number among a table's files, or 0.
func newestNumber(dir string) (newest uint64, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		digits, isSegment := strings.CutPrefix(entry.Name(), filePrefix)
		if number, err := strconv.ParseUint(digits, 10, 64); isSegment && err == nil {
			newest = max(newest, number)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return newest, err
}

// openNewest maps a table's newest file, or returns known if that is still it.
func openNewest(dir string, known *hostFile) (*hostFile, error) {
	const attempts = 1000
	for misses := range attempts {
		if known != nil && known.header.status.Load() == statusRemoved {
			break
		}
		number, err := newestNumber(dir)
		switch {
		case err != nil:
			return nil, err
		case number == 0 && misses >= 2: // a listing made during a move can miss both files
			return nil, errNoFile
		case known != nil && number == known.number && isFile(known.file, filePath(dir, number)):
			return known, nil
		}
		file, err := os.OpenFile(filePath(dir, number), os.O_RDWR, 0)
		if errors.Is(err, fs.ErrPermission) {
			file, err = os.Open(filePath(dir, number))
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if mayBeMoving(err) && misses < attempts-1 {
			time.Sleep(time.Millisecond)
			continue
		} else if err != nil {
			return nil, err
		}
		s, err := mapFile(file, mmap.RDONLY)
		if err != nil {
			return nil, errors.Join(err, file.Close())
		}
		if s.file, s.number = file, number; s.header.status.Load() != statusRemoved {
			return s, nil
		}
		s.release()
		break
	}
	return nil, errNoFile
}

func isFile(file *os.File, path string) bool {
	open, err := file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(path)
	return err == nil && os.SameFile(open, named)
}

// tidy removes drafts and old files; the caller holds the lock. Their memory is freed once no
// process maps them. Windows refuses until then, and a later writer tries again.
func tidy(dir string, newest uint64) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); path != lockPath(dir) && path != filePath(dir, newest) {
			_ = os.Remove(path)
		}
	}
}

// RemoveHost removes a host table. Handles on it fail from then on, and its memory is freed once
// every view is released.
func RemoveHost(name string) error {
	return manageHost(name, func(dir string) error {
		h, err := OpenHost(name)
		if fault.CodeOf(err) == fault.Corrupt {
			return os.RemoveAll(dir)
		} else if err != nil {
			return err
		}
		err = h.write(func(s *hostFile, _ *os.File) error {
			tidy(dir, s.number)
			s.header.status.Store(statusRemoved)
			return nil
		})
		if err = errors.Join(err, h.Close()); err == nil {
			_ = os.RemoveAll(dir) // Windows keeps what is mapped, which is marked as removed
		}
		return err
	})
}

// ListHosts describes the host tables, by name. With an error it still returns those that it
// could read.
func ListHosts() ([]HostInfo, error) {
	root, err := hostRoot()
	if err != nil {
		return nil, err
	}
	entries, failure := os.ReadDir(root)
	infos := []HostInfo{}
	for _, entry := range entries {
		name, isTable := strings.CutSuffix(entry.Name(), ".host")
		if !isTable {
			continue
		}
		h, err := OpenHost(name)
		if err == nil {
			var info HostInfo
			if info, err = h.Info(); err == nil {
				infos = append(infos, info)
			}
			_ = h.Close()
		}
		if fault.CodeOf(err) != fault.NotFound {
			failure = errors.Join(failure, err)
		}
	}
	return infos, failure
}
