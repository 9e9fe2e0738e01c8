package server

import (
	"context"

	"example.com/hopfeed/internal/net/admission"
	"example.com/hopfeed/internal/net/epochs"
	"example.com/hopfeed/internal/net/replay"
	"example.com/hopfeed/internal/net/wire"
)

// listNeighbors expands a request up to the hop that the caller has yet to pick for.
func (c *call) listNeighbors(request *wire.Sample, seeds *epochs.Choice, lister *replay.Lister) error {
	var listing *wire.Listing
	err := c.ticket.Work(c.ctx, max(admission.Estimate(request.Call().Request, request.Seeds, seeds.Count), 2*admission.SmallBytes), func(ctx context.Context) error {
		if err := seeds.Take(request); err != nil {
			return err
		}
		batch := c.ticket.Batch()
		defer batch.Release()
		err := c.draw(c.server.config.MaxEdges, func(edges int) error {
			lister.Reset()
			request.Call().MaxEdges = edges
			return c.src.Expand(ctx, &request.Request, batch)
		})
		if err == nil {
			err = c.ticket.Settle(batch.Bytes() + 2*lister.Bytes()) // once as they came, and once in order
		}
		if err == nil && !lister.Complete() {
			lister.Repeat()
			err = c.timed(sampling, func() error { return c.src.Expand(ctx, &request.Request, batch) })
		}
		if err == nil {
			listing, err = lister.Listing(ctx, request.RNGSeed)
		}
		return err
	})
	if err != nil {
		return err
	}
	listing.Version = c.graph.Version()
	return c.reply(listing)
}
