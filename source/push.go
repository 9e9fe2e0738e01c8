package source

import (
	"cmp"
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
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/table"
)

// pushes sends a source's pushes to each table one at a time, in the order issued. That, with
// the owner's memory of the last seq, applies each exactly once.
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

// send waits for a turn, unless waiting ends first, and delivers a push in this source's name.
// An error that nobody may be looking at is kept for Flush.
func (s *Source) send(ctx, waiting context.Context, t *turn, push table.Push, keepError bool) (receipt table.Receipt, err error) {
	p := &s.pushes
	if t.before.wait(waiting) != nil || waiting.Err() != nil {
		go p.leave(t)
		return receipt, context.Cause(waiting)
	}
	defer p.leave(t)
	if t.before != nil && t.before.stuck != nil {
		err = fault.New(fault.Unavailable, "not sent, since the push before it failed: %w", t.before.stuck)
	} else {
		push.Client, push.Seq = p.next()
		if receipt, err = s.deliver(ctx, &push); fault.CodeOf(err) == fault.Unavailable {
			t.stuck = err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if errors.Is(err, errForgotten) {
		p.client = ""
	}
	if err != nil && keepError {
		if p.failures++; len(p.failed) < 3 {
			p.failed = append(p.failed, fmt.Errorf("%s to %q: %w", push.Op, push.Table, err))
		}
	}
	return receipt, err
}

func (p *pushes) next() (client string, seq uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.seq++; p.client == "" {
		p.client = rand.Text()
	}
	return p.client, p.seq
}

// ClientID returns the id that this source's pushes carry, as [table.Change] shows it.
func (s *Source) ClientID() string {
	client, _ := s.pushes.next()
	return client
}

// Push changes rows, after this source's earlier pushes to the table, and returns once their
// owners have applied and stored the change. An invalid push changes nothing. One that a part has no
// room for, that fails on the way, or whose ctx ends, may have been applied by other parts; by each
// wholly or not at all.
func (s *Source) Push(ctx context.Context, push table.Push) (table.Receipt, error) {
	return run(ctx, s, func(ctx context.Context) (table.Receipt, error) {
		if push.Client != "" || push.Seq != 0 {
			return s.deliver(ctx, &push)
		}
		return s.send(ctx, ctx, s.pushes.join(s.fullName(push.Table)), push, false)
	})
}

// PushAsync is Push that copies what it is given and returns. ctx bounds only the wait for room
// under Options.MaxPendingBytes. Cancel withdraws a push that has not been sent yet. A failure
// also comes out of the next Flush or Close.
func (s *Source) PushAsync(ctx context.Context, push table.Push) *future.Future[table.Receipt] {
	if push.Client != "" || push.Seq != 0 {
		return future.Failed[table.Receipt](fault.Invalidf("a push with its own client and seq must be waited for; use Push"))
	}
	leave, err := s.pending.admit(ctx, int64(len(push.Rows.Data))+idBytes(push.IDs))
	if err != nil {
		return future.Failed[table.Receipt](err)
	}
	data := borrow(len(push.Rows.Data))
	copy(*data, push.Rows.Data)
	push.IDs, push.Rows = cloneIDs(push.IDs), blocks.Tensor{DType: push.Rows.DType, Shape: slices.Clone(push.Rows.Shape), Data: *data}
	t, detached := s.pushes.join(s.fullName(push.Table)), context.WithoutCancel(ctx)
	return future.Go(detached, func(waiting context.Context) (table.Receipt, error) {
		defer leave()
		defer buffers.Put(data)
		return s.send(detached, waiting, t, push, true)
	})
}

// Flush waits for the pushes issued before it, and reports the asynchronous ones that have failed
// since the last Flush.
func (s *Source) Flush(ctx context.Context) error {
	p := &s.pushes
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

// errForgotten marks the one conflict that a push to a sharded table can meet.
var errForgotten = errors.New("the push was not applied there")

// deliver checks a whole push, then hands each owner its share.
func (s *Source) deliver(ctx context.Context, push *table.Push) (table.Receipt, error) {
	return onTable(ctx, s, push.Table, func(ctx context.Context, t *tableRef) (table.Receipt, error) {
		if err := cmp.Or(s.checkRowCount(push.IDs.Len(), 0), store.CheckPush(&t.Spec, push)); err != nil {
			return table.Receipt{}, err
		}
		shares, err := t.route(s.graph.Parts(), push.IDs, nil, nil)
		if err != nil {
			return table.Receipt{}, err
		}
		parts := busyParts(shares)
		if push.Op == table.Gradient || t.Sync != nil || len(parts) == 0 {
			parts = s.owners(t) // every part counts every step, with rows or without
		}
		call := store.Call{
			Verb: store.VerbPush, Table: t.Name, Tag: t.tag, Op: push.Op, Data: push.Rows.Data,
			Worker: push.Worker, Step: push.Step, Client: push.Client, Seq: push.Seq,
		}
		receipt, err := s.scatter(ctx, parts, shares, call, t.RowBytes())
		if fault.CodeOf(err) == fault.Conflict && (t.Sync == nil || push.Op != table.Gradient) {
			err = fmt.Errorf("%w; %w", err, errForgotten)
		}
		return receipt, err
	})
}

// scatter sends each of parts a call with its share of the ids and of the rows in call.Data.
func (s *Source) scatter(ctx context.Context, parts []int, shares []share, whole store.Call, rowBytes int) (table.Receipt, error) {
	replies := make([]store.Reply, len(shares))
	err := eachPart(parts, func(part int) error {
		call := store.Share{Call: new(whole), Places: shares[part].places, RowBytes: rowBytes}
		if call.IDs = shares[part].keys; len(call.IDs) == 0 || len(call.Data) == 0 {
			call.Data, call.Places = nil, nil
		}
		return s.sendShare(ctx, part, call, &replies[part])
	})
	if err != nil {
		return table.Receipt{}, err
	}
	receipt := replies[parts[0]].Receipt
	for _, part := range parts {
		receipt.Repeated, receipt.Step = receipt.Repeated && replies[part].Repeated, max(receipt.Step, replies[part].Step)
	}
	return receipt, nil
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func borrow(size int) *[]byte {
	buffer := buffers.Get().(*[]byte)
	*buffer = rawslice.Resize(*buffer, size)
	return buffer
}
