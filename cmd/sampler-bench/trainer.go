package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"example.com/hopfeed/internal/base/progress"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/source"
)

// trainer consumes one loader's batches and records what it sees.
type trainer struct {
	*command
	source *source.Source
	loader *loader.Loader
	track  *track      // nil without --trace
	timing atomic.Bool // between the warm-up and the end of the measurement

	batches, nodes, edges, bytes int64
	elapsed, waited, untilFirst  time.Duration
	stages                       loader.Stats
	remote                       source.Stats
	latency, wait                *hdrhistogram.Histogram // of microseconds
}

func newHistogram() *hdrhistogram.Histogram { return hdrhistogram.New(1, time.Hour.Microseconds(), 3) }

func record(h *hdrhistogram.Histogram, d time.Duration) {
	_ = h.RecordValue(min(d, time.Hour).Microseconds()) // fails only out of range
}

func (c *command) newTrainer(ctx context.Context, s setting, number int, track *track) (*trainer, error) {
	rank, worldSize := c.Rank*s.trainers+number, c.WorldSize*s.trainers
	src, err := c.open(ctx, rank, worldSize)
	if err != nil {
		return nil, err
	}
	t := &trainer{command: c, source: src, track: track, latency: newHistogram(), wait: newHistogram()}
	o, err := c.loaderOptions(src.Graph())
	o.BatchSize, o.Workers, o.Prefetch, o.Trace = s.batchSize, s.workers, s.prefetch, t.trace
	o.Rank, o.WorldSize = rank, worldSize
	if o.Workers == 0 {
		o.Workers = max(1, workers.Cores()/s.trainers)
	}
	var from loader.Source = src
	if c.WalkLength != 0 {
		from = c.walker(src)
	} else if c.Latest {
		from = online{bare{src}}
	}
	if err == nil {
		t.loader, err = loader.New(from, o)
	}
	if err != nil {
		return nil, errors.Join(err, src.Close())
	}
	return t, nil
}

func (t *trainer) close() error {
	if err := t.loader.Close(); err != nil {
		return err // a worker may still be reading the files
	}
	return t.source.Close()
}

func (t *trainer) trace(timeline loader.Timeline) {
	if t.timing.Load() {
		record(t.latency, timeline.Features.End.Sub(timeline.Sampling.Start))
		t.track.addBatch(timeline)
	}
}

// run calls measured once it has its figures, and then keeps up its load on the machine for the
// other trainers, until ctx ends.
func (t *trainer) run(ctx context.Context, bar *progress.Task, measured func()) error {
	var began time.Time
	begin := func() {
		t.stages, t.remote, began = t.loader.Stats(), t.source.Stats(), time.Now()
		t.timing.Store(true)
	}
	if t.Warmup == 0 {
		begin()
	}
	idleSince := time.Now()
	for epoch, taken := 0, 0; ; epoch++ {
		for batch, err := range t.loader.Batches(ctx, epoch) {
			if err != nil {
				return err
			}
			arrived := time.Now()
			nodes, edges, bytes := batch.NumNodes(), batch.NumEdges(), batch.Bytes()
			if t.WalkLength != 0 {
				edges = nodes - len(batch.InputIndex)*t.WalkRepeats
			}
			if t.Compute > 0 {
				sleep(ctx, t.Compute)
			}
			batch.Release()
			wait := arrived.Sub(idleSince)
			idleSince = time.Now()
			if taken == 0 {
				t.untilFirst = wait
			}
			if taken++; taken == t.Warmup {
				begin()
			} else if t.timing.Load() {
				before := t.progress()
				t.batches, t.nodes, t.edges, t.bytes = t.batches+1, t.nodes+int64(nodes), t.edges+int64(edges), t.bytes+bytes
				record(t.wait, wait)
				t.track.addStep(wait, loader.Span{Start: arrived, End: idleSince})
				t.elapsed, t.waited = idleSince.Sub(began), t.waited+wait
				bar.Add(t.progress() - before)
				if t.progress() >= fullProgress {
					t.finish()
					measured()
				}
			}
		}
	}
}

// fullProgress is one trainer's share of the progress bar.
const fullProgress = 1000

func (t *trainer) progress() int64 {
	if t.Duration > 0 {
		return int64(fullProgress * t.elapsed / t.Duration)
	}
	return fullProgress * t.batches / int64(t.Batches)
}

func (t *trainer) finish() {
	t.timing.Store(false)
	now, before := t.source.Stats(), t.remote
	t.stages = t.loader.Stats().Since(t.stages)
	t.remote = source.Stats{
		Rounds: now.Rounds - before.Rounds, RemoteBytes: now.RemoteBytes - before.RemoteBytes,
		RemoteRows: now.RemoteRows - before.RemoteRows, CacheHits: now.CacheHits - before.CacheHits,
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
