package delta

import (
	"math"
	"slices"
	"sort"
	"sync/atomic"

	"example.com/hopfeed/internal/base/rawslice"

	"example.com/hopfeed/blocks"
)

// Lists are the neighbour lists of one part and direction. A list is its stored piece and then a tail.
// The tails lie in the same arrays, behind all stored pieces, so entries ascend as edge ids do.
type Lists struct {
	Neighbors []uint32
	EdgeIDs   []uint32
	Columns   blocks.Columns
	Heads     []Head // by index within the part

	Stored int64 // the edge ids that the data set has
	Oldest int64 // the version that Head.Removal counts from
}

// Head says where a list is, in half a cache line. A tail that outgrows its room is copied, and the old
// one stays.
type Head struct {
	Start, Length uint32        // of the stored piece
	Written       uint64        // Tail, as the writer will publish it
	Tail          atomic.Uint64 // its first entry × 2³² + its length
	Last          atomic.Uint32 // the id of its last edge; written before Tail
	Removal       atomic.Uint32 // the latest version that has removed an edge, less Lists.Oldest; or 0
}

// Pieces is a list at some version, with its removed edges still in it.
type Pieces struct {
	Start, Length    uint32
	Tail, TailLength uint32
	Cut              bool // the stored piece goes on, with later edges
	// Removal is 0 if no edge is removed. Otherwise equal values mean the same removed edges.
	Removal uint32
}

// Changed reports whether the list differs from its stored piece.
func (p Pieces) Changed() bool { return p.TailLength > 0 || p.Cut || p.Removal > 0 }

// Piece is a run of entries.
type Piece struct{ Start, End uint32 }

// Both returns the stored piece and the tail.
func (p Pieces) Both() [2]Piece {
	return [2]Piece{{p.Start, p.Start + p.Length}, {p.Tail, p.Tail + p.TailLength}}
}

// Find returns the entry of an edge.
func (p Pieces) Find(edgeIDs blocks.Tensor, id int64) (entry uint32, found bool) {
	for _, piece := range p.Both() {
		if at, found := slices.BinarySearch(rawslice.Cast[uint32](edgeIDs.Data)[piece.Start:piece.End], uint32(id)); found {
			return piece.Start + uint32(at), true
		}
	}
	return 0, false
}

// Pieces returns a list at the version which has so many edge ids.
func (l *Lists) Pieces(index uint32, edges, version int64) Pieces {
	p, runsOn := l.Uncut(index, edges, version, true)
	if !runsOn {
		return p
	}
	return p.Upto(l.Search(p, edges), edges < l.Stored)
}

// Uncut is the first step of Pieces, and reports whether the last piece may run on past the version.
// Search then finds its length, for Upto.
func (l *Lists) Uncut(index uint32, edges, version int64, withRemovals bool) (p Pieces, runsOn bool) {
	head := &l.Heads[index]
	if p.Start, p.Length = head.Start, head.Length; withRemovals {
		p.Removal = min(head.Removal.Load(), l.Since(version))
	}
	if edges < l.Stored {
		return p, true
	}
	tail := head.Tail.Load()
	p.Tail, p.TailLength = uint32(tail>>32), uint32(tail)
	return p, int64(head.Last.Load()) >= edges
}

// Search counts the edges that a version has in the last piece.
func (l *Lists) Search(p Pieces, edges int64) uint32 {
	if edges < l.Stored {
		return l.before(p.Start, p.Length, edges)
	}
	return l.before(p.Tail, p.TailLength, edges)
}

// Upto cuts the last piece, which for a version older than the data set is the stored one.
func (p Pieces) Upto(length uint32, older bool) Pieces {
	if older {
		p.Length, p.Cut = length, length < p.Length
	} else {
		p.TailLength = length
	}
	return p
}

// Whole returns the tail, and whether a version with so many edge ids has all of it.
func (h *Head) Whole(edges int64) (start, length uint32, whole bool) {
	tail := h.Tail.Load()
	return uint32(tail >> 32), uint32(tail), int64(h.Last.Load()) < edges
}

// Since returns a version as Head.Removal has it.
func (l *Lists) Since(version int64) uint32 { return uint32(min(version-l.Oldest, math.MaxUint32)) }

// before counts the edges of a piece whose ids are below a limit.
func (l *Lists) before(start, length uint32, limit int64) uint32 {
	ids := l.EdgeIDs[start:][:length]
	low, high := len(ids), len(ids)
	for step := 1; low > 0 && int64(ids[low-1]) >= limit; step *= 4 { // from the end, where the answer mostly is
		low, high = max(0, low-step), low
	}
	return uint32(low + sort.Search(high-low, func(i int) bool { return int64(ids[low+i]) >= limit }))
}

// AppendEntries appends those of a list's entries whose edge ids are at least from, and not removed.
func (l *Lists) AppendEntries(entries []uint32, p Pieces, from int64, removed *Removed) []uint32 {
	for _, piece := range p.Both() {
		entry := piece.Start
		if from > 0 {
			entry += l.before(piece.Start, piece.End-piece.Start, from)
		}
		for ; entry < piece.End; entry++ {
			if p.Removal == 0 || !removed.Has(uint64(l.EdgeIDs[entry])) {
				entries = append(entries, entry)
			}
		}
	}
	return entries
}
