package server

import (
	"container/list"
	"context"
	"sync"
)

// share is a part of the memory budget, handed out in the order asked for. Unlike a semaphore, it
// lets a request that has begun its work go before those that have not, so that overload wastes
// no work.
type share struct {
	name string
	size int64

	mu      sync.Mutex
	used    int64
	waiters list.List // of *waiter
}

type waiter struct {
	bytes    int64
	admitted chan struct{}
}

func (s *share) reserved() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.used
}

// admit lets in the waiters that fit. It needs the mutex.
func (s *share) admit() {
	for s.waiters.Len() > 0 {
		next := s.waiters.Front().Value.(*waiter)
		if s.used+next.bytes > s.size {
			return
		}
		s.used += next.bytes
		s.waiters.Remove(s.waiters.Front())
		close(next.admitted)
	}
}

// reservation is what one request holds of a share. One that needs more than the whole share gets
// all of it, and so runs alone.
type reservation struct {
	share *share
	bytes int64
}

// wait gives up what r holds, and waits for bytes of a share: at the head of the queue, if r has
// been let in before.
func (r *reservation) wait(ctx context.Context, from *share, bytes int64) error {
	w := &waiter{min(bytes, from.size), make(chan struct{})}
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
	s := r.share
	if s == nil || bytes == r.bytes {
		return bytes == r.bytes
	}
	bytes = min(bytes, s.size)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.used+bytes-r.bytes > s.size {
		return false
	}
	s.used, r.bytes = s.used+bytes-r.bytes, bytes
	s.admit()
	return true
}
