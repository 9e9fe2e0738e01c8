package tables

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/table"
)

// Read asks for rows of a table or a mutable column.
type Read struct {
	Table *Table // nil for a mutable column
	Name  string // the full name of that column
	IDs   blocks.IDs
	Rows  []uint32 // of each id in the graph, if known, to spare the search
	// Places lists, in ascending order, which of the ids to read; nil for all.
	Places []uint32
	Into   []byte // has room for a row per id
	// RefuseRemoved makes a removed node an error, whose row is otherwise zeros.
	RefuseRemoved bool
}

// Read writes rows to their places, after this client's earlier pushes to the table. It returns
// how many came over the network.
func (c *Client) Read(ctx context.Context, read Read) (remote int, err error) {
	t, tag := read.Table, uint64(0)
	if t != nil {
		tag = t.tag
	} else if t, err = c.find(ctx, read.Name); err != nil {
		return 0, err
	}
	if last := c.pushes.last(t.Name); last != nil {
		if err := c.task.Away(func() error { return last.wait(ctx) }); err != nil {
			return 0, err
		}
	}
	if err := c.fillExtra(t, &read); err != nil {
		return 0, err
	}
	if len(read.Places) == read.IDs.Len() {
		read.Places = nil
	}
	byPart, removed, err := t.route(c.graph, read.IDs, read.Rows, read.Places)
	if err != nil {
		return 0, err
	}
	for _, place := range removed {
		if read.RefuseRemoved {
			return 0, t.errRemoved(read.IDs, place)
		}
		clear(read.Into[int(place)*t.RowBytes():][:t.RowBytes()])
	}
	pull := func(part int) error {
		call := store.Call{Verb: store.VerbPull, Table: t.Name, Tag: tag, IDs: byPart[part].keys}
		return c.callPartWithRows(ctx, part, store.ScatteredCall{Call: &call, RowBytes: t.RowBytes()}, &store.Reply{Data: read.Into, Places: byPart[part].places})
	}
	parts := busyParts(byPart)
	for _, part := range parts {
		if c.stores[part] == nil {
			remote += len(byPart[part].keys)
		}
	}
	if remote > 0 {
		return remote, c.task.Away(func() error { return eachPart(parts, pull) })
	}
	for i := 0; i < len(parts) && err == nil; i++ {
		err = pull(parts[i])
	}
	return 0, err
}

// fillExtra gives initial rows to the nodes that exist for one request alone, and takes them out of
// the read. An owner has no node under their keys, or another one.
func (c *Client) fillExtra(t *Table, read *Read) (err error) {
	changes, _ := c.graph.Changes()
	if changes == nil || !t.keyedByRow() || changes.Nodes[t.Nodes.Index].Extra == 0 {
		return nil
	}
	if read.Rows, err = t.Nodes.AppendRows(nil, read.IDs); err != nil {
		return err
	}
	var identify func(key int64) uint64
	if t.origin.InitByID {
		identify = c.identify(&t.Spec)
	}
	initial, first := store.Filler(t.Init, t.DType, identify), int64(t.Nodes.Count)-changes.Nodes[t.Nodes.Index].Extra
	if read.Places = slices.Clone(read.Places); read.Places == nil {
		read.Places = everyPlace(read.IDs.Len())
	}
	read.Places = slices.DeleteFunc(read.Places, func(place uint32) bool {
		row := read.Rows[place]
		isExtra := row != blocks.NoRow && int64(row) >= first
		if isExtra {
			initial(firstRowKey+int64(row), read.Into[int(place)*t.RowBytes():][:t.RowBytes()])
		}
		return isExtra
	})
	return nil
}

// AwaitPushes waits for this client's earlier pushes to some tables, which may be called "type:name".
func (c *Client) AwaitPushes(ctx context.Context, names ...string) error {
	for _, name := range names {
		columns, _ := c.graph.NodeColumns(name)
		err := c.pushes.last(name[strings.LastIndexByte(name, ':')+1:]).wait(ctx)
		for _, column := range columns {
			err = cmp.Or(err, c.pushes.last(column.String()).wait(ctx))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ReadStep reads a synchronous table once it has reached a step. Its own timeout counts from the
// last step that closed meanwhile.
func (c *Client) ReadStep(ctx context.Context, t *Table, pull *table.Pull, result *table.Rows) error {
	if err := cmp.Or(t.checkIDs(pull.IDs), c.pushes.last(t.Name).wait(ctx)); err != nil {
		return err
	}
	result.Synchronous = true
	result.Reset(t.DType, pull.IDs.Len(), t.Shape...)
	timeout := cmp.Or(pull.Timeout, time.Duration(t.Sync.Timeout*float64(time.Second)))
	call := store.Call{Verb: store.VerbPull, Table: t.Name, Tag: t.tag, IDs: pull.IDs.Ints, Step: pull.MinStep}
	deadline := time.Now().Add(timeout)
	for seen := int64(-1); ; seen = result.Step {
		reply := store.Reply{Data: result.Data}
		call.Wait = min(time.Until(deadline), pollWait)
		if err := c.callPart(ctx, firstPart, &call, &reply); err != nil {
			return err
		}
		switch result.Step = reply.Step; {
		case reply.Accepted:
			return nil
		case seen >= 0 && reply.Step != seen && pull.Timeout == 0:
			deadline = time.Now().Add(timeout)
		case !time.Now().Before(deadline):
			return stalled(t, &reply, pull.MinStep, timeout)
		}
	}
}

func stalled(t *Table, reply *store.Reply, wanted int64, timeout time.Duration) error {
	const most = 64
	missing := fmt.Sprint(reply.Missing[:min(most, len(reply.Missing))])
	if len(reply.Missing) > most {
		missing += fmt.Sprintf(" and %d more", len(reply.Missing)-most)
	}
	return fault.New(fault.Conflict, "table %q has not reached step %d within %s: step %d has no gradient from workers %s, and can spare %d",
		t.Name, wanted, timeout, reply.Step, missing, t.Sync.Backup)
}
