package disk

import (
	"sync"
	"time"
)

// Usage counts the work behind some reads. It also travels between servers, as five little-endian
// numbers in this order.
type Usage struct {
	Rows   int64         // asked of files on disk
	Misses int64         // those of them that are not kept in memory
	Ahead  int64         // those of the misses that were announced
	Bytes  int64         // read from the disk; a read that serves several tickets is divided among them
	Waited time.Duration // for the disk
}

// Meter adds usage up. It is safe for concurrent use, and a nil Meter counts nothing.
type Meter struct {
	mu    sync.Mutex
	total Usage
}

// Add counts some reads.
func (m *Meter) Add(u Usage) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	t := &m.total
	t.Rows, t.Misses, t.Ahead, t.Bytes, t.Waited = t.Rows+u.Rows, t.Misses+u.Misses, t.Ahead+u.Ahead, t.Bytes+u.Bytes, t.Waited+u.Waited
}

// Total returns the sum so far.
func (m *Meter) Total() Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.total
}
