// Package source samples batches and gathers rows from a data set, wherever its parts are.
//
// [Open] maps a folder in process. Package client returns the same type for a server or a
// cluster, so the rest of a program does not change:
//
//	src, err := source.Open("cora", source.Options{})
//	batch, err := src.Sample(ctx, &source.Request{
//		Seeds:    sampler.Nodes(8, 3),
//		Layers:   []sampler.Layer{sampler.Fixed(10), sampler.Fixed(5)},
//		Features: []string{"feat"},
//	})
//
// To train, hand the source to package loader. A Source is safe for concurrent use.
//
// Rows that change live in tables: see [Source.CreateTable], [Source.Push] and [Source.Pull].
// Sample, Push and Pull each have an Async form, which copies its arguments and returns a future.
//
// [CodeOf] tells the kinds of error apart, in process and over HTTP alike.
package source

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"example.com/hopfeed/internal/sample/rows"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/sender"
	"example.com/hopfeed/internal/net/peer"
	"example.com/hopfeed/internal/sample/expand"
	"example.com/hopfeed/internal/tables"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/table"
)

// Options configures a source. The zero value suits a folder in process.
type Options struct {
	Samplers sampler.Registry // for fan-outs that name a sampler
	Limits   sampler.Limits

	// CacheBytes is the budget for copies of remote rows. See [Source.WarmCache].
	CacheBytes int64
	// FeatureMemory is the memory for the columns at hand; 0 means what the machine or its container
	// leaves. If those in use exceed it, their hottest rows stay in memory and the rest are read from
	// disk, ahead of a loader. No batch changes for it.
	FeatureMemory int64

	Tables table.Options // for the tables and mutable columns that the source owns
	// MaxPendingBytes bounds what asynchronous calls have copied and not finished with; 1 GiB
	// unless set. Past it, or past 4,096 calls, the next one waits for room.
	MaxPendingBytes int64
}

// Source answers requests for one data set.
type Source struct {
	*shared
	*derived
	role   peer.Role
	pinned bool // it is a result of At

	graph    *graph.Graph
	expander *expand.Expander
	tables   *tables.Client
	chain    rows.Chain

	nodeColumns, edgeColumns columnIndex
}

// shared is what a source has in common with its views of other versions.
type shared struct {
	options Options
	batches *blocks.Pool
	hosts   hosts
	pending pending
	traffic rows.Traffic

	life context.Context // ends at Close, and with it every wait for a step or a change
	end  context.CancelFunc

	routers  sync.Pool
	detached atomic.Int32 // works in the background

	// These are for a client of a live graph.
	senders    sender.Pool
	lastPinned atomic.Pointer[Source]

	// The files stay mapped while any call reads them.
	mu     sync.Mutex
	closed bool
	calls  sync.WaitGroup

	rounds, remoteBytes atomic.Int64 // of expansions
}

// idleBytes bounds the memory of released batches that Sample keeps for later ones.
const idleBytes = 256 << 20

// Open maps the data set in a folder or at s3://BUCKET/PATH, with all its parts; see [graph.Open].
func Open(dir string, options Options) (*Source, error) {
	g, err := graph.Open(dir)
	if err != nil {
		return nil, err
	}
	s, err := New(g, options)
	if err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return s, nil
}

// New returns a source for an open graph. Closing the source closes the graph.
func New(g *graph.Graph, options Options) (*Source, error) {
	s, _, err := NewInCluster(g, options, peer.Role{TableParts: tables.AllParts(g)})
	return s, err
}

// NewInCluster is [New] for packages client and server. Its types are internal, so other programs
// cannot use it, and it may change.
func NewInCluster(g *graph.Graph, options Options, role peer.Role) (*Source, peer.Owner, error) {
	if l := options.Limits; min(int64(min(l.Seeds, l.Hops, l.Nodes, l.Edges)), l.Bytes, options.CacheBytes, options.MaxPendingBytes) < 0 {
		return nil, nil, fault.Invalidf("neither a limit (%+v) nor the cache's size (%d) can be negative", l, options.CacheBytes)
	}
	if options.FeatureMemory < 0 {
		return nil, nil, fault.Invalidf("the memory for features is %d; use 0 to have it chosen", options.FeatureMemory)
	}
	s := &Source{shared: &shared{options: options, batches: blocks.NewPool(idleBytes)}, graph: g, role: role}
	s.derived = s.derive(g)
	s.expander = s.first
	for _, t := range g.NodeTypes {
		s.nodeColumns.add(t.Columns)
	}
	for _, t := range g.EdgeTypes {
		s.edgeColumns.add(t.Columns)
	}
	s.routers.New = func() any { return &router{parts: make([]partAsks, g.Parts())} }
	s.linkChain()
	s.pending = newPending(options.MaxPendingBytes)
	var err error
	if s.tables, err = tables.Open(g, tables.Config{
		Options: options.Tables, Owned: role.TableParts, Live: role.Live, Remote: role.Remote, MaxRows: max(s.Limits().Seeds, s.Limits().Nodes), Guard: s.guard,
	}); err != nil {
		return nil, nil, err
	}
	s.life, s.end = context.WithCancel(context.Background())
	return s, owner{s}, nil
}

// Graph returns the data set's types, columns and splits. It is valid until Close. Of a live graph it
// is the version that the source connected at; see [Source.At].
func (s *Source) Graph() *graph.Graph { return s.graph }

// Limits returns the limits in force.
func (s *Source) Limits() sampler.Limits { return sampler.Limits(s.expander.Limits) }

// Stats counts what a source has asked of other hosts.
type Stats struct {
	Rounds      int64 // times that a call waited for the network
	RemoteBytes int64 // of the arrays received
	RemoteRows  int64 // column rows received
	CacheHits   int64 // rows that the cache spared
}

// Stats returns the counts since the source was made.
func (s *Source) Stats() Stats {
	t := &s.traffic
	return Stats{s.rounds.Load() + t.Rounds.Load(), s.remoteBytes.Load() + t.Bytes.Load(), t.Rows.Load(), t.Hits.Load()}
}

// Close delivers the pushes still outstanding, and reports those that failed as Flush does. Then it
// waits for the calls in progress and unmaps the files. Batches stay valid.
func (s *Source) Close() error {
	if s.pinned {
		return nil
	}
	err := s.Flush(context.Background()) // each push has the deadline of its Remote
	s.mu.Lock()
	again := s.closed
	s.closed = true
	s.mu.Unlock()
	if s.end(); again {
		return err
	}
	if s.role.Remote != nil {
		err = errors.Join(err, s.role.Remote.Close())
	}
	s.calls.Wait()
	s.batches.Drain()
	return errors.Join(err, s.tables.Close(), s.hosts.close(), s.readers.disk.Close(), s.graph.Close())
}

// reading runs a function that reads the graph, which stays mapped meanwhile.
func (s *Source) reading(read func() error) error {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return ErrClosed
	}
	s.calls.Add(1)
	s.mu.Unlock()
	defer s.calls.Done()
	return s.blameDamage(fault.Reading(read))
}
