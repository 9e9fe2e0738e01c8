package tables

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/s3"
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
	DataSet  string `json:"data_set,omitempty"`
	InitByID bool   `json:"init_by_id,omitempty"`
	// Classes counts the names that a column's numbers stand for, and ClassesHash identifies them.
	Classes     int    `json:"classes,omitempty"`
	ClassesHash uint64 `json:"classes_hash,omitempty"`

	Step int64 `json:"step,omitempty"`
	// IDs has the id of each row, where the keys count rows; as bytes, which JSON keeps exactly.
	// The checkpoints of release 0.1.0 lack it.
	IDs [][]byte `json:"ids,omitempty"`
	// Extra lists the places of the page's rows whose ids are no nodes.
	Extra []int `json:"extra,omitempty"`
}

// classesOf returns the names that a mutable column's numbers stand for, if any.
func (c *Client) classesOf(t *Table) []string {
	if columns, _ := c.graph.NodeColumns(t.Name); t.Kind == table.Column && len(columns) == 1 {
		return columns[0].Classes
	}
	return nil
}

func hashOf(names []string) uint64 { return xxh3.HashString(strings.Join(names, "\x00")) }

// pageHeader describes a page of rows so that another import can take them.
func (t *Table) pageHeader(step int64, keys []int64) (checkpointHeader, error) {
	header := checkpointHeader{Step: step}
	if t.Nodes == nil {
		return header, nil
	}
	ids := t.idsOf(keys)
	rows, err := t.Nodes.AppendRows(nil, ids)
	for i, row := range rows {
		if row == blocks.NoRow {
			header.Extra = append(header.Extra, i)
		}
		if len(ids.Text) > 0 {
			header.IDs = append(header.IDs, []byte(ids.Text[i]))
		} else if t.keyedByRow() {
			header.IDs = append(header.IDs, strconv.AppendInt(nil, ids.Ints[i], 10))
		}
	}
	return header, err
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
			if len(page.Data) != len(page.IDs)*store.StateBytes(&t.Spec) {
				return fault.New(fault.Corrupt, "part %d sent %d bytes for %d rows of table %q", part, len(page.Data), len(page.IDs), t.Name)
			}
			c.keepVisible(t, &page)
			if err := visit(&page); err != nil {
				return err
			}
			call.Cursor = page.Cursor
		}
	}
	return nil
}

// Checkpoint writes a table or a mutable column to a file or an object.
func (c *Client) Checkpoint(ctx context.Context, name, path string) error {
	return s3.WriteThroughFile(ctx, path, func(path string) error { return c.checkpoint(ctx, name, path) })
}

func (c *Client) checkpoint(ctx context.Context, name, path string) error {
	return c.on(ctx, name, func(ctx context.Context, t *Table) error {
		info, err := c.describe(ctx, store.Call{Verb: store.VerbList, Table: t.Name, Tag: t.tag})
		if err != nil {
			return err
		}
		info.Workers = nil
		first := checkpointHeader{Table: &info, InitByID: t.origin.InitByID}
		if t.keyedByRow() {
			first.DataSet = c.graph.Lineage()
		}
		if classes := c.classesOf(t); classes != nil {
			first.Classes, first.ClassesHash = len(classes), hashOf(classes)
		}
		journal.RemoveUnfinished(path)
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
				header, err := t.pageHeader(step, page.IDs)
				if err != nil {
					return err
				}
				return write(header, page.IDs, page.Data)
			})
		}, nil)
	})
}

// readCheckpoint returns the first frame, after calling visit with each later one.
func readCheckpoint(path string, visit func(page *checkpointHeader, keys []int64, data []byte) error) (first checkpointHeader, err error) {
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
		case len(data) != len(keys)*store.StateBytes(&first.Table.Spec), header.IDs != nil && len(header.IDs) != len(keys):
			return wrong
		}
		return visit(&header, keys, data)
	})
	if err == nil && first.Table == nil {
		err = fmt.Errorf("%s: %w", path, wrong)
	}
	return first, err
}
