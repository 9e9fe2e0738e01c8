package admission

import (
	"container/list"
	"context"
	"sync"
)

// Memory is one division of the memory budget, handed out in the order asked for. Unlike a semaphore, it
// lets a request that has begun its work go before those that have not, so that overload wastes
// no work.
type Memory struct {
	Name string
	Size int64

	mu      sync.Mutex
	used    int64
	waiters list.List // of *waiter
}

type waiter struct {
	bytes    int64
	admitted chan struct{}
}

// Reserved returns the bytes that requests hold.
func (m *Memory) Reserved() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.used
}

// admit lets in the waiters that fit. It needs the mutex.
func (m *Memory) admit() {
	for m.waiters.Len() > 0 {
		next := m.waiters.Front().Value.(*waiter)
		if m.used+next.bytes > m.Size {
			return
		}
		m.used += next.bytes
		m.waiters.Remove(m.waiters.Front())
		close(next.admitted)
	}
}

// reservation is what one request holds of a Memory. One that needs more than there is gets
// all of it, and so runs alone.
type reservation struct {
	from  *Memory
	bytes int64
}

// wait gives up what r holds, and waits for bytes of a Memory: at the head of the queue, if r has
// been let in before.
func (r *reservation) wait(ctx context.Context, from *Memory, bytes int64) error {
	w := &waiter{min(bytes, from.Size), make(chan struct{})}
	enqueue := from.waiters.PushBack
	if r.bytes > 0 {
		enqueue = from.waiters.PushFront
	}
	from.mu.Lock()
	place := enqueue(w)
	from.admit()
	from.mu.Unlock()
	r.resize(0)
	select {
	case <-w.admitted:
	case <-ctx.Done():
	}
	from.mu.Lock()
	defer from.mu.Unlock()
	select {
	case <-w.admitted:
		*r = reservation{from, w.bytes}
		return nil
	default:
		from.waiters.Remove(place)
		from.admit()
		return context.Cause(ctx)
	}
}

// resize changes the reservation without waiting, and reports whether it could.
func (r *reservation) resize(bytes int64) bool {
	m := r.from
	if m == nil || bytes == r.bytes {
		return bytes == r.bytes
	}
	bytes = min(bytes, m.Size)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.used+bytes-r.bytes > m.Size {
		return false
	}
	m.used, r.bytes = m.used+bytes-r.bytes, bytes
	m.admit()
	return true
}
