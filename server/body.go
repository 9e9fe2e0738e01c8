package server

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/wire"
)

// A client must move stallBytes within --stall-timeout, in either direction.
const stallBytes = 1 << 20

// nextDeadline returns when the next stallBytes must have moved.
func (c *call) nextDeadline() time.Time {
	next := time.Now().Add(c.server.config.StallTimeout)
	if last, _ := c.ctx.Deadline(); last.Before(next) {
		return last
	}
	return next
}

func (c *call) pastDeadline() bool {
	last, _ := c.ctx.Deadline()
	return !time.Now().Before(last)
}

// requestBody reads from the socket, within --max-body and --stall-timeout.
type requestBody struct {
	call        *call
	stream      io.Reader // nil if there is no body
	size        int64     // negative if it comes in chunks
	read, paced int64     // bytes so far, and at which the deadline next moves
	failed      bool
	onEnd       func() // called once, when all has been read
}

func (b *requestBody) Read(p []byte) (int, error) {
	if b.stream == nil {
		return 0, io.EOF
	}
	c := b.call
	if b.read >= b.paced {
		b.paced = b.read + stallBytes
		_ = c.http.Conn().SetReadDeadline(c.nextDeadline()) // if it has failed, so will the read
	}
	n, err := b.stream.Read(p)
	b.failed = b.failed || err != nil && !errors.Is(err, io.EOF)
	if b.read += int64(n); b.read > int64(c.server.config.MaxBody) {
		return n, b.tooLarge()
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		if err = c.server.stalled(); c.pastDeadline() {
			err = context.DeadlineExceeded
		}
	}
	if onEnd := b.onEnd; onEnd != nil && (b.read == b.size || errors.Is(err, io.EOF)) {
		b.onEnd = nil
		onEnd()
	}
	return n, err
}

func (b *requestBody) tooLarge() error {
	return fault.Bound{Name: "body", Value: int64(b.call.server.config.MaxBody), Setting: "--max-body"}.Passed(
		"the body is larger than %s; send less, or raise --max-body", b.call.server.config.MaxBody)
}

// abandon discards, for a moment, the rest of a body that was refused. Most clients read no reply
// until they have sent everything, and would see only a reset.
func (b *requestBody) abandon() {
	if b.stream == nil || b.read == b.size {
		return
	}
	conn := b.call.http.Conn()
	for until := time.Now().Add(time.Second); !b.failed && time.Now().Before(until); {
		_ = conn.SetReadDeadline(time.Now().Add(time.Second / 4))
		_, err := io.CopyN(io.Discard, b.stream, stallBytes)
		if errors.Is(err, io.EOF) {
			return
		}
		b.failed = err != nil
	}
	b.call.http.SetConnectionClose()
}

// openBody waits for the memory of a body that is within --max-body; see [admission.Ticket.Body].
func (c *call) openBody(factor int64) (take func(bytes int64) error, err error) {
	if c.body.size > int64(c.server.config.MaxBody) {
		return nil, c.body.tooLarge()
	}
	return c.ticket.Body(c.ctx, c.body.size, factor)
}

// decode reads the body into a message. From the body's end on, the call stops if its caller hangs up.
func (c *call) decode(message any) error {
	c.body.onEnd = c.stopOnHangUp
	return c.readMessage(message)
}

func (c *call) readMessage(message any) error {
	take, err := c.openBody([...]int64{wire.JSON: 4, wire.MessagePack: 2}[c.in])
	if err != nil {
		return err
	}
	return wire.Read(c.in, &c.body, c.body.size, wire.Bounds{Nesting: c.server.config.MaxNesting, Reserve: take}, message)
}
