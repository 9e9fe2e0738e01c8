// Package sharedmem lets a client on the server's own host lend it shared memory for replies, and
// for the rows of a push.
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

	"example.com/hopfeed/internal/base/machine"
	"example.com/hopfeed/internal/base/rawslice"
)

// maxLoans bounds the loans of all clients together, each of which takes a descriptor. Replies past
// it use the socket.
var maxLoans = min(4096, machine.OpenFiles()/16)

// Address tells a client where to hand a buffer over.
type Address struct {
	Socket string `json:"socket"` // the abstract Unix socket is "hopfeed-" and this
	Secret string `json:"secret"` // sent with the file, since any process can list the sockets
}

// Loans holds the buffers on loan to one server. The zero value is ready to use.
type Loans struct {
	mu       sync.Mutex
	address  Address
	listener net.Listener
	links    map[net.Conn]struct{}
	buffers  map[string]*ReplyBuffer
	closed   bool
	running  sync.WaitGroup
}

// Address starts to listen, the first time. Only Linux has buffers.
func (l *Loans) Address() (Address, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return Address{}, net.ErrClosed
	}
	if l.listener == nil {
		address := Address{Socket: rand.Text(), Secret: rand.Text()}
		listener, err := listen("@hopfeed-" + address.Socket)
		if err != nil {
			return Address{}, err
		}
		if l.address, l.listener = address, listener; l.links == nil {
			l.links, l.buffers = map[net.Conn]struct{}{}, map[string]*ReplyBuffer{}
		}
		l.running.Go(func() { l.accept(listener, address.Secret) })
	}
	return l.address, nil
}

func (l *Loans) accept(listener net.Listener, secret string) {
	for {
		link, err := listener.Accept()
		l.mu.Lock()
		switch {
		case err != nil: // the next call of Address listens anew
			_ = listener.Close()
			l.listener = nil
			l.mu.Unlock()
			return
		case l.closed || len(l.links) >= maxLoans:
			_ = link.Close()
		default:
			l.links[link] = struct{}{}
			l.running.Go(func() { l.hold(link, secret) })
		}
		l.mu.Unlock()
	}
}

// hold keeps the buffer that arrives on a link until the link closes.
func (l *Loans) hold(link net.Conn, secret string) {
	id := rand.Text()
	mapped, err := receive(link, secret)
	b := &ReplyBuffer{mapped: mapped}
	if err == nil {
		l.mu.Lock()
		l.buffers[id] = b
		l.mu.Unlock()
		if _, err := link.Write([]byte(id)); err == nil {
			_, _ = link.Read(make([]byte, 1)) // returns when either side closes
		}
	}
	_ = link.Close()
	l.mu.Lock()
	delete(l.links, link)
	delete(l.buffers, id)
	l.mu.Unlock()
	b.inUse.Lock() // for good
	unmap(mapped)
}

// Take returns the buffer with that id, empty, until its Close. It returns nil if there is no
// such buffer or another request has it.
func (l *Loans) Take(id string) *ReplyBuffer {
	l.mu.Lock()
	defer l.mu.Unlock()
	b := l.buffers[id]
	if b == nil || !b.inUse.TryLock() {
		return nil
	}
	b.used = 0
	return b
}

// Close ends all loans, and waits for the requests that have a buffer.
func (l *Loans) Close() {
	l.mu.Lock()
	l.closed = true
	if l.listener != nil {
		_ = l.listener.Close()
	}
	for link := range l.links {
		_ = link.Close()
	}
	l.mu.Unlock()
	l.running.Wait()
}

// ReplyBuffer is shared memory that one reply fills from the start. The client may change it at any
// time, so nothing that the server relies on may be kept there.
type ReplyBuffer struct {
	inUse  sync.Mutex
	mapped []byte
	used   int
}

const alignment = 64

// Allocate returns the next size bytes, or nil if they do not fit.
func (b *ReplyBuffer) Allocate(size int) []byte {
	start := (b.used + alignment - 1) &^ (alignment - 1)
	if size > len(b.mapped)-start {
		return nil
	}
	b.used = start + size
	return b.mapped[start:b.used:b.used]
}

// Place returns where the pieces are, end to end. It copies them in unless they came from Allocate.
func (b *ReplyBuffer) Place(pieces ...[]byte) (offset int, fits bool) {
	if offset, within := rawslice.Offset(b.mapped, pieces[0]); within && len(pieces) == 1 {
		return offset, true
	}
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	place := b.Allocate(size)
	if place == nil {
		return 0, false
	}
	for _, piece := range pieces {
		place = place[copy(place, piece):]
	}
	return b.used - size, true
}

// Used returns how many bytes from the start the reply takes.
func (b *ReplyBuffer) Used() int { return b.used }

// Close ends a request's use of the buffer; no slice of it may be touched afterwards.
func (b *ReplyBuffer) Close() { b.inUse.Unlock() }
