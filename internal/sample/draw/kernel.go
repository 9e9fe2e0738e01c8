// Package draw picks edges from neighbour lists, for the nodes of one hop, edge type and part at a
// time. It does no I/O. A draw depends only on its [Ask] and the node, never on the other nodes.
package draw

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"example.com/hopfeed/internal/dataset/delta"
	"example.com/hopfeed/internal/dataset/format"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/bitset"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/memo"
)

// Limits has the fields of a sampler.Limits, which converts to it. None is 0.
type Limits struct {
	Seeds, Hops, Nodes, Edges int
	Bytes                     int64
}

// TooManySeeds returns the error for a request that passes Limits.Seeds.
func (l *Limits) TooManySeeds() error { return fault.Exceeded("seeds", int64(l.Seeds)) }

// TooManyNodes is TooManySeeds for Limits.Nodes.
func (l *Limits) TooManyNodes() error { return fault.Exceeded("nodes", int64(l.Nodes)) }

// TooManyEdges is TooManySeeds for Limits.Edges.
func (l *Limits) TooManyEdges() error { return fault.Exceeded("edges", int64(l.Edges)) }

// KeptSettings is how many combinations of time column, hidden splits and weight column keep
// their derived indexes. Past it, indexes are dropped and built again on demand.
const KeptSettings = 8

// Kernel draws from one snapshot of a graph. It is safe for concurrent use.
type Kernel struct {
	Graph *graph.Graph
	Limits
	*derived
	cuts memo.Map[*graph.Adjacency, *cuts]
}

// derived is what the versions of one data set share: indexes, and the workers' scratch memory.
type derived struct {
	base       *graph.Graph
	registered func(Fanout) (*Custom, error)
	drawers    sync.Pool
	noParts    bool        // are at hand, so node columns have to be fetched
	hasUnfit   atomic.Bool // some stored weight or time is, if only at a later version

	verdicts memo.Map[verdictKey, *delta.Value]
	hidden   memo.Map[Hidden, bitset.Set]
	ascents  memo.Map[*format.Column, *ascent]
	views    memo.Map[viewKey, *listCache[uint32]]
	coarse   memo.Map[viewKey, *listCache[uint16]]
	marks    memo.Map[marksKey, *listCache[float64]]
	ordinals memo.Map[viewKey, *listCache[uint8]]
	long     longViews
}

// NewKernel returns a kernel that asks registered for the samplers which are not built in.
func NewKernel(g *graph.Graph, limits Limits, registered func(Fanout) (*Custom, error)) *Kernel {
	_, base := g.Changes()
	k := &Kernel{Graph: g, Limits: limits, derived: &derived{base: base, registered: registered, noParts: true}}
	for part := range g.Parts() {
		k.noParts = k.noParts && !g.HoldsRows(part)
	}
	k.drawers.New = newDrawer
	k.hidden.Limit = KeptSettings * len(g.EdgeTypes)
	lists := k.hidden.Limit * g.Parts()
	k.views.Limit, k.coarse.Limit, k.marks.Limit, k.ordinals.Limit = lists, lists, lists, lists
	return k
}

// At returns the kernel of another snapshot of the same data set.
func (k *Kernel) At(g *graph.Graph) *Kernel {
	return &Kernel{Graph: g, Limits: k.Limits, derived: k.derived}
}

// Draw answers an ask whose nodes all belong to a part at hand.
func (k *Kernel) Draw(ctx context.Context, part int, ask *Ask, answer *Answer) error {
	t := k.Graph.EdgeTypes[ask.EdgeType]
	if part < 0 || part >= k.Graph.Parts() || t.Lists(ask.Direction, part) == nil {
		return fault.New(fault.Mismatch, "part %d: %w", part, graph.ErrNotAtHand)
	}
	d := k.startDrawer(ask, t.Lists(ask.Direction, part), part)
	defer d.stop()
	if err := d.locate(); err != nil {
		return err
	}
	return d.run(ctx, answer)
}

// Fetched is the whole lists of an ask's nodes, which another process has sent.
type Fetched struct {
	Lists   Answer   // with edge ids and columns; one for each distinct node
	Indexes []uint32 // the list of each node of the ask
	// Gather reads a node column's rows from their owners.
	Gather func(column *graph.Column, rows []uint32) (blocks.Tensor, error)

	gathered map[*graph.Column]blocks.Tensor // by entry of the lists
}

