package rows

import (
	"context"
	"math"
	"math/bits"
	"slices"
	"sync/atomic"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/rawslice"
)

// Cache holds copies of the remote rows that batches need most. It is filled once.
type Cache struct {
	*Traffic

	columns atomic.Pointer[[]cachedColumn]
}

type cachedColumn struct {
	column  *graph.Column
	form    Delivery
	members rowSet
	data    []byte // the members' rows, ascending
}

// rowSet is a set of rows that knows each one's rank, in a quarter of a byte per node.
type rowSet []struct{ bits, before uint64 }

func newRowSet(nodes int, ascending []uint32) rowSet {
	set := make(rowSet, (nodes+63)/64)
	for rank, row := range ascending {
		word := &set[row/64]
		if word.bits == 0 {
			word.before = uint64(rank)
		}
		word.bits |= 1 << (row % 64)
	}
	return set
}

func (s rowSet) rank(row uint32) (rank uint64, member bool) {
	if int(row/64) >= len(s) { // a later node
		return 0, false
	}
	word, bit := s[row/64], uint64(1)<<(row%64)
	return word.before + uint64(bits.OnesCount64(word.bits&(bit-1))), word.bits&bit != 0
}

// Filled reports whether Fill has succeeded.
func (c *Cache) Filled() bool { return c.columns.Load() != nil }

// Read implements Reader.
func (c *Cache) Read(_ context.Context, ask *Ask, into *Destination) error {
	if !c.Filled() {
		return nil
	}
	for _, cached := range *c.columns.Load() {
		if cached.column.Stored() != ask.Column.Stored() || cached.form != ask.As.inTransit(ask.Column) {
			continue
		}
		hits := &into.scratch
		hits.Clear()
		into.Pending = slices.DeleteFunc(into.Pending, func(position uint32) bool {
			rank, member := cached.members.rank(ask.Rows[position])
			if member {
				hits.add(position, rank)
			}
			return member
		})
		if into.Turn == nil {
			into.putInTransit(hits.Positions, cached.data, hits.Indexes)
			c.Hits.Add(int64(len(hits.Indexes)))
		}
	}
	return nil
}

// Demand counts how often batches need each row of a node type.
type Demand struct {
	Columns []*graph.Column // that the batches read
	As      Delivery

	counts []uint16
}

// Add counts the rows of one batch. A count stops at its largest value, which a hub in a batch of
// separate trees soon reaches.
func (d *Demand) Add(rows []uint32) {
	if d.counts == nil && len(d.Columns) > 0 {
		d.counts = make([]uint16, d.Columns[0].Nodes.Count)
	}
	for _, row := range rows {
		if int64(row) < int64(len(d.counts)) && d.counts[row] < math.MaxUint16 {
			d.counts[row]++
		}
	}
}

// Fill reads the remote rows that are most in demand, up to budget bytes. demands are by node type.
func (c *Cache) Fill(ctx context.Context, g *graph.Graph, from Reader, demands []Demand, budget int64) error {
	var columns []cachedColumn
	for i, rows := range mostNeeded(g, demands, budget) {
		members := newRowSet(len(demands[i].counts), rows)
		for _, column := range demands[i].Columns {
			ask := Ask{Column: column, As: demands[i].As.inTransit(column)}
			rest := rawslice.Resize([]byte(nil), len(rows)*ask.RowBytes())
			columns = append(columns, cachedColumn{column, ask.As, members, rest})
			// The pieces are of a size that a server's limits allow.
			for ask.Rows = range slices.Chunk(rows, min(1<<18, max(1, 32<<20/ask.RowBytes()))) {
				ask.IDs.Clear()
				column.Nodes.AppendIDs(&ask.IDs, ask.Rows)
				if err := Gather(ctx, g, from, ask, &blocks.Tensor{Data: rest}); err != nil {
					return err
				}
				rest = rest[ask.Bytes():]
			}
		}
	}
	c.columns.Store(&columns)
	return nil
}

// mostNeeded returns, by node type, the remote rows with the highest counts that fit the budget.
func mostNeeded(g *graph.Graph, demands []Demand, budget int64) [][]uint32 {
	eachRemote := func(visit func(nodeType int, row uint32, count uint16, size int64)) {
		for i, d := range demands {
			var size int64
			for _, column := range d.Columns {
				size += int64(d.As.inTransit(column).RowBytes(column))
			}
			for row, count := range d.counts {
				if part, _ := g.NodeTypes[i].Locate(uint32(row)); !g.HoldsRows(part) {
					visit(i, uint32(row), count, size)
				}
			}
		}
	}
	bytesAt := make([]int64, math.MaxUint16+1)
	eachRemote(func(_ int, _ uint32, count uint16, size int64) { bytesAt[count] += size })
	threshold := uint16(math.MaxUint16)
	for ; threshold > 0 && bytesAt[threshold] <= budget; threshold-- {
		budget -= bytesAt[threshold]
	}
	chosen := make([][]uint32, len(demands))
	eachRemote(func(nodeType int, row uint32, count uint16, size int64) {
		if count == threshold && size <= budget {
			budget -= size
		} else if count <= threshold {
			return
		}
		chosen[nodeType] = append(chosen[nodeType], row)
	})
	return chosen
}
