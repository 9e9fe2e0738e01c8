package source

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/table"
)

// pollWait is the longest that one request waits at an owner, for a change or a step.
const pollWait = 2 * time.Second

// Changes returns a table's changes after a cursor, waiting up to wait for the first, and the
// cursor to go on from. The empty cursor stands for now, and is answered at once. The changes of
// one part come in order.
func (s *Source) Changes(ctx context.Context, name, cursor string, wait time.Duration) (changes []table.Change, next string, err error) {
	next, err = onTable(ctx, s, name, func(ctx context.Context, t *tableRef) (string, error) {
		parts := s.owners(t)
		cursors, err := parseCursor(cursor, len(parts))
		if err != nil {
			return "", err
		}
		// The first round does not wait, so that a busy part cannot keep a slower one unheard.
		deadline := time.Now().Add(wait)
		for wait := time.Duration(0); ; {
			if changes, err = s.poll(ctx, t, parts, cursors, wait); err != nil {
				return "", err
			}
			if wait = min(time.Until(deadline), pollWait); len(changes) > 0 || wait <= 0 || cursor == "" {
				return formatCursor(cursors), nil
			}
		}
	})
	return changes, next, err
}

// poll asks every part for changes and moves its cursor. The first with news ends the others' wait.
func (s *Source) poll(ctx context.Context, t *tableRef, parts []int, cursors []store.Cursor, wait time.Duration) (changes []table.Change, err error) {
	polling, enough := context.WithCancel(ctx)
	defer enough()
	replies := make([]store.Reply, len(parts))
	err = eachPart(parts, func(part int) error {
		reply := &replies[part]
		err := s.callPart(polling, part, &store.Call{Verb: store.VerbChanges, Table: t.Name, Tag: t.tag, Cursor: cursors[part], Wait: wait}, reply)
		if err != nil && polling.Err() != nil {
			*reply = store.Reply{Cursor: cursors[part]}
			return nil
		}
		if err != nil || wait > 0 && reply.Cursor != cursors[part] {
			enough()
		}
		return err
	})
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return nil, err
	}
	for part, reply := range replies {
		if cursors[part] = reply.Cursor; reply.Lost {
			changes = append(changes, table.Change{Lost: true})
		}
		for _, run := range reply.Runs {
			if run.Count < 0 || run.Count > len(reply.IDs) {
				return nil, fault.New(fault.Corrupt, "the changes of table %q on part %d are malformed", t.Name, part)
			}
			changes = append(changes, table.Change{Op: run.Op, Client: run.Client, IDs: t.idsOf(reply.IDs[:run.Count:run.Count])})
			reply.IDs = reply.IDs[run.Count:]
		}
	}
	return changes, nil
}

const cursorFormat = "%x.%d"

func formatCursor(cursors []store.Cursor) string {
	fields := make([]string, len(cursors))
	for i, c := range cursors {
		fields[i] = fmt.Sprintf(cursorFormat, c.Life, c.At)
	}
	return strings.Join(fields, "_")
}

func parseCursor(text string, parts int) ([]store.Cursor, error) {
	cursors := make([]store.Cursor, parts)
	for i, field := range strings.SplitN(text, "_", parts) {
		_, _ = fmt.Sscanf(field, cursorFormat, &cursors[i].Life, &cursors[i].At) // checked by the way back
	}
	if text != "" && text != formatCursor(cursors) {
		return nil, fault.Invalidf("cursor %.80q is not one of this table; leave it out to start from now", text)
	}
	return cursors, nil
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
