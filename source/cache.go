package source

import (
	"context"
	"iter"
	"math"
	"math/bits"
	"slices"
	"sync/atomic"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/rowcopy"
)

// cache holds copies of the remote rows that batches need most. It is filled once.
type cache struct {
	claimed atomic.Bool
	columns atomic.Pointer[[]cachedColumn]
}

type cachedColumn struct {
	column        *graph.Column
	members       rowSet
	blocks.Tensor // the members' rows, ascending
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
	word, bit := s[row/64], uint64(1)<<(row%64)
	return word.before + uint64(bits.OnesCount64(word.bits&(bit-1))), word.bits&bit != 0
}

func (g *gather) fromCache(context.Context) error {
	columns := g.source.cache.columns.Load()
	if columns == nil {
		return nil
	}
	for _, cached := range *columns {
		if cached.column != g.column || cached.DType != g.dtype() {
			continue
		}
		g.cached.clear()
		g.pending = slices.DeleteFunc(g.pending, func(position uint32) bool {
			rank, member := cached.members.rank(g.rows[position])
			if member {
				g.cached.add(position, rank)
			}
			return member
		})
		rowcopy.Copy(g.into, g.cached.positions, cached.Data, g.cached.indexes, g.rowBytes())
		g.source.cacheHits.Add(int64(len(g.cached.indexes)))
	}
	return nil
}

// maxRehearsals bounds the batches that WarmCache expands.
const maxRehearsals = 2048

// demand counts how many batches needed each remote row of a node type.
type demand struct {
	columns  []wanted
	rowBytes int64 // of those together
	counts   []uint16
}

// WarmCache expands some requests as a rehearsal, and fetches the remote feature rows that they
// needed most often, up to Options.CacheBytes. A loader calls it with simulated epochs. Only the
// first call that succeeds with features does anything, and no batch changes for it.
func (s *Source) WarmCache(ctx context.Context, requests iter.Seq[*Request]) error {
	remote := false
	for part := range s.graph.Parts() {
		remote = remote || !s.graph.HoldsRows(part)
	}
	if s.options.CacheBytes == 0 || !remote || !s.cache.claimed.CompareAndSwap(false, true) {
		return nil
	}
	defer func() { s.cache.claimed.Store(s.cache.columns.Load() != nil) }()
	return s.reading(func() error {
		demands, err := s.rehearse(ctx, requests)
		if err != nil || demands == nil {
			return err
		}
		var columns []cachedColumn
		for i, rows := range s.mostNeeded(demands) {
			members := newRowSet(len(demands[i].counts), rows)
			for _, w := range demands[i].columns {
				cached := cachedColumn{column: w.column, members: members}
				if err := s.fetchAll(ctx, w, rows, &cached.Tensor); err != nil {
					return err
				}
				columns = append(columns, cached)
			}
		}
		s.cache.columns.Store(&columns)
		return nil
	})
}

func (s *Source) rehearse(ctx context.Context, requests iter.Seq[*Request]) (demands []demand, err error) {
	var batch blocks.Batch
	rehearsed := 0
	for request := range requests {
		if len(request.Features) == 0 || rehearsed == maxRehearsals {
			break
		}
		if err := s.Expand(ctx, request, &batch); err != nil {
			return nil, err
		}
		if rehearsed++; demands == nil {
			demands = s.demandsOf(request)
		}
		for i, d := range demands {
			for _, row := range batch.NodeSets[i].Rows {
				if int64(row) < int64(len(d.counts)) {
					d.counts[row]++
				}
			}
		}
	}
	return demands, nil
}

func (s *Source) demandsOf(request *Request) []demand {
	demands := make([]demand, len(s.graph.NodeTypes))
	for i, t := range s.graph.NodeTypes {
		d := &demands[i]
		for _, column := range t.Columns {
			if w := (wanted{column: column, half: request.Half}); slices.ContainsFunc(request.Features, column.Called) && !s.tables.IsMutable(column) {
				d.columns, d.rowBytes = append(d.columns, w), d.rowBytes+int64(w.rowBytes())
			}
		}
		if len(d.columns) > 0 {
			d.counts = make([]uint16, t.Count)
		}
	}
	return demands
}

// mostNeeded returns, by node type, the remote rows with the highest counts that fit the budget.
func (s *Source) mostNeeded(demands []demand) [][]uint32 {
	eachRemote := func(visit func(nodeType int, row uint32, count uint16)) {
		for i, d := range demands {
			for row, count := range d.counts {
				if part, _ := s.graph.NodeTypes[i].Locate(uint32(row)); !s.graph.HoldsRows(part) {
					visit(i, uint32(row), count)
				}
			}
		}
	}
	bytesAt := make([]int64, math.MaxUint16+1)
	eachRemote(func(nodeType int, _ uint32, count uint16) { bytesAt[count] += demands[nodeType].rowBytes })
	threshold, left := uint16(math.MaxUint16), s.options.CacheBytes
	for ; threshold > 0 && bytesAt[threshold] <= left; threshold-- {
		left -= bytesAt[threshold]
	}
	chosen := make([][]uint32, len(demands))
	eachRemote(func(nodeType int, row uint32, count uint16) {
		if size := demands[nodeType].rowBytes; count == threshold && size <= left {
			left -= size
		} else if count <= threshold {
			return
		}
		chosen[nodeType] = append(chosen[nodeType], row)
	})
	return chosen
}

// fetchAll gathers any number of rows, in requests that a server's limits allow.
func (s *Source) fetchAll(ctx context.Context, w wanted, rows []uint32, into *blocks.Tensor) error {
	into.Reset(w.dtype(), len(rows), w.column.Shape...)
	rest := into.Data
	for w.rows = range slices.Chunk(rows, min(1<<18, max(1, 32<<20/w.rowBytes()))) {
		w.ids.Clear()
		w.column.Nodes.AppendIDs(&w.ids, w.rows)
		piece := blocks.Tensor{Data: rest}
		if err := s.gather(ctx, w, &piece); err != nil {
			return err
		}
		rest = rest[len(piece.Data):]
	}
	return nil
}
