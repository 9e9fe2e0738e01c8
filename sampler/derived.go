package sampler

import (
	"sync"
	"sync/atomic"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
)

// keptSettings is how many combinations of time column, hidden splits and weight column keep
// their derived indexes. Past it, indexes are dropped and built again on demand.
const keptSettings = 8

// memo builds each value once. Failures are kept too, unless the cause may pass.
type memo[K comparable, V any] struct {
	limit int // on the entries; 0 if the keys are few by nature
	mu    sync.Mutex
	items map[K]*memoItem[V]
}

type memoItem[V any] struct {
	mu    sync.Mutex
	built bool
	value V
	err   error
}

func (m *memo[K, V]) get(key K, build func() (V, error)) (V, error) {
	m.mu.Lock()
	item := m.items[key]
	if item == nil {
		if m.items == nil || len(m.items) == m.limit && m.limit > 0 {
			m.items = map[K]*memoItem[V]{}
		}
		item = new(memoItem[V])
		m.items[key] = item
	}
	m.mu.Unlock()
	item.mu.Lock()
	defer item.mu.Unlock()
	if !item.built {
		item.value, item.err = build()
		item.built = item.err == nil || fault.CodeOf(item.err) == fault.Invalid
	}
	return item.value, item.err
}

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
	return &listCache[T]{states: make([]atomic.Uint32, len(lists.Offsets)-1), items: make([]T, items)}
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

type bitset []uint64

func newBitset(size int64) bitset { return make(bitset, (size+63)/64) }

func (b bitset) has(i uint64) bool { return b[i/64]>>(i%64)&1 != 0 }
func (b bitset) add(i uint64)      { b[i/64] |= 1 << (i % 64) }
func (b bitset) remove(i uint64)   { b[i/64] &^= 1 << (i % 64) }
