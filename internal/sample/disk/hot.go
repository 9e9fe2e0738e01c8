package disk

import (
	"math"
	"math/bits"
	"sync"
	"sync/atomic"

	"example.com/hopfeed/internal/base/fault"
)

// hotRows are the rows of a file that stay in memory. They are chosen at its first use, and loaded
// by one turn of the sweep.
type hotRows struct {
	count int64
	heat  func(index uint64) uint64

	choosing sync.Once
	chosen   chan struct{}
	members  []uint64 // a bit for each row; if nil, they are the first rows
	before   []uint64 // the members in earlier words
	data     []byte   // their rows, ascending

	load   *ticket // the latest; guarded by the tier's mutex
	loaded atomic.Bool
}

// hotReader stands for the reader of the ticket that loads the hot rows.
var hotReader = new(reading)

func (h *hotRows) has(index uint64) bool {
	if h.members == nil {
		return index < uint64(h.count)
	}
	return h.members[index/64]>>(index%64)&1 != 0
}

// rank returns the number of hot rows below an index, and whether that is one itself.
func (h *hotRows) rank(index uint64) (rank uint64, hot bool) {
	if h.members == nil {
		return min(index, uint64(h.count)), h.has(index)
	}
	return h.before[index/64] + uint64(bits.OnesCount64(h.members[index/64]&(1<<(index%64)-1))), h.has(index)
}

func (h *hotRows) misses(indexes []uint64) (n int) {
	for _, index := range indexes {
		if !h.has(index) {
			n++
		}
	}
	return n
}

// chooseHot starts to choose and load the hot rows, unless it has. The channel closes once they are
// chosen.
func (f *File) chooseHot() <-chan struct{} {
	h, t := &f.hot, f.tier
	h.choosing.Do(func() {
		t.goroutines.Go(func() {
			if <-t.divided; h.count > 0 && h.heat != nil {
				_ = fault.Reading(func() error { h.choose(f.rows); return nil }) // any choice gives the same rows
			}
			t.mu.Lock()
			defer t.mu.Unlock()
			f.loadHot()
			close(h.chosen)
		})
	})
	return h.chosen
}

// level puts a heat on a scale that has 64 steps for each doubling.
func level(heat uint64) int { return int(math.Float32bits(float32(heat)) >> 17) }

func (h *hotRows) choose(rows uint64) {
	rowsAt := make([]int64, level(math.MaxUint64)+1)
	for index := range rows {
		rowsAt[level(h.heat(index))]++
	}
	least, left := len(rowsAt)-1, h.count
	for ; rowsAt[least] < left; least-- {
		left -= rowsAt[least]
	}
	members, before := make([]uint64, rows/64+1), make([]uint64, rows/64+1)
	for index := range rows {
		if at := level(h.heat(index)); at == least && left > 0 {
			left--
		} else if at <= least {
			continue
		}
		members[index/64] |= 1 << (index % 64)
	}
	for word := 1; word < len(members); word++ {
		before[word] = before[word-1] + uint64(bits.OnesCount64(members[word-1]))
	}
	h.members, h.before = members, before
}

// loadHot returns the ticket that loads the hot rows, which is a new one if the last has failed.
func (f *File) loadHot() *ticket {
	h := &f.hot
	if h.load != nil && h.load.err == nil {
		return h.load
	}
	list := &rowList{starts: make([]int, f.chunks+1)}
	for chunk := range list.starts {
		rank, _ := h.rank(min(f.rows, uint64(chunk)*f.chunkRows))
		list.starts[chunk] = int(rank)
	}
	h.load = &ticket{file: f, list: list, count: list.starts[f.chunks]}
	f.add(h.load)
	if f.handTo(h.load, hotReader); h.load.count == 0 {
		h.loaded.Store(true)
		f.remove(h.load)
	}
	return h.load
}

// each visits the first so many hot rows from an index on, by their distance from it.
func (h *hotRows) each(from uint64, count int, visit func(offset uint32)) {
	for offset := uint32(0); count > 0; offset++ {
		if h.has(from + uint64(offset)) {
			visit(offset)
			count--
		}
	}
}