// DrawFrom is Draw for nodes of any part.
func (k *Kernel) DrawFrom(ctx context.Context, from *Fetched, ask *Ask, answer *Answer) error {
	lists := &from.Lists
	d := k.startDrawer(ask, &graph.Adjacency{Neighbors: lists.Rows, EdgeIDs: blocks.TensorOf(lists.EdgeIDs), Columns: lists.Columns}, fetched)
	defer d.stop()
	d.scratch.offsets = d.scratch.offsets[:0]
	for _, offset := range lists.Offsets {
		d.scratch.offsets = append(d.scratch.offsets, uint64(offset))
	}
	d.lists.Offsets, d.indexes, d.from, from.gathered = d.scratch.offsets, from.Indexes, from, map[*graph.Column]blocks.Tensor{}
	return d.run(ctx, answer)
}

// withExtra returns a node column by entry of the lists, whose neighbours may be extra nodes.
func (f *Fetched) withExtra(column *graph.Column, whole, extra blocks.Tensor) blocks.Tensor {
	values, known := f.gathered[column]
	if known {
		return values
	}
	values.Reset(column.DType, len(f.Lists.Rows))
	for i, row := range f.Lists.Rows {
		if int(row) < whole.Rows() {
			copy(values.Row(i), whole.Row(int(row)))
		} else {
			copy(values.Row(i), extra.Row(int(row)-whole.Rows()))
		}
	}
	f.gathered[column] = values
	return values
}

// ExtraRows returns the rows that follow a node column's Whole, for one request.
func ExtraRows(column *graph.Column) blocks.Tensor {
	data := column.Changes().Extra
	if len(data) == 0 {
		return blocks.Tensor{}
	}
	return blocks.Tensor{DType: column.DType, Shape: []int{len(data) / column.RowBytes()}, Data: data}
}

// wholeFetchBytes is the size up to which a process without parts fetches a node column once, and
// not row by row for each batch.
const wholeFetchBytes = 16 << 20

// staysRemote reports whether a node column is too large to fetch whole, and not at hand.
func (k *Kernel) staysRemote(column *graph.Column) bool {
	return k.noParts && column.Encoding == nil && column.RowBytes() == column.DType.Size() && column.Nodes.Count*column.RowBytes() > wholeFetchBytes
}

// CompileAsk checks an ask that came from a peer, and compiles its rule.
func (k *Kernel) CompileAsk(ask *Ask) error {
	n := len(ask.Rows)
	if len(ask.Contexts) != 0 && len(ask.Contexts) != n || len(ask.Only) != 0 && len(ask.Only) != n || ask.Time != "" && len(ask.Times) != n {
		return fault.Invalidf("%d nodes come with %d contexts, %d times and %d neighbours", n, len(ask.Contexts), len(ask.Times), len(ask.Only))
	}
	return cmp.Or(k.Compile(&ask.Rule), k.CheckFilter(ask.Filter))
}

// CheckAnswer returns an error unless what a peer sent has the shape of an answer to the ask.
func (k *Kernel) CheckAnswer(ask *Ask, answer *Answer) error {
	offsets, picks := answer.Offsets, len(answer.Rows)
	_, neighbors := k.Graph.EdgeTypes[ask.EdgeType].Ends(ask.Direction)
	fits := len(offsets) == len(ask.Rows)+1 && offsets[0] == 0 && int(offsets[len(ask.Rows)]) == picks && slices.IsSorted(offsets) &&
		(!ask.EdgeIDs || len(answer.EdgeIDs) == picks) && (!ask.Timed() || len(answer.Times) == picks) &&
		(picks == 0 || int64(slices.Max(answer.Rows)) < int64(neighbors.Count))
	for _, column := range answer.Columns {
		fits = fits && column.Check() == nil && column.Rows() == picks
	}
	if !fits {
		return fault.Invalidf("its answer, of %d offsets and %d picks, does not fit the %d nodes asked about", len(offsets), picks, len(ask.Rows))
	}
	return nil
}
