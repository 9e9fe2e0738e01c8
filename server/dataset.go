package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	"example.com/hopfeed/client"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/fault"
	"example.com/hopfeed/internal/summary"
	"example.com/hopfeed/internal/wire"
	"example.com/hopfeed/source"
)

// dataSet is one import, as the server has opened it. A request keeps to the one it began with.
type dataSet struct {
	src      *source.Source
	graph    *graph.Graph
	cluster  *client.Cluster // without members if there are no peers
	header   string          // the value of wire.DataSetHeader
	self     wire.Member
	summary  func() *summary.Summary
	plans    plans
	aliases  aliases
	replaced bool // by a reload; guarded by Server.changing
}

func (s *Server) openDataSet(ctx context.Context) (*dataSet, error) {
	c := &s.config
	cluster, err := s.openCluster(ctx)
	if err != nil {
		return nil, err
	}
	g := cluster.Graph()
	d := &dataSet{graph: g, cluster: cluster, header: wire.DataSet(g.Fingerprint(), g.Assignment())}
	d.self = wire.Member{ReadOnly: c.ReadOnly || c.isGateway()}
	if !c.isGateway() {
		d.self.Host, _ = os.Hostname() // without either, clients just do not map the files
		d.self.Dir, _ = filepath.Abs(c.Data)
		for part := range g.Parts() {
			if g.HoldsRows(part) {
				d.self.Parts = append(d.self.Parts, part)
			}
		}
		if len(d.self.Parts) < g.Parts() && len(c.Peers) == 0 {
			s.log.Warn().Msgf("%s has %d parts, and without --peers the others cannot be reached", c.Data, g.Parts())
		}
	}
	d.summary = sync.OnceValue(func() *summary.Summary {
		described := summary.Of(g)
		_ = described.AddDegrees(g) // they are left out where the lists are elsewhere
		return described
	})
	d.src, err = source.New(g, source.Options{
		Remote: cluster, Delegate: c.isGateway(), CacheBytes: int64(c.Cache), Samplers: c.Samplers, Limits: c.limits(),
		Tables: c.tables(&d.self),
	})
	if err != nil {
		return nil, errors.Join(err, cluster.Close(), g.Close())
	}
	s.announceTables(d)
	return d, nil
}

func (s *Server) openCluster(ctx context.Context) (*client.Cluster, error) {
	c := &s.config
	options := client.Options{Token: s.access.peerToken, TLS: s.access.calling, Timeout: c.RequestTimeout, Patience: c.PeerTimeout, NoMap: c.NoMap}
	if c.isGateway() {
		return client.Discover(ctx, c.Data, options)
	}
	g, err := graph.Open(c.Data, c.Part...)
	if err != nil {
		return nil, err
	}
	cluster, err := client.Join(g, c.Peers, options)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("--peers: %w", err), g.Close())
	}
	return cluster, nil
}

func (d *dataSet) Close() error { return d.src.Close() }

// verify checks the files that the server holds. A gateway leaves that to their own servers.
func (s *Server) verify(ctx context.Context, d *dataSet) error {
	if s.config.NoVerify || s.config.isGateway() {
		return nil
	}
	started := time.Now()
	if err := guarded(func() error { return d.graph.Verify(ctx, nil) }); err != nil {
		return fmt.Errorf("%s: %w", s.config.Data, err)
	}
	s.log.Info().Dur("ms", time.Since(started)).Msg("checksums verified")
	return nil
}

// guarded turns a panic, or a fault in a mapped file, into an error.
func guarded(run func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if reason := recover(); reason != nil {
			err = &panicked{fault.New(fault.Internal, "the server failed: %v", reason), debug.Stack()}
		}
	}()
	return run()
}

// panicked is an error whose stack is for the log alone.
type panicked struct {
	error
	stack []byte
}
