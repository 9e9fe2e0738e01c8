package server

import (
	"sync"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/net/wire"
)

// recycled holds the arrays of a request for picks or rows, which the next request reuses.
type recycled struct {
	asks    wire.Asks
	answers wire.Answers
	indexes []uint64
	rows    blocks.Tensor
}

var idleBuffers = sync.Pool{New: func() any { return new(recycled) }}

func (c *call) buffers() *recycled {
	buffers := idleBuffers.Get().(*recycled)
	c.afterReply(func() { idleBuffers.Put(buffers) })
	return buffers
}
