package workers

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"

	"example.com/hopfeed/internal/base/fault"
)

// Overlap calls there for all parts at once, runs here meanwhile, and then waits without the task's
// worker. Even after a fault in a mapped file, every call has ended when it returns.
func (t *Task) Overlap(ctx context.Context, parts []int, there func(ctx context.Context, part int) error, here func() error) error {
	cancelable, cancel := context.WithCancel(ctx)
	defer cancel()
	calls, callCtx := errgroup.WithContext(cancelable)
	for _, part := range parts {
		calls.Go(func() error { return there(callCtx, part) })
	}
	err := fault.Reading(here)
	if err != nil {
		cancel()
	}
	return cmp.Or(err, t.Away(calls.Wait))
}
