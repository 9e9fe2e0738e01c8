package admission

import (
	"container/list"
	"context"
	"sync"
)

// Quota is the bytes of the memory budget that one kind of request may hold. It admits waiters in
// order, except that a request which has begun its work goes first, so that overload wastes no work.
type Quota struct {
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
func (q *Quota) Reserved() int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.used
}

// admit lets in the waiters that fit. It needs the mutex.
func (q *Quota) admit() {
	for q.waiters.Len() > 0 {
		next := q.waiters.Front().Value.(*waiter)
		if q.used+next.bytes > q.Size {
			return
		}
		q.used += next.bytes
		q.waiters.Remove(q.waiters.Front())
		close(next.admitted)
	}
}

// reservation is the bytes that one request holds of a quota. A request that needs more than the
// whole quota gets all of it, and so runs alone.
type reservation struct {
	from  *Quota
	bytes int64
}

// wait releases what r holds, and waits for bytes of a quota. If r held any, it waits at the head
// of the queue.
func (r *reservation) wait(ctx context.Context, from *Quota, bytes int64) error {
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
	q := r.from
	if q == nil || bytes == r.bytes {
		return bytes == r.bytes
	}
	bytes = min(bytes, q.Size)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.used+bytes-r.bytes > q.Size {
		return false
	}
	q.used, r.bytes = q.used+bytes-r.bytes, bytes
	q.admit()
	return true
}
