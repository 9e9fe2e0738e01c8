package cluster

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/wire"
)

const (
	maxIdleConnections = 64               // per server
	maxIdleTime        = 45 * time.Second // a server hangs up after a minute
	maxFailureBytes    = 64 << 10
)

// connection carries one call at a time. The client pools its own, because a call through
// fasthttp's pool cannot be cancelled.
type connection struct {
	net.Conn
	socket   net.Conn // under any TLS, so closing it never waits
	in       *bufio.Reader
	out      *bufio.Writer
	lastUsed time.Time
	hungUp   error // why it was closed under its call; guarded by the member's mutex
}

// connect returns an idle connection, or a new one. Each new one looks the name up again, which
// finds a server that has moved.
func (m *member) connect(ctx context.Context, deadline time.Time) (conn *connection, err error) {
	m.mu.Lock()
	if last := len(m.idle) - 1; last >= 0 && time.Since(m.idle[last].lastUsed) < maxIdleTime {
		conn, m.idle = m.idle[last], m.idle[:last]
	} else {
		m.closeIdle()
	}
	m.mu.Unlock()
	if conn == nil {
		if conn, err = m.dial(ctx); err != nil {
			return nil, err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.cluster.life.Err() != nil {
		return nil, errors.Join(ErrClosed, conn.socket.Close())
	}
	m.busy[conn] = struct{}{}
	_ = conn.SetDeadline(deadline) // a connection that has failed says so on its first use
	return conn, nil
}

func (m *member) dial(ctx context.Context) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	defer context.AfterFunc(m.cluster.life, cancel)()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", m.hostPort)
	conn := &connection{Conn: socket, socket: socket}
	if err == nil && m.secure {
		config := cmp.Or(m.cluster.options.TLS.Clone(), new(tls.Config))
		if config.ServerName == "" {
			config.ServerName, _, _ = net.SplitHostPort(m.hostPort)
		}
		secured := tls.Client(socket, config)
		if conn.Conn, err = secured, secured.HandshakeContext(ctx); err != nil {
			_ = socket.Close()
		}
	}
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		err = fmt.Errorf("%w; name its authority's certificate in HOPFEED_TLS_CA, or for a server in --tls-ca", err)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = os.ErrDeadlineExceeded
	}
	if err != nil {
		return nil, err
	}
	conn.in, conn.out = bufio.NewReaderSize(conn.Conn, 8<<10), bufio.NewWriterSize(conn.Conn, 16<<10)
	return conn, nil
}

// release ends a call's use of conn, and returns why it was hung up on, if it was.
func (m *member) release(conn *connection, reusable bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.busy, conn)
	if reusable && conn.hungUp == nil && len(m.idle) < maxIdleConnections {
		conn.lastUsed, m.idle = time.Now(), append(m.idle, conn)
		return nil
	}
	_ = conn.socket.Close()
	return conn.hungUp
}

// closeIdle needs the member's mutex.
func (m *member) closeIdle() {
	for _, conn := range m.idle {
		_ = conn.socket.Close()
	}
	m.idle = nil
}

// hangUp fails every call that waits on the server.
func (m *member) hangUp(reason error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closeIdle()
	for conn := range m.busy {
		conn.hungUp = reason
		_ = conn.socket.Close()
	}
}

// outcome is how one try ended.
type outcome struct {
	err        error
	down       bool          // the server did not answer, or has another data set
	stale      bool          // the connection had been idle, and may only have been closed
	retryAfter time.Duration // the server answered that another try may succeed
}

