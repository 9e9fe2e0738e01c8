package loader

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/sample/compiled"
	"example.com/hopfeed/internal/sample/disk"
	"example.com/hopfeed/internal/sample/plan"
	"example.com/hopfeed/source"
)

// maxEarly bounds how many batches may overtake a slow one, since every position lists them.
const maxEarly = 1024

// Epoch is one pass over a rank's seeds.
type Epoch struct {
	// C delivers the batches, and is closed after the last one or at an error; then call Err.
	// The receiver owns each batch, and releases it or leaves it to the garbage collector.
	C <-chan *blocks.Batch

	loader   *Loader
	out      chan *blocks.Batch
	ctx      context.Context
	cancel   context.CancelCauseFunc
	from     blocks.Position
	schedule *schedule
	request  *compiled.Request
	ahead    *disk.Lookahead // nil unless rows come from a disk
	wake     chan struct{}   // the window has changed
	jobs     sync.WaitGroup

	err     error
	ended   chan struct{} // err is set
	drained chan struct{} // no job of this epoch or an earlier one is left
}

func newEpoch(ctx context.Context, l *Loader, from blocks.Position) *Epoch {
	from.Done = slices.Compact(slices.Sorted(slices.Values(from.Done)))
	e := &Epoch{
		loader: l, from: from, out: make(chan *blocks.Batch),
		wake: make(chan struct{}, 1), ended: make(chan struct{}), drained: make(chan struct{}),
	}
	e.C = e.out
	e.ctx, e.cancel = context.WithCancelCause(ctx)
	return e
}

// Err returns what cut the epoch short. It is nil while the epoch runs, and if it ran to its end.
func (e *Epoch) Err() error {
	select {
	case <-e.ended:
		return e.err
	default:
		return nil
	}
}

// Stop ends the epoch early and frees what was prefetched. After a break, starting another epoch
// or closing the loader does the same.
func (e *Epoch) Stop() { e.cancel(ErrStopped) }

// All returns the batches of C as an iterator. An error comes last, with a nil batch. A break
// stops the epoch.
func (e *Epoch) All() iter.Seq2[*blocks.Batch, error] {
	return func(yield func(*blocks.Batch, error) bool) {
		defer e.Stop()
		for batch := range e.C {
			if !yield(batch, nil) {
				return
			}
			e.loader.meter.consumerIsBusy()
		}
		if e.err != nil {
			yield(nil, e.err)
		}
	}
}

func (e *Epoch) run(previous *Epoch) {
	defer close(e.drained)
	e.err = e.deliverAll(previous)
	close(e.ended)
	close(e.out)

	e.Stop()
	if previous != nil {
		<-previous.drained
	}
	e.jobs.Wait()
	e.ahead.Stop()
	for _, j := range e.loader.window.clear() {
		j.batch.Release()
	}
}

func (e *Epoch) deliverAll(previous *Epoch) error {
	l, at := e.loader, e.from
	s, err := l.pin(e.ctx, at)
	if err != nil {
		return fmt.Errorf("epoch %d: %w", at.Epoch, err)
	}
	e.schedule = s
	if err := s.checkPosition(at); err != nil {
		return err
	}
	if previous != nil {
		if err := await(e.ctx, previous.drained); err != nil {
			return err
		}
	}
	if e.ctx.Err() != nil {
		return context.Cause(e.ctx)
	}
	if err := l.warmCache(e.ctx, s); err != nil {
		return fmt.Errorf("fill the cache: %w", err)
	}
	if e.request, err = s.compile(e.ctx); err != nil {
		return fmt.Errorf("epoch %d: %w", at.Epoch, err)
	}
	l.warn(e.ctx, s)
	e.ahead = disk.NewLookahead(e.ctx, e.future(), s.Len())
	l.window.open(at, s.Len())
	l.meter.start()
	for at.Batch < s.Len() {
		for len(at.Done) < maxEarly && l.window.admit() || l.window.admitOldest() {
			e.launch()
		}
		j := l.window.ready(l.options.Unordered)
		switch {
		case e.ctx.Err() != nil:
			return context.Cause(e.ctx)
		case j == nil:
			_ = await(e.ctx, e.wake) // the next turn sees a cancellation
		case j.err != nil:
			return fmt.Errorf("epoch %d, batch %d: %w", at.Epoch, j.timeline.Batch, j.err)
		default:
			if next := advance(at, j.timeline.Batch); e.offer(j, next) {
				at = next
			}
		}
	}
	return nil
}

// future returns the epoch's steps for reading their rows ahead, or nil if none come from a disk.
func (e *Epoch) future() disk.Future {
	s := e.schedule
	src, ok := s.source.(interface {
		Future(context.Context, *source.Request, *plan.Plan, int, func(context.Context, *source.Request, *blocks.Batch) error) disk.Future
	})
	if !ok || s.Len() == 0 {
		return nil
	}
	request, _ := s.firstRequest() // newSchedule has made it once
	request.Call().Request = e.request
	return src.Future(e.ctx, &request, s.Plan, e.from.Epoch, s.source.Expand)
}

// offer waits for the consumer to take a batch, and gives up when anything else needs attention.
func (e *Epoch) offer(j *job, next blocks.Position) (taken bool) {
	l := e.loader
	j.batch.Next = e.schedule.position(next)
	busyUntil, awaited := l.meter.lastBusy(), false
	select {
	case e.out <- j.batch:
		awaited = !j.offered
	default:
		j.offered = true
		select {
		case e.out <- j.batch:
		case <-e.wake:
			return false
		case <-e.ctx.Done():
			return false
		}
	}
	l.meter.delivered(j, busyUntil, awaited, l.window.remove(j))
	if l.options.Trace != nil {
		l.options.Trace(j.timeline)
	}
	j.batch, j.epoch = nil, nil
	l.idleJobs = append(l.idleJobs, j)
	return true
}

func (e *Epoch) notify() {
	select {
	case e.wake <- struct{}{}:
	default:
	}
}
