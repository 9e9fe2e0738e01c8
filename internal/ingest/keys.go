package ingest

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/ingest/tabular"
)

// noValue stands where a row would, for a reference that is empty. No node type has so many rows.
const noValue = blocks.NoRow - 1

// makeIDs settles a table's ids and the order of its nodes, and refuses a repeated key.
func (im *importer) makeIDs(t *table) (err error) {
	n := t.nodes
	n.count, n.origin = t.Rows, "the rows of "+t.title()
	switch key := t.keyColumns(t.spec.Key); {
	case len(key) == 0:
	case len(key) > 1:
		err = im.checkUnique(t, key)
	case n.text:
		err = im.textIDs(t, key[0])
	default:
		err = im.integerIDs(t, key[0])
	}
	if err == nil && len(im.referrers(t)) > 0 {
		n.tabulate()
	}
	return err
}

func (im *importer) textIDs(t *table, key *tabular.Column) error {
	ids, ascending := key.Text, true
	err := im.eachInt(key, func(first int64, entries []int64) error {
		for i, entry := range entries { // text is numbered as first seen
			row := first + int64(i)
			if entry != row {
				return t.repeated([]*tabular.Column{key}, row, entry)
			}
			ascending = ascending && (row == 0 || string(ids.TextOf(uint32(row-1))) < string(ids.TextOf(uint32(row))))
		}
		return nil
	})
	if err != nil {
		return err
	}
	if !ascending { // sort a copy, as the key may be a reference too
		ids = new(*ids)
		ids.Index = slices.Clone(ids.Index)
		t.places = ids.Sort()
	}
	t.nodes.ids = ids
	if im.warnOfTwins(ids); t.hints.ColumnType[key.Name] != "" || t.nodes.TextIDs || im.schema.TextIDs {
		return nil
	}
	return im.warnOfStrayWords(&t.sheet, key)
}

func (im *importer) integerIDs(t *table, key *tabular.Column) error {
	areRows, ascending, last := true, true, int64(0)
	err := im.eachInt(key, func(first int64, ids []int64) error {
		for i, id := range ids {
			row := first + int64(i)
			areRows, ascending, last = areRows && id == row, ascending && (id > last || row == 0), id
		}
		return nil
	})
	if err != nil || areRows {
		return err
	}
	values := make([]int64, t.Rows)
	if err := key.Ints(0, values); err != nil {
		return err
	}
	slices.Sort(values)
	ids := build.DistinctInts(slices.Compact(values))
	if !ids.AreRows() {
		t.nodes.ids = ids
	}
	if ascending {
		return nil
	}
	t.places = make([]uint32, t.Rows)
	taken := build.NewBits(t.Rows)
	return im.eachInt(key, func(first int64, values []int64) error {
		places := t.places[first:][:len(values)]
		ids.FindInts(places, values)
		for i, place := range places {
			if taken.Has(int64(place)) {
				return t.repeated([]*tabular.Column{key}, first+int64(i), int64(slices.Index(t.places, place)))
			}
			taken.Set(int64(place))
		}
		return nil
	})
}

func (t *table) repeated(key []*tabular.Column, row, earlier int64) error {
	return fmt.Errorf("%s: duplicate key: %s is repeated from %s", t.Where(row), describeKey(key, row), t.Where(earlier))
}

// describeKey names some columns with their values in a row.
func describeKey(key []*tabular.Column, row int64) string {
	var names, values []string
	for _, c := range key {
		var value [1]int64
		_ = c.Ints(row, value[:]) // it has been read before
		names, values = append(names, strconv.Quote(c.Name)), append(values, "nothing")
		if !isGap(c, value[0]) {
			values[len(values)-1] = quoteID(c, value[0])
		}
	}
	if len(key) == 1 {
		return fmt.Sprintf("%s in column %s", values[0], names[0])
	}
	return fmt.Sprintf("(%s) in columns %s", strings.Join(values, ", "), strings.Join(names, ", "))
}

func isGap(key *tabular.Column, value int64) bool {
	return key.Missing > 0 && (value == tabular.NoID || value < 0 && key.Text != nil)
}

