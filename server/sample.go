package server

import (
	"context"

	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/net/admission"
	"example.com/hopfeed/internal/net/epochs"
	"example.com/hopfeed/internal/net/replay"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/sampler"
)

func (c *call) sample() error {
	request, err := c.decodeSample()
	if err != nil {
		return err
	}
	if request.Epoch != nil && request.Epoch.Batch == nil {
		return c.epochSize(request)
	}
	if request.Epoch != nil && request.Epoch.Batches != 0 {
		return c.epochSteps(request)
	}
	seeds, err := c.plans.Choose(c.ctx, request)
	if err != nil {
		return err
	}
	var lister *replay.Lister
	if request.Layers, lister, err = replay.Layers(request.Layers, request.Picks, c.src.Limits()); err != nil {
		return err
	}
	if lister != nil { // a listing ends before these steps
		request.Sampling.Induced, request.Sampling.Pad = false, sampler.Padding{}
	}
	request.Call().Task = &c.task
	if request.Call().Request, err = c.src.Compile(c.ctx, &request.Request); err != nil {
		return err
	}
	if lister != nil {
		return c.listNeighbors(request, seeds, lister)
	}
	if seeds.Plan != nil && len(request.Picks) == 0 {
		c.streams.Reach(c.ctx, request, seeds)
	}
	reply, err := c.batch(request, seeds)
	if err != nil {
		return err
	}
	if seeds.Plan != nil {
		reply.InputIndex, reply.Next, reply.NumBatches = seeds.Step.InputIndex, seeds.Step.Next, seeds.Plan.Len()
	}
	return c.reply(reply)
}

// batch samples a request, within the budget. The batch is valid until the reply has been sent.
func (c *call) batch(request *wire.Sample, seeds *epochs.Choice) (*wire.Batch, error) {
	reply := &wire.Batch{Request: request}
	c.afterReply(func() { reply.Release() })
	err := c.ticket.Work(c.ctx, admission.Estimate(request.Call().Request, request.Seeds, seeds.Count), func(ctx context.Context) error {
		if err := seeds.Take(request); err != nil {
			return err
		}
		reply.Batch = c.ticket.Batch()
		err := c.draw(c.server.config.MaxEdges, func(edges int) error {
			request.Call().MaxEdges = edges
			return c.src.Expand(ctx, &request.Request, reply.Batch)
		})
		if err == nil {
			err = c.ticket.Settle(reply.Bytes() + c.src.AttachedBytes(&request.Request, reply.Batch))
		}
		if err != nil {
			c.ticket.Discard(reply.Batch)
			reply.Batch = nil
			return err
		}
		return c.timed(gathering, func() error { return c.attach(ctx, &request.Request, reply.Batch) })
	})
	if err != nil {
		return nil, err
	}
	if c.ticket.Small() && seeds.Plan == nil { // an epoch is fetched ahead
		workers.Hurry()
	}
	c.server.metrics.recordBatch(reply.Batch)
	return reply, nil
}

// draw is the ticket's Draw, timed.
func (c *call) draw(limit int, sample func(edges int) error) error {
	return c.timed(sampling, func() error { return c.ticket.Draw(limit, sample) })
}
