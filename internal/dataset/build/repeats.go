package build

import (
	"context"
	"math/bits"

	"example.com/hopfeed/internal/base/rawslice"
)

// Bits is a set of small numbers.
type Bits []uint64

// NewBits returns an empty set of numbers below n.
func NewBits(n int64) Bits { return make(Bits, (n+63)/64) }

// Set adds i.
func (b Bits) Set(i int64) { b[i>>6] |= 1 << (i & 63) }

// Has reports whether i is in the set.
func (b Bits) Has(i int64) bool { return b[i>>6]&(1<<(i&63)) != 0 }

// Count returns the size of the set.
func (b Bits) Count() (n int64) {
	for _, word := range b {
		n += int64(bits.OnesCount64(word))
	}
	return n
}

// MarkRepeats adds to marked every edge of t whose pair of ends an earlier edge has too; for an
// undirected edge, in either order.
func MarkRepeats(ctx context.Context, folder *Folder, in *Input, t *Edges, marked Bits) error {
	s, err := newSorter(ctx, folder, in, t)
	if err != nil {
		return err
	}
	repeats := s.newRepeats(marked.Set)
	return s.sort(incoming, nil, func(w *window) error { repeats.visit(w); return nil })
}

// repeats finds the repeated neighbours in each incoming list.
type repeats struct {
	*sorter
	seen  Bits // the neighbours of the current list
	found func(edge int64)
}

func (s *sorter) newRepeats(found func(edge int64)) *repeats {
	return &repeats{sorter: s, seen: NewBits(s.owners[outgoing]), found: found}
}

func (r *repeats) visit(w *window) {
	neighbors, seen := rawslice.Cast[uint32](w.fields[0]), r.seen
	for i, end := range w.offsets[1:] {
		start := w.offsets[i]
		if end <= w.low || start >= w.high {
			continue
		}
		first := max(start, w.low) - w.low
		list := neighbors[first : min(end, w.high)-w.low]
		for j, neighbor := range list {
			if !seen.Has(int64(neighbor)) {
				seen.Set(int64(neighbor))
			} else if !r.bothWays || int64(neighbor) <= w.firstRow+int64(i) {
				r.found(r.edgeID(w.fields[1], first+uint64(j)))
			}
		}
		switch {
		case end > w.high: // the list goes on in the next window
		case start < w.low:
			clear(seen)
		default:
			for _, neighbor := range list {
				seen[neighbor>>6] = 0
			}
		}
	}
}

func (s *sorter) edgeID(ids []byte, i uint64) int64 {
	if s.idBytes == 8 {
		return rawslice.Cast[int64](ids)[i]
	}
	return int64(rawslice.Cast[uint32](ids)[i])
}
