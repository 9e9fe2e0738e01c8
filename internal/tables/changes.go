package tables

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/table"
)

// pollWait is the longest that one request waits at an owner, for a change or a step.
const pollWait = 2 * time.Second

// Changes returns a table's changes after a cursor, and the cursor to go on from.
func (c *Client) Changes(ctx context.Context, name, cursor string, wait time.Duration) (changes []table.Change, next string, err error) {
	err = c.on(ctx, name, func(ctx context.Context, t *Table) error {
		parts := c.owners(t)
		cursors, err := parseCursor(cursor, len(parts))
		if err != nil {
			return err
		}
		// The first round does not wait, so that a busy part cannot keep a slower one unheard.
		deadline := time.Now().Add(wait)
		for wait := time.Duration(0); ; {
			if changes, err = c.poll(ctx, t, parts, cursors, wait); err != nil {
				return err
			}
			if wait = min(time.Until(deadline), pollWait); len(changes) > 0 || wait <= 0 || cursor == "" {
				next = formatCursor(cursors)
				return nil
			}
		}
	})
	return changes, next, err
}

// poll asks every part for changes and moves its cursor. The first with news ends the others' wait.
func (c *Client) poll(ctx context.Context, t *Table, parts []int, cursors []store.Cursor, wait time.Duration) (changes []table.Change, err error) {
	polling, enough := context.WithCancel(ctx)
	defer enough()
	replies := make([]store.Reply, len(parts))
	err = eachPart(parts, func(part int) error {
		reply := &replies[part]
		err := c.callPart(polling, part, &store.Call{Verb: store.VerbChanges, Table: t.Name, Tag: t.tag, Cursor: cursors[part], Wait: wait}, reply)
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
			if keys := reply.IDs[:run.Count:run.Count]; slices.ContainsFunc(keys, t.isLater) {
				changes = append(changes, table.Change{Lost: true})
			} else {
				changes = append(changes, table.Change{Op: run.Op, Client: run.Client, IDs: t.idsOf(keys)})
			}
			reply.IDs = reply.IDs[run.Count:]
		}
	}
	return changes, nil
}

const cursorFormat = "%x.%d"

func formatCursor(cursors []store.Cursor) string {
	fields := make([]string, len(cursors))
	for i, cursor := range cursors {
		fields[i] = fmt.Sprintf(cursorFormat, cursor.Life, cursor.At)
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
