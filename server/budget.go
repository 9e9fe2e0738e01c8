package server

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/workers"
)

// smallBytes is the largest result that is expected of a request in the small lane.
const smallBytes = 1 << 20

// budget divides the server's memory and workers. A request takes from the shares in one order:
// its body's, its result's, and then, on another server, a peer's body's and a peer's result's. It
// never waits for a share that it already holds some of, so no cycle of waits can form.
type budget struct {
	bodies, peerBodies share
	small, bulk, peers lane
	waiting            atomic.Int64 // requests in any queue
}

// lane is a share for results, with workers of its own.
type lane struct {
	share
	workers *workers.Pool
	batches *blocks.Pool
}

func newBudget(c *Config) (*budget, error) {
	b, unit := new(budget), int64(c.MemoryBudget)/32
	units := [...]int64{4, 2, 1, 16, 3} // the other six are for garbage
	for i, name := range [...]string{"bodies", "peer_bodies", "small", "bulk", "peers"} {
		b.shares()[i].name, b.shares()[i].size = name, units[i]*unit
	}
	// A batch is made only when none is idle, so the idle ones add little to the most ever in use.
	b.small.batches, b.bulk.batches = blocks.NewPool(b.small.size), blocks.NewPool(b.bulk.size)
	for _, l := range b.lanes() {
		var err error
		if l.workers, err = workers.New(c.Workers); err != nil {
			return b, err
		}
	}
	return b, nil
}

func (b *budget) shares() []*share {
	return []*share{&b.bodies, &b.peerBodies, &b.small.share, &b.bulk.share, &b.peers.share}
}

func (b *budget) lanes() []*lane { return []*lane{&b.small, &b.bulk, &b.peers} }

// largeBytes is the most that a request reserves before its size is known.
func (b *budget) largeBytes() int64 { return max(b.bulk.size/4, smallBytes) }

func (b *budget) close() (err error) {
	if b == nil {
		return nil
	}
	for _, l := range b.lanes() {
		if l.workers != nil {
			err = errors.Join(err, l.workers.Close(5*time.Second))
		}
	}
	return err
}

// queue returns the context of a wait for memory or a worker, which ends as overload unless served
// is called in time. The context stays good after that.
func (c *call) queue() (ctx context.Context, served func()) {
	ctx, cancel := context.WithCancelCause(c.ctx)
	s, started := c.server, time.Now()
	s.budget.waiting.Add(1)
	timer := time.AfterFunc(s.config.QueueWait, func() {
		cancel(fault.New(fault.Overloaded, "the server is too busy to start this request within %s; try again, "+
			"or raise --queue-wait, --workers or --memory-budget", s.config.QueueWait))
	})
	left := false
	return ctx, func() {
		if timer.Stop(); !left {
			left = true
			s.budget.waiting.Add(-1)
			c.spent[queueing] += time.Since(started)
		}
	}
}

// errRedo ends a task that turned out to need more memory than is free.
var errRedo = errors.New("the task must wait for more memory")

// work runs task on a worker, with memory for a result of about that many bytes, which stays
// reserved until the reply is sent. A task that learns the true size calls settle before it takes
// the memory, and returns any error of it at once; it may then be run again.
func (c *call) work(estimate int64, task func(ctx context.Context) error) error {
	// An estimate may be far too high, and a request past a limit should not wait long to hear so.
	c.needs = min(estimate, c.server.budget.largeBytes())
	for {
		switch b := c.server.budget; {
		case c.route.fromPeer:
			c.lane = &b.peers
		case c.needs <= min(smallBytes, b.small.size/8):
			c.lane = &b.small
		default:
			c.lane = &b.bulk
		}
		queued, served := c.queue()
		err := c.result.wait(queued, &c.lane.share, c.needs)
		if err == nil {
			err = c.lane.workers.Do(queued, &c.task, func() error {
				served()
				return fault.Guard(func() error { return task(queued) })
			})
		}
		if served(); !errors.Is(err, errRedo) {
			return err
		}
	}
}

// draw runs the sampling of a task, which must stop before it passes the edges that it is given:
// those that the reservation covers, up to limit. A task that meets hubs is run again as a large
// one, then with all the memory that results have, and is then refused.
func (c *call) draw(limit int, sample func(edges int) error) error {
	b := c.server.budget
	edges := int(min(max(c.needs, smallBytes)/bytesPerEdge, int64(limit)))
	err := c.timed(sampling, func() error { return sample(edges) })
	if edges == limit || !passesEdges(err) {
		return err
	}
	switch {
	case c.needs < b.largeBytes():
		c.needs = b.largeBytes()
	case c.needs < b.bulk.size:
		c.needs = b.bulk.size
	default:
		return fault.Bound{Name: "result_memory", Value: b.bulk.size, Setting: "--memory-budget"}.Passed(
			"the request needs more than %d edges, which take the %s that results have: half of --memory-budget; "+
				"ask for less, or raise that", edges, Size(b.bulk.size))
	}
	return errRedo
}

// passesEdges reports whether err is about this server's own limit on edges, and not a peer's.
func passesEdges(err error) bool {
	bound := fault.BoundOf(err)
	return bound.Name == "edges" && bound.Server == ""
}

// settle tells work the true size of a result.
func (c *call) settle(bytes int64) error {
	b := c.server.budget
	if bytes > b.bulk.size {
		return fault.Bound{Name: "result_memory", Value: b.bulk.size, Setting: "--memory-budget"}.Passed(
			"the result needs %s, but results have %s, which is half of --memory-budget; ask for less, or raise that",
			Size(bytes), Size(b.bulk.size))
	}
	if c.needs = bytes; c.lane == &b.small && bytes > min(4*smallBytes, b.small.size) || !c.result.resize(bytes) {
		return errRedo
	}
	return nil
}

// withRows runs read with room for a result of that many bytes.
func (c *call) withRows(bytes int64, read func(context.Context) error) error {
	if limit := int64(c.server.config.MaxBytes); bytes > limit {
		return fault.Exceeded("bytes", limit)
	}
	return c.work(bytes, func(ctx context.Context) error {
		if err := c.settle(bytes); err != nil {
			return err
		}
		return c.timed(gathering, func() error { return read(ctx) })
	})
}
