package source

import (
	"context"
	"slices"
	"sync"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/sample/compiled"
	"example.com/hopfeed/internal/sample/disk"
	"example.com/hopfeed/internal/sample/plan"
	"example.com/hopfeed/internal/sample/rows"
)

const (
	// trialSteps are announced before concluding that the servers keep a request's rows in memory.
	trialSteps = 3
	// forgetWait bounds the wait for servers to drop a stream's rows. They do so later by themselves.
	forgetWait = time.Second
)

// Future is for packages loader and server. Its types are internal, so other programs cannot use
// it, and it may change.
//
// It returns the steps of an epoch as something to announce, or nil if none of the request's rows
// come from a disk. The request is that of any step; it is copied, but its slices are kept.
func (s *Source) Future(ctx context.Context, request *Request, steps *plan.Plan, epoch int, expand func(context.Context, *Request, *blocks.Batch) error) disk.Future {
	if s.follows() || !s.readers.disk.Overflows() && len(s.partsOnRemoteDisks(false)) == 0 {
		return nil
	}
	c, err := s.Compile(ctx, request)
	if err != nil || !s.readsDisk(c) {
		return nil // the first batch reports the error
	}
	f := &epochFuture{source: s, request: *request, compiled: c, steps: steps, epoch: epoch, expand: expand}
	f.request.call = compiled.Call{Request: request.call.Request, MaxEdges: request.call.MaxEdges}
	return f
}

// readsDisk reports whether some of a request's rows may come from a disk, here or on a server.
func (s *Source) readsDisk(c *compiled.Request) bool {
	columns := slices.Concat(c.Features, c.Labels, c.EdgeFeatures)
	return len(columns) > 0 && (s.readers.disk.Use(columns...) || len(s.partsOnRemoteDisks(false)) > 0)
}

// partsOnRemoteDisks returns the parts whose servers may read rows from disk.
func (s *Source) partsOnRemoteDisks(alsoAtHand bool) (parts []int) {
	for part := 0; s.role.Remote != nil && part < s.graph.Parts(); part++ {
		if (alsoAtHand || !s.graph.HoldsRows(part)) && s.role.Remote.OnDisk(part) {
			parts = append(parts, part)
		}
	}
	return parts
}

// epochFuture samples a step a first time, only to learn its rows. Keeping the batches of a window
// instead would take memory from the rows. One goroutine uses it at a time.
type epochFuture struct {
	source   *Source
	request  Request
	compiled *compiled.Request
	steps    *plan.Plan
	epoch    int
	expand   func(context.Context, *Request, *blocks.Batch) error

	step      plan.Step
	announced int        // steps
	usage     disk.Meter // of those
}

// rehearsals are batches that never get rows.
var rehearsals = sync.Pool{New: func() any { return new(blocks.Batch) }}

func (f *epochFuture) Announce(ctx context.Context, turn disk.Turn) error {
	if f.announced >= trialSteps && f.usage.Total().Rows == 0 {
		return nil
	}
	s, batch := f.source, rehearsals.Get().(*blocks.Batch)
	defer rehearsals.Put(batch)
	err := fault.Guard(func() error {
		return s.guard(ctx, func(ctx context.Context) error {
			if err := f.steps.Step(f.epoch, int(turn.Step), &f.step); err != nil {
				return err
			}
			request := f.request
			request.Seeds, request.RNGSeed = f.step.Seeds, f.step.RNGSeed
			if err := f.expand(ctx, &request, batch); err != nil {
				return err
			}
			return s.eachWanted(ctx, nil, f.compiled, batch, func(ask rows.Ask, _ *blocks.Columns) error {
				ask.Usage = &f.usage
				return rows.Announce(ctx, s.graph, &s.chain, ask, &turn)
			})
		})
	})
	if err == nil {
		f.announced++
	}
	return err
}

func (f *epochFuture) Forget(turn disk.Turn) {
	s := f.source
	s.readers.disk.Forget(turn)
	ctx, cancel := context.WithTimeout(s.life, forgetWait)
	defer cancel()
	var calls sync.WaitGroup
	for _, part := range s.partsOnRemoteDisks(s.readers.peers.Defers != nil) {
		calls.Go(func() {
			_, _ = s.role.Remote.Announce(ctx, &rows.Announcement{PartAsk: rows.PartAsk{Part: part}, Turn: turn})
		})
	}
	calls.Wait()
}
