// Package inbound holds the connections that a server has accepted. It keeps their number within
// the process's descriptors, and notices when a caller hangs up.
package inbound

import (
	"container/list"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"

	"example.com/hopfeed/internal/base/fault"
)

const (
	// grace is how long a new connection has to send its request, however many others are waiting.
	grace      = 250 * time.Millisecond
	retryPause = 5 * time.Millisecond
)

// Listener bounds the open connections. Only those that have made an authorized request count toward
// the limit. The others, strangers, share the room beyond it and are closed oldest first, so idle
// connections without a token keep nobody out.
type Listener struct {
	net.Listener
	Limit  fault.Bound // on admitted connections
	Room   int         // for all connections
	OnDrop func()      // hears of each stranger that is closed for room

	mu        sync.Mutex
	admitted  int
	strangers list.List // of *Conn, oldest first
}

// Listen wraps a listener, for up to most connections or as many as that many descriptors allow. It
// leaves three eighths of the descriptors for peers, tables and shared memory.
func Listen(inner net.Listener, most, descriptors int) *Listener {
	l := &Listener{Listener: inner, Room: min(2*most, descriptors*5/8), OnDrop: func() {}}
	l.Limit = fault.Bound{Name: "connections", Value: int64(most), Setting: "--max-connections"}
	if descriptors/2 < most {
		l.Limit.Value, l.Limit.Setting = int64(descriptors/2), "ulimit -n"
	}
	return l
}

// Accept returns the next connection, as a *Conn. It outlasts errors of the system, such as a lack
// of descriptors.
func (l *Listener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	for errors.As(err, new(syscall.Errno)) {
		l.dropStrangerAbove(0)
		time.Sleep(retryPause)
		socket, err = l.Listener.Accept()
	}
	if err != nil {
		return nil, err
	}
	for !l.dropStrangerAbove(l.Room - 1) {
		time.Sleep(retryPause)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	c := &Conn{Conn: socket, listener: l, accepted: time.Now()}
	c.place = l.strangers.PushBack(c)
	return c, nil
}

// dropStrangerAbove closes the oldest stranger if more than that many connections are open. It
// returns false if that one is still within its grace.
func (l *Listener) dropStrangerAbove(open int) bool {
	l.mu.Lock()
	oldest, crowded := l.strangers.Front(), l.admitted+l.strangers.Len() > open
	if !crowded || oldest == nil || time.Since(oldest.Value.(*Conn).accepted) < grace {
		l.mu.Unlock()
		return !crowded || oldest == nil
	}
	c := l.strangers.Remove(oldest).(*Conn)
	c.place = nil
	l.mu.Unlock()
	_ = c.Close()
	l.OnDrop()
	return true
}

// Admit counts the connection toward the limit, the first time. Past the limit, it returns an error
// that names it.
func (c *Conn) Admit() error {
	l := c.listener
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.place == nil {
		return nil
	}
	if int64(l.admitted) >= l.Limit.Value {
		return l.Limit.As(fault.Overloaded, "%d connections are in use; try again, or raise %s", l.admitted, l.Limit.Setting)
	}
	l.strangers.Remove(c.place)
	c.place, c.admitted = nil, true
	l.admitted++
	return nil
}

// Close closes the connection, and gives up its place.
func (c *Conn) Close() error {
	l := c.listener
	l.mu.Lock()
	if c.admitted {
		l.admitted--
	} else if c.place != nil {
		l.strangers.Remove(c.place)
	}
	c.place, c.admitted = nil, false
	l.mu.Unlock()
	return c.Conn.Close()
}
