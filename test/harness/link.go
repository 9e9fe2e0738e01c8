package harness

import (
	"context"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"
)

// FreeAddress returns a loopback address that stays the test's own across restarts of its server.
// The port lies below those that outgoing connections take, and a listener on its twin
// keeps other tests from choosing it.
func FreeAddress(t testing.TB) string {
	t.Helper()
	const first, count = 20000, 6000
	var err error
	for range 1000 {
		port := first + rand.IntN(count)
		address, twin := "127.0.0.1:"+strconv.Itoa(port), "127.0.0.1:"+strconv.Itoa(port+count)
		var claim net.Listener
		if claim, err = net.Listen("tcp", twin); err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		var probe net.Listener
		if probe, err = net.Listen("tcp", address); err == nil && probe.Close() == nil {
			return address
		}
	}
	t.Fatalf("no free port: %v", err)
	return ""
}

// Link forwards connections to an address, and can be cut like a cable.
type Link struct {
	Address string // where it listens

	mu     sync.Mutex
	usable chan struct{} // closed while the link is whole
}

// NewLink starts a link to target.
func NewLink(t testing.TB, target string) *Link {
	t.Helper()
	l := &Link{Address: FreeAddress(t), usable: make(chan struct{})}
	l.Mend()
	listener, err := net.Listen("tcp", l.Address)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		_ = listener.Close()
		running.Wait()
	})
	running.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			running.Go(func() { l.join(ctx, near, target) })
		}
	})
	return l
}

// Cut holds back all bytes, both ways, without closing any connection.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-l.usable:
		l.usable = make(chan struct{})
	default:
	}
}

// Mend undoes Cut. The bytes that were held back arrive late.
func (l *Link) Mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-l.usable:
	default:
		close(l.usable)
	}
}

func (l *Link) join(ctx context.Context, near net.Conn, target string) {
	defer near.Close()
	far, err := net.DialTimeout("tcp", target, time.Second)
	if err != nil {
		return
	}
	defer far.Close()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	for _, way := range [][2]net.Conn{{near, far}, {far, near}} {
		go func() {
			defer hangUp()
			l.carry(ctx, way[0], way[1])
		}()
	}
	<-ctx.Done()
}

func (l *Link) carry(ctx context.Context, from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		l.mu.Lock()
		usable := l.usable
		l.mu.Unlock()
		select {
		case <-usable:
		case <-ctx.Done():
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}
