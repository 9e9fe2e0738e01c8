// Package memo keeps values that are costly to build.
package memo

import (
	"sync"

	"example.com/hopfeed/internal/base/fault"
)

// Map builds each value once. Failures are kept too, unless the cause may pass.
type Map[K comparable, V any] struct {
	Limit int // on the entries; 0 if the keys are few by nature
	mu    sync.Mutex
	items map[K]*entry[V]
}

type entry[V any] struct {
	mu    sync.Mutex
	built bool
	value V
	err   error
}

// Get returns the value of a key, which it builds the first time. A full map starts again empty.
func (m *Map[K, V]) Get(key K, build func() (V, error)) (V, error) {
	m.mu.Lock()
	item := m.items[key]
	if item == nil {
		if m.items == nil || len(m.items) == m.Limit && m.Limit > 0 {
			m.items = map[K]*entry[V]{}
		}
		item = new(entry[V])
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
