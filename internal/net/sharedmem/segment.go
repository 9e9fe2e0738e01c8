// Package sharedmem lets a client on the server's own host lend it shared memory for replies.
//
// The client hands an anonymous memory file over a Unix socket and gets a random id for it, which
// its requests then name. So no request can make the server write anywhere but to memory that the
// same client could write to itself. The loan lasts as long as the socket: nothing has a name in a
// file system, and nothing outlives either process.
package sharedmem

import (
	"crypto/rand"
	"net"
	"sync"

	"example.com/hopfeed/internal/base/rawslice"
)

// maxSegments bounds the loans of all clients together. Replies past it use the socket.
const maxSegments = 4096

// Address tells a client where to hand a segment over.
type Address struct {
	Socket string `json:"socket"` // the abstract Unix socket is "hopfeed-" and this
	Secret string `json:"secret"` // sent with the file, since any process can list the sockets
}

// Registry holds the segments on loan to one server. The zero value is ready to use.
type Registry struct {
	mu       sync.Mutex
	address  Address
	listener net.Listener
	links    map[net.Conn]struct{}
	segments map[string]*Segment
	closed   bool
	running  sync.WaitGroup
}

// Address starts to listen, the first time. Only Linux has segments.
func (r *Registry) Address() (Address, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return Address{}, net.ErrClosed
	}
	if r.listener == nil {
		address := Address{Socket: rand.Text(), Secret: rand.Text()}
		listener, err := listen("@hopfeed-" + address.Socket)
		if err != nil {
			return Address{}, err
		}
		if r.address, r.listener = address, listener; r.links == nil {
			r.links, r.segments = map[net.Conn]struct{}{}, map[string]*Segment{}
		}
		r.running.Go(func() { r.accept(listener, address.Secret) })
	}
	return r.address, nil
}

func (r *Registry) accept(listener net.Listener, secret string) {
	for {
		link, err := listener.Accept()
		r.mu.Lock()
		switch {
		case err != nil: // the next call of Address listens anew
			_ = listener.Close()
			r.listener = nil
			r.mu.Unlock()
			return
		case r.closed || len(r.links) >= maxSegments:
			_ = link.Close()
		default:
			r.links[link] = struct{}{}
			r.running.Go(func() { r.hold(link, secret) })
		}
		r.mu.Unlock()
	}
}

// hold keeps the segment that arrives on a link until the link closes.
func (r *Registry) hold(link net.Conn, secret string) {
	id := rand.Text()
	mapped, err := receive(link, secret)
	s := &Segment{mapped: mapped}
	if err == nil {
		r.mu.Lock()
		r.segments[id] = s
		r.mu.Unlock()
		if _, err := link.Write([]byte(id)); err == nil {
			_, _ = link.Read(make([]byte, 1)) // returns when either side closes
		}
	}
	_ = link.Close()
	r.mu.Lock()
	delete(r.links, link)
	delete(r.segments, id)
	r.mu.Unlock()
	s.inUse.Lock() // for good
	unmap(mapped)
}

// Take returns the segment with that id, empty, until its Close. It returns nil if there is no
// such segment or another request has it.
func (r *Registry) Take(id string) *Segment {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.segments[id]
	if s == nil || !s.inUse.TryLock() {
		return nil
	}
	s.used = 0
	return s
}

// Close ends all loans, and waits for the requests that have a segment.
func (r *Registry) Close() {
	r.mu.Lock()
	r.closed = true
	if r.listener != nil {
		_ = r.listener.Close()
	}
	for link := range r.links {
		_ = link.Close()
	}
	r.mu.Unlock()
	r.running.Wait()
}

// Segment is shared memory that one reply fills from the start. The client may change it at any
// time, so nothing that the server relies on may be kept there.
type Segment struct {
	inUse  sync.Mutex
	mapped []byte
	used   int
}

const alignment = 64

// Allocate returns the next size bytes, or nil if they do not fit.
func (s *Segment) Allocate(size int) []byte {
	start := (s.used + alignment - 1) &^ (alignment - 1)
	if size > len(s.mapped)-start {
		return nil
	}
	s.used = start + size
	return s.mapped[start:s.used:s.used]
}

// Place returns where the pieces are, end to end. It copies them in unless they came from Allocate.
func (s *Segment) Place(pieces ...[]byte) (offset int, fits bool) {
	if offset, within := rawslice.Offset(s.mapped, pieces[0]); within && len(pieces) == 1 {
		return offset, true
	}
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	place := s.Allocate(size)
	if place == nil {
		return 0, false
	}
	for _, piece := range pieces {
		place = place[copy(place, piece):]
	}
	return s.used - size, true
}

// Used returns how many bytes from the start the reply takes.
func (s *Segment) Used() int { return s.used }

// Close ends a request's use of the segment; no slice of it may be touched afterwards.
func (s *Segment) Close() { s.inUse.Unlock() }
