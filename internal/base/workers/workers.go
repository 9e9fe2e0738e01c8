// Package workers runs tasks on a bounded share of the CPU. A task that waits on the network
// hands its worker to another, so slow peers neither idle the cores nor deadlock them.
package workers

import (
	"context"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/panjf2000/ants/v2"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/machine"
)

// Pool lets a fixed number of tasks compute at once. Its owner bounds how many tasks exist.
type Pool struct {
	size       int
	goroutines *ants.Pool // its capacity is size, plus one for each task that is away
	resizing   sync.Mutex
}

// Cores returns how many cores the process may use. Go follows a container's quota too, but never
// below two.
func Cores() int {
	return min(runtime.GOMAXPROCS(0)-int(addedProcessors.Load()), machine.CgroupCores(os.DirFS("/")))
}

var addedProcessors atomic.Int64

// AddProcessors lets Go run more goroutines at once than so many workers and their replies keep busy.
// With every processor in a long task, it would notice a small request only every 10 ms.
func AddProcessors(workers int) {
	before := runtime.GOMAXPROCS(0)
	now := 2*max(before, workers) + 8
	runtime.GOMAXPROCS(now)
	addedProcessors.Add(int64(now - before))
}

// New returns a pool of n workers, or of one per usable core if n is 0.
func New(n int) (*Pool, error) {
	if n == 0 {
		n = Cores()
	}
	if n < 0 {
		return nil, fault.Invalidf("workers is %d; use 0 for one per core", n)
	}
	goroutines, err := ants.NewPool(n, ants.WithExpiryDuration(time.Minute))
	return &Pool{size: n, goroutines: goroutines}, err
}

// Size returns the number of workers.
func (p *Pool) Size() int { return p.size }

// Go runs work once a worker is free, then calls done with its error. If ctx ends first, done gets
// the cause and work never runs. A panic in work becomes an error.
func (p *Pool) Go(ctx context.Context, task *Task, work func() error, done func(error)) {
	claim := context.AfterFunc(ctx, func() { done(context.Cause(ctx)) })
	go func() { // Submit blocks, and cannot be cancelled
		err := p.goroutines.Submit(func() {
			if claim() {
				done(task.run(ctx, p, work))
			}
		})
		if err != nil && claim() {
			done(err)
		}
	}()
}

// Do is Go that waits for the outcome.
func (p *Pool) Do(ctx context.Context, task *Task, work func() error) error {
	outcome := make(chan error, 1)
	p.Go(ctx, task, work, func(err error) { outcome <- err })
	return <-outcome
}

func (p *Pool) resize(by int) {
	p.resizing.Lock()
	defer p.resizing.Unlock()
	p.goroutines.Tune(p.goroutines.Cap() + by)
}

// retake waits in line for a free worker and retires it, so that the caller can compute in its place.
// A cancelled task goes on at once, since all it has left to do is to return.
func (p *Pool) retake(cancelled <-chan struct{}) {
	retired := make(chan struct{})
	go func() {
		if p.goroutines.Submit(func() { p.resize(-1); close(retired) }) != nil {
			close(retired)
		}
	}()
	select {
	case <-retired:
	case <-cancelled:
	}
}

// Close waits up to timeout for the tasks to end. Cancel their contexts first.
func (p *Pool) Close(timeout time.Duration) error { return p.goroutines.ReleaseTimeout(timeout) }

// Task is the work of one batch or request, as the code that does it sees it. A nil task is valid,
// and stands for a call on the caller's own goroutine.
type Task struct {
	ID string // of the request that it serves; calls to other servers carry it
	// OnAway, if set, hears when the task gave up its worker, when its wait ended, and when it had
	// a worker again.
	OnAway func(left, answered, resumed time.Time)

	mu        sync.Mutex
	pool      *Pool // set while the task runs
	cancelled <-chan struct{}
	waiting   int // calls of Away in progress
	left      time.Time
}

// RequestID returns the task's ID.
func (t *Task) RequestID() string {
	if t == nil {
		return ""
	}
	return t.ID
}

func (t *Task) run(ctx context.Context, pool *Pool, work func() error) (err error) {
	t.mu.Lock()
	t.pool, t.cancelled, t.waiting = pool, ctx.Done(), 0
	t.mu.Unlock()
	defer func() {
		if reason := recover(); reason != nil {
			err = fault.Recovered(reason)
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.pool = nil; t.waiting > 0 { // a goroutine that the work started outlives it
			pool.resize(-1)
		}
	}()
	return work()
}

// Away runs wait without the task's worker, and takes a worker again before it returns. Any
// goroutine may call it: the worker is away while any call lasts.
func (t *Task) Away(wait func() error) error {
	if t == nil || !t.leave() {
		return wait()
	}
	defer t.resume()
	return wait()
}

func (t *Task) leave() (running bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pool == nil {
		return false
	}
	if t.waiting++; t.waiting == 1 {
		t.left = time.Now()
		t.pool.resize(1)
	}
	return true
}

func (t *Task) resume() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pool == nil || t.waiting == 0 {
		return
	}
	if t.waiting--; t.waiting == 0 {
		answered := time.Now()
		if t.pool.retake(t.cancelled); t.OnAway != nil {
			t.OnAway(t.left, answered, time.Now())
		}
	}
}
