package format

import (
	"crypto/sha256"
	"fmt"
	"math/bits"
	"strings"

	"github.com/zeebo/xxh3"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/prefetch"
)

// IDTable translates between a node type's rows and its ids of kind integers or text.
type IDTable struct {
	Values []int64 // the ids, or with text the offsets into Text
	Text   []byte
	IsText bool
	// Index is a hash table with linear probing, of IndexSlots slots. A slot holds a row plus
	// one, or 0 if it is free. Rows enter in ascending order.
	Index []uint32
}

// IndexSlots returns the size of the index of that many ids.
func IndexSlots(count int64) int64 { return count + count/2 + 1 }

// TextOf returns the text id of a row; the bytes belong to the table.
func (t *IDTable) TextOf(row uint32) []byte { return t.Text[t.Values[row]:t.Values[row+1]] }

// FindInt returns the row of an integer id.
func (t *IDTable) FindInt(id int64) (row uint32, found bool) {
	_, row, found = t.probe(keyed.Mix(uint64(id)), func(row uint32) bool { return t.Values[row] == id })
	return row, found
}

// FindInts sets each id's row, or blocks.NoRow. It is several times quicker than FindInt on a
// large table, since the reads of each of its passes do not wait for each other.
func (t *IDTable) FindInts(rows []uint32, ids []int64) {
	const cached = 512
	for ; len(ids) > cached; rows, ids = rows[cached:], ids[cached:] {
		t.FindInts(rows, ids[:cached])
	}
	for i, id := range ids {
		slot, _ := bits.Mul64(keyed.Mix(uint64(id)), uint64(len(t.Index)))
		rows[i] = t.Index[slot] - 1
	}
	prefetch.At32(t.Values, rows[:len(ids)])
	for i, id := range ids {
		if row := rows[i]; row != blocks.NoRow && t.Values[row] != id {
			var found bool
			if rows[i], found = t.FindInt(id); !found {
				rows[i] = blocks.NoRow
			}
		}
	}
}

// FindText returns the row of a text id.
func (t *IDTable) FindText(id string) (row uint32, found bool) {
	_, row, found = t.probe(xxh3.HashString(id), func(row uint32) bool { return string(t.TextOf(row)) == id })
	return row, found
}

// Insert adds a row to the index, unless an earlier row has the same id: then it returns that one.
func (t *IDTable) Insert(row uint32) (earlier uint32, repeated bool) {
	var slot int
	if t.IsText {
		id := t.TextOf(row)
		slot, earlier, repeated = t.probe(xxh3.Hash(id), func(r uint32) bool { return string(t.TextOf(r)) == string(id) })
	} else {
		id := t.Values[row]
		slot, earlier, repeated = t.probe(keyed.Mix(uint64(id)), func(r uint32) bool { return t.Values[r] == id })
	}
	if !repeated {
		t.Index[slot] = row + 1
	}
	return earlier, repeated
}

func (t *IDTable) probe(hash uint64, matches func(row uint32) bool) (slot int, row uint32, found bool) {
	first, _ := bits.Mul64(hash, uint64(len(t.Index)))
	slot = int(first)
	for range t.Index { // bounded, since a damaged index may have no free slot
		entry := t.Index[slot]
		if entry == 0 {
			break
		}
		if matches(entry - 1) {
			return slot, entry - 1, true
		}
		if slot++; slot == len(t.Index) {
			slot = 0
		}
	}
	return slot, 0, false
}

// ErasedID returns what stands in the place of a removed node's text id.
func ErasedID(id string) string { return fmt.Sprintf("%s%.16x", erased, sha256.Sum256([]byte(id))) }

// IsErasedID reports whether a removed node's id is a result of ErasedID.
func IsErasedID(id string) bool { return strings.HasPrefix(id, erased) }

const erased = "removed:"
