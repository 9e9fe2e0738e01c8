package rowcopy

import (
	"cmp"
	"iter"
	"os"
	"slices"

	"example.com/hopfeed/internal/base/rawslice"
)

const (
	// diskRows are asked of the disk at once, while as many are copied.
	diskRows = 2048
	// readBytes bounds one request, since the kernel cuts off what exceeds its read-ahead.
	readBytes = 128 << 10
)

// FromDisk yields the positions and indexes of rows of a mapped file in runs, in the order of the
// file. While the caller copies one run, the disk reads the next.
func FromDisk(file []byte, positions []uint32, indexes []uint64, rowBytes int) iter.Seq2[[]uint32, []uint64] {
	return func(yield func([]uint32, []uint64) bool) {
		type row struct {
			index    uint64
			position uint32
		}
		rows := make([]row, len(indexes))
		for i, index := range indexes {
			rows[i] = row{index, positions[i]}
		}
		slices.SortFunc(rows, func(a, b row) int { return cmp.Compare(a.index, b.index) })
		positions, indexes := make([]uint32, len(rows)), make([]uint64, len(rows))
		for i, row := range rows {
			positions[i], indexes[i] = row.position, row.index
		}

		readAhead(file, indexes[:min(len(indexes), diskRows)], uint64(rowBytes))
		for first := 0; first < len(indexes); first += diskRows {
			end := min(len(indexes), first+diskRows)
			readAhead(file, indexes[end:min(len(indexes), end+diskRows)], uint64(rowBytes))
			if !yield(positions[first:end], indexes[first:end]) {
				return
			}
		}
	}
}

// readAhead makes one request for rows that lie at most a page apart. The indexes ascend.
func readAhead(file []byte, indexes []uint64, rowBytes uint64) {
	page := uint64(os.Getpagesize())
	for i := 0; i < len(indexes); {
		start, end := indexes[i]*rowBytes&^(page-1), (indexes[i]+1)*rowBytes
		for i++; i < len(indexes) && indexes[i]*rowBytes/page <= (end-1)/page+2 && (indexes[i]+1)*rowBytes-start <= readBytes; i++ {
			end = (indexes[i] + 1) * rowBytes
		}
		rawslice.StartReading(file[start:end])
	}
}
