// Package delta describes how a version of a live graph differs from the data set that it is kept in.
//
// Rows and edges are only ever appended, so all versions share their arrays. A version is a count of
// each type, and the removals up to it. Package live writes past those counts while readers read.
package delta

import (
	"io"
	"iter"
	"math"
	"slices"
	"sync"
	"sync/atomic"
)

// Graph is one version. It may also be older than its data set.
type Graph struct {
	Version int64
	Nodes   []Nodes
	Edges   []Edges
	Shared  *Shared // nil unless the data set is a live store's
}

// HasExtra reports whether some rows exist for one request alone.
func (g *Graph) HasExtra() bool {
	return slices.ContainsFunc(g.Nodes, func(t Nodes) bool { return t.Extra > 0 }) || slices.ContainsFunc(g.Edges, func(t Edges) bool { return t.Extra > 0 })
}

// Shared holds what readers derive from a data set for all its versions, such as indexes.
type Shared struct {
	once    sync.Once
	derived io.Closer
	holders sync.WaitGroup
}

// Get builds it the first time.
func (s *Shared) Get(build func() io.Closer) io.Closer {
	s.once.Do(func() { s.derived = build() })
	return s.derived
}

// Hold keeps the data set open, for a caller that has a version of it and wants to outlast that.
func (s *Shared) Hold() (release func()) {
	s.holders.Add(1)
	return s.holders.Done
}

// Close waits for the holders.
func (s *Shared) Close() error {
	if s.holders.Wait(); s.derived == nil {
		return nil
	}
	return s.derived.Close()
}

// Rows is what nodes and edges have in common.
type Rows struct {
	Count   int64
	Extra   int64 // how many of the last rows exist for one request alone, and are in no array
	Columns []Column
	Removed Removed
}

// Nodes are those of one type.
type Nodes struct {
	Rows
	IDs []IDs // of the rows that the data set lacks, in order
}

// Edges are those of one type.
type Edges struct {
	Rows
	Lists              [2][]Lists // by direction and part; nil if they are as stored
	ExtraSrc, ExtraDst []uint32
}

// Column has arrays that begin with the stored ones and may run past the version's rows. They are nil
// if the column is as stored.
type Column struct {
	Parts       [][]byte
	Whole       []byte
	TextOffsets []uint64
	Text        []byte
	Extra       []byte // the stored form of the extra rows
	// Odd has the first NaN, and the first other value that is no weight, among the added rows of a
	// column of single numbers.
	Odd []Value
}

// MaxWeight is the largest weight. The sum of a list stays finite with it.
const MaxWeight = math.MaxFloat64 / math.MaxUint32

// Value is that of one row.
type Value struct {
	Row    int64
	Number float64
}

// Removed is the rows or edge ids that are gone at a version. The zero value has none.
type Removed struct {
	Bits    []uint64  // those that are gone at the newest version
	Log     *Removals // nil if that is this one
	Version int64
	Count   int64
}

// Has reports whether a row is gone.
func (r *Removed) Has(row uint64) bool {
	return r.Count > 0 && row/64 < uint64(len(r.Bits)) && r.Word(int(row/64))>>(row%64)&1 != 0 &&
		(r.Log == nil || r.Log.versionOf(row) <= r.Version)
}

// Word reads one of Bits.
func (r *Removed) Word(i int) uint64 { return atomic.LoadUint64(&r.Bits[i]) }

// Removals knows the version that removed each row, as long as an earlier one is kept.
type Removals struct {
	mu       sync.RWMutex
	versions map[uint64]int64
}

// Add removes a row, and sets its bit.
func (r *Removals) Add(bits []uint64, row uint64, version int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.versions == nil {
		r.versions = map[uint64]int64{}
	}
	r.versions[row] = version
	atomic.OrUint64(&bits[row/64], 1<<(row%64))
}

func (r *Removals) versionOf(row uint64) int64 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.versions[row]
}

// Dealt returns how many of the rows below count would go to a part. A new node's row r goes to part
// r modulo parts, and there to the next index.
func Dealt(count int64, part, parts int) int64 { return (count + int64(parts-1-part)) / int64(parts) }

// Entry is an extra edge in some node's list.
type Entry struct {
	Neighbor uint32
	Number   int // among the extra edges
}

// ExtraEntries yields the extra edges in order, each with the node whose list has it.
func (e *Edges) ExtraEntries(out, undirected bool) iter.Seq2[uint32, Entry] {
	return func(yield func(uint32, Entry) bool) {
		for i, neighbor := range e.ExtraSrc {
			owner := e.ExtraDst[i]
			if out {
				owner, neighbor = neighbor, owner
			}
			if !yield(owner, Entry{neighbor, i}) || undirected && owner != neighbor && !yield(neighbor, Entry{owner, i}) {
				return
			}
		}
	}
}
