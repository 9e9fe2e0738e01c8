package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/internal/tables/frame"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/source"
)

// readPartCall reads a call's frame, and its rows only from a caller who may write.
func (c *call) readPartCall(buffers *recycled) (request wire.PartCall, err error) {
	take, err := c.openBody(1)
	if err == nil {
		err = take(max(c.body.size, 0))
	}
	if err != nil {
		return request, err
	}
	request.Call = new(store.Call)
	ids, left, err := frame.ReadHead(&c.body, c.body.size, c.body.size, &request)
	if request.IDs = ids; err != nil {
		return request, err
	}
	if !slices.Contains([]store.Verb{store.VerbList, store.VerbPull, store.VerbChanges, store.VerbScan}, request.Verb) {
		if err := cmp.Or(c.server.access.admit(&c.http.Request.Header, mayWrite), c.beginChange()); err != nil {
			return request, err
		}
	}
	buffers.rows.Data = rawslice.Resize(buffers.rows.Data, int(left))
	request.Data = buffers.rows.Data
	if _, err := io.ReadFull(&c.body, request.Data); err != nil {
		return request, frame.CutOff(err)
	}
	if err = c.checkPart(request.Part); err == nil && c.self.ReadOnly {
		err = fault.New(fault.Unavailable, "this server is read-only, and owns no tables")
	}
	return request, err
}

func (c *call) partTable() error {
	buffers := c.buffers()
	request, err := c.readPartCall(buffers)
	if err == nil {
		err = c.pinForPeer(request.Version)
	}
	if err != nil {
		return err
	}
	reply := store.Reply{Data: buffers.rows.Data[:0]}
	answer := func(ctx context.Context) error { return c.owner.Table(ctx, request.Part, request.Call, &reply) }
	ids := request.IDs
	switch request.Verb {
	case store.VerbChanges:
		c.stopOnHangUp()
		err = c.longPoll(answer)
	case store.VerbScan:
		c.stopOnHangUp()
		const page = 8 << 20
		err = c.ticket.Work(c.ctx, page, answer)
	case store.VerbPull:
		c.stopOnHangUp()
		request.IDs = nil // the wait for a step comes first
		if err = c.longPoll(answer); err == nil && reply.Accepted && len(ids) > 0 {
			request.IDs, request.Wait = ids, 0
			err = c.withRows(int64(len(ids))*int64(reply.RowBytes), answer)
		}
	default:
		err = answer(c.ctx)
	}
	if errors.Is(err, source.ErrClosed) {
		return errStopping
	} else if err != nil {
		return err
	}
	buffers.rows.Data = reply.Data
	pieces, err := frame.Encode(&reply, reply.IDs, reply.Data)
	if err != nil {
		return err
	}
	return c.stream(octetStream, pieces.Len(), pieces.Write)
}
