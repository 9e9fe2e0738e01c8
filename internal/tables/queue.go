package tables

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/future"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/table"
)

// pushes sends a client's pushes to each table one at a time, in the order issued. That, with
// the owner's memory of the last seq, applies each exactly once. The rules are in docs/tables.md,
// and test/cases/pushes.json holds Go and Python to them.
type pushes struct {
	mu       sync.Mutex
	client   string
	seq      uint64
	tails    map[string]*turn // the last unfinished push to each table
	failures int              // of asynchronous pushes since the last Flush
	failed   []error          // the first few of those
}

// turn is one push's place in line.
type turn struct {
	table  string
	before *turn
	done   chan struct{}
	// stuck is set if no owner could be reached. It fails those already in line too, since each
	// would take as long to give up.
	stuck error
}

func (t *turn) wait(ctx context.Context) error {
	if t == nil {
		return nil
	}
	select {
	case <-t.done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (p *pushes) last(name string) *turn {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tails[name]
}

func (p *pushes) join(name string) *turn {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tails == nil {
		p.tails = map[string]*turn{}
	}
	t := &turn{table: name, before: p.tails[name], done: make(chan struct{})}
	p.tails[name] = t
	return t
}

// leave lets the next push go, once the one before has ended.
func (p *pushes) leave(t *turn) {
	if t.before != nil {
		if <-t.before.done; t.stuck == nil {
			t.stuck = t.before.stuck
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if t.before = nil; p.tails[t.table] == t {
		delete(p.tails, t.table)
	}
	close(t.done)
}

// send waits for a turn, unless waiting ends first, and delivers a push in this client's name.
// An error that nobody may be looking at is kept for Flush.
func (c *Client) send(ctx, waiting context.Context, t *turn, push table.Push, keepError bool) (receipt table.Receipt, err error) {
	p := &c.pushes
	withdrawn := t.before.wait(waiting) != nil || waiting.Err() != nil
	switch {
	case withdrawn:
		err = context.Cause(waiting)
	case t.before != nil && t.before.stuck != nil:
		err = fault.New(fault.Unavailable, "not sent, since the push before it failed: %w", t.before.stuck)
	default:
		push.Client, push.Seq = p.next()
		receipt, err = c.deliver(ctx, &push)
		if fault.CodeOf(err) == fault.Unavailable && ctx.Err() == nil { // a caller's own deadline says nothing of the owner
			t.stuck = err
		} else if errors.Is(err, errForgotten) {
			p.rename()
		}
	}
	if err != nil && keepError {
		p.keep(&push, err)
	}
	if withdrawn {
		go p.leave(t)
	} else {
		p.leave(t)
	}
	return receipt, err
}

// keep notes a failure for the next Flush.
func (p *pushes) keep(push *table.Push, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failures++; len(p.failed) < 3 {
		p.failed = append(p.failed, fmt.Errorf("%s to %q: %w", push.Op, push.Table, err))
	}
}

// rename gives the pushes that have not been sent a new client id.
func (p *pushes) rename() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.client = ""
}

func (p *pushes) next() (client string, seq uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.seq++; p.client == "" {
		p.client = rand.Text()
	}
	return p.client, p.seq
}

// ClientID returns the id that this client's pushes carry.
func (c *Client) ClientID() string {
	client, _ := c.pushes.next()
	return client
}

// Push changes rows, after this client's earlier pushes to the table.
func (c *Client) Push(ctx context.Context, push table.Push) (receipt table.Receipt, err error) {
	if push.Client != "" || push.Seq != 0 {
		return c.deliver(ctx, &push)
	}
	return c.send(ctx, ctx, c.pushes.join(c.FullName(push.Table)), push, false)
}

// PushAsync waits in admit for room, and copies a push. It frees the room once the push has ended.
func (c *Client) PushAsync(ctx context.Context, push table.Push, admit func() (leave func(), err error)) *future.Future[table.Receipt] {
	leave, err := admit()
	if err == nil && (push.Client != "" || push.Seq != 0) {
		leave()
		err = fault.Invalidf("a push with its own client and seq must be waited for; use Push")
	}
	if err != nil {
		c.pushes.keep(&push, err)
		return future.Failed[table.Receipt](err)
	}
	data := borrow(len(push.Rows.Data))
	copy(*data, push.Rows.Data)
	push.IDs, push.Rows = blocks.IDs{Ints: slices.Clone(push.IDs.Ints), Text: slices.Clone(push.IDs.Text)}, blocks.Tensor{DType: push.Rows.DType, Shape: slices.Clone(push.Rows.Shape), Data: *data}
	t, detached := c.pushes.join(c.FullName(push.Table)), context.WithoutCancel(ctx)
	return future.Go(detached, func(waiting context.Context) (table.Receipt, error) {
		defer leave()
		defer buffers.Put(data)
		return c.send(detached, waiting, t, push, true)
	})
}

// Flush waits for the pushes issued before it, and reports the asynchronous ones that have failed
// since the last Flush.
func (c *Client) Flush(ctx context.Context) error {
	p := &c.pushes
	p.mu.Lock()
	tails := slices.Collect(maps.Values(p.tails))
	p.mu.Unlock()
	for _, t := range tails {
		if err := t.wait(ctx); err != nil {
			return err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	failures, failed := p.failures, errors.Join(p.failed...)
	if p.failures, p.failed = 0, nil; failures == 0 {
		return nil
	}
	return fmt.Errorf("%d of the asynchronous pushes failed: %w", failures, failed)
}
