package expand

import (
	"context"
	"math/bits"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/prefetch"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/sample/relabel"
)

// nodeList collects a batch's nodes of one type, and gives each its position.
//
// A slot holds base plus a position. Each batch raises base past the last one's slots, so they
// never need clearing. Without contexts a graph of moderate size has a slot per row; otherwise
// the slots are in a hash table sized by the batch.
type nodeList struct {
	rows     []uint32   // the batch's own memory
	contexts []uint32   // of each node, when the slots are hashed
	unknown  blocks.IDs // of the rows past the type's own

	dense   bool
	slots   []uint32 // by row
	buckets []bucket
	unused  []int32 // for the positions of nodes that move to a larger table
	window  uint32  // buckets for each context
	base    uint32
	used    uint32 // no slot holds base+used or more
}

type bucket struct{ slot, row uint32 }

// Buckets are asked of the memory so many at a time, and so far ahead.
const relabelStep, relabelAhead = 8, 64

// spareBuckets keep a small table emptier, since there a collision costs more than a cache miss.
const spareBuckets = 1 << 15

// A table of more than cachedBuckets is divided into windows, of leastWindow or more.
const cachedBuckets, leastWindow = 1 << 18, 512

// worthSlotPerRow decides for a batch that may reach so many of a type's rows. A slot per row is
// twice as fast as a large hash table, but costs each worker 4 bytes per row.
func worthSlotPerRow(rows int, reach float64) bool {
	switch {
	case rows <= 1<<18:
		return true
	case rows <= 1<<24:
		return float64(rows) <= 256*reach // a smaller batch hashes within the cache
	default:
		return rows <= 1<<26 && float64(rows) <= 32*reach
	}
}

func (l *nodeList) start(rows []uint32, denseRows int) {
	l.rows, l.contexts, l.dense, l.buckets = rows[:0], l.contexts[:0], denseRows > 0, l.buckets[:0]
	if denseRows > len(l.slots) {
		l.slots = rawslice.Resize(l.slots, denseRows)
	}
	l.emptySlots()
}

func (l *nodeList) emptySlots() {
	if l.base, l.used = l.base+l.used, 0; l.base == 0 || l.base >= 1<<31 {
		l.base = 1
		clear(l.slots)
		clear(l.buckets[:cap(l.buckets)])
	}
}

// add sets positions[i] to that of the node rows[i] under contexts[i], and appends the nodes that
// are new. Contexts is empty if there are none.
func (l *nodeList) add(ctx context.Context, positions []int32, rows, contexts []uint32) (err error) {
	size := len(l.rows)
	if len(rows) == 0 {
		return nil
	}
	l.rows = rawslice.Extend(l.rows, size+len(rows))
	if !l.dense {
		err = l.growTable(ctx, size, contexts)
	}
	if err == nil {
		size, err = l.place(ctx, size, positions, rows, contexts)
	}
	if l.rows, l.used = l.rows[:size], uint32(size); !l.dense {
		l.contexts = l.contexts[:size]
	}
	return err
}

// fill is add for an empty list and nodes that all differ. They enter the hash table only if more come.
func (l *nodeList) fill(positions []int32, rows, contexts []uint32) {
	l.rows, l.contexts, l.buckets = append(l.rows, rows...), append(l.contexts, contexts...), l.buckets[:0]
	for i := range positions {
		positions[i] = int32(i)
	}
}

// growTable makes room for all of l.rows, of which the first size are placed, and the others
// have those contexts.
func (l *nodeList) growTable(ctx context.Context, size int, coming []uint32) (err error) {
	l.contexts = rawslice.Extend(l.contexts, len(l.rows))
	if needed := len(l.rows) + max(len(l.rows)/2, min(2*len(l.rows), spareBuckets)); needed >= len(l.buckets) {
		l.buckets = rawslice.Resize(l.buckets, 1<<bits.Len(uint(needed)))
		if l.window = uint32(len(l.buckets)); len(coming) > 0 && l.window > cachedBuckets {
			l.window = max(l.window/(slices.Max(coming)+1), leastWindow) | 1
		}
		l.emptySlots()
		l.unused = rawslice.Resize(l.unused, size)
		_, err = l.place(ctx, 0, l.unused, l.rows[:size], l.contexts[:size])
	}
	return err
}

