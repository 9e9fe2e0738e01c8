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
	"sync/atomic"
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
	workers *workers.Pool
	batches *blocks.Pool
	meter   meter

	schedule atomic.Pointer[schedule] // of the last epoch

	mu      sync.Mutex
	current *Epoch
	closed  bool

	// These pass from each epoch to the next.
	window    window
	idleJobs  []*job
	warmedFor *schedule // whose source has had its cache filled
	warned    bool
}

// New checks the options against the data set and returns a loader. It starts no work.
func New(src Source, o Options) (*Loader, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	g, err := src.Graph().At(context.Background(), o.Version)
	if err != nil {
		return nil, err
	}
	if g.Live() && o.Version == nil && o.WorldSize > 1 && (o.Seeds.Split != "" || o.BatchEdges > 0) {
		return nil, fault.Invalidf("the ranks could each pin another version of the live graph, and divide other seeds; give them all the same Version")
	}
	first, err := newSchedule(context.Background(), src, g, o)
	if err != nil {
		return nil, err
	}
	pool, err := workers.New(o.Workers)
	if err != nil {
		return nil, err
	}
	o.PrefetchBytes = cmp.Or(o.PrefetchBytes, machine.Memory()/4)
	// The consumer's batch may come back while a whole window is idle. Dropping it then would leave a
	// batch of garbage, which crowds the graph out of a tight container.
	idleBytes := 2 * min(o.PrefetchBytes, 1<<61)
	l := &Loader{source: src, options: o, workers: pool, batches: blocks.NewPool(idleBytes)}
	l.window.workers, l.window.maxBatches, l.window.maxBytes = pool.Size(), o.Prefetch, o.PrefetchBytes
	l.schedule.Store(first)
	l.batches.OnRelease = l.meter.consumerIsBusy
	return l, nil
}

// readGraph calls read unless the source is closed, and so its files unmapped.
func readGraph(src Source, read func() error) error {
	if err := src.Check(new(source.Request)); errors.Is(err, source.ErrClosed) {
		return err
	}
	return fault.Reading(read)
}

// Len returns the number of batches in an epoch, which is the same for every rank. On a live graph
// it is that of the last epoch that has begun.
func (l *Loader) Len() int { return l.schedule.Load().Len() }

// Epoch starts epoch n, counted from 0, and cancels the one that was running.
func (l *Loader) Epoch(ctx context.Context, n int) *Epoch {
	return l.Resume(ctx, blocks.Position{Epoch: n})
}

// Resume is [Loader.Epoch] for the rest of an epoch. The position is the Next of the last batch
// that was used. If it lies within an epoch and was saved with another data set, other seeds or
// other options that decide the batches, the epoch ends at once with an error that names them.
// On a live graph, it goes on at the version that it began with.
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
func (s *schedule) compile(ctx context.Context) (*compiled.Request, error) {
	src, unwrapped := s.source.(*source.Source)
	if !unwrapped || s.Len() == 0 {
		return nil, nil
	}
	request, err := s.firstRequest()
	if err != nil {
		return nil, err
	}
	return src.Compile(ctx, &request)
}

// warn passes on what the source has to say of the first batch. That batch reports any error.
func (l *Loader) warn(ctx context.Context, s *schedule) {
	src, able := s.source.(interface {
		Warnings(context.Context, *source.Request) ([]string, error)
	})
	if !able || l.warned || s.Len() == 0 {
		return
	}
	request, _ := s.firstRequest() // newSchedule has seen it succeed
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
func (l *Loader) warmCache(ctx context.Context, s *schedule) error {
	if l.warmedFor == s {
		return nil
	}
	requests := func(yield func(*source.Request) bool) {
		for i := range 2 * s.Len() {
			var step plan.Step
			err := s.Step(math.MaxInt32-i/s.Len(), i%s.Len(), &step)
			if request := s.options.request(&step); err != nil || !yield(&request) {
				return
			}
		}
	}
	err := s.source.WarmCache(ctx, requests)
	if err == nil {
		l.warmedFor = s
	}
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
