package source

import (
	"context"
	"io"
	"slices"
	"sync"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/base/rowcopy"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/net/peer"
	"example.com/hopfeed/internal/tables"
)

// wanted names some rows of a column: those of nodes or those of edges.
type wanted struct {
	task   *workers.Task
	column *graph.Column
	rows   []uint32   // blocks.NoRow gives zeros
	ids    blocks.IDs // of the same nodes
	edges  []int64
	half   bool

	table         *tables.Table // if set, column only describes the table's rows, and rows may be empty
	overlay       []string
	refuseUnknown bool // instead of giving zeros
}

func (w *wanted) count() int { return max(len(w.rows), w.ids.Len(), len(w.edges)) }

// name returns the full name of the column, or that of the table.
func (w *wanted) name() string {
	if w.table != nil {
		return w.table.Name
	}
	return w.column.String()
}

// storedBytes returns the size of a row as it is kept.
func (w *wanted) storedBytes() int {
	if w.table != nil {
		return w.table.RowBytes()
	}
	return w.column.RowBytes()
}

func (w *wanted) halved() bool { return w.half && w.column.DType == blocks.Float32 }

func (w *wanted) dtype() blocks.DType {
	if w.halved() {
		return blocks.Float16
	}
	return w.column.DType
}

// rowBytes returns the size of a row of the result.
func (w *wanted) rowBytes() int {
	return w.storedBytes() / w.column.DType.Size() * w.dtype().Size()
}

// copyRows moves rows of a part at hand into the result.
func (w *wanted) copyRows(to []byte, positions []uint32, part int, indexes []uint64) {
	move, size := rowcopy.Copy, w.column.RowBytes()
	if w.halved() {
		move = rowcopy.HalveRows
	}
	from, cold := w.column.PartAtRandom(part)
	if !cold {
		move(to, positions, from, indexes, size)
		return
	}
	for positions, indexes := range rowcopy.FromDisk(from, positions, indexes, size) {
		move(to, positions, from, indexes, size)
	}
}

// gather is the one row gather: a chain in which each link writes the rows that it has straight
// into the result, and leaves the rest pending.
type gather struct {
	source *Source
	wanted
	into    []byte
	pending []uint32 // positions in the result, ascending

	shares []rowShare // by part
	cached rowShare
}

// rowShare is the rows that come from one place.
type rowShare struct {
	positions []uint32 // in the result
	indexes   []uint64 // in that place
}

func (r *rowShare) clear() { r.positions, r.indexes = r.positions[:0], r.indexes[:0] }

func (r *rowShare) add(position uint32, index uint64) {
	r.positions, r.indexes = append(r.positions, position), append(r.indexes, index)
}

// chain lists the links in the order that they are tried.
var chain = []func(*gather, context.Context) error{
	(*gather).fromOverlay,
	(*gather).zeroUnknown,
	(*gather).fromTable,
	(*gather).fromCache,
	(*gather).fromParts,
}

// gather fills a tensor, reusing its memory. The caller is inside reading.
func (s *Source) gather(ctx context.Context, w wanted, into *blocks.Tensor) (err error) {
	into.Reset(w.dtype(), w.count(), w.column.Shape...)
	g := s.gathers.Get().(*gather)
	g.wanted, g.into, g.pending = w, into.Data, ascending(g.pending, w.count())
	for i := 0; i < len(chain) && len(g.pending) > 0 && err == nil; i++ {
		err = chain[i](g, ctx)
	}
	g.recycle()
	return err
}

func (g *gather) recycle() {
	g.wanted, g.into = wanted{}, nil
	g.source.gathers.Put(g)
}

func ascending(positions []uint32, n int) []uint32 {
	positions = rawslice.Resize(positions, n)
	for i := range positions {
		positions[i] = uint32(i)
	}
	return positions
}

// row returns the place of one row in the result.
func (g *gather) row(position uint32) []byte {
	size := g.rowBytes()
	return g.into[int(position)*size:][:size]
}

