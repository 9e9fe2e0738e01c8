package server

import (
	"context"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/internal/sample/plan"
)

func init() {
	routes = append(routes, route{method: "POST", path: "/plan", needs: mayRead, handle: (*call).planStep})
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
	p, err := plan.OfCount(request.Count, settingsOf(e))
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
	var step plan.Step
	if err := c.work(8*int64(seeds), func(context.Context) error { return p.Step(e.Number, *e.Batch, &step) }); err != nil {
		return err
	}
	return c.reply(&wire.PlanStep{InputIndex: step.InputIndex, RNGSeed: step.RNGSeed, NumBatches: p.Len(), Next: step.Next})
}
