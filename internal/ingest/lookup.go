package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"sync"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/summary"
	"example.com/hopfeed/internal/ingest/tabular"
)

var idBuffers = sync.Pool{New: func() any { return new([]int64) }}

// rowReader fills rows with the nodes that a key column names, from its row first on.
type rowReader func(first int64, rows []uint32) error

// rowsOf is matcher for ids that must all be nodes.
func (n *nodeSet) rowsOf(in *input, key *tabular.Column) rowReader {
	match := n.matcher(key)
	return func(first int64, rows []uint32) error {
		for piece := range slices.Chunk(rows, blockRows) {
			if err := match(first, piece); err != nil {
				return err
			}
			if i := slices.IndexFunc(piece, func(row uint32) bool { return row >= noValue }); i >= 0 {
				var id [1]int64
				row := first + int64(i)
				return cmp.Or(key.Ints(row, id[:]), n.unknown(in.Where(row), quoteID(key, id[0]-key.Shift), key.Shift))
			}
			first += int64(len(piece))
		}
		return nil
	}
}

// matcher returns a reader, safe for concurrent use, of the nodes that a column of ids names. It
// gives noValue for a gap, and blocks.NoRow for an id that is no node.
func (n *nodeSet) matcher(from *tabular.Column) rowReader {
	var byText []uint32
	if from.Text != nil {
		byText = make([]uint32, from.Text.Len())
		for i := range byText {
			byText[i] = n.findText(string(from.Text.TextOf(uint32(i))))
		}
	}
	return func(first int64, rows []uint32) error {
		buffer := idBuffers.Get().(*[]int64)
		defer idBuffers.Put(buffer)
		*buffer = rawslice.Resize(*buffer, len(rows))
		if err := from.Ints(first, *buffer); err != nil {
			return err
		}
		if from.Text == nil && !n.text {
			if n.translate(rows, *buffer); from.Missing == 0 {
				return nil
			}
		}
		for i, id := range *buffer {
			switch {
			case isGap(from, id):
				rows[i] = noValue
			case from.Text != nil:
				rows[i] = byText[id]
			case n.text:
				rows[i] = n.findText(strconv.FormatInt(id, 10))
			}
		}
		return nil
	}
}

func (n *nodeSet) findText(text string) uint32 {
	if n.ids == nil || !n.text {
		if id, err := strconv.ParseInt(text, 10, 64); err == nil && !n.text {
			row := []uint32{blocks.NoRow}
			n.translate(row, []int64{id})
			return row[0]
		}
	} else if row, found := n.ids.FindText(text); found {
		return row
	}
	return blocks.NoRow
}

// translate gives blocks.NoRow for an id that is no node.
func (n *nodeSet) translate(rows []uint32, ids []int64) {
	switch count := uint64(n.count); {
	case n.ranks != nil:
		ranks, rows := n.ranks, rows[:len(ids)]
		for i, id := range ids {
			var word rankedWord
			if at := uint64(id) / 32; at < uint64(len(ranks)) {
				word = ranks[at]
			}
			upTo := word.ids << (^uint32(id) & 31)
			rows[i] = (word.firstRow + uint32(bits.OnesCount32(upTo)) - 1) | (upTo>>31 - 1) // all ones is blocks.NoRow
		}
	case n.direct != nil:
		for i, id := range ids {
			if rows[i] = blocks.NoRow; uint64(id-n.lowest) < uint64(len(n.direct)) {
				rows[i] = n.direct[id-n.lowest]
			}
		}
	case n.ids == nil:
		for i, id := range ids {
			if rows[i] = uint32(id); uint64(id) >= count {
				rows[i] = blocks.NoRow
			}
		}
	default:
		n.ids.FindInts(rows, ids)
	}
}

func (n *nodeSet) unknown(place, id string, shift int64) error {
	message := fmt.Sprintf("%s: %s is none of the %d %s (%s)", place, id, n.count, summary.Title("nodes", n.Type), n.origin)
	if n.list == nil && n.ids == nil && n.count > 0 {
		message += fmt.Sprintf("; their ids are %d to %d, unless --nodes lists others or --first-id is %d", -shift, n.count-1-shift, 1+shift)
	}
	return errors.New(message)
}

// rankedWord says which of 32 ids are nodes, and the row of the first. Millions of them fit a core's cache.
type rankedWord struct{ ids, firstRow uint32 }

// tabulate gives ids that lie close together a table, which is quicker than their index.
func (n *nodeSet) tabulate() {
	if n.ids == nil || n.text || n.count == 0 {
		return
	}
	if values := n.ids.Values; values[0] >= 0 && values[n.count-1] < 32*n.count && slices.IsSorted(values) {
		n.ranks = make([]rankedWord, values[n.count-1]/32+1)
		for row, id := range slices.Backward(values) {
			n.ranks[id/32] = rankedWord{n.ranks[id/32].ids | 1<<(id%32), uint32(row)}
		}
		return
	}
	n.lowest = slices.Min(n.ids.Values)
	if span := uint64(slices.Max(n.ids.Values) - n.lowest); span < 4*uint64(n.count) {
		n.direct = rawslice.Resize(n.direct, int(span)+1)
		for i := range n.direct {
			n.direct[i] = blocks.NoRow
		}
		for row, id := range n.ids.Values {
			n.direct[id-n.lowest] = uint32(row)
		}
	}
}
