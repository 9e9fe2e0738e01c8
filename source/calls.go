package source

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/semaphore"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/future"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/sample/compiled"
	"example.com/hopfeed/sampler"
)

const (
	defaultPendingBytes = 1 << 30
	maxPendingCalls     = 4096
)

// pending bounds the asynchronous calls that have not ended, by their bytes and their number.
type pending struct {
	room  *semaphore.Weighted
	limit int64
}

func newPending(limit int64) pending {
	limit = cmp.Or(limit, defaultPendingBytes)
	return pending{semaphore.NewWeighted(limit), limit}
}

// admit waits for room, and looks at ctx only if there is none. A call larger than the limit gets all of it.
func (p *pending) admit(ctx context.Context, bytes int64) (leave func(), err error) {
	bytes = min(max(bytes, p.limit/maxPendingCalls, 1), p.limit)
	if !p.room.TryAcquire(bytes) && p.room.Acquire(ctx, bytes) != nil {
		return nil, context.Cause(ctx)
	}
	return func() { p.room.Release(bytes) }, nil
}

// run is reading for a call that may wait: Close ends its context.
func run[T any](ctx context.Context, s *Source, call func(context.Context) (T, error)) (result T, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.life, func() { cancel(ErrClosed) })()
	err = s.reading(func() (err error) {
		result, err = call(ctx)
		return err
	})
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return result, err
}

// guard is run for a call without a result.
func (s *Source) guard(ctx context.Context, call func(context.Context) error) error {
	_, err := run(ctx, s, func(ctx context.Context) (struct{}, error) { return struct{}{}, call(ctx) })
	return err
}

// start runs a call in the background, once there is room for the bytes that prepare will copy.
func start[T any](ctx context.Context, s *Source, bytes int64, prepare func() func(context.Context) (T, error)) *future.Future[T] {
	leave, err := s.pending.admit(ctx, bytes)
	if err != nil {
		return future.Failed[T](err)
	}
	call := prepare()
	return future.Go(ctx, func(ctx context.Context) (T, error) {
		defer leave()
		return run(ctx, s, call)
	})
}

// SampleAsync is Sample that copies the request and returns. It waits only for room under
// Options.MaxPendingBytes.
func (s *Source) SampleAsync(ctx context.Context, request *Request) *future.Future[*blocks.Batch] {
	return start(ctx, s, 16*int64(request.Seeds.Len()), func() func(context.Context) (*blocks.Batch, error) {
		r := *request
		r.call, r.Version, r.Extra = compiled.Call{}, cloneVersion(r.Version), cloneUpdate(r.Extra)
		r.Seeds, r.Layers, r.Sampling.Hide = cloneSeeds(r.Seeds), slices.Clone(r.Layers), slices.Clone(r.Sampling.Hide)
		for i, layer := range r.Layers {
			r.Layers[i] = cloneLayer(layer)
		}
		for _, names := range []*[]string{&r.Features, &r.Labels, &r.EdgeFeatures, &r.Overlay} {
			*names = slices.Clone(*names)
		}
		return func(ctx context.Context) (*blocks.Batch, error) { return s.Sample(ctx, &r) }
	})
}

// cloneLayer copies what the built-in layers point to. A layer of the program's own stays shared.
func cloneLayer(layer sampler.Layer) sampler.Layer {
	switch l := layer.(type) {
	case sampler.Fanout:
		l.Params = slices.Clone(l.Params)
		return l
	case sampler.ByType:
		l.Types, l.Default = maps.Clone(l.Types), cloneLayer(l.Default)
		for name, inner := range l.Types {
			l.Types[name] = cloneLayer(inner)
		}
		return l
	case interface{ Inward() sampler.Layer }:
		return sampler.Out(cloneLayer(l.Inward()))
	}
	return layer
}

func cloneSeeds(seeds sampler.Seeds) sampler.Seeds {
	seeds.Nodes, seeds.Times, seeds.Entries = slices.Clone(seeds.Nodes), cloneTensor(seeds.Times), slices.Clone(seeds.Entries)
	for i := range seeds.Nodes {
		seeds.Nodes[i].IDs = cloneIDs(seeds.Nodes[i].IDs)
	}
	if p := seeds.Pairs; p != nil {
		seeds.Pairs = &sampler.Pairs{
			Type: p.Type, Src: cloneIDs(p.Src), Dst: cloneIDs(p.Dst), Candidates: cloneIDs(p.Candidates),
			Labels: cloneTensor(p.Labels), EdgeIDs: slices.Clone(p.EdgeIDs),
		}
	}
	return seeds
}

func cloneVersion(version *int64) *int64 {
	if version == nil {
		return nil
	}
	return new(*version)
}

func cloneUpdate(from *graph.Update) *graph.Update {
	if from == nil {
		return nil
	}
	u := new(*from)
	u.Nodes, u.Edges = slices.Clone(u.Nodes), slices.Clone(u.Edges)
	for i, n := range u.Nodes {
		u.Nodes[i] = graph.NodeUpdate{Type: n.Type, IDs: cloneIDs(n.IDs), NewRows: cloneRows(n.NewRows), Remove: cloneIDs(n.Remove)}
	}
	for i, e := range u.Edges {
		u.Edges[i] = graph.EdgeUpdate{
			Type: e.Type, Src: cloneIDs(e.Src), Dst: cloneIDs(e.Dst), NewRows: cloneRows(e.NewRows),
			Remove: slices.Clone(e.Remove), RemoveSrc: cloneIDs(e.RemoveSrc), RemoveDst: cloneIDs(e.RemoveDst),
		}
	}
	return u
}

func cloneRows(rows graph.NewRows) graph.NewRows {
	rows.Columns, rows.Text = slices.Clone(rows.Columns), maps.Clone(rows.Text)
	for i := range rows.Columns {
		rows.Columns[i].Tensor = cloneTensor(rows.Columns[i].Tensor)
	}
	for name, texts := range rows.Text {
		rows.Text[name] = slices.Clone(texts)
	}
	return rows
}

func cloneIDs(ids blocks.IDs) blocks.IDs {
	return blocks.IDs{Ints: slices.Clone(ids.Ints), Text: slices.Clone(ids.Text)}
}

func cloneTensor(t blocks.Tensor) blocks.Tensor {
	return blocks.Tensor{DType: t.DType, Shape: slices.Clone(t.Shape), Data: slices.Clone(t.Data)}
}

func idBytes(ids blocks.IDs) int64 { return 8*int64(len(ids.Ints)) + 16*int64(len(ids.Text)) }
