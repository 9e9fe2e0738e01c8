// Package updates runs a live graph. A log puts its updates in order and keeps them: files of the
// server's own, or a Kafka topic that several servers follow. Compaction runs in the background, and
// the log then drops what it has covered.
package updates

import (
	"context"
	"errors"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/live"
	"example.com/hopfeed/internal/net/cluster"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/internal/tables"
	"example.com/hopfeed/internal/tables/journal"
)

// Options are the settings of a live graph.
type Options struct {
	State   string // the folder of the log and of the compactions
	Keep    time.Duration
	Memory  int64
	Brokers []string // if none, the log is under State
	Topic   string

	Log zerolog.Logger
}

// log gives each update its place, and applies it to the store once it is safe there.
type log interface {
	// submit returns once the update is stored and can be read. The message is its MessagePack.
	submit(ctx context.Context, update *graph.Update, message []byte) (graph.Receipt, error)
	// seal is called before a compaction, and trim after it with the position that it has reached.
	seal() error
	trim(position int64) error
	status() Status
	close() error
}

// Status is what a log says of itself.
type Status struct {
	Bytes, Lag, Skipped int64
	// Broken says why no more updates will come, until an operator steps in.
	Broken error
	// Behind says why the latest version at hand cannot be trusted to be recent.
	Behind error
	// Unwritable says why no update is taken now.
	Unwritable error
}

// Graph is a live graph. It is safe for concurrent use.
type Graph struct {
	*live.Store
	Failures atomic.Int64 // of compactions

	options Options
	schema  *graph.Graph // the import
	folder  *journal.Folder
	log     log

	compacting chan struct{} // holds a token while one compaction runs
	changed    chan struct{}
}

// Open returns the graph that has grown from an import, which must stay open. With a log of its own
// it has caught up. It follows a topic from now on, whether or not a broker answers yet.
func Open(ctx context.Context, imported *graph.Graph, dir string, parts []int, o Options) (_ *Graph, err error) {
	g := &Graph{options: o, schema: imported, compacting: make(chan struct{}, 1), changed: make(chan struct{}, 1)}
	if g.folder, err = journal.Lock(filepath.Join(o.State, tables.UpdatesDir)); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, g.Close())
		}
	}()
	owner := "data set " + imported.Fingerprint() + " without --kafka"
	if len(o.Brokers) > 0 {
		owner = "data set " + imported.Fingerprint() + " with --topic " + o.Topic
	}
	if stored, err := g.folder.Settle("owner", owner); err != nil {
		return nil, err
	} else if stored != owner {
		return nil, fault.New(fault.Mismatch, "the updates in %s belong to %s, not to %s; choose a new --state", o.State, stored, owner)
	}
	if g.Store, err = live.Open(dir, parts, live.Options{Dir: filepath.Join(o.State, "graph"), Keep: o.Keep, Memory: o.Memory}); err != nil {
		return nil, err
	}
	if len(o.Brokers) > 0 {
		g.log, err = followTopic(g)
	} else {
		g.log, err = openFiles(ctx, g)
	}
	return g, err
}

// Update returns once an update is stored and can be read here. Wait for Room first.
func (g *Graph) Update(ctx context.Context, update *wire.Update) (graph.Receipt, error) {
	return g.log.submit(ctx, &update.Update, wire.Marshal(wire.MessagePack, update))
}

// decode reads a message of a log.
func (g *Graph) decode(message []byte) (*graph.Update, error) {
	format, update := wire.JSON, &wire.Update{Graph: g.schema}
	if len(message) > 0 && (message[0]&0xf0 == 0x80 || message[0] == 0xde || message[0] == 0xdf) { // the codes of a map
		format = wire.MessagePack
	}
	return &update.Update, wire.Unmarshal(format, message, update)
}

// publish lets a version be read.
func (g *Graph) publish(version int64) {
	g.Publish(version)
	select {
	case g.changed <- struct{}{}:
	default:
	}
}

// Status describes the log.
func (g *Graph) Status() Status { return g.log.status() }

// Describe says where the graph stands.
func (g *Graph) Describe() *wire.Live {
	stats, status := g.Stats(), g.Status()
	return &wire.Live{
		Version: stats.Version, Oldest: stats.Oldest, Compacted: stats.Compacted, Compactions: stats.Compactions, MemoryBytes: stats.Memory,
		LogBytes: status.Bytes, Lag: status.Lag, Skipped: status.Skipped, KeepSeconds: g.options.Keep.Seconds(),
	}
}

// Compact folds the updates so far into files, and trims the log.
func (g *Graph) Compact(ctx context.Context) error {
	select {
	case g.compacting <- struct{}{}:
		defer func() { <-g.compacting }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	started := time.Now()
	err := g.log.seal()
	if err == nil {
		err = fault.Guard(func() error { return g.Store.Compact(ctx) })
	}
	stats := g.Stats()
	if err == nil {
		err = g.log.trim(stats.Position)
	}
	if err == nil {
		g.options.Log.Info().Int64("version", stats.Compacted).Dur("ms", time.Since(started)).Msg("compacted")
	} else if ctx.Err() == nil {
		g.Failures.Add(1)
		g.options.Log.Error().Err(err).Msg("a compaction failed; nothing is lost")
	}
	return err
}

// compactDaily keeps the updates of a quiet graph from outliving a topic's retention.
const compactDaily = 24 * time.Hour

// CompactWhenDue runs the compactions that nobody asks for, until ctx ends.
func (g *Graph) CompactWhenDue(ctx context.Context) {
	tick := time.NewTicker(time.Second) // versions expire without any update
	defer tick.Stop()
	for last, backoff := time.Now(), time.Second; ; {
		select {
		case <-ctx.Done():
			return
		case <-g.changed:
		case <-tick.C:
		}
		if !g.Due() && (time.Since(last) < compactDaily || g.Stats().Version == g.Stats().Compacted) {
			continue
		}
		if g.Compact(ctx) == nil {
			last, backoff = time.Now(), time.Second
		} else {
			cluster.Pause(ctx, backoff)
			backoff = min(2*backoff, time.Minute)
		}
	}
}

// Close frees the state folder. No call may be running, and no snapshot held.
func (g *Graph) Close() (err error) {
	if g.log != nil {
		err = g.log.close()
	}
	if g.Store != nil {
		err = errors.Join(err, g.Store.Close())
	}
	return errors.Join(err, g.folder.Close())
}
