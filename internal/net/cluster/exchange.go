package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/wire"
)

const maxFailureBytes = 64 << 10

// outcome is how one exchange ended.
type outcome struct {
	err        error
	down       bool          // the server did not answer, or has another data set
	again      bool          // the failure says nothing of the server, as when it had closed an idle connection
	retryAfter time.Duration // the server answered that another try may succeed
}

// final reports whether the server has given its answer, good or bad.
func (o outcome) final() bool { return !o.down && !o.again && o.retryAfter == 0 }

// exchange is one request to one server, and its reply.
type exchange struct {
	member   *member
	call     *Call
	body     *payload
	ctx      context.Context // also ends when the member hangs up
	response *fasthttp.Response
	err      error // why there is no response

	networkErr error
	reused     bool        // the connection had carried an earlier exchange
	release    func()      // frees ctx
	keepSocket func() bool // stops the end of ctx from closing the socket, unless it is too late
}

// send sends a call, and waits for the head of the reply. The caller must then call receive.
func (m *member) send(ctx context.Context, call *Call, body *payload) *exchange {
	ctx, cancel := context.WithCancelCause(ctx)
	line := m.currentLine()
	unhook := context.AfterFunc(line, func() { cancel(context.Cause(line)) })
	x := &exchange{member: m, call: call, body: body, ctx: ctx, response: fasthttp.AcquireResponse(), release: func() { unhook(); cancel(nil) }}

	request := fasthttp.AcquireRequest()
	defer fasthttp.ReleaseRequest(request)
	header := &request.Header
	header.SetMethod(cmp.Or(call.Method, fasthttp.MethodPost))
	header.SetRequestURI(m.prefix + call.Path)
	header.SetHost(m.hostPort)
	setUnlessEmpty := func(key, prefix, value string) {
		if value != "" {
			header.Set(key, prefix+value)
		}
	}
	setUnlessEmpty(fasthttp.HeaderAccept, "", cmp.Or(call.Accept, wire.MessagePack.ContentType()))
	setUnlessEmpty(fasthttp.HeaderContentType, "", body.contentType)
	setUnlessEmpty(fasthttp.HeaderAuthorization, "Bearer ", m.cluster.options.Token)
	if !call.anyDataSet {
		setUnlessEmpty(wire.DataSetHeader, "", m.cluster.dataSet)
	}
	setUnlessEmpty(wire.RequestIDHeader, "", call.ID)
	for key, value := range call.Header {
		setUnlessEmpty(key, "", value)
	}
	if version := m.cluster.updated.Load(); version > 0 { // a replica that is behind waits for it
		header.Set(wire.VersionHeader, strconv.FormatInt(version, 10))
	}
	request.SetBodyStream(requestBody{x}, int(body.size))
	x.err = m.http.Do(request, x.response)
	return x
}

// requestBody is a fasthttp.BodyWriterTo, which is written to the socket without a copy. Even an empty
// one is called once fasthttp has chosen a socket and before it sends anything, so it takes the socket over.
type requestBody struct{ *exchange }

func (requestBody) SupportsBodyWriteTo() bool { return true }
func (requestBody) Read([]byte) (int, error)  { return 0, errors.ErrUnsupported }

func (x requestBody) WriteTo(out io.Writer) (int64, error) {
	s := x.response.LocalAddr().(*socket)
	if s.failure, x.reused = &x.networkErr, s.Conn != nil; !x.reused {
		if x.networkErr = s.dial(x.ctx, x.member); x.networkErr != nil {
			return 0, x.networkErr
		}
	}
	x.keepSocket = context.AfterFunc(x.ctx, func() { _ = s.Close() })
	// A connection that has failed says so on its first use.
	_ = s.SetDeadline(time.Now().Add(cmp.Or(x.call.Timeout, x.member.cluster.options.Timeout, defaultTimeout)))
	return x.body.size, x.body.write(out)
}