// readTuples calls visit with the values of some columns in each of n rows, packed so that equal
// values give equal bytes, whether as integers or as text. A row with a gap gives nil.
func readTuples(key []*tabular.Column, first int64, n int, visit func(i int, tuple []byte) error) error {
	values := make([]int64, n*len(key))
	for k, c := range key {
		if err := c.Ints(first, values[k*n:][:n]); err != nil {
			return err
		}
	}
	var buffer []byte
	for i := range n {
		tuple := buffer[:0]
		for k, c := range key {
			start, value := len(tuple), values[k*n+i]
			if isGap(c, value) {
				tuple = nil
				break
			} else if c.Text != nil {
				tuple = append(tuple, c.Text.TextOf(uint32(value))...)
			} else {
				tuple = strconv.AppendInt(tuple, value, 10)
			}
			tuple = binary.LittleEndian.AppendUint32(tuple, uint32(len(tuple)-start))
			buffer = tuple
		}
		if err := visit(i, tuple); err != nil {
			return err
		}
	}
	return nil
}

func (im *importer) eachTuple(t *table, key []*tabular.Column, visit func(row int64, tuple []byte) error) error {
	return im.eachBlock(t.Rows, blockRows, func(first int64, n int) error {
		return readTuples(key, first, n, func(i int, tuple []byte) error {
			if tuple == nil {
				return nil
			}
			return visit(first+int64(i), tuple)
		})
	})
}

// tupleIndex finds a table's row, as read, by the values of some columns.
type tupleIndex struct {
	tuples *build.IDs
	rows   []uint32 // by entry of tuples
}

// indexTuples indexes the rows that wanted accepts, and refuses two with the same values.
func (im *importer) indexTuples(t *table, key []*tabular.Column, wanted func(tuple []byte) bool) (*tupleIndex, error) {
	index := &tupleIndex{tuples: build.NewIDs(true)}
	return index, im.eachTuple(t, key, func(row int64, tuple []byte) error {
		if !wanted(tuple) {
			return nil
		}
		if entry, added := index.tuples.AddText(tuple); !added {
			return t.repeated(key, row, int64(index.rows[entry]))
		}
		index.rows = append(index.rows, uint32(row))
		return nil
	})
}

// checkUnique refuses a repeated composite key, in bounded memory: it sorts one share of the keys'
// hashes at a time, and compares only the keys whose hashes are equal.
func (im *importer) checkUnique(t *table, key []*tabular.Column) error {
	shares := uint64(8*t.Rows/max(1<<20, im.folder.Memory/4) + 1)
	hashes := make([]uint64, 0, uint64(t.Rows)/shares*65/64)
	for share := range shares {
		hashes = hashes[:0]
		err := im.eachTuple(t, key, func(_ int64, tuple []byte) error {
			if hash := xxh3.Hash(tuple); hash%shares == share {
				hashes = append(hashes, hash)
			}
			return nil
		})
		slices.Sort(hashes)
		if err == nil && hasRepeats(hashes) {
			_, err = im.indexTuples(t, key, func(tuple []byte) bool {
				i, found := slices.BinarySearch(hashes, xxh3.Hash(tuple))
				return found && hasRepeats(hashes[i:min(i+2, len(hashes))])
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func hasRepeats(sorted []uint64) bool {
	for i := 1; i < len(sorted); i++ {
		if sorted[i] == sorted[i-1] {
			return true
		}
	}
	return false
}

// matcher returns a reader of the nodes of t whose columns to equal the columns from, of any
// sheet. It gives noValue for a gap, and blocks.NoRow where no node matches.
func (im *importer) matcher(t *table, to []string, from []*tabular.Column) (rowReader, error) {
	if len(to) == 1 && slices.Equal(to, t.spec.Key) {
		return t.nodes.matcher(from[0]), nil
	}
	name := fmt.Sprintf("%q", to)
	index := t.indexes[name]
	if index == nil {
		var err error
		if index, err = im.indexTuples(t, t.keyColumns(to), func([]byte) bool { return true }); err != nil {
			return nil, t.within(err)
		}
		if t.indexes == nil {
			t.indexes = map[string]*tupleIndex{}
		}
		t.indexes[name] = index
	}
	return func(first int64, rows []uint32) error {
		return readTuples(from, first, len(rows), func(i int, tuple []byte) error {
			if tuple == nil {
				rows[i] = noValue
			} else if entry, found := index.tuples.FindText(string(tuple)); found {
				rows[i] = t.place(index.rows[entry])
			} else {
				rows[i] = blocks.NoRow
			}
			return nil
		})
	}, nil
}

// place returns the node of a row as read.
func (t *table) place(row uint32) uint32 {
	if t == nil || t.places == nil {
		return row
	}
	return t.places[row]
}