// exchange sends a call once. Its body is nil, or the writer's message or raw bytes.
func (m *member) exchange(ctx context.Context, call *Call, body *payload) outcome {
	conn, err := m.connect(ctx, time.Now().Add(cmp.Or(call.Timeout, m.cluster.options.Timeout, defaultTimeout)))
	if err != nil {
		return outcome{err: err, down: true}
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.socket.Close() })
	wasIdle := !conn.lastUsed.IsZero()
	response := fasthttp.AcquireResponse()
	defer fasthttp.ReleaseResponse(response)
	response.StreamBody = true

	var result outcome
	reply := replyBody{}
	sendErr := m.send(conn, call, body)
	// A server that refuses a body early explains itself before it hangs up.
	if _, err = conn.in.Peek(1); err == nil {
		err = response.Read(conn.in)
	}
	if err != nil {
		result = outcome{err: cmp.Or(sendErr, err), down: true}
	} else {
		reply = replyBody{stream: response.BodyStream(), left: int64(response.Header.ContentLength())}
		if result = m.receive(response, &reply, call); reply.err != nil {
			result = outcome{err: reply.err, down: true}
		}
	}
	reusable := stop() && sendErr == nil && !result.down && reply.exhausted() && !response.ConnectionClose()
	_ = response.CloseBodyStream()
	if hungUp := m.release(conn, reusable); result.down && hungUp != nil {
		result.err = hungUp
	} else if result.stale = err != nil && wasIdle && !errors.Is(err, os.ErrDeadlineExceeded); result.stale {
		m.mu.Lock()
		m.closeIdle()
		m.mu.Unlock()
	}
	if result.down && errors.Is(result.err, io.EOF) {
		result.err = errors.New("it closed the connection without an answer")
	}
	return result
}

func (m *member) send(conn *connection, call *Call, body *payload) error {
	c, request := m.cluster, fasthttp.AcquireRequest()
	defer fasthttp.ReleaseRequest(request)
	header := &request.Header
	header.SetMethod(cmp.Or(call.Method, fasthttp.MethodPost))
	header.SetRequestURI(m.prefix + call.Path)
	header.SetHost(m.hostPort)
	header.Set(fasthttp.HeaderAccept, cmp.Or(call.Accept, wire.MessagePack.ContentType()))
	setUnlessEmpty := func(key, prefix, value string) {
		if value != "" {
			header.Set(key, prefix+value)
		}
	}
	setUnlessEmpty(fasthttp.HeaderAuthorization, "Bearer ", c.options.Token)
	setUnlessEmpty(wire.DataSetHeader, "", c.dataSet)
	setUnlessEmpty(wire.RequestIDHeader, "", call.ID)
	if body != nil {
		header.SetContentType(body.contentType)
		header.SetContentLength(int(body.size))
	}
	err := header.Write(conn.out)
	if err == nil && body != nil {
		err = body.write(conn.out)
	}
	return cmp.Or(err, conn.out.Flush())
}

func (m *member) receive(response *fasthttp.Response, body *replyBody, call *Call) outcome {
	status, theirs := response.StatusCode(), string(response.Header.Peek(wire.DataSetHeader))
	format := wire.FormatOf(response.Header.ContentType(), wire.JSON)
	if ours := m.cluster.dataSet; ours != "" && theirs != "" && theirs != ours {
		return outcome{down: true, err: fault.New(fault.Mismatch, "it holds data set %.80s, not %s", theirs, ours)}
	}
	if status/100 == 2 {
		switch reply := call.Reply.(type) {
		case nil:
			_, _ = io.CopyN(io.Discard, body, maxFailureBytes)
			return outcome{}
		case func(body io.Reader, size int64) error:
			return outcome{err: reply(body, body.left)}
		default:
			if err := wire.Read(format, body, body.left, wire.Bounds{Lenient: true}, reply); err != nil {
				return outcome{err: fault.New(fault.Internal, "%s did not answer as a hopfeed server does: %w", m.url, err)}
			}
			return outcome{}
		}
	}
	var failure wire.Failure
	var result outcome
	if wire.Read(format, io.LimitReader(body, maxFailureBytes), -1, wire.Bounds{Lenient: true}, &failure) == nil {
		if limit := failure.Error.Limit; limit != nil && limit.Server == "" {
			limit.Server, failure.Error.Message = m.url, m.url+": "+failure.Error.Message
		}
		result.err = failure.Err()
	} else {
		result.err = fmt.Errorf("%s answered %s with status %d, and not as a hopfeed server does", m.url, call.Path, status)
	}
	if status == fasthttp.StatusTooManyRequests || status >= fasthttp.StatusBadGateway && status <= fasthttp.StatusGatewayTimeout {
		seconds, _ := strconv.ParseUint(string(response.Header.Peek(fasthttp.HeaderRetryAfter)), 10, 16)
		result.retryAfter = max(time.Duration(seconds)*time.Second, firstBackoff)
	}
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
		b.left = 0
	case errors.Is(err, io.EOF):
		b.err, err = io.ErrUnexpectedEOF, io.ErrUnexpectedEOF
	case err != nil:
		b.err = err
	}
	return n, err
}

func (b *replyBody) exhausted() bool { return b.left == 0 }
