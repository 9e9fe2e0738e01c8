package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	maxIdleConnections = 64               // per server
	maxIdleTime        = 45 * time.Second // a server hangs up after a minute
)

func newHostClient(hostPort string) *fasthttp.HostClient {
	return &fasthttp.HostClient{
		Addr: hostPort, Dial: func(string) (net.Conn, error) { return new(socket), nil },
		MaxConns: math.MaxInt32, MaxIdleConnDuration: maxIdleTime, ConnPoolStrategy: fasthttp.LIFO, // callers bound their calls
		ReadBufferSize: 8 << 10, WriteBufferSize: 16 << 10,
		StreamResponseBody: true, DisablePathNormalizing: true, NoDefaultUserAgentHeader: true, SecureErrorLogMessage: true,
	}
}

// socket is a connection in fasthttp's pool. fasthttp takes no context, so a socket starts out
// unconnected, and the exchange that gets it dials and closes it under its own.
type socket struct {
	net.Conn          // nil until dial
	tcp      net.Conn // under any TLS, so closing it never waits
	failure  *error   // where the current exchange keeps the first error of the network
}

// A socket is its own local address, which is how fasthttp's Response leads back to it.
func (s *socket) LocalAddr() net.Addr  { return s }
func (s *socket) RemoteAddr() net.Addr { return nil }
func (s *socket) Network() string      { return "tcp" }
func (s *socket) String() string       { return "a hopfeed client's socket" }

// fasthttp clears the deadlines of a new connection. The exchange sets its own, with SetDeadline.
func (s *socket) SetReadDeadline(time.Time) error  { return nil }
func (s *socket) SetWriteDeadline(time.Time) error { return nil }

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	*s.failure = cmp.Or(*s.failure, err)
	return n, err
}

// Write hides a failure from fasthttp, which would not go on to read. A server that refuses a body
// early explains itself before it hangs up.
func (s *socket) Write(p []byte) (int, error) {
	if s.Conn == nil {
		return 0, errors.New("the request's headers are too long")
	}
	if *s.failure == nil {
		_, *s.failure = s.Conn.Write(p)
	}
	return len(p), nil
}

func (s *socket) Close() error {
	if s.tcp == nil {
		return nil
	}
	return s.tcp.Close()
}

// dial connects to a server. It looks the name up each time, which finds one that has moved.
func (s *socket) dial(ctx context.Context, m *member) (err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	dial := m.cluster.options.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	s.tcp, err = dial(ctx, "tcp", m.hostPort)
	if s.Conn = s.tcp; err == nil && m.secure {
		config := cmp.Or(m.cluster.options.TLS.Clone(), new(tls.Config))
		if config.ServerName == "" {
			config.ServerName, _, _ = net.SplitHostPort(m.hostPort)
		}
		secured := tls.Client(s.tcp, config)
		s.Conn, err = secured, secured.HandshakeContext(ctx)
	}
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return fmt.Errorf("%w; name its authority's certificate in HOPFEED_TLS_CA, or for a server in --tls-ca", err)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return os.ErrDeadlineExceeded
	}
	return err
}
