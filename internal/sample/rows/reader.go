// Package rows reads rows of columns and tables into a batch.
//
// Each place where rows can be is a [Reader]: host tables, tables, the cache, peers, the disk and
// mapped files. They form a [Chain], in which each writes the rows that it has straight into the
// [Destination] and leaves the rest to the next. Readers hand over rows as they are stored, and
// the destination alone knows how they are delivered.
package rows

import (
	"context"
	"fmt"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/sample/disk"
)

// Ask names some rows of a column: those of nodes or those of edges.
type Ask struct {
	Column *graph.Column
	Rows   []uint32   // blocks.NoRow gives zeros
	IDs    blocks.IDs // of the same nodes
	Edges  []int64
	As     Delivery

	// Table is set if the rows are a table's. Column then only describes them, and Rows may be empty.
	Table         fmt.Stringer
	Overlay       []string // host tables that lie over the rows
	RefuseUnknown bool     // instead of giving zeros

	Task  *workers.Task // gives up its worker while a reader waits; may be nil
	Usage *disk.Meter   // counts the reads from disks; may be nil
}

// Count returns the number of rows.
func (a *Ask) Count() int { return max(len(a.Rows), a.IDs.Len(), len(a.Edges)) }

// Name returns the full name of the column, or that of the table.
func (a *Ask) Name() string {
	if a.Table != nil {
		return a.Table.String()
	}
	return a.Column.String()
}

// RowBytes returns the size of a row as it is delivered.
func (a *Ask) RowBytes() int { return a.As.RowBytes(a.Column) }

// Bytes returns the size of all the rows as they are delivered.
func (a *Ask) Bytes() int64 { return int64(a.Count()) * int64(a.RowBytes()) }

// Reader writes those of a destination's outstanding rows that it has. It keeps neither argument.
type Reader interface {
	Read(ctx context.Context, ask *Ask, into *Destination) error
}

// ReaderFunc is a function as a Reader.
type ReaderFunc func(context.Context, *Ask, *Destination) error

// Read calls f.
func (f ReaderFunc) Read(ctx context.Context, ask *Ask, into *Destination) error {
	return f(ctx, ask, into)
}

// Chain tries its readers in order, until no row is outstanding.
type Chain []Reader

// Read implements Reader.
func (c Chain) Read(ctx context.Context, ask *Ask, into *Destination) (err error) {
	for i := 0; i < len(c) && err == nil && !into.done(); i++ {
		err = c[i].Read(ctx, ask, into)
	}
	return err
}

// Unknown reads the ids that a column has no row for, as zeros. A table has a row for every id.
func Unknown(_ context.Context, ask *Ask, into *Destination) error {
	if ask.Table != nil || !slices.Contains(ask.Rows, blocks.NoRow) {
		return nil
	}
	var err error
	into.Pending = slices.DeleteFunc(into.Pending, func(position uint32) bool {
		if ask.Rows[position] != blocks.NoRow {
			return false
		}
		if ask.RefuseUnknown && err == nil {
			err = fault.Invalidf("unknown id %s: column %q has rows only for the nodes of the graph", ask.IDs.Quote(int(position)), ask.Name())
		} else if err == nil {
			err = into.putZeros(position)
		}
		return true
	})
	return err
}

// Extra reads the rows of a request's extra nodes and edges.
func Extra(_ context.Context, ask *Ask, into *Destination) error {
	if ask.Table != nil || len(ask.Column.Changes().Extra) == 0 {
		return nil
	}
	column, found := ask.Column, &into.scratch
	extra := column.Changes().Extra
	count := int64(len(extra) / column.StoredRowBytes())
	found.Clear()
	into.Pending = slices.DeleteFunc(into.Pending, func(position uint32) bool {
		var fromEnd int64
		if column.Nodes != nil {
			fromEnd = int64(column.Nodes.Count) - int64(ask.Rows[position])
		} else {
			fromEnd = column.Edges.Count - ask.Edges[position]
		}
		if fromEnd <= count {
			found.add(position, uint64(count-fromEnd))
		}
		return fromEnd <= count
	})
	if into.Turn == nil {
		into.Put(found.Positions, extra, found.Indexes)
	}
	return nil
}