// place gives positions to nodes, after the first size, and returns the new size.
func (l *nodeList) place(ctx context.Context, size int, positions []int32, rows, contexts []uint32) (int, error) {
	const step = 4 * checkEvery
	for low := 0; low < len(rows); low += step {
		if ctx.Err() != nil {
			return size, context.Cause(ctx)
		}
		if low > 0 {
			workers.GiveWay()
		}
		if high := min(low+step, len(rows)); l.dense {
			size = relabel.Rows(positions[low:high], rows[low:high], l.slots, l.rows, size, l.base)
		} else {
			size = l.insert(size, positions[low:high], rows[low:high], contexts[min(low, len(contexts)):])
		}
	}
	return size, nil
}

// insert works in passes: it keeps each node's home in positions until it has the position.
func (l *nodeList) insert(size int, positions []int32, rows, contexts []uint32) int {
	homes := rawslice.Cast[uint32](positions[:len(rows)])
	for i, row := range rows {
		homes[i] = l.home(row, contextAt(contexts, i))
	}
	for first := 0; first < len(rows); first += relabelStep {
		end := min(len(rows), first+relabelStep)
		prefetch.At32(l.buckets, homes[min(len(rows), first+relabelAhead):min(len(rows), end+relabelAhead)])
		for i := first; i < end; i++ {
			row, context := rows[i], contextAt(contexts, i)
			if i > 0 && row == rows[i-1] && context == contextAt(contexts, i-1) { // as when rows refer back
				positions[i] = positions[i-1]
				continue
			}
			b := &l.buckets[homes[i]]
			isNew := l.free(b)
			if (b.row^row)&^isNew != 0 || len(contexts) > 0 && isNew == 0 {
				b = l.probe(homes[i], row, context)
				isNew = l.free(b)
			}
			// No branch on whether the node is new, which no CPU could predict.
			slot := b.slot ^ (b.slot^(l.base+uint32(size)))&isNew
			*b, positions[i], l.rows[size], l.contexts[size] = bucket{slot, row}, int32(slot-l.base), row, context
			size += int(isNew & 1)
		}
	}
	return size
}

// free returns all ones if a bucket is free, and otherwise none.
func (l *nodeList) free(b *bucket) uint32 { return uint32(int32(b.slot-l.base) >> 31) }

func contextAt(contexts []uint32, i int) uint32 {
	if len(contexts) == 0 {
		return 0
	}
	return contexts[i]
}

// home returns a node's first bucket. Each context has a window of the table, since the nodes of a
// tree come together, and then stay in the CPU's cache.
func (l *nodeList) home(row, context uint32) uint32 {
	return (context*l.window + uint32(keyed.Mix(uint64(context)<<32|uint64(row))>>32*uint64(l.window)>>32)) & uint32(len(l.buckets)-1)
}

// probeRun is how many buckets in a row a probe tries. It then jumps, out of a window that may be full.
const probeRun = 8

// probe returns the bucket that holds a node, or the free one where it belongs.
func (l *nodeList) probe(at, row, context uint32) *bucket {
	for jumps := keyed.Stream(uint64(context)<<32 | uint64(row)); ; at = uint32(jumps.Uint64()) {
		for step := range uint32(probeRun) {
			b := &l.buckets[(at+step)&uint32(len(l.buckets)-1)]
			if b.slot < l.base || b.row == row && l.contexts[b.slot-l.base] == context {
				return b
			}
		}
	}
}

// findAll sets positions[i] to that of the node rows[i] under contexts[i], or to below 0 if the list lacks it.
func (l *nodeList) findAll(positions []int32, rows, contexts []uint32) {
	homes := rawslice.Cast[uint32](positions[:len(rows)])
	if len(l.rows) == 0 {
		for i := range rows {
			positions[i] = -1
		}
		return
	}
	for i := 0; !l.dense && i < len(rows); i++ {
		homes[i] = l.home(rows[i], contextAt(contexts, i))
	}
	for first := 0; first < len(rows); first += relabelStep {
		end := min(len(rows), first+relabelStep)
		soon, later := min(len(rows), first+relabelAhead), min(len(rows), end+relabelAhead)
		if l.dense {
			prefetch.At32(l.slots, rows[soon:later])
			for i, row := range rows[first:end] {
				positions[first+i] = int32(l.slots[row] - l.base)
			}
			continue
		}
		prefetch.At32(l.buckets, homes[soon:later])
		for i := first; i < end; i++ {
			positions[i] = int32(l.probe(homes[i], rows[i], contextAt(contexts, i)).slot - l.base)
		}
	}
}
