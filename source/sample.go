package source

import (
	"cmp"
	"context"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/sample/compiled"
	"example.com/hopfeed/internal/sample/rows"
	"example.com/hopfeed/sampler"
)

// Sample returns one batch with its rows. Release it to have its memory reused.
func (s *Source) Sample(ctx context.Context, request *Request) (batch *blocks.Batch, err error) {
	r := *request
	if r.call.Request, err = s.Compile(ctx, request); err != nil {
		return nil, err
	}
	batch = s.batches.Get()
	if err = s.Expand(ctx, &r, batch); err == nil {
		err = s.Attach(ctx, &r, batch)
	}
	if err != nil {
		batch.Release()
		return nil, err
	}
	return batch, nil
}

// Check returns an error if the request cannot be sampled, whatever the ids of its seeds.
func (s *Source) Check(request *Request) error {
	return s.reading(func() error {
		_, err := request.Seeds.Resolve(s.graph)
		if err == nil {
			_, err = s.compile(s.life, request)
		}
		return err
	})
}

// Expand is the first step of Sample: it fills a batch's nodes and edges, reusing its memory.
func (s *Source) Expand(ctx context.Context, request *Request, batch *blocks.Batch) error {
	return s.reading(func() error {
		seeds, err := request.Seeds.Resolve(s.graph)
		if err != nil {
			return err
		}
		c, err := s.compile(ctx, request)
		if err != nil {
			return err
		}
		r := s.routers.Get().(*router)
		defer r.recycle()
		r.task = request.call.Task
		if err := r.completePairs(ctx, c, &seeds); err != nil {
			return err
		}
		if s.role.Delegate && c.Portable {
			err = s.delegate(ctx, r.task, c, seeds, request.RNGSeed, batch)
		} else {
			err = s.expander.Expand(ctx, r, c, seeds, request.RNGSeed, request.call.MaxEdges, batch)
		}
		if err == nil && len(c.Overlay) > 0 && c.RefuseUnknown {
			err = s.checkOverlaySeeds(request, batch)
		}
		if err != nil {
			return err
		}
		eachEdgeData(batch, func(data *blocks.EdgeData, _ int) { data.HasIDs = c.ShowEdgeIDs })
		if limit := s.Limits().Bytes; batch.Bytes()+s.attachedBytes(c, batch) > limit {
			return fault.Exceeded("bytes", limit)
		}
		return nil
	})
}

// delegate has a server do the whole expansion.
func (s *Source) delegate(ctx context.Context, task *workers.Task, c *compiled.Request, seeds sampler.Seeds, rngSeed uint64, batch *blocks.Batch) error {
	for i := range batch.NodeSets {
		batch.NodeSets[i].Rows = batch.NodeSets[i].Rows[:0]
	}
	s.rounds.Add(1)
	err := task.Away(func() error { return s.role.Remote.Expand(ctx, task, c, seeds, rngSeed, batch) })
	if err != nil {
		return err
	}
	if len(batch.NodeSets) != len(c.Graph.NodeTypes) {
		return fault.New(fault.Mismatch, "the server's batch has %d node types, not %d", len(batch.NodeSets), len(c.Graph.NodeTypes))
	}
	s.remoteBytes.Add(batch.Bytes())
	for i, t := range c.Graph.NodeTypes {
		if set := &batch.NodeSets[i]; err == nil && len(set.Rows) != set.IDs.Len() {
			set.Rows, err = t.AppendRows(set.Rows[:0], set.IDs)
		}
	}
	return err
}

// completePairs takes the times and labels of pairs that are edges from their columns.
func (r *router) completePairs(ctx context.Context, c *compiled.Request, seeds *sampler.Seeds) (err error) {
	if seeds.Pairs == nil || len(seeds.Pairs.EdgeIDs) == 0 {
		return nil
	}
	r.pairs = *seeds.Pairs
	seeds.Pairs = &r.pairs
	t, _ := c.Graph.EdgeType(r.pairs.Type)
	for _, id := range r.pairs.EdgeIDs {
		if id < 0 || id >= t.Count {
			return fault.Invalidf("unknown edge id %d: there are %d edges", id, t.Count)
		}
	}
	read := func(column *graph.Column, into *blocks.Tensor) blocks.Tensor {
		err = cmp.Or(err, r.source.gather(ctx, rows.Ask{Task: r.task, Column: column, Edges: r.pairs.EdgeIDs}, into))
		return *into
	}
	if column := t.Column(c.Time); column != nil && seeds.Times.Absent() {
		seeds.Times = read(column, &r.pairTimes)
	}
	for _, column := range c.PairLabels {
		r.pairs.Labels = read(column, &r.pairLabels)
	}
	return err
}

// Walk takes random walks.
func (s *Source) Walk(ctx context.Context, walk *sampler.Walk) (*sampler.Walks, error) {
	return owner{s}.WalkFor(ctx, nil, walk)
}

func (s owner) WalkFor(ctx context.Context, task *workers.Task, walk *sampler.Walk) (walks *sampler.Walks, err error) {
	err = s.reading(func() (err error) {
		r := s.routers.Get().(*router)
		defer r.recycle()
		r.task = task
		walks, err = s.expander.Walk(ctx, r, walk)
		return err
	})
	return walks, err
}