// atFullWidth runs a link that can only write rows as they are kept, and halves them if asked.
// fill returns the positions that stay pending.
func (g *gather) atFullWidth(fill func(into []byte) ([]uint32, error)) (err error) {
	if !g.halved() {
		g.pending, err = fill(g.into)
		return err
	}
	size, before := g.storedBytes(), slices.Clone(g.pending)
	wide := borrow(g.count() * size)
	defer buffers.Put(wide)
	if g.pending, err = fill(*wide); err != nil {
		return err
	}
	rest := g.pending
	for _, position := range before {
		if len(rest) > 0 && rest[0] == position {
			rest = rest[1:]
		} else {
			rowcopy.Halve(rawslice.Cast[uint16](g.row(position)), rawslice.Cast[float32]((*wide)[int(position)*size:][:size]))
		}
	}
	return nil
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func borrow(size int) *[]byte {
	buffer := buffers.Get().(*[]byte)
	*buffer = rawslice.Resize(*buffer, size)
	return buffer
}

// zeroUnknown deals with the ids that a column has no row for. A table has one for every id.
func (g *gather) zeroUnknown(context.Context) (err error) {
	if g.table == nil && slices.Contains(g.rows, blocks.NoRow) {
		g.pending = slices.DeleteFunc(g.pending, func(position uint32) bool {
			unknown := g.rows[position] == blocks.NoRow
			if unknown && g.refuseUnknown && err == nil {
				err = unknownNode(g.ids, int(position), g.name())
			}
			if unknown {
				clear(g.row(position))
			}
			return unknown
		})
	}
	return err
}

func unknownNode(ids blocks.IDs, i int, column string) error {
	return fault.Invalidf("unknown id %s: column %q has rows only for the nodes of the graph", ids.Quote(i), column)
}

// fromParts is the last link: mapped files, and peers for the parts that are not at hand.
func (g *gather) fromParts(ctx context.Context) error {
	for part := range g.shares {
		g.shares[part].clear()
	}
	switch nodes := g.column.Nodes; {
	case nodes == nil:
		for _, position := range g.pending {
			part, index := g.column.LocateEdge(g.edges[position])
			g.shares[part].add(position, uint64(index))
		}
	case nodes.InRowOrder():
		share := &g.shares[0]
		share.positions, g.pending = g.pending, share.positions
		indexes, rows := rawslice.Resize(share.indexes, len(share.positions)), g.rows
		for i, position := range share.positions {
			indexes[i] = uint64(rows[position])
		}
		share.indexes = indexes
	default:
		var parts [1024]uint16
		var indexes [len(parts)]uint32
		for positions := range slices.Chunk(g.pending, len(parts)) {
			for i, position := range positions {
				indexes[i] = g.rows[position]
			}
			nodes.LocateAll(indexes[:len(positions)], parts[:], indexes[:])
			for i, position := range positions {
				g.shares[parts[i]].add(position, uint64(indexes[i]))
			}
		}
	}
	g.pending = g.pending[:0]
	return g.source.atOnce(ctx, g.task, g)
}

func (g *gather) share(part int) (some, atHand bool) {
	return len(g.shares[part].indexes) > 0, g.source.graph.HoldsRows(part)
}

func (g *gather) doHere(_ context.Context, part int) error {
	g.copyRows(g.into, g.shares[part].positions, part, g.shares[part].indexes)
	return nil
}

func (g *gather) doThere(ctx context.Context, part int) error {
	s, share, size := g.source, &g.shares[part], g.rowBytes()
	ask := peer.RowsAsk{Part: part, Column: g.column.String(), OfEdges: g.column.Edges != nil, Indexes: share.indexes, Half: g.halved()}
	err := s.role.Remote.Rows(ctx, g.task, &ask, func(reply io.Reader) error {
		return rowcopy.Read(reply, g.into, share.positions, size)
	})
	if err == nil {
		s.remoteRows.Add(int64(len(share.indexes)))
		s.remoteBytes.Add(int64(len(share.indexes) * size))
	}
	return err
}
