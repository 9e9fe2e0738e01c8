// Package workers runs tasks on a bounded share of the CPU. A task that waits on the network
// hands its worker to another, so slow peers neither idle the cores nor deadlock them.
package workers

import (
	"context"
	"os"
	"runtime"
	"time"

	"github.com/panjf2000/ants/v2"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/machine"
)

// Pool lets a fixed number of tasks compute at once. Its owner bounds how many tasks exist.
type Pool struct {
	goroutines *ants.Pool
	busy       chan struct{} // one token per task that is computing; waiters queue in order
}

// Cores returns how many cores the process may use. Go follows a container's quota too, but never
// below two.
func Cores() int { return min(runtime.GOMAXPROCS(0), machine.CgroupCores(os.DirFS("/"))) }

// New returns a pool of n workers, or of one per usable core if n is 0.
func New(n int) (*Pool, error) {
	if n == 0 {
		n = Cores()
	}
	if n < 0 {
		return nil, fault.Invalidf("workers is %d; use 0 for one per core", n)
	}
	goroutines, err := ants.NewPool(-1, ants.WithExpiryDuration(time.Minute))
	if err != nil {
		return nil, err
	}
	return &Pool{goroutines: goroutines, busy: make(chan struct{}, n)}, nil
}

// Size returns the number of workers.
func (p *Pool) Size() int { return cap(p.busy) }

type poolKey struct{}

// Go runs task once a worker is free, then calls done with its error, holding no worker. If ctx
// ends first, done gets the cause and task never runs. A panic in task becomes an error.
func (p *Pool) Go(ctx context.Context, task func(context.Context) error, done func(error)) {
	if err := p.goroutines.Submit(func() { done(p.run(ctx, task)) }); err != nil {
		done(err)
	}
}

// Do is Go that waits for the outcome.
func (p *Pool) Do(ctx context.Context, task func(context.Context) error) error {
	outcome := make(chan error, 1)
	p.Go(ctx, task, func(err error) { outcome <- err })
	return <-outcome
}

func (p *Pool) run(ctx context.Context, task func(context.Context) error) (err error) {
	select {
	case p.busy <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() {
		<-p.busy
		if reason := recover(); reason != nil {
			err = fault.New(fault.Internal, "a worker panicked: %v", reason)
		}
	}()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return task(context.WithValue(ctx, poolKey{}, p))
}

// Away runs wait without the calling task's worker, and takes a worker again before it returns.
// Only the task's own goroutine may call it; other goroutines get the context passed to wait,
// under which Away simply calls its function, as it does outside any pool.
func Away(ctx context.Context, wait func(context.Context) error) error {
	p, _ := ctx.Value(poolKey{}).(*Pool)
	if p == nil {
		return wait(ctx)
	}
	<-p.busy
	left := time.Now()
	defer func() {
		answered := time.Now()
		p.busy <- struct{}{}
		if watcher, ok := ctx.Value(watcherKey{}).(Watcher); ok {
			watcher.WasAway(left, answered, time.Now())
		}
	}()
	return wait(Detach(ctx))
}

// Detach returns a context for the goroutines that a task starts, which hold no worker.
func Detach(ctx context.Context) context.Context {
	return context.WithValue(ctx, poolKey{}, (*Pool)(nil))
}

// Watcher hears, on the task's goroutine, of each call of Away: when the task gave up its worker,
// when its wait ended, and when it had a worker again.
type Watcher interface {
	WasAway(left, answered, resumed time.Time)
}

type watcherKey struct{}

// Watch returns a task's context with a watcher.
func Watch(ctx context.Context, w Watcher) context.Context {
	return context.WithValue(ctx, watcherKey{}, w)
}

// Close waits up to timeout for the tasks to end. Cancel their contexts first.
func (p *Pool) Close(timeout time.Duration) error { return p.goroutines.ReleaseTimeout(timeout) }
