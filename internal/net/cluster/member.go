package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/wire"
)

const (
	// A server is probed when a call has waited on it for watchInterval, and given up on if the
	// probe is not answered within probeTimeout. So a slow call is left alone, and a dead one is not.
	watchInterval = time.Second
	probeTimeout  = 3 * time.Second
)

// member is one server: its connections, and what is known of it.
type member struct {
	cluster  *Cluster
	url      string // without a slash at the end
	hostPort string
	prefix   string // of every path
	secure   bool
	spare    bool // it may be a load balancer, so a server's own address comes first
	calls    atomic.Int32

	mu      sync.Mutex
	state   memberState
	probing chan struct{} // closed when the probe under way ends; nil if there is none
	probed  time.Time
	idle    []*connection
	busy    map[*connection]struct{}
}

type memberState struct {
	wire.Member           // as it last described itself
	known       bool      // whether it ever has
	err         error     // why it is of no use now
	since       time.Time // when that began
}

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
		busy: map[*connection]struct{}{}, state: memberState{err: errUnheard, since: time.Now()},
	}
	if m.url = u.Scheme + "://" + u.Host + m.prefix; u.Port() == "" {
		m.hostPort = net.JoinHostPort(u.Hostname(), map[bool]string{false: "80", true: "443"}[m.secure])
	}
	return m, nil
}

func (m *member) snapshot() memberState {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state
}

// mayServe reports whether the server is the right one for a call, or might be.
func (s *memberState) mayServe(call *Call) bool {
	return !s.known || (call.Part == AnyPart || slices.Contains(s.Parts, call.Part)) && (!call.Writable || !s.ReadOnly)
}

func (m *member) markUp(self wire.Member) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.state.err != nil {
		m.announce(nil)
	}
	m.state = memberState{Member: self, known: true}
}

func (m *member) markDown(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// A server that was only absent may turn out to refuse this one, which is news too.
	if was := m.state.err; was == nil || errors.Is(was, errUnheard) || isFinal(was) != isFinal(err) {
		m.announce(err)
	}
	if m.state.err == nil {
		m.state.since, m.probed = time.Now(), time.Time{}
	}
	m.state.err = err
	m.closeIdle() // they lead to the process that has failed
}

// announce needs the member's mutex, which keeps the news in order.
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
		m.probing = make(chan struct{})
		c.probes.Go(m.probe)
	}
	return m.probing
}

func (m *member) probe() {
	var reply wire.Cluster
	err := m.describe(m.cluster.life, "/cluster?self", &reply).err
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
	m.probing, m.probed = nil, time.Now()
}

// describe asks the server about itself, once; or twice, if it had closed an idle connection.
func (m *member) describe(ctx context.Context, path string, reply *wire.Cluster) outcome {
	call := &Call{Method: "GET", Path: path, Reply: reply, Timeout: probeTimeout}
	result := m.exchange(ctx, call, nil)
	if result.stale {
		result = m.exchange(ctx, call, nil)
	}
	if errors.Is(result.err, os.ErrDeadlineExceeded) {
		result.err = silence{}
	}
	return result
}

// silence is the error of a probe that timed out.
type silence struct{}

func (silence) Error() string { return fmt.Sprintf("it has not answered for %s", probeTimeout) }
func (silence) Unwrap() error { return os.ErrDeadlineExceeded }
