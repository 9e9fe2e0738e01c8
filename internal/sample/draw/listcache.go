package draw

import (
	"sync/atomic"

	"example.com/hopfeed/internal/base/rawslice"
)

// listCache keeps something derived from each list of a part, from the first time that a batch
// reaches the list. No request waits for a whole index, and untouched pages take no memory.
type listCache[T any] struct {
	states []atomic.Uint32
	items  []T
}

// The states of a list: the first two, or ready plus a number of the cache's own meaning.
const (
	unbuilt = iota
	building
	ready
)

// newListCache returns a cache for a drawer's lists. If the ask alone will reach most of its huge
// pages, it asks for those: they are read faster, and the next asks would fill them anyway.
func newListCache[T rawslice.Number](d *Drawer, items int) *listCache[T] {
	c := &listCache[T]{states: rawslice.Resize[atomic.Uint32](nil, len(d.stored.Offsets)-1), items: make([]T, items)}
	if memory := rawslice.Bytes(c.items); len(d.indexes) >= len(memory)>>21 {
		rawslice.PreferHugePages(memory)
	}
	return c
}

// lookup returns the number stored with a list, if it is ready. A nil cache has nothing.
func (c *listCache[T]) lookup(index uint32) (number uint32, found bool) {
	if c == nil {
		return 0, false
	}
	state := c.states[index].Load()
	return state - ready, state >= ready
}

// store publishes a list's items at an offset, unless another worker is at it.
func (c *listCache[T]) store(index uint32, offset uint64, items []T, number uint32) {
	if c != nil && c.states[index].CompareAndSwap(unbuilt, building) {
		copy(c.items[offset:], items)
		c.states[index].Store(ready + number)
	}
}
