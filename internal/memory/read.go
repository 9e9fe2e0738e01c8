package memory

import (
	"io"
	"slices"
	"sync"
)

// stagingBytes of a stream are read at a time, few enough to stay in the CPU's cache.
const stagingBytes = 256 << 10

var stagings = sync.Pool{New: func() any { return new([stagingBytes]byte) }}

// ReadRows reads a row for each of positions, which ascend, to that row of into.
func ReadRows(from io.Reader, into []byte, positions []uint32, rowBytes int) error {
	staging := stagings.Get().(*[stagingBytes]byte)
	defer stagings.Put(staging)
	for chunk := range slices.Chunk(positions, max(1, stagingBytes/rowBytes)) {
		first, n := chunk[0], len(chunk)
		if int(chunk[n-1]-first) == n-1 { // they lie together, as a single row always does
			if _, err := io.ReadFull(from, into[int(first)*rowBytes:][:n*rowBytes]); err != nil {
				return err
			}
			continue
		}
		if _, err := io.ReadFull(from, staging[:n*rowBytes]); err != nil {
			return err
		}
		for i, position := range chunk {
			copy(into[int(position)*rowBytes:][:rowBytes], staging[i*rowBytes:])
		}
	}
	return nil
}
