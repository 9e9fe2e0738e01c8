package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/sharedmem"
	"example.com/hopfeed/internal/net/wire"
)

const (
	// A server is probed when a call has waited on it for watchInterval, and given up on if the
	// probe is not answered within probeTimeout. So a slow call is left alone, and a dead one is not.
	watchInterval = time.Second
	probeTimeout  = 3 * time.Second
	// A probe is late after this long, beyond twice the quickest that the server has answered.
	lateAfter = 25 * time.Millisecond
)

// member is one server: its connections, and what is known of it.
type member struct {
	cluster  *Cluster
	url      string // without a slash at the end
	hostPort string
	prefix   string // of every path
	secure   bool
	// mayBeBalancer marks an address that is not among the servers' --peers. Those come first.
	mayBeBalancer bool
	http          *fasthttp.HostClient
	calls         atomic.Int32
	lender        sharedmem.Lender
	rank          int // random, so that clients which each keep to one replica spread over all

	mu      sync.Mutex
	state   memberState
	probing chan struct{} // closed when the probe under way ends; nil if there is none
	probed  time.Time
	line    context.Context // of the exchanges under way; hangUp ends it and starts the next
	endLine context.CancelCauseFunc
}

type memberState struct {
	wire.Member           // as it last described itself
	url         string    // the member's
	known       bool      // whether it ever has
	err         error     // why it is of no use now
	since       time.Time // when that began

	mutableThere []string // the columns that took pushes when it last had another data set

	probeStarted time.Time     // zero unless a probe is under way
	quickest     time.Duration // of the probes so far
	slowUntil    time.Time
}

// late reports whether a probe should have been answered by now. It stays so while a frozen server
// is being given up on.
func (s memberState) late() bool {
	return !s.probeStarted.IsZero() && time.Since(s.probeStarted) > lateAfter+2*s.quickest
}

// slow reports whether calls should go to a replica if there is one.
func (s memberState) slow() bool { return s.late() || time.Now().Before(s.slowUntil) }

var errUnheard = errors.New("it has not answered yet")

func newMember(c *Cluster, address string) (*member, error) {
	full := address
	if !strings.Contains(address, "://") {
		if full = "http://" + address; c.options.TLS != nil {
			full = "https://" + address
		}
	}
	u, err := url.Parse(full)
	if err == nil && u.User != nil || strings.Contains(address, "@") {
		return nil, fault.Invalidf("an address must not hold a user or a token; set HOPFEED_TOKEN instead")
	}
	if err != nil || !IsURL(full) || u.Hostname() == "" {
		return nil, fault.Invalidf("%q is not an address; write it like 127.0.0.1:7070 or https://host:7070", address)
	}
	m := &member{
		cluster: c, hostPort: u.Host, prefix: strings.TrimRight(u.EscapedPath(), "/"), secure: u.Scheme == "https",
		state: memberState{err: errUnheard, since: time.Now()}, rank: rand.N(1 << 20),
	}
	if m.url = u.Scheme + "://" + u.Host + m.prefix; u.Port() == "" {
		m.hostPort = net.JoinHostPort(u.Hostname(), map[bool]string{false: "80", true: "443"}[m.secure])
	}
	m.http, m.state.url = newHostClient(m.hostPort), m.url
	m.line, m.endLine = context.WithCancelCause(c.life)
	context.AfterFunc(c.life, m.lender.Close)
	return m, nil
}

func (m *member) snapshot() memberState {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state
}

// mayServe reports whether the server is the right one for a call, or might be.
func (s *memberState) mayServe(call *Call) bool {
	if call.Address != "" {
		return call.Address == s.url
	}
	return !s.known || (call.Part == AnyPart || slices.Contains(s.Parts, call.Part)) && (!call.Writable || !s.ReadOnly)
}

func (m *member) markUp(self wire.Member) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.state.err != nil {
		m.announce(nil)
	}
	m.state.Member, m.state.known, m.state.err = self, true, nil
}

func (m *member) markSlow() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state.slowUntil = time.Now().Add(slowFor)
}

func (m *member) markDown(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// A change of reason is announced too, as when an absent server comes back and refuses the token.
	if was := m.state.err; was == nil || errors.Is(was, errUnheard) || isFinal(was) != isFinal(err) {
		m.announce(err)
	}
	if m.state.err == nil {
		m.state.since, m.probed = time.Now(), time.Time{}
	}
	m.state.err = err
	m.http.CloseIdleConnections() // they lead to the process that has failed
}

func (m *member) currentLine() context.Context {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.line
}

// hangUp fails every exchange that waits on the server.
func (m *member) hangUp(reason error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.endLine(reason)
	m.line, m.endLine = context.WithCancelCause(m.cluster.life)
}

// announce calls OnChange. It needs the member's mutex, which keeps those calls in order.
func (m *member) announce(err error) {
	if c := m.cluster; c.options.OnChange != nil && c.life.Err() == nil {
		c.options.OnChange(m.url, err)
	}
}

var probeOver = func() chan struct{} {
	over := make(chan struct{})
	close(over)
	return over
}()

// check starts a probe, unless one is under way or ended less than maxAge ago. The channel closes
// when the state is that fresh.
func (m *member) check(maxAge time.Duration) <-chan struct{} {
	c := m.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.probing == nil {
		if time.Since(m.probed) < maxAge || c.life.Err() != nil {
			return probeOver
		}
		m.probing, m.state.probeStarted = make(chan struct{}), time.Now()
		c.probes.Go(m.probe)
	}
	return m.probing
}

func (m *member) probe() {
	var reply wire.Cluster
	err := m.describe(m.cluster.life, "/cluster?self", &reply, probeTimeout).err
	if fault.CodeOf(err) == fault.Mismatch {
		m.learnMutableThere()
	}
	if err == nil {
		m.markUp(reply.Self)
	} else {
		m.markDown(err)
	}
	// A refused connection is no reason to hang up: a server that drains finishes its calls.
	if errors.Is(err, os.ErrDeadlineExceeded) {
		m.hangUp(err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	close(m.probing)
	if took := time.Since(m.state.probeStarted); err == nil {
		m.state.quickest = min(cmp.Or(m.state.quickest, took), took)
	}
	m.probing, m.probed, m.state.probeStarted = nil, time.Now(), time.Time{}
}

// describe asks the server about itself, once; or twice, if it had closed an idle connection.
func (m *member) describe(ctx context.Context, path string, reply *wire.Cluster, timeout time.Duration) outcome {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, silence(timeout))
	defer cancel()
	call := &Call{Method: "GET", Path: path, Reply: reply, Timeout: 2 * timeout}
	result := m.send(ctx, call, noPayload).receive()
	if result.again {
		result = m.send(ctx, call, noPayload).receive()
	}
	if errors.Is(result.err, os.ErrDeadlineExceeded) {
		result.err = silence(timeout)
	}
	return result
}

// awaitProbes probes the servers, and waits until that is done or ctx ends.
func awaitProbes(ctx context.Context, members []*member, chosen func(memberState) bool) {
	var probes []<-chan struct{}
	for _, m := range members {
		if chosen(m.snapshot()) {
			probes = append(probes, m.check(0))
		}
	}
	for _, over := range probes {
		select {
		case <-over:
		case <-ctx.Done():
		}
	}
}

// silence is the error of a probe that timed out.
type silence time.Duration

func (s silence) Error() string {
	return fmt.Sprintf("it has not answered for %s", time.Duration(s).Round(time.Millisecond))
}

func (silence) Unwrap() error { return os.ErrDeadlineExceeded }
