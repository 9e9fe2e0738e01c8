package admission

import (
	"context"
	"errors"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/bytesize"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/workers"
)

// freeBytes of a body lie outside the budget, so a small request never queues behind uploads.
const freeBytes = 64 << 10

// Ticket is what one request holds of a budget, until Release.
type Ticket struct {
	Budget *Budget
	Task   *workers.Task
	// FromPeer marks a request that another server waits on while it holds memory. It has memory
	// and workers of its own, and must not itself wait on another server.
	FromPeer bool
	Queued   time.Duration // so far

	body, result reservation
	lane         *Lane // set by Work
	needs        int64 // bytes of result
}

// Release gives back the memory.
func (t *Ticket) Release() {
	t.body.resize(0)
	t.result.resize(0)
}

// queue starts a wait for memory or a worker. The context ends with an overload error unless served
// is called within --queue-wait.
func (t *Ticket) queue(ctx context.Context) (queued context.Context, served func()) {
	queued, cancel := context.WithCancelCause(ctx)
	b, started := t.Budget, time.Now()
	b.Waiting.Add(1)
	timer := time.AfterFunc(b.queueWait, func() {
		cancel(fault.Bound{Name: "queue_milliseconds", Value: b.queueWait.Milliseconds(), Setting: "--queue-wait"}.As(fault.Overloaded, "the server is too busy to start this request within %s; try again, "+
			"or raise --queue-wait, --workers or --memory-budget", b.queueWait))
	})
	left := false
	return queued, func() {
		if timer.Stop(); !left {
			left = true
			b.Waiting.Add(-1)
			t.Queued += time.Since(started)
		}
	}
}

// Body waits for the memory that a body of that size will take, at factor bytes for each of its
// own. Tell take of the memory as it is allocated: it refuses what does not fit after all, and
// everything once ctx has ended.
func (t *Ticket) Body(ctx context.Context, size, factor int64) (take func(bytes int64) error, err error) {
	from := &t.Budget.Bodies
	if t.FromPeer {
		from = &t.Budget.PeerBodies
	}
	if t.body.from = from; factor*size > freeBytes {
		queued, served := t.queue(ctx)
		err = t.body.wait(queued, from, factor*size)
		served()
	}
	var taken int64
	return func(bytes int64) error {
		switch taken += bytes; {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case taken <= t.body.bytes+freeBytes:
			return nil
		case taken > max(from.Size, 2*size):
			return fault.Bound{Name: "body_memory", Value: from.Size, Setting: "--memory-budget"}.Passed(
				"the request takes more than %s of memory; send less, or raise --memory-budget", bytesize.Size(from.Size))
		case !t.body.resize(taken):
			return fault.New(fault.Overloaded, "other requests' bodies have taken the memory; try again, or raise --memory-budget")
		default:
			return nil
		}
	}, err
}

// errRedo ends a piece of work that turned out to need more memory than is free.
var errRedo = errors.New("the work must wait for more memory")

// Work runs work on a worker, with memory for a result of about that many bytes. Work that learns
// the true size calls Settle before it allocates, and returns any error of Settle or Draw at once;
// it may then be run again.
func (t *Ticket) Work(ctx context.Context, estimate int64, work func(ctx context.Context) error) error {
	// The first reservation is capped: an estimate may be far too high, and a request that will be
	// refused should not wait long for that.
	b := t.Budget
	t.needs = min(estimate, b.largeBytes())
	for {
		switch {
		case t.FromPeer:
			t.lane = &b.Peers
		case t.needs <= min(SmallBytes, b.Small.Size/8):
			t.lane = &b.Small
		default:
			t.lane = &b.Bulk
		}
		queued, served := t.queue(ctx)
		err := t.result.wait(queued, &t.lane.Quota, t.needs)
		if err == nil {
			err = t.lane.workers.Do(queued, t.Task, func() error {
				served()
				return fault.Guard(func() error { return work(queued) })
			})
		}
		if served(); !errors.Is(err, errRedo) {
			return err
		}
	}
}

// WorkExactly is Work for a result whose size is known.
func (t *Ticket) WorkExactly(ctx context.Context, bytes int64, work func(ctx context.Context) error) error {
	return t.Work(ctx, bytes, func(ctx context.Context) error {
		if err := t.Settle(bytes); err != nil {
			return err
		}
		return work(ctx)
	})
}

// Draw runs the sampling within Work. It gives sample the number of edges that the reservation covers,
// up to limit, and sample must stop before it passes them. A request that does is run again with a
// quarter of the bulk lane, then with all of it, and is then refused.
func (t *Ticket) Draw(limit int, sample func(edges int) error) error {
	b := t.Budget
	edges := int(min(max(t.needs, SmallBytes)/BytesPerEdge, int64(limit)))
	switch err := sample(edges); {
	case edges == limit || !PassesEdges(err):
		return err
	case t.needs < b.largeBytes():
		t.needs = b.largeBytes()
	case t.needs < b.Bulk.Size:
		t.needs = b.Bulk.Size
	default:
		return b.tooLarge("the request needs more than %d edges", edges)
	}
	return errRedo
}

// PassesEdges reports whether err is about this server's own limit on edges, and not a peer's.
func PassesEdges(err error) bool {
	bound := fault.BoundOf(err)
	return bound.Name == "edges" && bound.Server == ""
}

// Settle tells Work the true size of a result.
func (t *Ticket) Settle(bytes int64) error {
	b := t.Budget
	if bytes > b.Bulk.Size {
		return b.tooLarge("the result needs %s", bytesize.Size(bytes))
	}
	if t.needs = bytes; t.lane == &b.Small && bytes > min(4*SmallBytes, b.Small.Size) || !t.result.resize(bytes) {
		return errRedo
	}
	return nil
}

// Grow is Settle for a result that has reached that many bytes and is still growing.
func (t *Ticket) Grow(bytes int64) error {
	if bytes <= t.needs {
		return nil
	}
	return t.Settle(max(bytes, min(2*bytes, t.Budget.Bulk.Size))) // doubling keeps the reruns few
}

func (b *Budget) tooLarge(format string, need any) error {
	return fault.Bound{Name: "result_memory", Value: b.Bulk.Size, Setting: "--memory-budget"}.Passed(
		format+", but results have %s, which is half of --memory-budget; ask for less, or raise that", need, bytesize.Size(b.Bulk.Size))
}

// Small reports whether Work has run in the lane of small requests.
func (t *Ticket) Small() bool { return t.lane == &t.Budget.Small }

// Batch returns an empty batch of the lane in which Work runs.
func (t *Ticket) Batch() *blocks.Batch { return t.lane.batches.Get() }

// Discard recycles a batch that failed, unless it may have grown too large for its lane.
func (t *Ticket) Discard(batch *blocks.Batch) {
	if !t.Small() {
		batch.Release()
	}
}
