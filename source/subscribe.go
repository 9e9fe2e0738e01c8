package source

import (
	"context"
	"time"

	"example.com/hopfeed/table"
)

// Changes returns a table's changes after a cursor, waiting up to wait for the first, and the
// cursor to go on from. The empty cursor stands for now, and is answered at once. The changes of
// one part come in order.
func (s *Source) Changes(ctx context.Context, name, cursor string, wait time.Duration) (changes []table.Change, next string, err error) {
	return s.tables.Changes(ctx, name, cursor, wait)
}

// Subscription is a stream of a table's changes.
type Subscription struct {
	// C has the changes, and is closed when the subscription ends. A receiver that falls too far
	// behind gets one with Lost set; it never holds up a writer.
	C <-chan table.Change

	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

// Subscribe follows every change to a table from its return on, until ctx ends, the subscription
// or the source is closed, or the table is dropped or cannot be reached.
func (s *Source) Subscribe(ctx context.Context, name string) (*Subscription, error) {
	_, cursor, err := s.Changes(ctx, name, "", 0)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	out := make(chan table.Change)
	sub := &Subscription{C: out, cancel: cancel, done: make(chan struct{})}
	follow := func(ctx context.Context) (none struct{}, err error) {
		for err == nil {
			var changes []table.Change
			changes, cursor, err = s.Changes(ctx, name, cursor, time.Hour)
			for _, change := range changes {
				select {
				case out <- change:
				case <-ctx.Done():
					return none, context.Cause(ctx)
				}
			}
		}
		return none, err
	}
	go func() {
		_, sub.err = run(ctx, s, follow)
		cancel()
		close(sub.done)
		close(out)
	}()
	return sub, nil
}

// Err returns why the subscription ended, or nil while it runs.
func (s *Subscription) Err() error {
	select {
	case <-s.done:
		return s.err
	default:
		return nil
	}
}

// Close ends the subscription and waits for that.
func (s *Subscription) Close() {
	s.cancel()
	<-s.done
}
