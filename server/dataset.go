package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/s3"
	"example.com/hopfeed/internal/base/sender"
	"example.com/hopfeed/internal/dataset/live"
	"example.com/hopfeed/internal/dataset/mirror"
	"example.com/hopfeed/internal/net/cluster"
	"example.com/hopfeed/internal/net/epochs"
	"example.com/hopfeed/internal/net/peer"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/source"
)

// dataSet is one import, as the server has opened it. A request keeps to the one it began with.
type dataSet struct {
	live        *liveGraph // nil without --live
	imported    *view
	cluster     *cluster.Cluster // without members if there are no peers
	header      string           // the value of wire.DataSetHeader
	self        wire.Member
	diskReplies *semaphore.Weighted // see rowsFromDisk
	aliases     sender.Pool
	damage      atomic.Pointer[error] // set for good by checkFiles
	replaced    bool                  // by a reload; guarded by Server.changing
}

func (s *Server) openDataSet(ctx context.Context) (*dataSet, error) {
	c := &s.config
	peers, dir, err := s.openCluster(ctx)
	if err != nil {
		return nil, err
	}
	g := peers.Graph()
	d := &dataSet{cluster: peers, header: wire.DataSet(g.Fingerprint(), g.Assignment())}
	d.self = wire.Member{ReadOnly: c.ReadOnly || c.isGateway()}
	if !c.isGateway() {
		d.self.Host, _ = os.Hostname() // without either, clients just do not map the files
		if !c.Live {                   // whose files are only the import
			d.self.Dir, _ = filepath.Abs(dir)
		}
		for part := range g.Parts() {
			if g.HoldsRows(part) {
				d.self.Parts = append(d.self.Parts, part)
			}
		}
		if len(d.self.Parts) < g.Parts() && len(c.Peers) == 0 {
			s.log.Warn().Msgf("%s has %d parts, and without --peers the others cannot be reached", c.Data, g.Parts())
		}
	}
	role := peer.Role{Remote: peers, Delegate: c.isGateway(), Guest: c.isGateway(), Live: c.Live}
	if !d.self.ReadOnly {
		role.TableParts = d.self.Parts
	}
	options := source.Options{CacheBytes: int64(c.Cache), FeatureMemory: int64(c.FeatureMemory), Samplers: c.Samplers, Limits: c.limits(), Tables: c.tables()}
	src, owner, err := source.NewInCluster(g, options, role)
	if err != nil {
		return nil, errors.Join(err, peers.Close(), g.Close())
	}
	d.imported, d.diskReplies = s.newView(src, owner, epochs.NewStreams(src, c.lookaheadBytes())), semaphore.NewWeighted(c.diskReplyBytes())
	if d.self.OnDisk = owner.Disk().Overflows() && !c.isGateway(); d.self.OnDisk {
		s.log.Info().Msg("the columns exceed the memory for them (--feature-memory), so rows may be read from disk")
	}
	if c.Live {
		if d.live, err = s.openLive(ctx, d.imported, dir); err != nil {
			return nil, errors.Join(err, d.Close())
		}
	}
	s.announceTables(d)
	return d, nil
}

// openCluster also returns the folder that it has mapped.
func (s *Server) openCluster(ctx context.Context) (peers *cluster.Cluster, dir string, err error) {
	c := &s.config
	options := cluster.Options{
		Token: s.access.peerToken, TLS: s.access.calling, Timeout: c.RequestTimeout, Patience: c.PeerTimeout, NoMap: c.NoMap,
		OnChange: s.logPeer,
	}
	if c.isGateway() {
		peers, err = cluster.Discover(ctx, c.Data, options)
		return peers, "", err
	}
	if s3.IsAddress(c.Data) {
		s.log.Info().Str("from", c.Data).Msg("fetching the files that the cache lacks")
	}
	var g *graph.Graph
	if err := mirror.Open(ctx, c.Data, mirror.Options{Cache: c.CacheDir, Parts: c.Part, Trust: c.NoVerify}, func(local string) error {
		dir = local
		g, err = graph.Open(dir, c.Part...)
		return err
	}); err != nil {
		return nil, "", err
	}
	if peers, err = cluster.Join(g, c.Peers, options); err != nil {
		return nil, "", errors.Join(fmt.Errorf("--peers: %w", err), g.Close())
	}
	return peers, dir, nil
}

func (s *Server) logPeer(address string, err error) {
	if err != nil {
		s.log.Warn().Str("peer", address).Err(err).Msg("a peer does not answer")
	} else {
		s.log.Info().Str("peer", address).Msg("a peer answers")
	}
}

func (d *dataSet) Close() (err error) {
	if d.live != nil {
		err = d.live.Close()
	}
	d.imported.streams.Close()
	return errors.Join(err, d.imported.src.Close())
}

// eachFolder calls check with the import, and with a live graph's last compaction if it has one.
func (d *dataSet) eachFolder(check func(*view) error) error {
	if err := check(d.imported); err != nil || d.live == nil || d.live.Stats().Compacted == d.imported.graph.Version() {
		return err
	}
	return d.live.with(live.Latest, check)
}

// checkFiles returns an error if a mapped file has ever been found truncated or damaged.
func (d *dataSet) checkFiles() error {
	if damage := d.damage.Load(); damage != nil {
		return *damage
	}
	err := d.eachFolder(func(v *view) error { return v.owner.CheckFiles() })
	if err != nil {
		d.damage.Store(&err)
	}
	return err
}

// verify checks the files that the server holds. A gateway leaves that to their own servers, and a
// copy from a bucket has been checked already.
func (s *Server) verify(ctx context.Context, d *dataSet) error {
	if s.config.NoVerify || s.config.isGateway() || s3.IsAddress(s.config.Data) {
		return nil
	}
	started := time.Now()
	if err := d.eachFolder(func(v *view) error { return fault.Guard(func() error { return v.graph.Verify(ctx, nil) }) }); err != nil {
		return fmt.Errorf("%s: %w", s.config.Data, err)
	}
	s.log.Info().Dur("ms", time.Since(started)).Msg("checksums verified")
	return nil
}

// announceTables completes a server's description of itself, and says where its tables are.
func (s *Server) announceTables(d *dataSet) {
	d.self.Instance = rand.Text()
	for _, name := range s.config.Mutable {
		columns, _ := d.imported.graph.NodeColumns(name) // the source has checked the names
		for _, column := range columns {
			d.self.Mutable = append(d.self.Mutable, column.String())
		}
	}
	if !d.self.ReadOnly && s.config.State == "" {
		s.log.Info().Msg("tables are in memory only; --state DIR keeps them across restarts")
	}
}
