package tables

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/tables/frame"
	"example.com/hopfeed/internal/tables/journal"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/table"
)

// A checkpoint is a journal snapshot: a frame that describes the table, then pages of its written
// rows with their optimizer state. It says nothing of parts.
type checkpointHeader struct {
	Table *table.Info `json:"table,omitempty"`
	// DataSet is set if the keys count rows at import, which mean nothing in another data set.
	DataSet string `json:"data_set,omitempty"`
	Step    int64  `json:"step,omitempty"`
}

// scan calls visit with each page of a table's written rows, part after part.
func (c *Client) scan(ctx context.Context, t *Table, visit func(page *store.Reply) error) error {
	if err := c.pushes.last(t.Name).wait(ctx); err != nil {
		return err
	}
	var page store.Reply
	for _, part := range c.owners(t) {
		call := store.Call{Verb: store.VerbScan, Table: t.Name, Tag: t.tag}
		for more := true; more; more = call.Cursor != (store.Cursor{}) {
			if err := cmp.Or(context.Cause(ctx), c.callPart(ctx, part, &call, &page)); err != nil {
				return err
			}
			if err := visit(&page); err != nil {
				return err
			}
			call.Cursor = page.Cursor
		}
	}
	return nil
}

// Checkpoint writes a table or a mutable column to a file.
func (c *Client) Checkpoint(ctx context.Context, name, path string) error {
	return c.on(ctx, name, func(ctx context.Context, t *Table) error {
		info, err := c.describe(ctx, store.Call{Verb: store.VerbList, Table: t.Name, Tag: t.tag})
		if err != nil {
			return err
		}
		info.Workers = nil
		first := checkpointHeader{Table: &info}
		if t.keyedByRow() {
			first.DataSet = c.graph.Fingerprint()
		}
		return journal.Write(path, func(emit journal.Emit) error {
			write := func(header checkpointHeader, keys []int64, data []byte) error {
				pieces, err := frame.Encode(header, keys, data)
				if err != nil {
					return err
				}
				return emit(pieces...)
			}
			if err := write(first, nil, nil); err != nil {
				return err
			}
			step := int64(-1)
			return c.scan(ctx, t, func(page *store.Reply) error {
				if t.Sync != nil && step >= 0 && page.Step != step {
					return fault.New(fault.Conflict, "table %q left step %d while it was being read; take the checkpoint between steps", t.Name, step)
				}
				step = page.Step
				return write(checkpointHeader{Step: step}, page.IDs, page.Data)
			})
		}, nil)
	})
}

// readCheckpoint returns the first frame, after calling visit with each later one.
func readCheckpoint(path string, visit func(step int64, keys []int64, data []byte) error) (first checkpointHeader, err error) {
	wrong := fault.Invalidf("not a checkpoint of a table")
	err = journal.Read(path, func(body []byte) error {
		var header checkpointHeader
		keys, data, err := frame.Decode(body, &header)
		switch {
		case err != nil || first.Table == nil && header.Table == nil:
			return wrong
		case first.Table == nil:
			first = header
			return nil
		case len(data) != len(keys)*store.StateBytes(&first.Table.Spec):
			return wrong
		}
		return visit(header.Step, keys, data)
	})
	if err == nil && first.Table == nil {
		err = fmt.Errorf("%s: %w", path, wrong)
	}
	return first, err
}

// Restore makes a table from a checkpoint.
func (c *Client) Restore(ctx context.Context, name, path string) error {
	return c.guard(ctx, func(ctx context.Context) error {
		first, err := readCheckpoint(path, func(int64, []int64, []byte) error { return context.Cause(ctx) })
		if err != nil {
			return err
		}
		if first.DataSet != "" && first.DataSet != c.graph.Fingerprint() {
			return fault.New(fault.Mismatch, "%s holds rows of the nodes of data set %s, not %s", path, first.DataSet, c.graph.Fingerprint())
		}
		t, err := c.fetch(ctx, name, firstPart)
		switch saved := first.Table; {
		case saved.Kind == table.Column && err == nil:
			if t.Kind != table.Column || t.Name != saved.Name {
				return fault.Invalidf("%s is a checkpoint of column %q, not of %q", path, saved.Name, name)
			}
			return c.restoreColumn(ctx, t, path)
		case err == nil:
			return fault.New(fault.Conflict, "table %q exists; drop it first, or restore under another name", name)
		case saved.Kind == table.Column || fault.CodeOf(err) != fault.NotFound:
			return err
		}
		return c.restoreTable(ctx, name, first.Table, path)
	})
}

func (c *Client) restoreTable(ctx context.Context, name string, saved *table.Info, path string) error {
	spec := store.CloneSpec(saved.Spec)
	if spec.Optimizer != nil {
		spec.Optimizer.LR = saved.InitialLR
	}
	if _, err := c.CreateTable(ctx, name, spec); err != nil {
		return err
	}
	t, err := c.find(ctx, name)
	if err == nil && spec.Optimizer != nil {
		err = c.SetLearningRate(ctx, name, saved.Optimizer.LR)
	}
	if err == nil {
		err = c.load(ctx, t, path)
	}
	if err != nil {
		return errors.Join(err, c.DropTable(context.WithoutCancel(ctx), name))
	}
	return nil
}

func (c *Client) restoreColumn(ctx context.Context, t *Table, path string) error {
	err := c.scan(ctx, t, func(page *store.Reply) error {
		_, err := c.Push(ctx, table.Push{Table: t.Name, Op: table.Delete, IDs: t.idsOf(page.IDs)})
		return err
	})
	if err != nil {
		return err
	}
	return c.load(ctx, t, path)
}

func (c *Client) load(ctx context.Context, t *Table, path string) error {
	_, err := readCheckpoint(path, func(step int64, keys []int64, data []byte) error {
		ids := t.idsOf(keys)
		if ids.Len() != len(keys) {
			return fault.Invalidf("it has rows of nodes that the graph lacks")
		}
		byPart, err := t.route(c.graph.Parts(), ids, nil, nil)
		if err == nil {
			call := store.Call{Verb: store.VerbLoad, Table: t.Name, Tag: t.tag, Step: step, Data: data}
			_, err = c.scatter(ctx, c.owners(t), byPart, call, store.StateBytes(&t.Spec))
		}
		return cmp.Or(err, context.Cause(ctx))
	})
	return err
}
