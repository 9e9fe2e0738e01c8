// Package sender names the changes that have no client id of their own, so that retries apply each once.
package sender

import (
	"crypto/rand"
	"sync"
)

// Stamp is a client id, and the number of one of its changes.
type Stamp struct {
	Client string
	Seq    uint64
}

// Pool lends each client id for one change at a time, so that its numbers arrive in order.
type Pool struct {
	mu   sync.Mutex
	idle []Stamp
}

// Take returns a stamp that no change has had. A new client id starts with prefix.
func (p *Pool) Take(prefix string) Stamp {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return Stamp{prefix + rand.Text(), 1}
	}
	taken := p.idle[last]
	p.idle = p.idle[:last]
	return Stamp{taken.Client, taken.Seq + 1}
}

// Put lets a later change use the client id of one that has ended.
func (p *Pool) Put(used Stamp) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, used)
}
