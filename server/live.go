package server

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/live"
	"example.com/hopfeed/internal/net/cluster"
	"example.com/hopfeed/internal/net/updates"
)

// liveGraph is what a server with --live has beside its import.
type liveGraph struct {
	*updates.Graph
	views     views
	state     string
	temporary bool          // state goes with the server
	exporting chan struct{} // holds a token while a snapshot is on the disk

	stop    context.CancelFunc
	running sync.WaitGroup

	tidying sync.Mutex
	tidied  int64 // the compactions that tidy has followed
	erased  int   // the removed nodes whose rows have left the tables
}

func (s *Server) openLive(ctx context.Context, imported *view, dir string) (_ *liveGraph, err error) {
	c := &s.config
	l := &liveGraph{state: c.State, temporary: c.State == "", exporting: make(chan struct{}, 1), tidied: -1, views: views{server: s, imported: imported}}
	if l.temporary {
		if l.state, err = os.MkdirTemp("", "hopfeed-live-"); err != nil {
			return nil, err
		}
		s.log.Info().Msg("without --state, each start reads the whole topic")
	}
	options := updates.Options{State: l.state, Keep: c.KeepVersions, Memory: int64(c.LiveMemory), Brokers: c.Kafka, Topic: c.Topic, Log: s.log}
	if l.Graph, err = updates.Open(ctx, imported.graph, dir, c.Part, options); err != nil {
		return nil, errors.Join(err, l.removeTemporary())
	}
	_ = os.RemoveAll(l.exportDir()) // what is left there only takes room
	ctx, l.stop = context.WithCancel(s.life)
	l.running.Go(func() { l.CompactWhenDue(ctx) })
	l.running.Go(func() {
		for ; ctx.Err() == nil; cluster.Pause(ctx, time.Second) {
			if err := l.tidy(ctx); err != nil && ctx.Err() == nil {
				s.refusals.Error().Err(err).Msg("the rows of removed nodes are still in the tables")
			}
		}
	})
	return l, nil
}

// tidy lets go of idle versions. After a compaction it lets go of the old files, and takes the nodes
// that no kept version has out of the tables.
func (l *liveGraph) tidy(ctx context.Context) error {
	l.tidying.Lock()
	defer l.tidying.Unlock()
	stats := l.Stats()
	if stats.Compactions == l.tidied {
		l.views.drop(time.Now().Add(-idleView))
		return nil
	}
	l.views.drop(time.Now())
	err := l.with(stats.Oldest, func(v *view) error {
		removed := countRemoved(v.graph)
		if removed == l.erased {
			return nil
		}
		err := v.owner.EraseRemoved(ctx)
		if err == nil {
			l.erased = removed
		}
		return err
	})
	if err == nil {
		l.tidied = stats.Compactions
	} else if fault.CodeOf(err) == fault.Gone { // just now, so the next call takes a later one
		return nil
	}
	return err
}

func countRemoved(g *graph.Graph) (count int) {
	for _, t := range g.NodeTypes {
		for row := range uint32(t.Count) {
			if t.Removed(row) {
				count++
			}
		}
	}
	return count
}

// with calls use with a version, or with live.Latest.
func (l *liveGraph) with(version int64, use func(*view) error) error {
	v, release, err := l.views.get(l.Store, version, false)
	if err != nil {
		return err
	}
	defer release()
	return use(v)
}

func (l *liveGraph) Close() error {
	l.stop()
	l.running.Wait()
	l.views.drop(time.Now())
	return errors.Join(l.Graph.Close(), l.removeTemporary())
}

func (l *liveGraph) removeTemporary() error {
	if !l.temporary {
		return nil
	}
	return os.RemoveAll(l.state)
}

// pinLive is pin on a live server.
func (c *call) pinLive(version *int64, lasting bool) error {
	if version != nil {
		return c.acquire(*version, *version, true)
	}
	if err := c.live.Status().Behind; err != nil && !c.route.whileBehind {
		return err
	}
	return c.acquire(c.leastVersion, live.Latest, lasting)
}

// pinForPeer moves the call to a version that has all the rows of the caller's.
func (c *call) pinForPeer(version int64) error {
	if c.live == nil {
		return nil
	}
	return c.acquire(version, live.Latest, false)
}

// acquire waits for one version, and then moves the call to that or another.
func (c *call) acquire(awaited, version int64, lasting bool) error {
	if err := c.await(awaited); err != nil {
		return err
	}
	v, release, err := c.live.views.get(c.live.Store, version, lasting)
	if err == nil {
		c.view = v
		c.afterReply(release)
	}
	return err
}

// unknownVersionWait is how long a server with its own log, which is never behind, waits for an update
// that another client may be sending.
const unknownVersionWait = 2 * time.Second

func (c *call) await(version int64) error {
	if version <= c.live.Stats().Version {
		return nil
	}
	if err := c.live.Status().Broken; err != nil {
		return err
	}
	patience, ownLog := c.longestWait(), len(c.server.config.Kafka) == 0
	if ownLog {
		patience = min(patience, unknownVersionWait)
	}
	return c.longPoll(func(ctx context.Context) error {
		waiting, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		switch err := c.live.Await(waiting, version); {
		case err == nil || ctx.Err() != nil:
			return context.Cause(ctx)
		case ownLog:
			return fault.Invalidf("there is no version %d; the latest is %d", version, c.live.Stats().Version)
		default:
			return fault.New(fault.Unavailable, "version %d has not come within %s (--request-timeout); this server is at %d", version, patience, c.live.Stats().Version)
		}
	})
}
