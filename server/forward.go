package server

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strconv"

	"github.com/valyala/fasthttp"

	"example.com/hopfeed/internal/net/admission"
	"example.com/hopfeed/internal/net/cluster"
	"example.com/hopfeed/internal/net/wire"
)

// forward has a server answer a request as it came. A gateway to a live graph does so with all that
// read the graph, since its own copy of the ids is soon out of date.
func (c *call) forward() error {
	take, err := c.openBody(1)
	if err != nil {
		return err
	}
	request, err := readWithin(&c.body, func(grown, _ int64) error { return take(grown) })
	if err != nil {
		return err
	}
	c.stopOnHangUp()
	var reply []byte
	var contentType string
	err = c.ticket.Work(c.ctx, admission.SmallBytes, func(context.Context) error {
		return c.task.Away(func() error {
			return c.cluster.Do(c.ctx, &cluster.Call{
				ID: c.task.ID, Part: cluster.AnyPart, Method: c.route.method, Path: string(c.http.RequestURI()),
				Request: request, Accept: c.out.ContentType(), Timeout: c.route.timeout,
				Header: map[string]string{
					fasthttp.HeaderContentType: c.in.ContentType(), wire.VersionHeader: strconv.FormatInt(c.leastVersion, 10),
				},
				OnHeader: func(header *fasthttp.ResponseHeader) {
					if contentType = string(header.ContentType()); len(header.Peek(wire.VersionHeader)) > 0 {
						c.http.Response.Header.SetBytesV(wire.VersionHeader, header.Peek(wire.VersionHeader))
					}
				},
				Reply: func(body io.Reader, size int64) (err error) {
					reply, err = readWithin(body, func(_, total int64) error { return c.ticket.Grow(max(total, size)) })
					return err
				},
			})
		})
	})
	if err != nil {
		return err
	}
	return c.replyBytes(contentType, reply)
}

// readWithin reads to the end, and after each piece asks whether it may keep that.
func readWithin(body io.Reader, keep func(grown, total int64) error) ([]byte, error) {
	var all bytes.Buffer
	for {
		n, err := io.CopyN(&all, body, stallBytes)
		if refusal := keep(n, int64(all.Len())); refusal != nil {
			return nil, refusal
		} else if errors.Is(err, io.EOF) {
			return all.Bytes(), nil
		} else if err != nil {
			return nil, err
		}
	}
}
