package ingest

import (
	"encoding/binary"
	"io"

	"example.com/hopfeed/internal/dataset/build"
)

// inKeyOrder returns a column of a table, whose rows have size bytes, in the order of its nodes.
// The table may be nil. One pass deals the rows into windows that fit in memory, and a second
// orders each window, so a column on disk is never read at random.
func (im *importer) inKeyOrder(t *table, data io.ReaderAt, size int) (io.ReaderAt, error) {
	if t == nil || t.places == nil {
		return data, nil
	}
	rows, entry := int64(len(t.places)), 4+size // an entry is a place and a row
	window := int(min(rows, max(1, max(64<<10, im.folder.Memory/32)/int64(entry))))
	values, entries := make([]byte, window*size), make([]byte, window*entry)
	filled := make([]int64, (rows+int64(window)-1)/int64(window)) // by window
	next := make([]int, len(filled)+1)
	dealt, ordered := im.folder.Scratch.New(), im.folder.Scratch.New()
	defer dealt.Close()
	err := im.eachBlock(rows, int64(window), func(first int64, n int) error {
		if err := build.ReadAt(data, values[:n*size], first*int64(size)); err != nil {
			return err
		}
		places := t.places[first:][:n]
		clear(next)
		for _, place := range places {
			next[place/uint32(window)+1]++
		}
		for w := range filled {
			next[w+1] += next[w]
		}
		for i, place := range places {
			at := &next[place/uint32(window)]
			binary.LittleEndian.PutUint32(entries[*at*entry:], place)
			copy(entries[*at*entry+4:][:size], values[i*size:])
			*at++
		}
		start := 0
		for w, end := range next[:len(filled)] {
			if _, err := dealt.WriteAt(entries[start*entry:end*entry], (int64(w)*int64(window)+filled[w])*int64(entry)); err != nil {
				return err
			}
			filled[w], start = filled[w]+int64(end-start), end
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return ordered, im.eachBlock(rows, int64(window), func(first int64, n int) error {
		if err := build.ReadAt(dealt, entries[:n*entry], first*int64(entry)); err != nil {
			return err
		}
		for i := range n {
			at := int(int64(binary.LittleEndian.Uint32(entries[i*entry:])) - first)
			copy(values[at*size:][:size], entries[i*entry+4:])
		}
		_, err := ordered.Write(values[:n*size])
		return err
	})
}
