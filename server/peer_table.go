package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/internal/tables/frame"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/source"
)

// lentRows returns the rows that the caller has put in shared memory, in place of the frame's own.
func (c *call) lentRows() (rows []byte, err error) {
	header := c.http.Request.Header.Peek(wire.SegmentBytesHeader)
	if len(header) == 0 {
		return nil, nil
	}
	if size, _ := strconv.Atoi(string(header)); size > 0 && c.replyBuffer != nil {
		rows = c.replyBuffer.Allocate(size)
	}
	if rows == nil {
		return nil, fault.Invalidf("%s names no shared memory of %.20q bytes", wire.SegmentHeader, header)
	}
	return rows, nil
}

// readPartCall reads a call's frame, and its rows only from a caller who may write.
func (c *call) readPartCall(buffers *recycled) (request wire.PartCall, err error) {
	lent, err := c.lentRows()
	if err != nil {
		return request, err
	}
	size := max(c.body.size, 0) + int64(len(lent))
	if size > int64(c.server.config.MaxBody) {
		return request, c.body.tooLarge()
	}
	take, err := c.ticket.Body(c.ctx, size, 1)
	if err == nil {
		err = take(size)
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
	if len(lent) > 0 && c.server.config.State != "" { // a log's checksum needs rows that cannot change
		buffers.rows.Data = rawslice.Resize(buffers.rows.Data, len(lent))
		request.Data = buffers.rows.Data[:copy(buffers.rows.Data, lent)]
	} else if len(lent) > 0 {
		request.Data = lent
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
	ids, lent := request.IDs, []byte(nil)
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
			if c.replyBuffer != nil {
				if lent = c.replyBuffer.Allocate(len(ids) * reply.RowBytes); lent != nil {
					reply.Data = lent
				}
			}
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
	if _, within := rawslice.Offset(lent, reply.Data); within {
		c.http.Response.Header.Set(wire.SegmentBytesHeader, strconv.Itoa(len(reply.Data)))
		reply.Data = nil
	} else {
		buffers.rows.Data = reply.Data
	}
	pieces, err := frame.Encode(&reply, reply.IDs, reply.Data)
	if err != nil {
		return err
	}
	return c.stream(octetStream, pieces.Len(), pieces.Write)
}
