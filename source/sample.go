package source

import (
	"context"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/sampler"
)

// Sample returns one batch with its rows. Release it to have its memory reused.
func (s *Source) Sample(ctx context.Context, request *Request) (*blocks.Batch, error) {
	batch := s.batches.Get()
	err := s.Expand(ctx, request, batch)
	if err == nil {
		err = s.Attach(ctx, request, batch)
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
		var job sampler.Job
		return s.plan(s.life, request, &job)
	})
}

// plan checks a request and writes its job.
func (s *Source) plan(ctx context.Context, request *Request, job *sampler.Job) (err error) {
	*job = sampler.Job{Layers: request.Layers, RNGSeed: request.RNGSeed, Options: request.Sampling}
	job.EdgeIDs = job.EdgeIDs || len(request.EdgeFeatures) > 0
	job.IsolateUnknown = job.IsolateUnknown || len(request.Overlay) > 0
	if job.Seeds, err = request.Seeds.Resolve(s.graph); err != nil {
		return err
	}
	if err := s.engine.Check(job); err != nil {
		return err
	}
	return s.checkColumns(ctx, request, job.Seeds.Pairs)
}

// Expand is the first half of Sample: it fills a batch's nodes and edges, reusing its memory.
func (s *Source) Expand(ctx context.Context, request *Request, batch *blocks.Batch) error {
	return s.reading(func() error {
		r := s.routers.Get().(*router)
		defer r.recycle()
		r.task = request.call.Task
		if err := s.plan(ctx, request, &r.job); err != nil {
			return err
		}
		if err := r.completePairs(ctx, request); err != nil {
			return err
		}
		var err error
		if s.role.Delegate && !slices.ContainsFunc(request.Layers, staysHere) {
			err = s.delegate(ctx, r.task, &r.job, batch)
		} else {
			err = s.engine.Expand(ctx, r, &r.job, request.call.MaxEdges, batch)
		}
		if err == nil && len(request.Overlay) > 0 && !request.Sampling.IsolateUnknown {
			err = s.checkOverlaySeeds(request, batch)
		}
		if err != nil {
			return err
		}
		eachEdgeData(batch, func(data *blocks.EdgeData, _ int) { data.HasIDs = request.Sampling.EdgeIDs })
		if limit := s.Limits().Bytes; batch.Bytes()+s.AttachedBytes(request, batch) > limit {
			return fault.Exceeded("bytes", limit)
		}
		return nil
	})
}

func staysHere(layer sampler.Layer) bool { return !sampler.Portable(layer) }

func (s *Source) delegate(ctx context.Context, task *workers.Task, job *sampler.Job, batch *blocks.Batch) error {
	for i := range batch.NodeSets {
		batch.NodeSets[i].Rows = batch.NodeSets[i].Rows[:0]
	}
	s.rounds.Add(1)
	err := task.Away(func() error { return s.role.Remote.Expand(ctx, task, job, batch) })
	if err != nil {
		return err
	}
	if len(batch.NodeSets) != len(s.graph.NodeTypes) {
		return fault.New(fault.Mismatch, "the server's batch has %d node types, not %d", len(batch.NodeSets), len(s.graph.NodeTypes))
	}
	s.remoteBytes.Add(batch.Bytes())
	for i, t := range s.graph.NodeTypes {
		if set := &batch.NodeSets[i]; err == nil && len(set.Rows) != set.IDs.Len() {
			set.Rows, err = t.AppendRows(set.Rows[:0], set.IDs)
		}
	}
	return err
}

// completePairs takes the times and labels of pairs that are edges from their columns.
func (r *router) completePairs(ctx context.Context, request *Request) error {
	s, seeds := r.source, &r.job.Seeds
	if seeds.Pairs == nil || len(seeds.Pairs.EdgeIDs) == 0 {
		return nil
	}
	r.pairs = *seeds.Pairs
	seeds.Pairs = &r.pairs
	t, _ := s.graph.EdgeType(r.pairs.Type)
	for _, id := range r.pairs.EdgeIDs {
		if id < 0 || id >= t.Count {
			return fault.Invalidf("unknown edge id %d: there are %d edges", id, t.Count)
		}
	}
	if column := t.Column(r.job.Time); column != nil && seeds.Times.Absent() {
		if err := s.gather(ctx, wanted{task: r.task, column: column, edges: r.pairs.EdgeIDs}, &r.pairTimes); err != nil {
			return err
		}
		seeds.Times = r.pairTimes
	}
	for _, name := range request.Labels {
		if column := s.pairLabel(&r.pairs, name); column != nil {
			if !r.pairs.Labels.Absent() {
				return fault.Invalidf("the pairs have labels already, so edge column %q cannot label them too", name)
			}
			if err := s.gather(ctx, wanted{task: r.task, column: column, edges: r.pairs.EdgeIDs}, &r.pairLabels); err != nil {
				return err
			}
			r.pairs.Labels = r.pairLabels
		}
	}
	return nil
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
		walks, err = s.engine.Walk(ctx, r, walk)
		return err
	})
	return walks, err
}
