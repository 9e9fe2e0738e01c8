package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log"
	"math"
	"sync"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/machine"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/sample/compiled"
	"example.com/hopfeed/internal/sample/plan"
	"example.com/hopfeed/source"
)

// Source is what a loader needs of a [source.Source], which documents the methods. To change what
// one of them does, embed a source in a type of your own.
type Source interface {
	Graph() *graph.Graph
	Check(*source.Request) error
	Expand(context.Context, *source.Request, *blocks.Batch) error
	AttachedBytes(*source.Request, *blocks.Batch) int64
	Attach(context.Context, *source.Request, *blocks.Batch) error
	WarmCache(context.Context, iter.Seq[*source.Request]) error
}

// The reasons, besides its context, for which an epoch is cut short. Both are context.Canceled.
var (
	ErrClosed  = fmt.Errorf("the loader is closed: %w", context.Canceled)
	ErrStopped = fmt.Errorf("the epoch was stopped, or another was started: %w", context.Canceled)
)

// closeTimeout outlasts any call to a server, so only a stuck custom sampler reaches it.
const closeTimeout = 2 * time.Minute

// Loader runs one epoch at a time. Its methods are safe for concurrent use.
type Loader struct {
	source  Source
	options Options
	plan    *plan.Plan
	workers *workers.Pool
	batches *blocks.Pool
	meter   meter

	settings runSettings
	stamps   stamps

	mu      sync.Mutex
	current *Epoch
	closed  bool

	// These pass from each epoch to the next.
	window      window
	idleJobs    []*job
	cacheIsWarm bool
	warned      bool
}

// New checks the options against the data set and returns a loader. It starts no work.
func New(src Source, o Options) (*Loader, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	var epochs *plan.Plan
	var settings runSettings
	err := readGraph(src, func(g *graph.Graph) (err error) {
		if epochs, err = plan.New(context.Background(), g, o.Seeds, o.Layers, o.settings()); err == nil {
			settings = settingsOf(g, &o, epochs.Seeds())
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if epochs.Len() > 0 {
		request, err := o.firstRequest(epochs)
		if err != nil {
			return nil, err
		}
		if err := src.Check(&request); err != nil {
			return nil, err
		}
	}
	pool, err := workers.New(o.Workers)
	if err != nil {
		return nil, err
	}
	o.PrefetchBytes = cmp.Or(o.PrefetchBytes, machine.Memory()/4)
	// The consumer's batch may come back while a whole window is idle. Dropping it then would leave a
	// batch of garbage, which crowds the graph out of a tight container.
	idleBytes := 2 * min(o.PrefetchBytes, 1<<61)
	l := &Loader{source: src, options: o, plan: epochs, workers: pool, batches: blocks.NewPool(idleBytes)}
	l.window.workers, l.window.maxBatches, l.window.maxBytes = pool.Size(), o.Prefetch, o.PrefetchBytes
	l.settings, l.stamps = settings, stamps{settings.String(), settings.ofRank(o.Rank).String()}
	l.batches.OnRelease = l.meter.consumerIsBusy
	return l, nil
}

// readGraph calls read unless the source is closed, and so its files unmapped.
func readGraph(src Source, read func(*graph.Graph) error) error {
	if err := src.Check(new(source.Request)); errors.Is(err, source.ErrClosed) {
		return err
	}
	return fault.Reading(func() error { return read(src.Graph()) })
}

// Len returns the number of batches in an epoch, which is the same for every rank.
func (l *Loader) Len() int { return l.plan.Len() }

// Epoch starts epoch n, counted from 0, and cancels the one that was running.
func (l *Loader) Epoch(ctx context.Context, n int) *Epoch {
	return l.Resume(ctx, blocks.Position{Epoch: n})
}

// Resume is [Loader.Epoch] for the rest of an epoch. The position is the Next of the last batch
// that was used. If it lies within an epoch and was saved with another data set, other seeds or
// other options that decide the batches, the epoch ends at once with an error that names them.
func (l *Loader) Resume(ctx context.Context, from blocks.Position) *Epoch {
	e := newEpoch(ctx, l, from)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		e.cancel(ErrClosed)
	}
	previous := l.current
	if previous != nil {
		previous.Stop()
	}
	l.current = e
	go e.run(previous)
	return e
}

// Batches is [Loader.Epoch] as an iterator; see [Epoch.All].
func (l *Loader) Batches(ctx context.Context, n int) iter.Seq2[*blocks.Batch, error] {
	return func(yield func(*blocks.Batch, error) bool) { l.Epoch(ctx, n).All()(yield) }
}

// Close cancels the epoch and waits until no worker reads the source, which it leaves open.
// Batches that were delivered stay valid.
func (l *Loader) Close() error {
	l.mu.Lock()
	last, again := l.current, l.closed
	l.closed = true
	l.mu.Unlock()
	if last != nil {
		last.cancel(ErrClosed)
		select {
		case <-last.drained:
		case <-time.After(closeTimeout):
			return fmt.Errorf("a worker is still busy after %v; does a custom sampler never return?", closeTimeout)
		}
	}
	if again {
		return nil
	}
	l.batches.Drain()
	return l.workers.Close(closeTimeout)
}

// compile resolves the names of the options once for an epoch. A source of the program's own may
// change each request, which then has to be compiled as it comes.
func (l *Loader) compile(ctx context.Context) (*compiled.Request, error) {
	src, unwrapped := l.source.(*source.Source)
	if !unwrapped || l.Len() == 0 {
		return nil, nil
	}
	request, err := l.options.firstRequest(l.plan)
	if err != nil {
		return nil, err
	}
	return src.Compile(ctx, &request)
}

// warn passes on what the source has to say of the first batch. That batch reports any error.
func (l *Loader) warn(ctx context.Context) {
	src, able := l.source.(interface {
		Warnings(context.Context, *source.Request) ([]string, error)
	})
	if !able || l.warned || l.Len() == 0 {
		return
	}
	request, _ := l.options.firstRequest(l.plan) // New has seen it succeed
	warnings, err := src.Warnings(ctx, &request)
	l.warned = err == nil
	for _, warning := range warnings {
		if l.options.Warn != nil {
			l.options.Warn(warning)
		} else {
			log.Print("hopfeed: warning: ", warning)
		}
	}
}

// warmCache shows the source two epochs that no run reaches, so that its cache favours none.
func (l *Loader) warmCache(ctx context.Context) error {
	if l.cacheIsWarm {
		return nil
	}
	requests := func(yield func(*source.Request) bool) {
		for i := range 2 * l.Len() {
			var step plan.Step
			err := l.plan.Step(math.MaxInt32-i/l.Len(), i%l.Len(), &step)
			if request := l.options.request(&step); err != nil || !yield(&request) {
				return
			}
		}
	}
	err := l.source.WarmCache(ctx, requests)
	l.cacheIsWarm = err == nil
	return err
}

func await[T any](ctx context.Context, event <-chan T) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
