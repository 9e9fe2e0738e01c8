// Package lease replaces a shared value while it is in use, and closes the old one after its last
// user.
package lease

import (
	"io"
	"sync"
	"sync/atomic"
)

// Slot holds the current value. The zero Slot is empty. It is safe for concurrent use.
type Slot[T io.Closer] struct {
	mu      sync.RWMutex
	current *held[T]
	closed  bool
}

type held[T io.Closer] struct {
	value T
	users atomic.Int64 // the slot counts as one
}

func (h *held[T]) release() error {
	if h == nil || h.users.Add(-1) > 0 {
		return nil
	}
	return h.value.Close()
}

// Get returns the current value, which stays open until release is called; or false if there is
// none.
func (s *Slot[T]) Get() (value T, release func(), ok bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	h := s.current
	if h == nil {
		return value, nil, false
	}
	h.users.Add(1)
	return h.value, func() { _ = h.release() }, true // nobody is left to hear of a failure to close
}

// Set makes value the current one. If the slot is closed, it closes value instead.
func (s *Slot[T]) Set(value T) {
	h := &held[T]{value: value}
	h.users.Store(1)
	s.mu.Lock()
	if !s.closed {
		s.current, h = h, s.current
	}
	s.mu.Unlock()
	_ = h.release()
}

// Close empties the slot for good. It returns the error of closing the value, if nobody is using it.
func (s *Slot[T]) Close() error {
	s.mu.Lock()
	h := s.current
	s.current, s.closed = nil, true
	s.mu.Unlock()
	return h.release()
}
