package source

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"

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
	for part := range s.graph.Parts() {
		if some, atHand := work.share(part); some && !atHand {
			if s.role.Remote == nil {
				return fault.New(fault.Unavailable, "part %d: %w, and no peer is set", part, graph.ErrNotAtHand)
			}
			return s.withPeers(ctx, task, work)
		}
	}
	return s.doAtHand(ctx, work)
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

func (s *Source) withPeers(ctx context.Context, task *workers.Task, work sharedWork) error {
	s.rounds.Add(1)
	peerCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	peers, peerCtx := errgroup.WithContext(peerCtx)
	for part := range s.graph.Parts() {
		if some, atHand := work.share(part); some && !atHand {
			peers.Go(func() error { return work.doThere(peerCtx, part) })
		}
	}
	// Whatever happens here, the peers must be done with the buffers before this returns.
	err := s.reading(func() error { return s.doAtHand(ctx, work) })
	if err != nil {
		cancel()
	}
	return cmp.Or(err, task.Away(peers.Wait))
}
