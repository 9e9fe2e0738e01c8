package server

import (
	"context"

	"example.com/hopfeed/internal/net/wire"
)

func init() {
	routes = append(routes, route{method: "POST", path: "/walk", needs: mayRead, handle: (*call).walk, readsFiles: true})
}

func (c *call) walk() error {
	var request wire.Walk
	if err := c.decode(&request); err != nil {
		return err
	}
	walk := request.Request(wire.NewRNGSeed())
	const bytesPerStep = 32 // the rows while they are drawn, and then the ids
	steps := float64(walk.Starts.Len()) * float64(max(walk.Repeats, 1)) * (float64(max(walk.Length, 0)) + 1)
	if steps > float64(c.server.config.MaxNodes) {
		steps = 0 // it will be refused at once
	}
	reply := &wire.Walks{RNGSeed: walk.RNGSeed}
	err := c.work(int64(steps)*bytesPerStep, func(ctx context.Context) error {
		if err := c.settle(int64(steps) * bytesPerStep); err != nil {
			return err
		}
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
