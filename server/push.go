package server

import (
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/table"
)

func (c *call) push() error {
	buffers := c.buffers()
	var request wire.Push
	request.Data.Data = buffers.rows.Data[:0]
	err := c.decodeChange(&request)
	if buffers.rows.Data = request.Data.Data; err == nil && !c.cluster.Live() {
		err = c.pin(request.Version, false)
	}
	if err != nil {
		return err
	}
	var push table.Push
	err = c.owner.WithSpec(c.ctx, request.Table, func(spec *table.Spec) (err error) {
		if push, err = request.For(spec); err == nil {
			err = store.CheckPush(spec, &push)
		}
		return err
	})
	if err != nil {
		return err
	}
	if push.Client != "" {
		return c.replyUnless(c.src.Push(c.ctx, push))
	}
	as := c.aliases.Take("server-") // so that the server's own retries apply it once
	push.Client, push.Seq = as.Client, as.Seq
	receipt, err := c.src.Push(c.ctx, push)
	if fault.CodeOf(err) != fault.Conflict || push.Op == table.Gradient && request.Step != nil { // else an owner has forgotten it
		c.aliases.Put(as)
	}
	return c.replyUnless(receipt, err)
}
