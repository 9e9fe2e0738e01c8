// Package server serves a data set, or some of its parts, over HTTP.
//
// hopfeed serve is this package. A server with samplers of its own is a program of a few lines
// around [Main]; one inside another program is [New] and [Server.Serve]. [Config] has a field for
// each flag.
//
// A request waits for memory from a budget and then for a worker, and gets a 503 if that takes too
// long. Small requests, large ones and those of peers wait in separate lanes, so a bulk job does
// not starve an inference service, and servers cannot deadlock on each other.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"
	"golang.org/x/term"

	"example.com/hopfeed/internal/base/lease"
	"example.com/hopfeed/internal/base/machine"
	"example.com/hopfeed/internal/net/admission"
	"example.com/hopfeed/internal/net/inbound"
	"example.com/hopfeed/internal/net/sharedmem"
)

// Server is a listening server.
type Server struct {
	config   Config
	log      zerolog.Logger
	refusals zerolog.Logger // for what may happen thousands of times a second
	listener net.Listener
	inbound  *inbound.Listener // listener, below any TLS
	http     *fasthttp.Server
	access   *access
	budget   *admission.Budget
	metrics  *serverMetrics
	loans    sharedmem.Loans

	data      lease.Slot[*dataSet]
	reloading sync.Mutex
	changing  sync.RWMutex // shared by the requests that change tables
	verified  atomic.Bool

	// draining ends when the server starts to stop; a long poll should end with it. life ends
	// when the requests under way have had their time.
	draining, life     context.Context
	startDrain, finish context.CancelFunc
}

// New opens the data set and starts to listen. Nothing is answered before [Server.Serve], which
// must be called, since it also frees the server. The context bounds only a gateway's connecting,
// and the copying from a bucket.
func New(ctx context.Context, config Config) (s *Server, err error) {
	s = &Server{config: config, listener: config.Listener}
	s.life, s.finish = context.WithCancel(context.Background())
	s.draining, s.startDrain = context.WithCancel(s.life)
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.free())
	}
	return s, nil
}

func (s *Server) start(ctx context.Context) (err error) {
	c := &s.config
	if err = c.complete(); err != nil {
		return err
	}
	if s.log, err = newLog(c); err != nil {
		return err
	}
	s.refusals = s.log.Sample(&zerolog.BurstSampler{Burst: 20, Period: time.Second})
	if s.listener == nil {
		if s.listener, err = net.Listen("tcp", c.Listen); err != nil {
			return fmt.Errorf("cannot listen on %s (--listen): %w", c.Listen, err)
		}
	}
	if s.access, err = newAccess(c, s.listener.Addr()); err != nil {
		return err
	}
	s.inbound = inbound.Listen(s.listener, c.MaxConnections, machine.OpenFiles())
	s.inbound.OnDrop = func() {
		s.refusals.Info().Str("limit", s.inbound.Limit.Setting).Msg("closed a connection without an authorized request, to make room")
	}
	if s.listener = s.inbound; s.access.serving != nil {
		s.listener = tls.NewListener(s.listener, s.access.serving)
	}
	if s.budget, err = admission.New(int64(c.MemoryBudget), c.Workers, c.QueueWait); err != nil {
		return err
	}
	data, err := s.openDataSet(ctx)
	if err != nil {
		return err
	}
	s.data.Set(data)
	s.metrics = newMetrics()
	s.http = &fasthttp.Server{
		Handler: s.handle, ErrorHandler: s.handleUnreadable, Logger: httpLog{&s.refusals},
		// Bodies are streamed, so that tokens, limits and the budget come before any memory is taken.
		StreamRequestBody: true, DisablePreParseMultipartForm: true,
		Concurrency:    2 * s.inbound.Room, // never reached, since the listener bounds the connections
		ReadBufferSize: 16 << 10, WriteBufferSize: 16 << 10,
		ReadTimeout: c.StallTimeout, WriteTimeout: c.StallTimeout, IdleTimeout: time.Minute,
		CloseOnShutdown: true, NoDefaultServerHeader: true,
		SecureErrorLogMessage: true, // or a malformed request would be logged with its token
	}
	return nil
}

// URL returns where the server listens, such as "http://127.0.0.1:7070".
func (s *Server) URL() string {
	if s.access.serving != nil {
		return "https://" + s.listener.Addr().String()
	}
	return "http://" + s.listener.Addr().String()
}

// Serve answers requests until ctx ends, lets those under way finish, and frees the server. It
// stops with an error if the data set fails its checksums.
func (s *Server) Serve(ctx context.Context) error {
	failed := make(chan error, 2)
	var running sync.WaitGroup
	running.Go(func() { failed <- s.http.Serve(s.listener) })
	data, release, _ := s.data.Get()
	s.log.Info().Str("url", s.URL()).Str("data", s.config.Data).Str("data_set", data.header).Ints("parts", data.self.Parts).
		Int("workers", s.config.Workers).Stringer("memory_budget", s.config.MemoryBudget).Msg("serving")
	if limit := s.inbound.Limit.Value; limit < int64(s.config.MaxConnections) {
		s.log.Info().Msgf("ulimit -n leaves room for %d connections, fewer than --max-connections", limit)
	}
	if s.access.tokensInClear {
		s.log.Warn().Msg("tokens cross the network unencrypted; set --tls-cert and --tls-key")
	}
	running.Go(func() {
		err := s.verify(s.draining, data)
		if release(); err == nil {
			s.verified.Store(true)
			s.watch()
		} else if s.draining.Err() == nil {
			failed <- err
		}
	})
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	s.drain(err == nil)
	err = errors.Join(err, s.free())
	running.Wait()
	return err
}

func (s *Server) drain(delay bool) {
	s.log.Info().Msg("draining")
	if s.startDrain(); delay {
		time.Sleep(s.config.DrainDelay)
	}
	grace, cancel := context.WithTimeout(s.life, s.config.DrainTimeout)
	defer cancel()
	if err := s.http.ShutdownWithContext(grace); err != nil {
		s.log.Warn().Err(err).Msg("requests were still under way after --drain-timeout")
	}
}

func (s *Server) free() error {
	s.finish()
	s.loans.Close()
	if s.listener != nil {
		_ = s.listener.Close() // draining has usually closed it
	}
	return errors.Join(s.budget.Close(), s.data.Close())
}

func newLog(c *Config) (zerolog.Logger, error) {
	out := c.Log
	if out == nil {
		if out = io.Writer(os.Stderr); term.IsTerminal(int(os.Stderr.Fd())) {
			out = zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: time.TimeOnly}
		}
	}
	level, err := zerolog.ParseLevel(c.LogLevel)
	return zerolog.New(zerolog.SyncWriter(out)).Level(level).With().Timestamp().Logger(), err
}

// httpLog keeps fasthttp's errors visible, which zerolog's own Printf would log as debug.
type httpLog struct{ log *zerolog.Logger }

func (l httpLog) Printf(format string, args ...any) {
	l.log.Warn().Str("error", fmt.Sprintf(format, args...)).Msg("a connection failed")
}
