package server

import (
	"context"
	"errors"
	"strconv"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/source"
)

const (
	segmentHeader      = "Hopfeed-Segment"
	segmentBytesHeader = "Hopfeed-Segment-Bytes"
)

func (c *call) segmentAddress() error {
	address, err := c.server.segments.Address()
	if errors.Is(err, errors.ErrUnsupported) {
		return fault.New(fault.NotFound, "replies in shared memory need Linux")
	} else if err != nil {
		return err
	}
	return c.reply(&address)
}

// handleWithSegment runs the route with the shared memory that the request names. One that is
// unknown, as after a restart, is ignored. It is free again before the client has the reply.
func (c *call) handleWithSegment() error {
	if id := c.http.Request.Header.Peek(segmentHeader); len(id) > 0 && c.out == wire.MessagePack {
		if c.segment = c.server.segments.Take(string(id)); c.segment != nil {
			defer c.segment.Close()
		}
	}
	return c.route.handle(c)
}

// encode writes a message, with its large arrays in the request's segment if it has one.
func (c *call) encode(w *wire.Writer, message any) {
	if c.segment == nil {
		w.Value(message)
		return
	}
	w.Share(c.segment.Place)
	w.Value(message)
	c.http.Response.Header.Set(segmentBytesHeader, strconv.Itoa(c.segment.Used()))
}

// attach gathers a batch's rows, straight into the request's segment if it has one.
func (c *call) attach(ctx context.Context, request *source.Request, batch *blocks.Batch) error {
	if c.segment == nil {
		return c.src.Attach(ctx, request, batch)
	}
	// The batch is recycled for other clients, so it must not remember this one's memory.
	setAside := func(columns *blocks.Columns) {
		own := *columns
		*columns = nil
		c.afterReply(func() { *columns = own })
	}
	for i := range batch.NodeSets {
		setAside(&batch.NodeSets[i].Features)
		setAside(&batch.NodeSets[i].Labels)
	}
	for _, block := range batch.Blocks {
		for i := range block {
			setAside(&block[i].Features)
		}
	}
	for i := range batch.Subgraph {
		setAside(&batch.Subgraph[i].Features)
	}
	request.Call().Allocate = c.segment.Allocate
	return c.src.Attach(ctx, request, batch)
}
