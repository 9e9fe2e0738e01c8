package rowcopy

import (
	"io"
	"slices"
	"sync"

	"example.com/hopfeed/internal/base/prefetch"
)

// A stream's rows pass through a staging, which is small enough to stay in the CPU's cache.
const stagingBytes, stagingRows = 256 << 10, 4096

type staging struct {
	rows    [stagingBytes]byte
	indexes [stagingRows]uint64 // 0, 1, 2 and so on
}

var stagings = sync.Pool{New: func() any {
	s := new(staging)
	for i := range s.indexes {
		s.indexes[i] = uint64(i)
	}
	return s
}}

// staged calls direct with the rows of all at a chunk of positions where those lie together, as a
// single row always does, and otherwise calls through. The positions ascend.
func staged(all []byte, positions []uint32, rowBytes int, direct func([]byte) error, through func(*staging, []uint32) error) (err error) {
	s := stagings.Get().(*staging)
	defer stagings.Put(s)
	for chunk := range slices.Chunk(positions, max(1, min(stagingRows, stagingBytes/rowBytes))) {
		if first, n := chunk[0], len(chunk); int(chunk[n-1]-first) == n-1 {
			err = direct(all[int(first)*rowBytes:][:n*rowBytes])
		} else {
			err = through(s, chunk)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Read reads a row for each of positions, which ascend, to that row of into.
func Read(from io.Reader, into []byte, positions []uint32, rowBytes int) error {
	read := func(rows []byte) error {
		_, err := io.ReadFull(from, rows)
		return err
	}
	return staged(into, positions, rowBytes, read, func(s *staging, chunk []uint32) error {
		err := read(s.rows[:len(chunk)*rowBytes])
		if err == nil {
			Copy(into, chunk, s.rows[:], s.indexes[:len(chunk)], rowBytes)
		}
		return err
	})
}

// ReadThrough reads a row for each of positions, and has put deliver them a few at a time.
func ReadThrough(from io.Reader, positions []uint32, rowBytes int, put func(positions []uint32, rows []byte, indexes []uint64)) error {
	s := stagings.Get().(*staging)
	defer stagings.Put(s)
	buffer := s.rows[:]
	if rowBytes > len(buffer) {
		buffer = make([]byte, rowBytes)
	}
	for chunk := range slices.Chunk(positions, min(stagingRows, len(buffer)/rowBytes)) {
		if _, err := io.ReadFull(from, buffer[:len(chunk)*rowBytes]); err != nil {
			return err
		}
		put(chunk, buffer, s.indexes[:len(chunk)])
	}
	return nil
}

// Write writes the rows of from at positions, which ascend.
func Write(to io.Writer, from []byte, positions []uint32, rowBytes int) error {
	write := func(rows []byte) error {
		_, err := to.Write(rows)
		return err
	}
	return staged(from, positions, rowBytes, write, func(s *staging, chunk []uint32) error {
		for i, position := range chunk {
			if ahead := i + rowsStep; ahead < len(chunk) {
				prefetch.Start(from[int(chunk[ahead])*rowBytes:][:rowBytes])
			}
			copy(s.rows[i*rowBytes:][:rowBytes], from[int(position)*rowBytes:])
		}
		return write(s.rows[:len(chunk)*rowBytes])
	})
}
