// Package live keeps a graph that changes: its versions, and their compaction.
//
// A generation is a data set on disk whose arrays go on in memory. Updates append there, and every
// kept version is a prefix. Compaction writes the next generation, which has all kept versions too.
// The log of updates is the caller's.
package live

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/lease"
)

const (
	// Latest stands for the newest version that has been published.
	Latest = -1
	// MaxUpdateRows bounds the nodes and edges that one update lists.
	MaxUpdateRows = 1 << 22
	// MaxUpdateBytes bounds their size as stored.
	MaxUpdateBytes = 256 << 20
	// DefaultMemory is Options.Memory unless that is set.
	DefaultMemory = 2 << 30
)

// Options configures a store.
type Options struct {
	Dir    string        // holds the generations, and nothing else
	Keep   time.Duration // for how long a version stays readable after the next one has come
	Memory int64         // for the changes since the last compaction
}

// Stamp is what the log says of an update.
type Stamp struct {
	Time     time.Time
	Position int64 // where the log goes on after it
}

// Store is a live graph. It is safe for concurrent use.
type Store struct {
	options Options
	parts   []int
	current lease.Slot[*generation]
	closing sync.WaitGroup // of generations

	published   atomic.Int64
	progress    atomic.Pointer[chan struct{}] // closed by the next publication or compaction
	compactions atomic.Int64
	compacting  chan struct{} // full while one runs
	last        atomic.Pointer[outcome]

	writing  sync.Mutex
	head     *generation // nil after Close
	senders  senders
	position int64
	pending  []*change // not nil during a compaction: what the next generation lacks
	owners   owners
	classes  classIndex
}

// Open returns the last compaction under o.Dir, or else the import, with the column rows of some
// parts, or of all if none is named.
func Open(importDir string, parts []int, o Options) (*Store, error) {
	o.Memory = cmp.Or(o.Memory, DefaultMemory)
	s := &Store{options: o, parts: parts, compacting: make(chan struct{}, 1), owners: owners{}, classes: classIndex{}}
	s.progress.Store(new(make(chan struct{})))
	s.last.Store(&outcome{})
	gen, err := s.openLast(importDir)
	if err != nil {
		return nil, err
	}
	s.head, s.senders, s.position = gen, gen.saved.Senders.clone(), gen.saved.Position
	s.current.Set(gen)
	s.published.Store(gen.version)
	return s, nil
}

var errClosed = fault.New(fault.Unavailable, "the live graph has been closed")

// Close waits for a compaction, whose context should have ended, and for all snapshots to be released.
func (s *Store) Close() error {
	s.compacting <- struct{}{}
	defer func() { <-s.compacting }()
	s.writing.Lock()
	s.head = nil
	s.writing.Unlock()
	err := s.current.Close()
	s.closing.Wait()
	return err
}

// Apply checks an update, has record log it unless that is nil, and adds it as the next version, which
// stays unseen until Publish. After an error nothing has changed. One of the kinds Invalid, Limit and
// Conflict is the same on every server. A repeat gets its first receipt, and is not recorded.
func (s *Store) Apply(u *graph.Update, at Stamp, record func() error) (graph.Receipt, error) {
	digest := digestOf(u)
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.head == nil {
		return graph.Receipt{}, errClosed
	}
	if receipt, repeated, err := s.senders.look(u, digest); repeated || err != nil {
		return receipt, err
	}
	if s.head.memory.Load() >= s.options.Memory {
		return graph.Receipt{}, s.behind()
	}
	var c *change
	err := fault.Reading(func() (err error) {
		c, err = resolve(s.head.snapshot(s.head.version), u, s.classes.number, s.owners)
		return err
	})
	if err == nil && record != nil {
		err = record()
	}
	if err != nil {
		return graph.Receipt{}, err
	}
	c.time, c.digest, s.position = at.Time.UnixNano(), digest, at.Position
	if s.head.apply(c); s.pending != nil {
		s.pending = append(s.pending, c)
	}
	s.owners.add(c)
	receipt := graph.Receipt{Version: s.head.version, FirstEdgeIDs: c.firstEdgeIDs}
	s.senders.add(u, digest, receipt)
	return receipt, nil
}

// Publish lets readers see the versions up to one that Apply has returned.
func (s *Store) Publish(version int64) {
	for seen := s.published.Load(); seen < version && !s.published.CompareAndSwap(seen, version); {
		seen = s.published.Load()
	}
	s.announce()
}

func (s *Store) announce() { close(*s.progress.Swap(new(make(chan struct{})))) }

// waitUntil reports false if ctx ends first.
func (s *Store) waitUntil(ctx context.Context, done func() bool) bool {
	for {
		progress := *s.progress.Load()
		if done() {
			return true
		}
		select {
		case <-progress:
		case <-ctx.Done():
			return false
		}
	}
}

// Await returns once a version has been published.
func (s *Store) Await(ctx context.Context, version int64) error {
	if !s.waitUntil(ctx, func() bool { return s.published.Load() >= version }) {
		return fmt.Errorf("version %d has not arrived, and the latest here is %d: %w", version, s.published.Load(), context.Cause(ctx))
	}
	return nil
}

// Room waits while the changes fill their memory. Call it before Apply.
func (s *Store) Room(ctx context.Context) error {
	if !s.waitUntil(ctx, func() bool { return s.Stats().Memory < s.options.Memory }) {
		return s.behind()
	}
	return nil
}

func (s *Store) behind() error {
	why := "is catching up"
	if failure := s.last.Load().err; failure != nil {
		why = "has failed (" + failure.Error() + ")"
	}
	return fault.Bound{Name: "uncompacted bytes", Value: s.options.Memory, Setting: "--live-memory"}.As(fault.Overloaded,
		"updates have filled their %d bytes of memory, and compaction %s; send this one again later", s.options.Memory, why)
}

// Snapshot is one version. Nothing of it may be used after Release.
type Snapshot struct {
	Graph   *graph.Graph
	Release func()
	gen     *generation
}

// Acquire returns a version that has been published, or the Latest.
func (s *Store) Acquire(version int64) (*Snapshot, error) {
	latest := s.published.Load() // first, as a generation has all that was published before it
	gen, release, open := s.current.Get()
	if !open {
		return nil, errClosed
	}
	if version == Latest {
		version = max(latest, gen.oldest)
	} else if oldest := gen.oldestKept(latest, s.options.Keep); version < oldest {
		release()
		return nil, fault.New(fault.Gone, "version %d is gone, and the oldest is %d; a version is kept for %v (--keep-versions) after the next has come",
			version, oldest, s.options.Keep)
	} else if version > max(latest, gen.oldest) {
		release()
		return nil, fault.New(fault.Unavailable, "version %d has not arrived, and the latest here is %d", version, latest)
	}
	return &Snapshot{Graph: gen.snapshot(version), Release: release, gen: gen}, nil
}

// Stats describes a store.
type Stats struct {
	Version, Oldest int64
	Compacted       int64 // the version on disk
	Position        int64 // where the log goes on after that
	Memory          int64
	Compactions     int64 // since Open
}

// Stats returns zeros after Close.
func (s *Store) Stats() Stats {
	latest := s.published.Load()
	gen, release, open := s.current.Get()
	if !open {
		return Stats{}
	}
	defer release()
	return Stats{
		Version: max(latest, gen.base.Version()), Oldest: gen.oldestKept(latest, s.options.Keep), Compacted: gen.base.Version(),
		Position: gen.saved.Position, Memory: gen.memory.Load(), Compactions: s.compactions.Load(),
	}
}
