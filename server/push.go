package server

import (
	"crypto/rand"
	"sync"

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
	as := c.aliases.take()
	push.Client, push.Seq = as.client, as.seq
	receipt, err := c.src.Push(c.ctx, push)
	if fault.CodeOf(err) != fault.Conflict || push.Op == table.Gradient && request.Step != nil { // else an owner has forgotten it
		c.aliases.put(as)
	}
	return c.replyUnless(receipt, err)
}

// alias is an identity under which the server passes on a push that has none, so that its own
// retries apply it once. Each is used for one push at a time.
type alias struct {
	client string
	seq    uint64
}

type aliases struct {
	mu   sync.Mutex
	idle []alias
}

func (a *aliases) take() alias {
	a.mu.Lock()
	defer a.mu.Unlock()
	last := len(a.idle) - 1
	if last < 0 {
		return alias{client: "server-" + rand.Text()}
	}
	taken := a.idle[last]
	a.idle = a.idle[:last]
	return alias{taken.client, taken.seq + 1}
}

func (a *aliases) put(used alias) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.idle = append(a.idle, used)
}
