package server

import (
	"encoding/binary"
	"io"

	"example.com/hopfeed/internal/net/admission"
	"example.com/hopfeed/internal/sample/disk"
	"example.com/hopfeed/internal/sample/rows"
)

// announce hears of rows that a peer or a client will ask for.
func (c *call) announce() error {
	buffers := c.buffers()
	request := rows.Announcement{PartAsk: rows.PartAsk{Indexes: buffers.indexes}}
	err := c.decode(&request)
	if buffers.indexes = request.Indexes; err == nil {
		err = c.pinForRows(&request.PartAsk)
	}
	if err != nil {
		return err
	}
	receipt, err := c.owner.Hear(c.ctx, &request)
	return c.replyUnless(&receipt, err)
}

// rowsFromDisk answers /peer/rows in one read, since the disk gives the rows in its own order.
//
// A large reply waits for memory apart from the lanes: it may hold that for a whole sweep, and picks
// and small requests must not queue behind it.
func (c *call) rowsFromDisk(request *rows.PartAsk, buffers *recycled) error {
	none := *request
	none.Indexes = nil
	if err := c.owner.Rows(c.ctx, nil, &none, nil, &buffers.rows); err != nil {
		return err
	}
	if bytes := min(int64(len(request.Indexes))*int64(buffers.rows.RowBytes()), c.server.config.diskReplyBytes()); bytes > admission.SmallBytes {
		if err := c.diskReplies.Acquire(c.ctx, bytes); err != nil {
			return err
		}
		c.afterReply(func() { c.diskReplies.Release(bytes) })
	}
	var usage disk.Meter
	if err := c.timed(gathering, func() error { return c.owner.Rows(c.ctx, nil, request, &usage, &buffers.rows) }); err != nil {
		return err
	}
	var trailer []byte
	if request.Usage {
		trailer, _ = binary.Append(nil, binary.LittleEndian, usage.Total()) // its size is fixed
	}
	return c.stream(octetStream, int64(len(buffers.rows.Data)+len(trailer)), func(out io.Writer) error {
		_, err := out.Write(buffers.rows.Data)
		if err == nil {
			_, err = out.Write(trailer)
		}
		return err
	})
}

// These two shares are in addition to the lanes, and in use only while rows come from a disk.
func (c *Config) diskReplyBytes() int64 { return int64(c.MemoryBudget) / 4 }
func (c *Config) lookaheadBytes() int64 { return int64(c.MemoryBudget) / 8 }
