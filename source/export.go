package source

import (
	"context"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/npy"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/table"
)

// WrittenIDs returns the ids whose rows have been written and not deleted: nodes with text ids in
// the order of import, and integers in ascending order.
func (s *Source) WrittenIDs(ctx context.Context, name string) (blocks.IDs, error) {
	return onTable(ctx, s, name, func(ctx context.Context, t *tableRef) (blocks.IDs, error) {
		var keys []int64
		err := s.scan(ctx, t, func(page *store.Reply) error {
			keys = append(keys, page.IDs...)
			return nil
		})
		slices.Sort(keys)
		ids := t.idsOf(slices.Compact(keys))
		slices.Sort(ids.Ints)
		return ids, err
	})
}

// Export writes rows of a table or a mutable column to a .npy file: those of ids, in order. With
// nil it writes rows 0 to Spec.Rows-1, or else a row per node in the order of import.
func (s *Source) Export(ctx context.Context, name string, ids *blocks.IDs, path string) error {
	_, err := onTable(ctx, s, name, func(ctx context.Context, t *tableRef) (none struct{}, err error) {
		var count int
		switch {
		case ids != nil:
			count = ids.Len()
		case t.Rows > 0:
			count = int(t.Rows)
		case t.nodes != nil:
			count = t.nodes.Count
		default:
			return none, fault.Invalidf("table %q has neither rows nor a node type, so say which ids to export", t.Name)
		}
		file, err := npy.Create(path, t.DType, t.Shape...)
		if err != nil {
			return none, err
		}
		defer file.Discard()
		pull, each := table.Pull{Table: t.Name}, max(1, min(1<<16, 16<<20/t.RowBytes()))
		for first := 0; first < count; first += each {
			last := min(count, first+each)
			if ids != nil {
				pull.IDs = ids.Slice(first, last)
			} else {
				pull.IDs = t.span(first, last)
			}
			rows, err := s.Pull(ctx, pull)
			if err == nil {
				_, err = file.Write(rows.Data)
			}
			if pull.Into = rows.Tensor; err != nil {
				return none, err
			}
		}
		return none, file.Close()
	})
	return err
}

// span returns the ids of the numbered rows, or else of the nodes, from first up to last.
func (t *tableRef) span(first, last int) (ids blocks.IDs) {
	var rows []uint32
	for i := first; i < last; i++ {
		if t.Rows > 0 {
			ids.Ints = append(ids.Ints, int64(i))
		} else {
			rows = append(rows, uint32(i))
		}
	}
	if t.Rows == 0 {
		t.nodes.AppendIDs(&ids, rows)
	}
	return ids
}
