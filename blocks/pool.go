package blocks

import (
	"sync"

	"example.com/hopfeed/internal/base/rawslice"
)

// Pool recycles the memory of released batches. It is safe for concurrent use.
//
// The source, the loader and the server each keep their own. A trainer only calls [Batch.Release].
type Pool struct {
	// OnRelease, if set before the first Get, is called whenever a batch is released.
	OnRelease func()

	mu        sync.Mutex
	idle      []Batch
	idleBytes int64
	maxBytes  int64
}

// NewPool returns a pool that keeps released batches up to maxBytes, and always at least one.
func NewPool(maxBytes int64) *Pool { return &Pool{maxBytes: maxBytes} }

// Get returns a batch for a source to fill. Until then its contents mean nothing.
func (p *Pool) Get() *Batch {
	// A new header each time keeps a stale pointer from releasing the next owner's batch.
	b := new(Batch)
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		*b, p.idle[last] = p.idle[last], Batch{}
		p.idle = p.idle[:last]
		p.idleBytes -= b.footprint()
	}
	p.mu.Unlock()
	b.pool, b.InputIndex, b.Next = p, b.InputIndex[:0], Position{}
	return b
}

// Drain leaves the idle batches, and all that are released later, to the garbage collector.
func (p *Pool) Drain() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle, p.idleBytes, p.maxBytes = nil, 0, -1
}

// Release hands the batch's memory back for a later batch; no slice of it may be used
// afterwards. Releasing twice is harmless.
func (b *Batch) Release() {
	if b == nil || b.pool == nil {
		return
	}
	if poisonOnRelease {
		b.eachBuffer(func(buffer []byte) {
			for i := range buffer {
				buffer[i] = 0xff
			}
		})
	}
	p, size := b.pool, b.footprint()
	p.mu.Lock()
	if p.maxBytes >= 0 && (len(p.idle) == 0 || p.idleBytes+size <= p.maxBytes) {
		p.idle, p.idleBytes = append(p.idle, *b), p.idleBytes+size
	}
	p.mu.Unlock()
	*b = Batch{}
	if p.OnRelease != nil {
		p.OnRelease()
	}
}

// Bytes returns the size of the batch's arrays.
func (b *Batch) Bytes() int64 {
	total := 0
	b.eachBuffer(func(buffer []byte) { total += len(buffer) })
	for i := range b.NodeSets {
		for _, id := range b.NodeSets[i].IDs.Text {
			total += 16 + len(id)
		}
	}
	return int64(total)
}

// footprint also counts the unused room in the arrays, which an idle batch still occupies.
func (b *Batch) footprint() int64 {
	total := 0
	b.eachBuffer(func(buffer []byte) { total += cap(buffer) })
	return int64(total)
}

func (b *Batch) eachBuffer(visit func([]byte)) {
	positions := func(lists ...[]int32) {
		for _, list := range lists {
			visit(rawslice.Bytes(list))
		}
	}
	columns := func(list Columns) {
		for i := range list {
			visit(list[i].Data)
		}
	}
	edgeData := func(data *EdgeData) {
		visit(rawslice.Bytes(data.EdgeIDs))
		visit(rawslice.Bytes(data.Weights))
		visit(rawslice.Bytes(data.Mask))
		columns(data.Features)
	}
	for i := range b.NodeSets {
		set := &b.NodeSets[i]
		visit(rawslice.Bytes(set.IDs.Ints))
		visit(rawslice.Bytes(set.Rows))
		visit(set.Times.Data)
		visit(rawslice.Bytes(set.Weights))
		visit(rawslice.Bytes(set.Mask))
		visit(rawslice.Bytes(set.SeedMask))
		positions(set.SeedIndex, set.Unknown, set.Trees, set.NumSampled)
		columns(set.Features)
		columns(set.Labels)
		columns(set.SeedLabels)
	}
	for _, block := range b.Blocks {
		for i := range block {
			positions(block[i].Indptr, block[i].Indices)
			edgeData(&block[i].EdgeData)
		}
	}
	for i := range b.Subgraph {
		positions(b.Subgraph[i].Sources, b.Subgraph[i].Targets, b.Subgraph[i].NumSampled)
		edgeData(&b.Subgraph[i].EdgeData)
	}
	positions(b.Pairs.Positive, b.Pairs.Negative)
	visit(b.Pairs.Labels.Data)
	visit(rawslice.Bytes(b.InputIndex))
}
