package server

import (
	"context"
	"io"
	"slices"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/net/admission"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/internal/sample/rows"
)

func (c *call) describeCluster() error {
	reply := &wire.Cluster{Fingerprint: c.graph.Fingerprint(), Assignment: c.graph.Assignment(), NumParts: c.graph.Parts(), Self: c.self}
	reply.Self.Healthy = c.server.draining.Err() == nil && c.damage.Load() == nil && (c.live == nil || c.live.Status().Behind == nil)
	reply.Live = c.live != nil || c.cluster.Live()
	if !c.http.QueryArgs().Has("self") {
		reply.Peers = c.cluster.Members()
	}
	return c.reply(reply)
}

func (c *call) file() error {
	if c.live != nil || c.cluster.Live() {
		return fault.New(fault.Conflict, "this graph takes updates, so it has no fixed files; use a client that knows --live, or hopfeed snapshot")
	}
	if c.wildcard == format.ManifestName {
		return c.replyBytes(wire.JSON.ContentType(), c.graph.Manifest())
	}
	data, err := c.graph.File(c.wildcard)
	if err != nil {
		return err
	}
	return c.replyBytes(octetStream, data)
}

// checkPart refuses a part that is elsewhere as worth another try, since an address may have
// passed to another server.
func (c *call) checkPart(part int) error {
	switch {
	case part < 0 || part >= c.graph.Parts():
		return fault.Invalidf("there is no part %d: the data set has %d", part, c.graph.Parts())
	case !c.graph.HoldsRows(part):
		return fault.New(fault.Unavailable, "this server holds parts %v, not part %d", c.self.Parts, part)
	default:
		return nil
	}
}

// pinForRows refuses a version that has expired here, since the rows of its removed nodes may be erased.
func (c *call) pinForRows(ask *rows.PartAsk) error {
	if err := c.checkPart(ask.Part); err != nil || c.live == nil {
		return err
	}
	err := c.pinForPeer(ask.Version)
	if oldest := c.live.Stats().Oldest; err == nil && ask.Version < oldest {
		return fault.New(fault.Gone, "version %d is gone: the server of part %d keeps those from %d on (--keep-versions)", ask.Version, ask.Part, oldest)
	}
	return err
}

func (c *call) pick() error {
	buffers := c.buffers()
	request := wire.Pick{Asks: buffers.asks}
	err := c.decodeAt(&request, &request.Version)
	if buffers.asks = request.Asks; err == nil {
		err = c.checkPart(request.Part)
	}
	if err != nil {
		return err
	}
	expected, asked := 0.0, 0
	for i := range request.Asks {
		asked = max(asked, request.Asks[i].MaxEdges)
		if ask := &request.Asks[i]; ask.EdgeType >= 0 && ask.EdgeType < len(c.graph.EdgeTypes) {
			expected += float64(len(ask.Rows)) * (1 + admission.PicksPerNode(c.graph, &ask.Rule)) * admission.BytesPerEdge
		}
	}
	buffers.answers = rawslice.Extend(buffers.answers, len(request.Asks))
	err = c.ticket.Work(c.ctx, int64(min(expected, 1<<60)), func(ctx context.Context) error {
		err := c.draw(min(asked, c.server.config.MaxEdges), func(edges int) error {
			return c.owner.Pick(ctx, request.Part, request.Asks, buffers.answers, edges)
		})
		if admission.PassesEdges(err) && asked <= c.server.config.MaxEdges {
			err = fault.Bound{Name: "asked_edges", Value: int64(asked)}.Passed("there are more than the %d edges that the caller's --max-edges leaves", asked)
		}
		if err == nil {
			err = c.ticket.Settle(buffers.answers.Bytes())
		}
		if err != nil {
			clear(buffers.answers) // their memory is not reserved
		}
		return err
	})
	if err != nil {
		return err
	}
	return c.reply(buffers.answers)
}

// rows gathers a few rows at a time, and sends them while they are in the processor's cache.
func (c *call) rows() error {
	const bytesAtATime = 256 << 10
	buffers := c.buffers()
	request := rows.PartAsk{Indexes: buffers.indexes}
	err := c.decode(&request)
	if buffers.indexes = request.Indexes; err == nil {
		err = c.pinForRows(&request)
	}
	if err != nil {
		return err
	}
	if c.self.OnDisk || request.Usage {
		return c.rowsFromDisk(&request, buffers)
	}
	gather := func(indexes []uint64) error {
		ask := request
		ask.Indexes = indexes
		return c.timed(gathering, func() error { return c.owner.Rows(c.ctx, nil, &ask, nil, &buffers.rows) })
	}
	// If the highest index is good, all are; afterwards it is too late for a status.
	var highest []uint64
	if len(request.Indexes) > 0 {
		highest = []uint64{slices.Max(request.Indexes)}
	}
	if err := gather(highest); err != nil {
		return err
	}
	rowBytes := buffers.rows.RowBytes()
	return c.stream(octetStream, int64(len(request.Indexes))*int64(rowBytes), func(out io.Writer) error {
		for indexes := range slices.Chunk(request.Indexes, max(1, bytesAtATime/max(rowBytes, 1))) {
			if err := gather(indexes); err != nil {
				return err
			}
			if _, err := out.Write(buffers.rows.Data); err != nil {
				return err
			}
		}
		return nil
	})
}
