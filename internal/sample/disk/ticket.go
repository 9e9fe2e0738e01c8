package disk

import (
	"slices"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"example.com/hopfeed/internal/base/rawslice"
)

// rowList is the cold rows of a list of indexes, by chunk of the file.
type rowList struct {
	starts []int // where in rows each chunk begins, then their number
	rows   []listedRow
}

type listedRow struct {
	offset uint32 // in rows, from the start of its chunk
	place  uint32 // in the list of indexes
}

func (l *rowList) bytes() int64 { return 8 * int64(cap(l.starts)+cap(l.rows)) }

// ticket is a list of rows that the sweep collects in one turn, from wherever it is when the ticket
// joins. Until a reader claims the ticket they go to blocks, and from then on straight to the reader.
type ticket struct {
	file  *File
	key   xxh3.Uint128 // of the indexes, by which a reader finds it
	list  *rowList     // for the hot rows, only starts
	count int          // of rows

	// Whoever uses the list, the blocks or the reader without the tier's mutex holds guard, and does
	// nothing if the attempt has changed: a sweeper may come back from the disk after a ticket has left.
	guard   sync.RWMutex
	attempt int
	dropped int // its first blocks, which it gave up for lack of memory

	// The tier's mutex guards the rest.
	stream  uint64
	step    int64
	touched time.Time
	joined  bool
	reader  *reading

	first            int      // the row of the list at which it joined
	planned          int      // rows from there that a sweeper has taken on
	ahead            int      // those of them that go to blocks
	landing, parking int      // of each, the rows that have yet to arrive
	blocks           [][]byte // a ring; nil where not taken, or freed
	held             int      // blocks
	bytes            int64    // read for it

	// A reader waits for these. Both are closed by an error.
	parked   chan struct{} // the blocks are filled
	complete chan struct{}
	err      error
}

func keyOf(indexes []uint64) xxh3.Uint128 { return xxh3.Hash128(rawslice.Bytes(indexes)) }

// newTicket sorts the cold rows by chunk. The hot rows have been chosen.
func (f *File) newTicket(indexes []uint64) *ticket {
	list := f.tier.lists.Get().(*rowList)
	ends := rawslice.Resize(list.starts, f.chunks+2)
	clear(ends)
	for _, index := range indexes {
		if !f.hot.has(index) {
			ends[index/f.chunkRows+2]++
		}
	}
	for chunk := 2; chunk < len(ends); chunk++ {
		ends[chunk] += ends[chunk-1]
	}
	rows := rawslice.Resize(list.rows, ends[f.chunks+1])
	for place, index := range indexes {
		if !f.hot.has(index) {
			end := &ends[index/f.chunkRows+1]
			rows[*end] = listedRow{uint32(index % f.chunkRows), uint32(place)}
			*end++
		}
	}
	list.starts, list.rows = ends[:f.chunks+1], rows
	return &ticket{file: f, key: keyOf(indexes), list: list, count: len(rows)}
}

// weight returns twice the memory that a ticket holds on average over its turn.
func (k *ticket) weight() int64 {
	return int64(len(k.list.rows))*int64(k.file.rowBytes) + 2*k.list.bytes()
}

func (f *File) add(k *ticket) {
	t := f.tier
	f.tickets = append(f.tickets, k)
	f.weight, t.weight, t.used = f.weight+k.weight(), t.weight+k.weight(), t.used+k.list.bytes()
	t.resume()
}

func (f *File) remove(k *ticket) {
	t := f.tier
	k.leave()
	f.tickets = slices.DeleteFunc(f.tickets, func(other *ticket) bool { return other == k })
	f.weight, t.weight, t.used = f.weight-k.weight(), t.weight-k.weight(), t.used-k.list.bytes()
	t.lists.Put(k.list)
	t.broadcast()
	t.resume()
}

// admit lets a ticket join the sweep.
func (f *File) admit(k *ticket) {
	k.joined, k.first = true, k.list.starts[f.next]
	if k.reader == nil {
		k.blocks = make([][]byte, k.blocksFor(k.count))
	}
	f.credit = max(f.credit, -float64(f.awaited())) - float64(k.weight())
	f.tier.broadcast()
}

// leave takes a ticket out of the sweep, and discards what was read for it.
func (k *ticket) leave() {
	k.guard.Lock()
	k.attempt, k.dropped = k.attempt+1, 0
	k.guard.Unlock()
	for block := range k.blocks {
		k.freeBlock(block)
	}
	k.joined, k.blocks = false, nil
	k.planned, k.ahead, k.landing, k.parking = 0, 0, 0, 0
}

// dropBlock gives up the oldest block, which is full. Its rows are then the last to be collected.
func (k *ticket) dropBlock() {
	k.guard.Lock()
	defer k.guard.Unlock()
	k.freeBlock(k.dropped)
	k.dropped++
}

// rowAfter returns the row of the list that is collected after so many others.
func (k *ticket) rowAfter(rows int) int { return (k.first + rows) % k.count }

func (k *ticket) unplanned() int { return k.count + k.dropped*k.file.blockRows - k.planned }

func (k *ticket) blocksFor(rows int) int { return (rows + k.file.blockRows - 1) / k.file.blockRows }

func (k *ticket) block(number int) *[]byte { return &k.blocks[number%len(k.blocks)] }

func (k *ticket) freeBlock(number int) {
	if t, block := k.file.tier, k.block(number); *block != nil {
		t.free, t.used = append(t.free, *block), t.used-int64(t.blockBytes)
		*block, k.held = nil, k.held-1
	}
}

// claim returns the announced ticket for a read, if there is one in the sweep. The caller then
// drains and finishes it.
func (f *File) claim(r *reading) *ticket {
	key := keyOf(r.indexes)
	f.tier.mu.Lock()
	defer f.tier.mu.Unlock()
	at := slices.IndexFunc(f.tickets, func(k *ticket) bool { return k.reader == nil && k.key == key })
	if at < 0 {
		return nil
	}
	k, now := f.tickets[at], time.Now()
	for _, other := range f.tickets {
		if other.stream == k.stream {
			other.touched = now
		}
	}
	if !k.joined && f.isFew(k.count) {
		f.remove(k)
		return nil
	}
	r.usage.Ahead = int64(k.count)
	f.handTo(k, r)
	f.tier.draining++
	return k
}

// join is claim for a read that was not announced.
func (f *File) join(r *reading) *ticket {
	k := f.newTicket(r.indexes)
	f.tier.mu.Lock()
	defer f.tier.mu.Unlock()
	f.loadHot()
	f.add(k)
	f.handTo(k, r)
	f.tier.draining++
	return k
}

func (f *File) handTo(k *ticket, r *reading) {
	k.reader, k.parked, k.complete = r, make(chan struct{}), make(chan struct{})
	if !k.joined {
		f.admit(k)
	}
	k.signal()
}

// signal tells a reader how far its ticket is.
func (k *ticket) signal() {
	if k.reader == nil {
		return
	}
	if (k.err != nil || k.unplanned() == 0 && k.landing == 0) && !happened(k.complete) {
		close(k.complete)
	}
	if (k.err != nil || k.parking == 0) && !happened(k.parked) {
		close(k.parked)
	}
}

func (f *File) finish(k *ticket, usage *Usage) {
	f.tier.mu.Lock()
	defer f.tier.mu.Unlock()
	usage.Misses, usage.Bytes = int64(k.count), k.bytes
	f.remove(k)
}
