package server

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/table"
)

// named refuses a path such as /tables/a/../b, which would otherwise be tidied into another name.
func named(handle func(*call) error) func(*call) error {
	return func(c *call) error {
		sent := string(c.http.URI().PathOriginal())
		if path, _ := url.PathUnescape(sent); path != "/tables/"+c.wildcard {
			return fault.Invalidf("%.120q is no table name, but a path", strings.TrimPrefix(sent, "/tables/"))
		}
		return handle(c)
	}
}

func (c *call) listTables() error {
	infos, err := c.src.Tables(c.ctx)
	return c.replyUnless(&wire.Tables{Tables: infos}, err)
}

func (c *call) describeTable() error { return c.replyUnless(c.src.Table(c.ctx, c.wildcard)) }

func (c *call) createTable() error {
	var spec table.Spec
	if err := c.decodeChange(&spec); err != nil {
		return err
	}
	return c.replyUnless(c.src.CreateTable(c.ctx, c.wildcard, spec))
}

func (c *call) setRate() error {
	var rate wire.Rate
	if err := c.decodeChange(&rate); err != nil {
		return err
	}
	if err := c.src.SetLearningRate(c.ctx, c.wildcard, rate.LR); err != nil {
		return err
	}
	return c.describeTable()
}

func (c *call) dropTable() error {
	return c.replyUnless(struct{}{}, c.src.DropTable(c.ctx, c.wildcard))
}

func (c *call) pull() error {
	var request wire.Pull
	if err := c.decodeAt(&request, &request.Version); err != nil {
		return err
	}
	if limit := c.server.config.MaxSeeds; request.IDs.Len() > limit {
		return fault.Exceeded("seeds", int64(limit))
	}
	if columns, _ := c.graph.NodeColumns(request.Table); len(columns) == 1 {
		return c.pullRows(&request, &table.Spec{DType: columns[0].DType, Shape: columns[0].Shape})
	}
	return c.owner.WithSpec(c.ctx, request.Table, func(spec *table.Spec) error { return c.pullRows(&request, spec) })
}

func (c *call) pullRows(request *wire.Pull, spec *table.Spec) error {
	pull := table.Pull{Table: request.Table, MinStep: request.MinStep, Timeout: min(time.Duration(request.Timeout), c.longestWait())}
	if spec.Sync != nil && pull.Timeout == 0 && spec.Sync.Timeout > c.longestWait().Seconds() {
		pull.Timeout = c.longestWait()
	}
	if pull.MinStep != 0 {
		if err := c.longPoll(func(ctx context.Context) error {
			_, err := c.src.Pull(ctx, pull)
			return err
		}); err != nil {
			return err
		}
	}
	buffers, reply := c.buffers(), new(wire.Pulled)
	pull.IDs, pull.Overlay, pull.Into = request.IDs, request.Overlay, buffers.rows
	err := c.withRows(int64(pull.IDs.Len())*int64(spec.RowBytes()), func(ctx context.Context) (err error) {
		reply.Rows, err = c.owner.PullFor(ctx, &c.task, pull)
		return err
	})
	buffers.rows = reply.Tensor
	return c.replyUnless(reply, err)
}

// withRows runs read on a worker, with room for a result of that many bytes.
func (c *call) withRows(bytes int64, read func(context.Context) error) error {
	if limit := int64(c.server.config.MaxBytes); bytes > limit {
		return fault.Exceeded("bytes", limit)
	}
	return c.ticket.WorkExactly(c.ctx, bytes, func(ctx context.Context) error {
		return c.timed(gathering, func() error { return read(ctx) })
	})
}

func (c *call) changes() error {
	var request wire.Poll
	if err := c.decode(&request); err != nil {
		return err
	}
	var reply wire.Changes
	return c.replyUnless(&reply, c.longPoll(func(ctx context.Context) error {
		changes, cursor, err := c.poll(ctx, &request, min(time.Duration(request.Wait), time.Minute, c.longestWait()))
		if c.live != nil && slices.ContainsFunc(changes, func(change table.Change) bool { return change.Lost }) {
			changes, cursor, err = c.poll(ctx, &request, 0) // they may be of nodes that came during the wait
		}
		reply.Cursor = cursor
		for _, change := range changes {
			if reply.Lost = reply.Lost || change.Lost; !change.Lost {
				reply.Changes = append(reply.Changes, wire.Change{Op: change.Op, IDs: change.IDs, Client: change.Client})
			}
		}
		return err
	}))
}

func (c *call) poll(ctx context.Context, request *wire.Poll, wait time.Duration) (changes []table.Change, cursor string, err error) {
	if err := c.pin(nil, false); err != nil {
		return nil, "", err
	}
	return c.src.Changes(ctx, request.Table, request.Cursor, wait)
}

func (c *call) owned() error {
	var request wire.Owned
	if err := c.decodeAt(&request, &request.Version); err != nil {
		return err
	}
	nodes, err := c.graph.NodeType(request.NodeType)
	if err != nil {
		return err
	}
	const bytesPerID = 32
	var reply wire.OwnedIDs
	return c.replyUnless(&reply, c.ticket.Work(c.ctx, bytesPerID*int64(nodes.Count/c.graph.Parts()), func(context.Context) (err error) {
		reply.IDs, err = c.src.OwnedIDs(request.NodeType, request.Part)
		return err
	}))
}
