package draw

import (
	"sync/atomic"

	"example.com/hopfeed/graph"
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

func newListCache[T any](lists *graph.Adjacency, items int) *listCache[T] {
	return &listCache[T]{states: rawslice.Resize[atomic.Uint32](nil, len(lists.Offsets)-1), items: rawslice.Resize[T](nil, items)}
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
