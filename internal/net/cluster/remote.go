package cluster

import (
	"context"
	"io"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/internal/sample/compiled"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/internal/sample/rows"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

// Pick has a server of the part answer one hop's asks.
func (c *Cluster) Pick(ctx context.Context, task *workers.Task, part int, asks []draw.Ask, answers []draw.Answer) error {
	return c.pick(ctx, task, &wire.Pick{Part: part, Asks: asks}, answers)
}

func (c *Cluster) pick(ctx context.Context, task *workers.Task, request *wire.Pick, answers []draw.Answer) error {
	return c.Do(ctx, &Call{ID: task.RequestID(), Part: request.Part, Path: "/peer/pick", Request: request, Reply: wire.Answers(answers)})
}

// Rows has a server of the part send rows of a column, which read takes from the socket.
func (c *Cluster) Rows(ctx context.Context, task *workers.Task, ask *rows.PartAsk, read func(io.Reader) error) error {
	return c.Do(ctx, &Call{
		ID: task.RequestID(), Part: ask.Part, Path: "/peer/rows", Request: ask,
		Reply: func(body io.Reader, _ int64) error { return read(body) },
	})
}

// OnDisk reports whether a server of the part has said that its columns exceed its memory.
func (c *Cluster) OnDisk(part int) bool {
	return slices.ContainsFunc(c.members, func(m *member) bool {
		state := m.snapshot()
		return state.OnDisk && slices.Contains(state.Parts, part)
	})
}

// Announce has a server of the part read rows ahead.
func (c *Cluster) Announce(ctx context.Context, announcement *rows.Announcement) (receipt rows.Receipt, err error) {
	err = c.Do(ctx, &Call{Part: announcement.Part, Path: "/peer/announce", Request: announcement, Reply: &receipt})
	return receipt, err
}

// Expand has a server sample a batch's topology, which arrives straight in the batch's memory.
func (c *Cluster) Expand(ctx context.Context, task *workers.Task, job *compiled.Request, seeds sampler.Seeds, rngSeed uint64, batch *blocks.Batch) error {
	request := &wire.Sample{
		Graph: job.Graph, HasRNGSeed: true,
		Request: source.Request{Seeds: seeds, Layers: job.Layers, RNGSeed: rngSeed, Sampling: job.Options},
		// Rows take fewer bytes than ids, and spare a lookup. Only an unknown seed has none.
		Rows: true, OmitNodes: !job.IsolateUnknown,
	}
	request.Sampling.Pad = sampler.Padding{} // that follows the gathering, here
	if job.Graph.Live() {
		request.Version = new(job.Graph.Version())
	}
	return c.Do(ctx, &Call{
		ID: task.RequestID(), Part: AnyPart, near: firstOwner(job.Graph, seeds), Path: "/sample",
		Request: request, Reply: &wire.Batch{Batch: batch, Request: request},
	})
}

// firstOwner returns the part of the first seed, if it has one. Its servers need the fewest
// remote picks when a rank takes its own part's seeds, and are as good as any otherwise.
func firstOwner(g *graph.Graph, seeds sampler.Seeds) (part *int) {
	if g.Parts() == 1 || seeds.Len() == 0 {
		return nil
	}
	var first sampler.Seeds
	seeds.Take([]int64{0}, &first)
	_ = first.Rows(g, func(t *graph.NodeType, row uint32) { // the server reports a bad seed
		if row != blocks.NoRow {
			owner, _ := t.Locate(row)
			part = &owner
		}
	})
	return part
}
