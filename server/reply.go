package server

import (
	"errors"
	"io"
	"strings"

	"github.com/valyala/fasthttp"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/net/wire"
)

const octetStream = "application/octet-stream"

// reply answers with a message. Its large arrays are sent from where they are, after the handler
// has returned; release them in afterReply.
func (c *call) reply(message any) error {
	w := wire.NewWriter(c.out)
	c.afterReply(w.Release)
	c.encode(w, message)
	return c.stream(c.out.ContentType(), w.Len(), func(out io.Writer) error {
		_, err := w.WriteTo(out)
		return err
	})
}

func (c *call) replyUnless(message any, err error) error {
	if err != nil {
		return err
	}
	return c.reply(message)
}

// replyBytes answers with bytes that stay as they are until the reply is sent.
func (c *call) replyBytes(contentType string, data []byte) error {
	return c.stream(contentType, int64(len(data)), func(out io.Writer) error {
		_, err := out.Write(data)
		return err
	})
}

// stream answers with what write produces after the handler has returned: size bytes, or any
// number if size is negative. An error of write can only cut the connection.
func (c *call) stream(contentType string, size int64, write func(out io.Writer) error) error {
	if c.stopWatching != nil && c.ctx.Err() != nil { // a change that was made is reported even so
		return c.ctx.Err()
	}
	c.http.SetContentType(contentType)
	c.http.SetBodyStream(&replyBody{call: c, write: write}, int(size))
	return nil
}

// bufferedBytes of a reply fit the socket's buffer, so they are sent even at the request's deadline.
const bufferedBytes = 16 << 10

// replyBody is a fasthttp.BodyWriterTo, which is written to the socket without a copy.
type replyBody struct {
	call  *call
	write func(out io.Writer) error
	out   io.Writer
	room  int // bytes until the deadline next moves
}

func (b *replyBody) SupportsBodyWriteTo() bool { return true }

func (b *replyBody) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

func (b *replyBody) WriteTo(out io.Writer) (int64, error) {
	b.out, b.room = out, bufferedBytes
	b.call.err = fault.Guard(func() error { return b.write(b) })
	return b.call.sent, b.call.err
}

func (b *replyBody) Write(p []byte) (total int, err error) {
	for len(p) > 0 && err == nil {
		if b.room == 0 {
			if b.call.sent+int64(total) > stallBytes {
				workers.GiveWay()
			}
			b.room = stallBytes
			_ = b.call.http.Conn().SetWriteDeadline(b.call.nextDeadline()) // if it has failed, so will the write
		}
		var n int
		n, err = b.out.Write(p[:min(len(p), b.room)])
		p, total, b.room = p[n:], total+n, b.room-n
	}
	b.call.sent += int64(total)
	return total, err
}

func (c *call) fail(err error) {
	if c.server.life.Err() != nil {
		err = errStopping
	}
	failure, status := wire.FailureOf(err)
	c.body.abandon()
	writeFailure(c.http, c.out, failure, status)
}

func writeFailure(http *fasthttp.RequestCtx, format wire.Format, failure *wire.Failure, status int) {
	const longest = 4 << 10 // a message may quote a value of any length
	if message := &failure.Error.Message; len(*message) > longest {
		*message = strings.ToValidUTF8((*message)[:longest/2]+" … "+(*message)[len(*message)-longest/2:], "")
	}
	switch header := &http.Response.Header; status {
	case fasthttp.StatusServiceUnavailable:
		header.Set(fasthttp.HeaderRetryAfter, "1")
	case fasthttp.StatusUnauthorized:
		header.Add(fasthttp.HeaderWWWAuthenticate, `Bearer realm="hopfeed"`)
		header.Add(fasthttp.HeaderWWWAuthenticate, `Basic realm="hopfeed: the token is the password"`)
	}
	http.SetStatusCode(status)
	http.SetContentType(format.ContentType())
	http.SetBody(wire.Marshal(format, failure))
}
