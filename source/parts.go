package source

import (
	"context"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/workers"
)

// sharedWork is work that has been split by part.
type sharedWork interface {
	// share reports whether a part has any of the work, and whether it is at hand.
	share(part int) (some, atHand bool)
	doHere(ctx context.Context, part int) error
	doThere(ctx context.Context, part int) error
}

// atOnce sends all remote shares, does the others meanwhile, and then waits without a worker.
func (s *Source) atOnce(ctx context.Context, task *workers.Task, work sharedWork) error {
	var remote []int
	for part := range s.graph.Parts() {
		if some, atHand := work.share(part); some && !atHand {
			remote = append(remote, part)
		}
	}
	switch {
	case len(remote) == 0:
		return s.doAtHand(ctx, work)
	case s.role.Remote == nil:
		return fault.New(fault.Unavailable, "part %d: %w, and no peer is set", remote[0], graph.ErrNotAtHand)
	}
	s.rounds.Add(1)
	return task.Overlap(ctx, remote, work.doThere, func() error { return s.doAtHand(ctx, work) })
}

func (s *Source) doAtHand(ctx context.Context, work sharedWork) error {
	for part := range s.graph.Parts() {
		if some, atHand := work.share(part); some && atHand {
			if err := work.doHere(ctx, part); err != nil {
				return err
			}
		}
	}
	return nil
}
