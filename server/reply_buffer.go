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

func (c *call) loanAddress() error {
	address, err := c.server.loans.Address()
	if errors.Is(err, errors.ErrUnsupported) {
		return fault.New(fault.NotFound, "replies in shared memory need Linux")
	} else if err != nil {
		return err
	}
	return c.reply(&address)
}

// handleWithReplyBuffer runs the route with the shared memory that the request names. One that is
// unknown, as after a restart, is ignored. It is free again before the client has the reply.
func (c *call) handleWithReplyBuffer() error {
	if id := c.http.Request.Header.Peek(wire.SegmentHeader); len(id) > 0 && c.out == wire.MessagePack {
		if c.replyBuffer = c.server.loans.Take(string(id)); c.replyBuffer != nil {
			defer c.replyBuffer.Close()
		}
	}
	return c.route.handle(c)
}

// encode writes a message, with its large arrays in the request's reply buffer if it has one.
func (c *call) encode(w *wire.Writer, message any) {
	if c.replyBuffer == nil {
		w.Value(message)
		return
	}
	w.Share(c.replyBuffer.Place)
	w.Value(message)
	c.http.Response.Header.Set(wire.SegmentBytesHeader, strconv.Itoa(c.replyBuffer.Used()))
}

// attach gathers a batch's rows, straight into the request's reply buffer if it has one.
func (c *call) attach(ctx context.Context, request *source.Request, batch *blocks.Batch) error {
	if c.replyBuffer == nil {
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
	request.Call().Allocate = c.replyBuffer.Allocate
	return c.src.Attach(ctx, request, batch)
}