// receive reads the reply into the call, unless the context has ended, and ends the exchange.
func (x *exchange) receive() (result outcome) {
	defer x.release()
	http, body := x.member.http, replyBody{left: -1}
	defer func() {
		if x.keepSocket != nil && !x.keepSocket() || x.networkErr != nil || !result.final() && result.retryAfter == 0 ||
			http.IdleConnsCount() >= maxIdleConnections {
			x.response.SetConnectionClose()
		} else if body.left == 0 && body.stream != nil {
			_, _ = body.stream.Read(make([]byte, 1)) // fasthttp keeps a connection once it has seen the end
		}
		if fasthttp.ReleaseResponse(x.response); result.again || x.member.cluster.life.Err() != nil {
			http.CloseIdleConnections()
		}
	}()
	if x.err == nil && x.ctx.Err() == nil {
		body = replyBody{stream: x.response.BodyStream(), left: int64(x.response.Header.ContentLength())}
		if result = x.read(&body); body.err == nil {
			return result
		}
	}
	err := cmp.Or(context.Cause(x.ctx), body.err, x.networkErr, x.err)
	if errors.Is(err, io.EOF) {
		err = errors.New("it closed the connection without an answer")
	}
	if x.err != nil && x.reused && x.ctx.Err() == nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return outcome{err: err, again: true}
	}
	return outcome{err: err, down: true}
}

// succeeded reports whether the head of a reply has come, and announces a result.
func (x *exchange) succeeded() bool { return x.err == nil && x.response.StatusCode()/100 == 2 }

func (x *exchange) read(body *replyBody) outcome {
	m, header := x.member, &x.response.Header
	format := wire.FormatOf(header.ContentType(), wire.JSON)
	if ours, theirs := m.cluster.dataSet, string(header.Peek(wire.DataSetHeader)); ours != "" && theirs != "" && theirs != ours && !x.call.anyDataSet {
		return outcome{down: true, err: fault.New(fault.Mismatch, "it holds data set %.80s, not %s", theirs, ours)}
	}
	if x.succeeded() {
		if x.call.OnHeader != nil {
			x.call.OnHeader(header)
		}
		switch reply := x.call.Reply.(type) {
		case nil:
			_, _ = io.CopyN(io.Discard, body, maxFailureBytes)
		case func(body io.Reader, size int64) error:
			return outcome{err: reply(body, body.left)}
		default:
			if err := wire.Read(format, body, body.left, wire.Bounds{Lenient: true}, reply); err != nil {
				return outcome{err: fault.New(fault.Internal, "%s did not answer as a hopfeed server does: %w", m.url, err)}
			}
		}
		return outcome{}
	}
	var failure wire.Failure
	var result outcome
	status := header.StatusCode()
	if status == fasthttp.StatusTooManyRequests || status >= fasthttp.StatusBadGateway && status <= fasthttp.StatusGatewayTimeout {
		seconds, _ := strconv.ParseUint(string(header.Peek(fasthttp.HeaderRetryAfter)), 10, 16)
		result.retryAfter = max(time.Duration(seconds)*time.Second, firstBackoff)
	}
	if wire.Read(format, io.LimitReader(body, maxFailureBytes), -1, wire.Bounds{Lenient: true}, &failure) != nil {
		result.err = fmt.Errorf("%s answered %s with status %d, and not as a hopfeed server does", m.url, x.call.Path, status)
		return result
	}
	if limit := failure.Error.Limit; limit != nil && limit.Server == "" {
		if limit.Server = m.url; result.retryAfter == 0 { // else Do names the server
			failure.Error.Message = m.url + ": " + failure.Error.Message
		}
	}
	result.err = failure.Err()
	return result
}

// replyBody tells a failure of the network from one of whoever reads the body.
type replyBody struct {
	stream io.Reader
	left   int64 // negative while unknown
	err    error
}

func (b *replyBody) Read(p []byte) (int, error) {
	if b.left == 0 || b.stream == nil {
		return 0, io.EOF
	}
	n, err := b.stream.Read(p)
	if b.left > 0 {
		b.left -= int64(n)
	}
	switch {
	case errors.Is(err, io.EOF) && b.left <= 0:
		b.left, b.stream = 0, nil
	case errors.Is(err, io.EOF):
		b.err, err = io.ErrUnexpectedEOF, io.ErrUnexpectedEOF
	case err != nil:
		b.err = err
	}
	return n, err
}
