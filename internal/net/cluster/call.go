package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/wire"
)

// AnyPart is the Part of a call that any server can answer.
const AnyPart = -1

// Call is a request to one server of a cluster. It must be safe to send more than once.
type Call struct {
	ID       string // of the request that the call serves, if any
	Part     int    // that the server must hold, or AnyPart
	Address  string // if set, only that server may answer
	Writable bool   // whether it must not be a read-only replica
	Method   string
	Path     string
	// Request is nil, a []byte to send as it is, which a server reads as JSON, or a message: a struct with json tags.
	Request any
	// Reply is nil, a pointer to a message, or a func(body io.Reader, size int64) error. The size
	// is negative if it is unknown. After a failure, the function may be called again.
	Reply   any
	Accept  string        // the reply's media type; MessagePack by default
	Timeout time.Duration // in place of Options.Timeout

	// Header and OnHeader are for a request that is passed on as it came. Empty values are left out.
	Header   map[string]string
	OnHeader func(reply *fasthttp.ResponseHeader)

	anyDataSet bool // whether a server with another data set may answer
	near       *int // with AnyPart: the part whose servers come first
}

const (
	firstBackoff = 20 * time.Millisecond
	maxBackoff   = 500 * time.Millisecond
)

// payload is a request's body. It can be sent again, also to two servers at once.
type payload struct {
	contentType string
	size        int64
	write       func(io.Writer) error
}

var noPayload = &payload{write: func(io.Writer) error { return nil }}

// Do sends a call, and tries again or elsewhere until it is answered or patience runs out. Its
// method is POST unless it says otherwise.
func (c *Cluster) Do(ctx context.Context, call *Call) error {
	body := noPayload
	switch request := call.Request.(type) {
	case nil:
	case []byte:
		body = &payload{"application/octet-stream", int64(len(request)), func(out io.Writer) error {
			_, err := out.Write(request)
			return err
		}}
	case *payload:
		body = request
	default:
		w := wire.NewWriter(wire.MessagePack)
		defer w.Release()
		w.Value(request)
		body = &payload{wire.MessagePack.ContentType(), w.Len(), func(out io.Writer) error {
			_, err := w.WriteTo(out)
			return err
		}}
	}

	started := time.Now()
	var giveUp time.Time
	var tried []*member // since the last pause
	var refusal error   // the last answer that asked for another try
	var wait time.Duration
	for backoff := time.Duration(0); ctx.Err() == nil; {
		if c.life.Err() != nil {
			return ErrClosed
		}
		m := c.choose(call, tried)
		if m != nil {
			result := c.try(ctx, m, call, body)
			switch {
			case result.err == nil:
				return nil
			case ctx.Err() != nil:
				return fault.New(fault.Unavailable, "waiting for %s: %w", m.url, context.Cause(ctx))
			case result.again:
				continue
			case result.down:
				m.markDown(result.err)
			case result.retryAfter > 0:
				refusal, wait = fault.New(codeOfRefusal(result.err), "%s: %w", m.url, result.err), max(wait, result.retryAfter)
			default:
				return result.err
			}
			tried = append(tried, m)
		}
		if giveUp.IsZero() {
			// Patience includes the time taken to notice a silent server, but not that of a long call.
			giveUp = time.Now().Add(c.options.patience() - min(time.Since(started), watchInterval+probeTimeout))
		}
		if m != nil {
			continue
		}
		if time.Until(giveUp) <= wait {
			break
		}
		if wait = max(wait, backoff); wait > 0 {
			Pause(ctx, min(wait+rand.N(wait/2), time.Until(giveUp)))
		}
		if err := c.reconsider(ctx, call, giveUp); err != nil {
			return err
		}
		tried, wait, backoff = tried[:0], 0, min(max(2*backoff, firstBackoff), maxBackoff)
	}
	if ctx.Err() != nil {
		return fault.New(fault.Unavailable, "%s: %w", c.unavailable(call, refusal).Error(), context.Cause(ctx))
	}
	return c.unavailable(call, refusal)
}

