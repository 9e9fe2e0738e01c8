package server

import (
	"cmp"
	"context"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/admission"
	"example.com/hopfeed/internal/net/epochs"
	"example.com/hopfeed/internal/net/replay"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/internal/sample/plan"
	"example.com/hopfeed/source"
)

// checkedPlan returns the plan of a request whose own batch is not sampled.
func (c *call) checkedPlan(request *wire.Sample) (*plan.Plan, error) {
	p, err := c.plans.Plan(c.ctx, request)
	if err != nil {
		return nil, err
	}
	var first plan.Step
	if p.Len() > 0 {
		if err := p.Step(request.Epoch.Number, 0, &first); err != nil {
			return nil, err
		}
		request.Seeds = first.Seeds
	}
	request.Layers = replay.StandIns(request.Layers)
	request.Call().Request, err = c.src.Compile(c.ctx, &request.Request)
	return p, err
}

func (c *call) epochSize(request *wire.Sample) error {
	p, err := c.checkedPlan(request)
	if err != nil {
		return err
	}
	size := &wire.EpochSize{NumBatches: p.Len(), NumSeeds: p.Seeds().Len(), Version: new(c.graph.Version())}
	if p.Len() > 0 {
		size.Warnings, _ = c.src.Warnings(c.ctx, &request.Request) // the first batch reports what is wrong
		size.OnDisk = c.src.Future(c.ctx, &request.Request, p, request.Epoch.Number, c.src.Expand) != nil
	}
	return c.reply(size)
}

func (c *call) warmCache() error {
	const rehearsals = 2
	request, err := c.decodeSample()
	if err != nil {
		return err
	}
	if request.Epoch == nil {
		return fault.Invalidf(`the field "epoch" is missing`)
	}
	p, err := c.checkedPlan(request)
	if err != nil {
		return err
	}
	err = c.ticket.Work(c.ctx, max(admission.Estimate(request.Call().Request, request.Seeds, request.Seeds.Len()), 2*admission.SmallBytes), func(ctx context.Context) error {
		return c.src.WarmCache(ctx, func(yield func(*source.Request) bool) {
			var step plan.Step
			for i := 0; i < rehearsals*p.Len() && p.Step(request.Epoch.Number+i/p.Len(), i%p.Len(), &step) == nil; i++ {
				if request.Seeds, request.RNGSeed = step.Seeds, step.RNGSeed; !yield(&request.Request) {
					return
				}
			}
		})
	})
	if err != nil {
		return err
	}
	return c.reply(struct{}{})
}

// planStep says which rows of a list make up a batch, so that a long list can stay with the client.
func (c *call) planStep() error {
	var request wire.Plan
	if err := c.decode(&request); err != nil {
		return err
	}
	e := &request.Epoch
	if e.AllNodes {
		return fault.Invalidf("epoch.all_nodes is for /sample")
	}
	p, err := plan.OfCount(request.Count, epochs.Settings(e))
	if err != nil {
		return err
	}
	if e.Batch == nil {
		return c.reply(&wire.EpochSize{NumBatches: p.Len(), NumSeeds: request.Count})
	}
	seeds := min(e.BatchSize, request.Count)
	if limit := c.server.config.MaxSeeds; seeds > limit {
		return fault.Exceeded("seeds", int64(limit))
	}
	if e.Batches != 0 {
		return c.replySteps(p, e, nil)
	}
	var step plan.Step
	if err := c.ticket.Work(c.ctx, 8*int64(seeds), func(context.Context) error { return p.Step(e.Number, *e.Batch, &step) }); err != nil {
		return err
	}
	return c.reply(&wire.PlanStep{InputIndex: step.InputIndex, RNGSeed: step.RNGSeed, NumBatches: p.Len(), Next: step.Next})
}

// epochSteps is planStep for a plan that needs the seeds themselves, which then travel once an epoch.
func (c *call) epochSteps(request *wire.Sample) error {
	p, err := c.plans.Plan(c.ctx, request)
	if err != nil {
		return err
	}
	return c.replySteps(p, request.Epoch, new(c.graph.Version()))
}

// replySteps lists consecutive batches. It stops early at the end of the epoch, and before their
// seeds outnumber both the limit of one batch and those of the request.
func (c *call) replySteps(p *plan.Plan, e *wire.Epoch, version *int64) error {
	if e.Batches < 0 {
		return fault.Invalidf("epoch.batches is %d; it must be at least 1", e.Batches)
	}
	seeds, err := p.Size(e.Number, *e.Batch)
	if err != nil {
		return err
	}
	batches, most := 1, max(c.server.config.MaxSeeds, p.Seeds().Len())
	for ; batches < min(e.Batches, p.Len()-*e.Batch); batches++ {
		size, _ := p.Size(e.Number, *e.Batch+batches)
		if seeds+size > most {
			break
		}
		seeds += size
	}
	var reply wire.PlanSteps
	err = c.ticket.Work(c.ctx, 8*int64(seeds+2*batches), func(ctx context.Context) error {
		reply = wire.PlanSteps{InputIndex: make([]int64, 0, seeds), Indptr: []int64{0}, Version: version}
		var step plan.Step
		for i := range batches {
			if err := cmp.Or(ctx.Err(), p.Step(e.Number, *e.Batch+i, &step)); err != nil {
				return err
			}
			reply.InputIndex = append(reply.InputIndex, step.InputIndex...)
			reply.Indptr, reply.RNGSeeds = append(reply.Indptr, int64(len(reply.InputIndex))), append(reply.RNGSeeds, int64(step.RNGSeed))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.reply(&reply)
}
