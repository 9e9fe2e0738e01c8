package tables

import (
	"context"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/npy"
	"example.com/hopfeed/internal/tables/store"
)

// WrittenIDs returns the ids whose rows have been written and not deleted.
func (c *Client) WrittenIDs(ctx context.Context, name string) (ids blocks.IDs, err error) {
	err = c.on(ctx, name, func(ctx context.Context, t *Table) error {
		var keys []int64
		err := c.scan(ctx, t, func(page *store.Reply) error {
			keys = append(keys, page.IDs...)
			return nil
		})
		slices.Sort(keys)
		ids = t.idsOf(slices.Compact(keys))
		slices.Sort(ids.Ints)
		return err
	})
	return ids, err
}

// Export writes rows of a table or a mutable column to a .npy file.
func (c *Client) Export(ctx context.Context, name string, ids *blocks.IDs, path string) error {
	return c.on(ctx, name, func(ctx context.Context, t *Table) error {
		var count int
		switch {
		case ids != nil:
			count = ids.Len()
		case t.Rows > 0:
			count = int(t.Rows)
		case t.Nodes != nil:
			count = t.Nodes.Count
		default:
			return fault.Invalidf("table %q has neither rows nor a node type, so say which ids to export", t.Name)
		}
		file, err := npy.Create(path, t.DType, t.Shape...)
		if err != nil {
			return err
		}
		defer file.Discard()
		read, each := Read{Table: t}, max(1, min(1<<16, 16<<20/t.RowBytes()))
		for first := 0; first < count; first += each {
			last := min(count, first+each)
			if ids != nil {
				read.IDs = ids.Slice(first, last)
			} else {
				read.IDs = t.span(first, last)
			}
			read.Into = rawslice.Resize(read.Into, (last-first)*t.RowBytes())
			if _, err := c.Read(ctx, read); err != nil {
				return err
			}
			if _, err := file.Write(read.Into); err != nil {
				return err
			}
		}
		return file.Close()
	})
}

// span returns the ids of the numbered rows, or else of the nodes, from first up to last.
func (t *Table) span(first, last int) (ids blocks.IDs) {
	var rows []uint32
	for i := first; i < last; i++ {
		if t.Rows > 0 {
			ids.Ints = append(ids.Ints, int64(i))
		} else {
			rows = append(rows, uint32(i))
		}
	}
	if t.Rows == 0 {
		t.Nodes.AppendIDs(&ids, rows)
	}
	return ids
}
