// Package admission decides when a server starts a request: once there is memory for its body and
// its result, and a worker. Small requests, large ones and those of peers wait in separate lanes,
// so a bulk job does not starve an inference service, and servers cannot deadlock on each other.
package admission

import (
	"errors"
	"sync/atomic"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/workers"
)

// SmallBytes is the largest result that is expected of a request in the small lane.
const SmallBytes = 1 << 20

// Budget divides a server's memory and workers. A request takes memory in one order: for its body,
// for its result, and then, on another server, for a peer's body and a peer's result. It never
// waits for a quota of which it already holds some, so no cycle of waits can form.
type Budget struct {
	Bodies, PeerBodies Quota
	Small, Bulk, Peers Lane
	Waiting            atomic.Int64 // requests in any queue

	queueWait time.Duration
}

// Lane is memory for results, with workers of its own.
type Lane struct {
	Quota
	workers *workers.Pool
	batches *blocks.Pool
}

// New divides bytes among the lanes, and gives each that many workers. A request that has waited
// for queueWait is refused as overload.
func New(bytes int64, workersPerLane int, queueWait time.Duration) (b *Budget, err error) {
	b = &Budget{queueWait: queueWait}
	units := [...]int64{4, 2, 1, 16, 3} // of 32; the other six are for garbage
	for i, name := range [...]string{"bodies", "peer_bodies", "small", "bulk", "peers"} {
		b.Quotas()[i].Name, b.Quotas()[i].Size = name, units[i]*(bytes/32)
	}
	// Idle batches need no quota of their own, since a batch is made only when none is idle.
	b.Small.batches, b.Bulk.batches = blocks.NewPool(b.Small.Size), blocks.NewPool(b.Bulk.Size)
	for _, lane := range b.lanes() {
		if lane.workers, err = workers.New(workersPerLane); err != nil {
			return nil, errors.Join(err, b.Close())
		}
	}
	return b, nil
}

// Quotas lists the divisions of the memory.
func (b *Budget) Quotas() []*Quota {
	return []*Quota{&b.Bodies, &b.PeerBodies, &b.Small.Quota, &b.Bulk.Quota, &b.Peers.Quota}
}

func (b *Budget) lanes() []*Lane { return []*Lane{&b.Small, &b.Bulk, &b.Peers} }

// largeBytes is the most that a request reserves before its size is known.
func (b *Budget) largeBytes() int64 { return max(b.Bulk.Size/4, SmallBytes) }

// Close stops the workers. A nil budget has none.
func (b *Budget) Close() (err error) {
	if b == nil {
		return nil
	}
	for _, lane := range b.lanes() {
		if lane.workers != nil {
			err = errors.Join(err, lane.workers.Close(5*time.Second))
		}
	}
	return err
}
