package source

import (
	"context"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/sample/compiled"
	"example.com/hopfeed/internal/sample/pad"
	"example.com/hopfeed/sampler"
)

// Sample returns one batch with its rows. Release it to have its memory reused.
func (s *Source) Sample(ctx context.Context, request *Request) (batch *blocks.Batch, err error) {
	if forwards, err := s.forwards(request); err != nil {
		return nil, err
	} else if forwards {
		return s.forward(ctx, request)
	}
	if s, err = s.viewFor(ctx, request.Version); err != nil {
		return nil, err
	}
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

// Expand is the first step of Sample: it fills a batch's nodes and edges, reusing its memory. On
// a live graph it needs [Source.At] for the request's version, which Sample does not.
func (s *Source) Expand(ctx context.Context, request *Request, batch *blocks.Batch) error {
	s, err := s.viewFor(ctx, request.Version)
	if err != nil {
		return err
	}
	return s.expanding(ctx, request, func(r *router, c *compiled.Request, seeds sampler.Seeds) (err error) {
		if s.role.Delegate && c.Portable && request.Extra == nil {
			err = s.delegate(ctx, r.task, c, seeds, request.RNGSeed, batch)
		} else {
			err = r.source.expander.Expand(ctx, r.picker(), c, seeds, request.RNGSeed, request.call.MaxEdges, batch)
		}
		if err == nil && c.Splits != nil {
			err = labelSeeds(c, seeds, batch)
		}
		if err == nil && len(c.Overlay) > 0 && c.RefuseUnknown {
			err = s.checkOverlaySeeds(request, batch)
		}
		if err == nil && c.Shape != nil {
			err = pad.Check(c, batch)
		}
		if err != nil {
			return err
		}
		batch.Version = s.graph.Version()
		eachEdgeData(batch, func(data *blocks.EdgeData, _ int) { data.HasIDs = c.ShowEdgeIDs })
		if limit := s.Limits().Bytes; batch.Bytes()+s.attachedBytes(c, batch) > limit {
			return fault.Exceeded("bytes", limit)
		}
		return nil
	})
}

// expanding calls use with a request compiled, its seeds complete, and a picker for it.
func (s *Source) expanding(ctx context.Context, request *Request, use func(*router, *compiled.Request, sampler.Seeds) error) error {
	return s.reading(func() error {
		seeds, err := request.Seeds.Resolve(s.graph)
		if err != nil {
			return err
		}
		c, err := s.compile(ctx, request)
		if err != nil {
			return err
		}
		r := s.viewOf(c).newRouter(request.call.Task)
		defer r.recycle()
		if seeds.Pairs != nil {
			err = r.completePairs(ctx, c, &seeds)
		} else if c.Splits != nil && c.Time != "" && seeds.Times.Absent() {
			seeds.Times, err = splitTimes(c, seeds, &r.seedTimes)
		}
		if err != nil {
			return err
		}
		return use(r, c, seeds)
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

// Walk takes random walks.
func (s *Source) Walk(ctx context.Context, walk *sampler.Walk) (*sampler.Walks, error) {
	if s.follows() {
		return run(ctx, s, func(ctx context.Context) (*sampler.Walks, error) { return s.servers().Walk(ctx, walk) })
	}
	s, err := s.viewFor(ctx, walk.Version)
	if err != nil {
		return nil, err
	}
	return owner{s}.WalkFor(ctx, nil, walk)
}

func (s owner) WalkFor(ctx context.Context, task *workers.Task, walk *sampler.Walk) (walks *sampler.Walks, err error) {
	err = s.reading(func() (err error) {
		r := s.newRouter(task)
		defer r.recycle()
		if walks, err = s.expander.Walk(ctx, r, walk); err == nil {
			walks.Version = s.graph.Version()
		}
		return err
	})
	return walks, err
}

// Warnings names the ways in which a request, though valid, probably gives other batches than its
// author wants, each with its remedy. It looks at the first few seeds. A loader calls it once.
func (s *Source) Warnings(ctx context.Context, request *Request) (warnings []string, err error) {
	if s, err = s.viewFor(ctx, request.Version); err != nil {
		return nil, err
	}
	err = s.expanding(ctx, request, func(r *router, c *compiled.Request, seeds sampler.Seeds) error {
		warnings, err = r.source.expander.Warnings(ctx, r.picker(), c, seeds)
		return err
	})
	return warnings, err
}
