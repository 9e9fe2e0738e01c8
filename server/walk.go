package server

import (
	"context"

	"example.com/hopfeed/internal/net/wire"
)

func (c *call) walk() error {
	var request wire.Walk
	if err := c.decodeAt(&request, &request.Version); err != nil {
		return err
	}
	walk := request.Request(wire.NewRNGSeed())
	const bytesPerStep = 32 // the rows while they are drawn, and then the ids
	steps := float64(walk.Starts.Len()) * float64(max(walk.Repeats, 1)) * (float64(max(walk.Length, 0)) + 1)
	if steps > float64(c.server.config.MaxNodes) {
		steps = 0 // it will be refused at once
	}
	reply := &wire.Walks{RNGSeed: walk.RNGSeed, Version: c.graph.Version()}
	err := c.ticket.WorkExactly(c.ctx, int64(steps)*bytesPerStep, func(ctx context.Context) error {
		return c.timed(sampling, func() error {
			walks, err := c.owner.WalkFor(ctx, &c.task, walk)
			if err != nil {
				return err
			}
			if reply.Nodes, reply.Indptr = walks.Nodes, walks.Indptr; c.graph.Typed() {
				reply.Types = &walks.Types
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	return c.reply(reply)
}
