package source

import (
	"context"
	"iter"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/sample/rows"
)

// maxRehearsals bounds the batches that WarmCache expands.
const maxRehearsals = 2048

// WarmCache expands some requests as a rehearsal, and fetches the remote feature rows that they
// needed most often, up to Options.CacheBytes. A loader calls it with simulated epochs. Only the
// first call that succeeds with features does anything, and no batch changes for it.
func (s *Source) WarmCache(ctx context.Context, requests iter.Seq[*Request]) error {
	remote := false
	for part := range s.graph.Parts() {
		remote = remote || !s.graph.HoldsRows(part)
	}
	if s.options.CacheBytes == 0 || !remote || s.follows() || !s.warming.CompareAndSwap(false, true) {
		return nil
	}
	defer func() { s.warming.Store(s.readers.cache.Filled()) }()
	return s.reading(func() error {
		demands, err := s.rehearse(ctx, requests)
		if err != nil || demands == nil {
			return err
		}
		return s.readers.cache.Fill(ctx, s.graph, &s.chain, demands, s.options.CacheBytes)
	})
}

// rehearse returns, by node type, how often the requests need each row.
func (s *Source) rehearse(ctx context.Context, requests iter.Seq[*Request]) (demands []rows.Demand, err error) {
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
			if demands, err = s.demandsOf(ctx, request); err != nil {
				return nil, err
			}
		}
		for i := range demands {
			demands[i].Add(batch.NodeSets[i].Rows)
		}
	}
	return demands, nil
}

func (s *Source) demandsOf(ctx context.Context, request *Request) ([]rows.Demand, error) {
	c, err := s.compile(ctx, request)
	if err != nil {
		return nil, err
	}
	demands := make([]rows.Demand, len(s.graph.NodeTypes))
	for _, column := range c.Features {
		if d := &demands[column.Nodes.Index]; !s.tables.IsMutable(column) {
			d.Columns, d.As = append(d.Columns, column), c.Delivery
		}
	}
	return demands, nil
}
