package server

import (
	"context"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/net/replay"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/internal/sample/compiled"
)

func init() {
	routes = append(routes, route{method: "POST", path: "/sample", needs: mayRead, handle: (*call).sample, readsFiles: true})
}

func (c *call) sample() error {
	request := &wire.Sample{Graph: c.graph}
	if err := c.decode(request); err != nil {
		return err
	}
	if request.Epoch != nil && request.Epoch.Batch == nil {
		return c.epochSize(request)
	}
	seeds, err := c.chooseSeeds(request)
	if err != nil {
		return err
	}
	var lister *replay.Lister
	if request.Layers, lister, err = replay.Layers(request.Layers, request.Picks, c.src.Limits()); err != nil {
		return err
	} else if lister != nil {
		return c.listNeighbors(request, seeds, lister)
	}
	reply, err := c.batch(request, seeds)
	if err != nil {
		return err
	}
	if seeds.plan != nil {
		reply.InputIndex, reply.Next, reply.NumBatches = seeds.step.InputIndex, seeds.step.Next, seeds.plan.Len()
	}
	return c.reply(reply)
}

// batch samples a request, within the budget. The batch is valid until the reply has been sent.
func (c *call) batch(request *wire.Sample, seeds *choice) (*wire.Batch, error) {
	reply := &wire.Batch{Request: request}
	c.afterReply(func() { reply.Release() })
	err := c.work(estimate(c.graph, &request.Request, seeds.count), func(ctx context.Context) error {
		if err := seeds.take(request); err != nil {
			return err
		}
		reply.Batch = c.lane.batches.Get()
		err := c.draw(c.server.config.MaxEdges, func(edges int) error {
			*request.Call() = compiled.Call{Task: &c.task, MaxEdges: edges}
			return c.src.Expand(ctx, &request.Request, reply.Batch)
		})
		if err == nil {
			err = c.settle(reply.Bytes() + c.src.AttachedBytes(&request.Request, reply.Batch))
		}
		if err != nil {
			c.discard(reply.Batch)
			reply.Batch = nil
			return err
		}
		return c.timed(gathering, func() error { return c.attach(ctx, &request.Request, reply.Batch) })
	})
	if err != nil {
		return nil, err
	}
	c.server.metrics.recordBatch(reply.Batch)
	return reply, nil
}

// discard recycles a batch that failed, unless it may have grown too large for its lane.
func (c *call) discard(batch *blocks.Batch) {
	if c.lane != &c.server.budget.small {
		batch.Release()
	}
}
