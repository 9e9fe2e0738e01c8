package cluster

import (
	"context"
	"io"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/valyala/fasthttp"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/base/rowcopy"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/net/sharedmem"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/internal/tables/frame"
	"example.com/hopfeed/internal/tables/store"
)

// maxFrameHead bounds what a reply about tables may hold before its rows, and maxPage those of a scan.
const maxFrameHead, maxPage = 4 << 30, 4 << 30

// Table has the part's writable server answer a call to its tables. A pull's rows go straight
// to their places in reply.Data, which must have room for them.
func (c *Cluster) Table(ctx context.Context, task *workers.Task, part int, call store.ScatteredCall, reply *store.Reply) error {
	if len(c.members) == 0 {
		return fault.New(fault.Forbidden, "this server does not own the tables of part %d, and has no --peers that do", part)
	}
	if err := c.CheckOneWriter(ctx, part); err != nil {
		return err
	}
	size := len(call.IDs) * call.RowBytes
	m := c.choose(&Call{Part: part, Writable: true}, nil)
	if m == nil || c.options.NoMap || size < sharedmem.LeastBytes || call.Verb != store.VerbPull && len(call.Data) == 0 {
		return c.table(ctx, task, part, call, reply, nil)
	}
	loan := m.lender.Take(size, func() (address sharedmem.Address, err error) {
		x := m.send(ctx, &Call{Method: fasthttp.MethodGet, Path: "/shared", Reply: &address, Timeout: probeTimeout}, noPayload)
		err = x.receive().err
		return address, err
	})
	if loan == nil {
		return c.table(ctx, task, part, call, reply, nil)
	}
	lent := &lentRows{id: loan.ID, rows: loan.Bytes[:size]}
	err := c.table(ctx, task, part, call, reply, lent)
	if err == nil && lent.used && lent.sent.Load() == 1 { // else the server may yet touch it
		m.lender.GiveBack(loan)
		return nil
	}
	loan.Discard()
	if fault.CodeOf(err) == fault.Invalid { // as from a server that has restarted since, or an older one
		if err = c.table(ctx, task, part, call, reply, nil); err == nil {
			m.lender.Pause()
		}
	}
	return err
}

// lentRows is shared memory that a call's rows pass through, to or from a server on this host.
type lentRows struct {
	id   string
	rows []byte
	sent atomic.Int32 // requests that have named it
	used bool
}

func (c *Cluster) table(ctx context.Context, task *workers.Task, part int, call store.ScatteredCall, reply *store.Reply, lent *lentRows) error {
	pieces, err := frame.Encode(wire.PartCall{Part: part, Call: call.Call}, call.IDs, call.Data)
	if err != nil {
		return err
	}
	request, head := &payload{"application/octet-stream", pieces.Len(), pieces.Write}, pieces[:len(pieces)-1]
	exchange := &Call{ID: task.RequestID(), Part: part, Writable: true, Path: "/peer/table", Request: request}
	switch {
	case lent != nil:
		request.size, request.write = head.Len(), func(out io.Writer) error {
			lent.sent.Add(1)
			return head.Write(out)
		}
		if exchange.Header = map[string]string{wire.SegmentHeader: lent.id}; call.Verb != store.VerbPull {
			exchange.Header[wire.SegmentBytesHeader], lent.used = strconv.Itoa(len(lent.rows)), true
			rowcopy.Gather(lent.rows, call.Data, call.Places, call.RowBytes)
			break
		}
		exchange.OnHeader = func(header *fasthttp.ResponseHeader) {
			lent.used = string(header.Peek(wire.SegmentBytesHeader)) == strconv.Itoa(len(lent.rows))
		}
	case call.Places != nil:
		request.size, request.write = head.Len()+int64(len(call.Places)*call.RowBytes), func(out io.Writer) error {
			if err := head.Write(out); err != nil {
				return err
			}
			return rowcopy.Write(out, call.Data, call.Places, call.RowBytes)
		}
	}
	exchange.Reply = func(body io.Reader, size int64) error {
		*reply = store.Reply{Data: reply.Data, Places: reply.Places}
		var left int64
		reply.IDs, left, err = frame.ReadHead(body, size, maxFrameHead, reply)
		switch rows := int64(len(call.IDs)); {
		case err != nil:
			return err
		case call.Verb == store.VerbScan && left <= maxPage:
			reply.Data = rawslice.Resize(reply.Data, int(left))
			_, err = io.ReadFull(body, reply.Data)
			return err
		case call.Verb != store.VerbPull || !reply.Accepted || rows == 0:
			if left == 0 {
				return nil
			}
		case lent != nil && lent.used && left == 0:
			rowcopy.Scatter(reply.Data, reply.Places, lent.rows, call.RowBytes)
			return nil
		case left != rows*int64(reply.RowBytes) || left == 0:
		case reply.Places == nil && left == int64(len(reply.Data)):
			_, err = io.ReadFull(body, reply.Data)
			return err
		case reply.Places != nil && int64(reply.Places[rows-1]) < int64(len(reply.Data)/reply.RowBytes):
			return rowcopy.Read(body, reply.Data, reply.Places, reply.RowBytes)
		}
		return fault.New(fault.Corrupt, "the server of part %d sent %d bytes of rows, which do not fit the call", part, left)
	}
	return c.Do(ctx, exchange)
}

// CheckOneWriter returns an error if two of the servers that answer, or of those and others, own a
// part's tables. Each would take some of the pushes and miss the rest.
func (c *Cluster) CheckOneWriter(ctx context.Context, part int, others ...wire.Member) error {
	if c.twoWriters(part, others) == nil {
		return nil
	}
	// A server with two addresses may have restarted, and been seen again at only one of them.
	if awaitProbes(ctx, c.members, func(s memberState) bool { return slices.Contains(s.Parts, part) }); ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return c.twoWriters(part, others)
}

func (c *Cluster) twoWriters(part int, others []wire.Member) error {
	var writer wire.Member
	for _, m := range append(c.Members(), others...) {
		switch {
		case m.ReadOnly || m.Error != "" || !slices.Contains(m.Parts, part):
		case writer.Instance == "":
			writer = m
		case writer.Instance != m.Instance:
			return fault.New(fault.Conflict, "part %d has two writable servers, %s and %s; start all but one with --read-only", part, writer.Address, m.Address)
		}
	}
	return nil
}
