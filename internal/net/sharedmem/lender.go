package sharedmem

import (
	"io"
	"slices"
	"sync"
	"time"
)

const (
	// LeastBytes is the size below which a socket is as fast.
	LeastBytes = 256 << 10
	// idleTime is how long unused memory is kept, and how long a server that took none is left alone.
	idleTime = time.Minute
	maxIdle  = 8
)

// Lender is a client's side of the loans to one server. It recycles them, because touching fresh
// pages costs more than filling them. The zero value is ready to use.
type Lender struct {
	mu      sync.Mutex
	idle    []*Loan
	refused time.Time
	closed  bool
}

// Loan is memory that the server knows by ID. Whoever takes one gives it back or discards it.
type Loan struct {
	ID     string
	Bytes  []byte
	link   io.Closer
	expiry *time.Timer
}

// Take returns a loan of at least size bytes, or nil if the server takes none, as one on another host.
func (l *Lender) Take(size int, ask func() (Address, error)) *Loan {
	l.mu.Lock()
	refused := time.Since(l.refused) < idleTime
	for i, loan := range slices.Backward(l.idle) {
		if size <= len(loan.Bytes) && loan.expiry.Stop() {
			l.idle = slices.Delete(l.idle, i, i+1)
			l.mu.Unlock()
			return loan
		}
	}
	if l.mu.Unlock(); refused {
		return nil
	}
	var loan *Loan
	address, err := ask()
	if err == nil {
		loan, err = lendMemory(address, size+size/2) // pages that no call reaches take no memory
	}
	if err != nil {
		l.Pause()
	}
	return loan
}

// Pause makes no new loans for a while.
func (l *Lender) Pause() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refused = time.Now()
}

// GiveBack keeps a loan for the next call. No request that names it may be on its way.
func (l *Lender) GiveBack(loan *Loan) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		loan.Discard()
		return
	}
	if len(l.idle) >= maxIdle {
		l.expire(l.idle[0])
	}
	l.idle, loan.expiry = append(l.idle, loan), time.AfterFunc(idleTime, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.expire(loan)
	})
}

func (l *Lender) expire(loan *Loan) {
	if i := slices.Index(l.idle, loan); i >= 0 {
		l.idle = slices.Delete(l.idle, i, i+1)
		loan.expiry.Stop()
		loan.Discard()
	}
}

// Close discards the idle loans, and those given back later.
func (l *Lender) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.closed = true; len(l.idle) > 0; {
		l.expire(l.idle[0])
	}
}

// Discard ends the loan.
func (l *Loan) Discard() {
	_ = l.link.Close()
	unmap(l.Bytes)
}
