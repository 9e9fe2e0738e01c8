package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/net/admission"
	"example.com/hopfeed/internal/net/inbound"
	"example.com/hopfeed/internal/net/sharedmem"
	"example.com/hopfeed/internal/net/wire"
)

// call is one request, from its headers until its reply has been sent.
type call struct {
	*dataSet
	*view       // the import, until pin
	server      *Server
	route       *route
	wildcard    string // the part of the path that the route's wildcard matched
	http        *fasthttp.RequestCtx
	ctx         context.Context // ends with the request's deadline, and as stopOnHangUp says
	in, out     wire.Format
	replyBuffer *sharedmem.ReplyBuffer // the client's shared memory, if it lent any
	// The client has been told of this version, and must read its own updates on any server.
	leastVersion int64

	cancel       context.CancelFunc
	stopWatching func() // set by stopOnHangUp
	hungUp       bool

	body     requestBody
	ticket   admission.Ticket
	cleanUps []func()

	task    workers.Task
	started time.Time
	spent   [len(stages)]time.Duration
	status  int
	sent    int64
	err     error
}

// The stages of a request.
const (
	queueing = iota
	sampling
	gathering
)

var stages = [...]string{queueing: "queue", sampling: "sample", gathering: "gather"}

// timed runs a stage.
func (c *call) timed(stage int, run func() error) error {
	started := time.Now()
	defer func() { c.spent[stage] += time.Since(started) }()
	return run()
}

// afterReply has f run once the reply has been sent, or has failed to be.
func (c *call) afterReply(f func()) { c.cleanUps = append(c.cleanUps, f) }

func (s *Server) handle(http *fasthttp.RequestCtx) {
	header := &http.Request.Header
	c := &call{server: s, http: http, started: time.Now(), task: workers.Task{ID: requestID(header)}}
	c.route, c.wildcard = findRoute(string(header.Method()), string(http.Path()))
	c.ticket = admission.Ticket{Budget: s.budget, Task: &c.task, FromPeer: c.route.fromPeer}
	c.in = wire.FormatOf(header.ContentType(), wire.JSON)
	c.out = wire.FormatOf(header.Peek(fasthttp.HeaderAccept), c.in)
	c.body = requestBody{call: c, stream: http.RequestBodyStream(), size: int64(header.ContentLength())}
	timeout := cmp.Or(c.route.timeout, s.config.RequestTimeout)
	c.ctx, c.cancel = context.WithTimeout(s.life, timeout)
	c.afterReply(c.cancel)
	http.SetUserValue(c.route, c) // so that fasthttp calls Close

	reply := &http.Response.Header
	reply.Set(wire.RequestIDHeader, c.task.ID)
	reply.Set(fasthttp.HeaderXContentTypeOptions, "nosniff")
	err := fault.Guard(c.serve)
	if c.stopWatching != nil {
		c.stopWatching()
	}
	if err != nil {
		c.err = c.explain(err, timeout)
		c.fail(c.err)
	}
	// With a deadline of the handler's, fasthttp also flushes each reply, which OnHangUp relies on.
	_ = http.SetWriteDeadline(time.Now().Add(s.config.StallTimeout))
	if c.spent[queueing] = c.ticket.Queued; c.spent != [len(stages)]time.Duration{} {
		var timing []byte
		for stage, name := range stages {
			timing = fmt.Appendf(timing, ", %s;dur=%.3f", name, c.spent[stage].Seconds()*1000)
		}
		reply.SetBytesV("Server-Timing", timing[2:])
	}
	if c.status = http.Response.StatusCode(); c.hungUp {
		c.status = statusHungUp
	}
}

// statusHungUp stands in logs and metrics for a request whose caller did not wait, as in nginx.
const statusHungUp = 499

// stopOnHangUp ends the call's context if its caller hangs up. The body must have been read.
func (c *call) stopOnHangUp() {
	if c.stopWatching == nil {
		c.stopWatching = inbound.OnHangUp(c.http.Conn(), func() {
			c.hungUp = true
			c.cancel()
		})
	}
}

// explain replaces the error of a context by what ended it.
func (c *call) explain(err error, timeout time.Duration) error {
	limit := fault.Bound{Name: "milliseconds", Value: timeout.Milliseconds(), Setting: "--request-timeout"}
	switch {
	case c.hungUp:
		return errors.New("the caller hung up")
	case !errors.Is(err, context.DeadlineExceeded) || !c.pastDeadline():
		return err
	case fault.CodeOf(err) == fault.Unavailable: // another try may find the peer back
		return limit.As(fault.Unavailable, "the request took more than %s (--request-timeout): %w", timeout, err)
	default:
		return limit.Passed("the request took more than %s; ask for less, or raise --request-timeout", timeout)
	}
}