func codeOfRefusal(err error) fault.Code {
	if fault.CodeOf(err) == fault.Overloaded {
		return fault.Overloaded
	}
	return fault.Unavailable
}

// choose returns the best server for a call among those that answer, or nil.
func (c *Cluster) choose(call *Call, tried []*member) (best *member) {
	lowest := 0
	for _, m := range c.members {
		state := m.snapshot()
		if !state.mayServe(call) || slices.Contains(tried, m) {
			continue
		}
		if state.err != nil || !state.Healthy {
			m.check(watchInterval) // so that one which is back gets its share again
		}
		cost := int(m.calls.Load()) // each drawback outweighs this, and those before it
		if state.OnDisk && call.Part != AnyPart {
			cost = m.rank // the rows have been read ahead on the replica that heard of them
		}
		for i, drawback := range []bool{m.mayBeBalancer, call.near != nil && !slices.Contains(state.Parts, *call.near), !state.Healthy, state.slow()} {
			if drawback {
				cost += 1 << (20 + i)
			}
		}
		if state.err == nil && (best == nil || cost < lowest) {
			best, lowest = m, cost
		}
	}
	return best
}

// reconsider probes the servers that are down, until one can take the call. It returns an error
// if waiting longer is of no use.
func (c *Cluster) reconsider(ctx context.Context, call *Call, giveUp time.Time) error {
	if c.choose(call, nil) != nil {
		return nil
	}
	// All are probed, since a server may come back with other parts.
	probing, cancel := context.WithDeadline(ctx, giveUp)
	defer cancel()
	probed := make(chan struct{}, len(c.members))
	for _, m := range c.members {
		go func(over <-chan struct{}) {
			select {
			case <-over:
			case <-probing.Done():
			}
			probed <- struct{}{}
		}(m.check(firstBackoff))
	}
	for range c.members {
		if <-probed; c.choose(call, nil) != nil {
			return nil
		}
	}
	hopeless, mismatch := true, false
	for _, m := range c.members {
		if state := m.snapshot(); state.mayServe(call) {
			longGone := c.ofServer && time.Since(state.since) > c.options.patience()
			hopeless = hopeless && (isFinal(state.err) || longGone)
			mismatch = mismatch || fault.CodeOf(state.err) == fault.Mismatch
		}
	}
	if hopeless || mismatch && c.options.Following {
		return c.unavailable(call, nil)
	}
	return nil
}

// isFinal reports whether a server has refused this client, so that trying again will not help.
func isFinal(err error) bool {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	network, _ := errors.AsType[*net.OpError](err)
	code := fault.CodeOf(err)
	return unverified || notTLS || code == fault.Mismatch || code == fault.Unauthorized || code == fault.Forbidden ||
		network != nil && network.Op == "remote error" // a TLS alert
}

// unavailable explains why no server has answered a call.
func (c *Cluster) unavailable(call *Call, refusal error) error {
	code := fault.Unavailable
	var reasons []string
	for _, m := range c.members {
		state := m.snapshot()
		if !state.mayServe(call) {
			continue
		}
		if state.err == nil && refusal != nil {
			return refusal
		}
		reasons = append(reasons, fmt.Sprintf("%s: %v", m.url, cmp.Or(state.err, errors.New("it fails this call"))))
		// A server whose token a peer refuses reports it as unavailable, since its caller's token is fine.
		if theirs := fault.CodeOf(state.err); theirs == fault.Mismatch || !c.ofServer && isFinal(state.err) && theirs != fault.Internal {
			code = theirs
		}
	}
	what := "no server"
	if call.Writable {
		what = "no writable server"
	}
	if what += " answers"; call.Part != AnyPart {
		what += fmt.Sprintf(" for part %d", call.Part)
	}
	if len(reasons) == 0 {
		return fault.New(code, "%s: none of the servers' --peers holds it", what)
	}
	return fault.New(code, "%s: %s", what, strings.Join(reasons, "; "))
}
