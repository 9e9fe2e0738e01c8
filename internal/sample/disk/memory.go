package disk

import (
	"sync/atomic"
	"time"

	"example.com/hopfeed/internal/base/rawslice"
)

// takenAtOnce is the memory that a tier takes between two looks at what is left.
const takenAtOnce = 32 << 20

// Budget says how much memory columns may have.
type Budget struct {
	Given int64 // by the user; if 0, it is what the machine leaves
	Lists int64 // bytes of neighbour lists, which need the page cache more than any column
	Small int64 // bytes of columns that stay mapped beside a tier
	Spare func() (spare, limit int64)
}

// Mapped returns the size up to which columns are left to the page cache.
func (b Budget) Mapped() int64 {
	if b.Given > 0 {
		return b.Given
	}
	spare, limit := b.Spare()
	return max(spare-b.Lists-limit/10, limit/8)
}

// Memory returns what a tier gets. It leaves a quarter of the limit to the batches in flight.
func (b Budget) Memory() Memory {
	if b.Given > 0 {
		return Memory{Bytes: b.Given - b.Small}
	}
	spare, limit := b.Spare()
	left := func(spare int64) int64 { return spare - b.Lists - b.Small - limit/4 }
	least := func(spare int64) int64 { return min(limit/8, spare/4) }
	return Memory{Bytes: max(left(spare), least(spare)), hasMore: func(taken int64) bool {
		spare, _ := b.Spare()
		return left(spare) > 0 || taken < least(spare+taken)
	}, lacking: func() int64 {
		spare, _ := b.Spare()
		return b.Lists + b.Small + limit/16 - spare
	}}
}

// Memory is what a tier may use.
type Memory struct {
	Bytes int64
	// hasMore, if set, has the tier take its memory at the start, for as long as there is more.
	// Processes that start together then share what is spare, and do not each count on all of it.
	hasMore func(taken int64) bool
	// lacking, if set, returns how much more the page cache needs; below 0, how much it can do without.
	lacking func() int64
}

// take returns the start of a new mapping, as far as the tier may use it.
func (m Memory) take(mapping []byte, stop *atomic.Bool) []byte {
	for at := 0; m.hasMore != nil && at < len(mapping); at += pageBytes {
		if at > 0 && at%takenAtOnce == 0 && (stop.Load() || !m.hasMore(int64(at))) {
			return mapping[:at]
		}
		mapping[at] = 1
	}
	return mapping
}

// adjustEvery is the time between two looks at what the page cache lacks.
const adjustEvery = 200 * time.Millisecond

// adjust gives up to seven eighths of the blocks' memory back while others, such as the trainer,
// take more than was left to them. Lists that lose their place in memory cost far more.
func (t *Tier) adjust() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lacking == nil || time.Since(t.adjusted) < adjustEvery {
		return
	}
	t.adjusted = time.Now()
	resident := t.mostRoom - int64(t.discarded*t.blockBytes)
	t.room = max(t.mostRoom/8, min(t.mostRoom, resident-t.lacking()))
	for ; t.discarded < min(len(t.free), int(t.mostRoom-t.room)/t.blockBytes); t.discarded++ {
		rawslice.Discard(t.free[t.discarded])
	}
}
