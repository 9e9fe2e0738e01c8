package disk

import (
	"bytes"
	"io"
	"io/fs"
	"os"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
)

// Reader reads a file. Offsets, lengths and the addresses of buffers are multiples of 4,096.
type Reader interface {
	io.ReaderAt
	io.Closer
}

// Open returns a reader of a file that is mapped already. It goes past the page cache where the file
// system allows, since a sweep would push the neighbour lists out of it. If the path no longer leads
// to the same file, as after a new import, it reads the mapping.
func Open(path string, was fs.FileInfo, mapped []byte) Reader {
	probe := make([]byte, 2*pageBytes)
	probe = probe[-rawslice.Address(probe)%pageBytes:][:pageBytes]
	for _, open := range []func(string) (*os.File, error){openDirect, os.Open} {
		file, err := open(path)
		if err != nil {
			continue
		}
		if is, err := file.Stat(); err == nil && os.SameFile(was, is) {
			if n, _ := file.ReadAt(probe, 0); n > 0 { // some file systems refuse only now
				return file
			}
		}
		_ = file.Close()
	}
	return mapping(mapped)
}

type mapping []byte

func (m mapping) ReadAt(into []byte, offset int64) (n int, err error) {
	err = fault.Reading(func() (err error) {
		n, err = bytes.NewReader(m).ReadAt(into, offset)
		return err
	})
	return n, err
}

func (mapping) Close() error { return nil }