func (c *call) serve() error {
	s, header := c.server, &c.http.Request.Header
	if err := s.access.admit(header, c.route.needs); err != nil {
		return err
	}
	if conn, _ := inbound.Of(c.http.Conn()); c.route.needs != anyone {
		if err := conn.Admit(); err != nil {
			c.http.SetConnectionClose()
			return err
		}
	}
	if chunked := c.body.size == -1; header.IsGet() && c.body.size <= 0 && !chunked && c.route.needs != anyone {
		c.stopOnHangUp()
	}
	if told := header.PeekAll(wire.VersionHeader); len(told) > 0 {
		var err error
		if c.leastVersion, err = strconv.ParseInt(string(told[0]), 10, 64); err != nil {
			return fault.Invalidf("the header %s is %.40q, which is not an integer", wire.VersionHeader, told[0])
		}
	}
	data, release, open := s.data.Get()
	if !open {
		return errStopping
	}
	c.dataSet, c.view = data, data.imported
	c.afterReply(release)
	if c.route.needs != anyone {
		c.http.Response.Header.Set(wire.DataSetHeader, data.header)
		if theirs := string(header.Peek(wire.DataSetHeader)); theirs != "" && theirs != data.header {
			return fault.New(fault.Mismatch, "this server holds data set %s, not %.80q", data.header, theirs)
		}
	}
	if damage := data.damage.Load(); damage != nil && c.route.readsFiles {
		return *damage
	}
	if c.route.forwarded && c.cluster.Live() {
		return c.forward()
	}
	return c.handleWithReplyBuffer()
}

var errStopping = fault.New(fault.Unavailable, "the server is stopping")

// requestID returns the caller's id for the request if it is harmless in a log, or else a new one.
func requestID(header *fasthttp.RequestHeader) string {
	id := string(header.Peek(wire.RequestIDHeader))
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	if id == "" || len(id) > 64 || strings.Trim(id, allowed) != "" {
		return fmt.Sprintf("%016x", rand.Uint64())
	}
	return id
}

// handleUnreadable answers what is not HTTP, or did not arrive whole. It quotes none of it, since
// that might be a token.
func (s *Server) handleUnreadable(http *fasthttp.RequestCtx, cause error) {
	err := fault.Invalidf("the request is not valid HTTP, or its body is cut off")
	if _, long := errors.AsType[*fasthttp.ErrSmallBuffer](cause); long {
		err = fault.Invalidf("the request's headers are longer than %d bytes", s.http.ReadBufferSize)
	} else if network, ok := errors.AsType[net.Error](cause); ok && network.Timeout() {
		// The error is bare if no byte has come. Such a connection is closed without an answer, which a
		// client that dialled ahead would take for that of its first request.
		if errors.Is(network, cause) {
			_ = http.Conn().Close()
			return
		}
		err = s.stalled()
	}
	failure, status := wire.FailureOf(err)
	writeFailure(http, wire.FormatOf(http.Request.Header.ContentType(), wire.JSON), failure, status)
}

func (s *Server) stalled() error {
	return fault.Invalidf("the request is cut off: nothing more came for %s (--stall-timeout)", s.config.StallTimeout)
}

// Close is called by fasthttp once the reply has been written, or has failed to be.
func (c *call) Close() error {
	for _, cleanUp := range slices.Backward(c.cleanUps) {
		cleanUp()
	}
	c.ticket.Release()
	took := time.Since(c.started)
	c.server.metrics.record(c, took)

	event := c.server.log.Debug()
	if c.err != nil && c.route.needs != anyone {
		level := zerolog.InfoLevel
		if c.status >= fasthttp.StatusInternalServerError {
			level = zerolog.WarnLevel
		}
		event = c.server.refusals.WithLevel(level).Str("error", fmt.Sprintf("%.1000s", c.err))
		if crash, ok := errors.AsType[*fault.Error](c.err); ok && crash.Stack != nil {
			event = event.Bytes("stack", crash.Stack)
		}
	}
	// The path is not logged, since a careless client may have put a token in it.
	event.Str("request_id", c.task.ID).Str("method", c.route.method).Str("route", c.route.path).Int("status", c.status).
		Int64("bytes", c.sent).Dur("ms", took).Stringer("client", c.http.RemoteAddr()).Msg("request")
	return nil
}

// longPoll runs a wait, which holds neither memory nor a worker, and ends when the server drains.
func (c *call) longPoll(wait func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(c.ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.server.draining, func() { cancel(errStopping) })()
	return wait(ctx)
}

// longestWait leaves a long poll the time to answer.
func (c *call) longestWait() time.Duration { return c.server.config.RequestTimeout * 9 / 10 }
