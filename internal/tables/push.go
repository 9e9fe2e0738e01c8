package tables

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/table"
)

// errForgotten marks the one conflict that a push to a sharded table can meet.
var errForgotten = errors.New("the push was not applied there")

func markForgotten(err error) error {
	if fault.CodeOf(err) == fault.Conflict {
		return fmt.Errorf("%w; %w", err, errForgotten)
	}
	return err
}

// pushTaker is the Remote of a client of a live graph.
type pushTaker interface {
	Push(context.Context, *table.Push) (table.Receipt, error)
}

// deliver checks a whole push, then hands each owner its rows.
func (c *Client) deliver(ctx context.Context, push *table.Push) (receipt table.Receipt, err error) {
	err = c.on(ctx, push.Table, func(ctx context.Context, t *Table) error {
		if push.IDs.Len() > c.maxRows {
			return fault.Exceeded("nodes", int64(c.maxRows))
		}
		if err := store.CheckPush(&t.Spec, push); err != nil {
			return err
		}
		if c.graph.Live() && t.Sync == nil { // only the servers know where the latest nodes are
			receipt, err = c.remote.(pushTaker).Push(ctx, push)
			return markForgotten(err)
		}
		byPart, removed, err := t.route(c.graph, push.IDs, nil, nil)
		if err != nil {
			return err
		}
		// A trainer on an earlier version cannot know of a removal, so its gradient is just left out.
		if len(removed) > 0 && push.Op != table.Gradient && push.Op != table.Delete {
			return t.errRemoved(push.IDs, removed[0])
		}
		parts := busyParts(byPart)
		if push.Op == table.Gradient || t.Sync != nil || len(parts) == 0 {
			parts = c.owners(t) // every part counts every step, with rows or without
		}
		call := store.Call{
			Verb: store.VerbPush, Table: t.Name, Tag: t.tag, Op: push.Op, Data: push.Rows.Data,
			Worker: push.Worker, Step: push.Step, Client: push.Client, Seq: push.Seq,
		}
		receipt, err = c.scatter(ctx, parts, byPart, call, t.RowBytes())
		if t.Sync == nil || push.Op != table.Gradient {
			err = markForgotten(err)
		}
		return err
	})
	return receipt, err
}

// scatter sends each of parts a call with its ids, and their rows in call.Data.
func (c *Client) scatter(ctx context.Context, parts []int, byPart []partIDs, whole store.Call, rowBytes int) (table.Receipt, error) {
	replies := make([]store.Reply, len(byPart))
	err := eachPart(parts, func(part int) error {
		call := store.ScatteredCall{Call: new(whole), Places: byPart[part].places, RowBytes: rowBytes}
		if call.IDs = byPart[part].keys; len(call.IDs) == 0 || len(call.Data) == 0 {
			call.Data, call.Places = nil, nil
		}
		return c.callPartWithRows(ctx, part, call, &replies[part])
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
