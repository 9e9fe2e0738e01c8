package disk

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"time"
)

// maxAhead bounds how many steps a lookahead is ahead. It rests until half of them are used, so that
// the sweeps can rest too when the trainer is the slower.
const maxAhead = 128

// Future is the steps of an epoch that are still to come.
type Future interface {
	// Announce announces the rows of turn.Step. It returns ErrNoRoom if it is too early.
	Announce(ctx context.Context, turn Turn) error
	// Forget withdraws the announcements below turn.Passed.
	Forget(turn Turn)
}

// Lookahead announces the steps of one epoch ahead of those that are being made, as far as the
// files have room. It works only while Reach is being called. A nil Lookahead does nothing.
type Lookahead struct {
	future Future
	steps  int64
	stream uint64
	ctx    context.Context
	stop   context.CancelFunc
	work   sync.WaitGroup

	mu        sync.Mutex
	reached   int64 // the latest step that was begun
	reachedAt time.Time
	next      int64              // to announce
	skip      context.CancelFunc // ends the announcement of next
	running   bool
}

// NewLookahead returns a lookahead over so many steps, which ends with ctx. It returns nil for
// a nil future.
func NewLookahead(ctx context.Context, future Future, steps int) *Lookahead {
	if future == nil {
		return nil
	}
	l := &Lookahead{future: future, steps: int64(steps), stream: 1 + rand.Uint64N(1<<53-1), reached: -1, skip: func() {}}
	l.ctx, l.stop = context.WithCancel(ctx)
	return l
}

// disorder is how many steps may overtake another, since workers make them side by side.
func disorder() int64 { return int64(16 + 2*runtime.GOMAXPROCS(0)) }

// Reach says that a step is being made.
func (l *Lookahead) Reach(step int) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reached = max(l.reached, int64(step))
	if l.next <= l.reached || time.Since(l.reachedAt) > IdleLimit { // too late, or forgotten since
		l.skip()
		l.next = l.reached + 1
	}
	l.reachedAt = time.Now()
	if !l.running && l.ctx.Err() == nil && l.next < min(l.steps, l.reached+maxAhead/2) {
		l.running = true
		l.work.Go(l.run)
	}
}

// Follows reports whether a step is close to those that were reached last.
func (l *Lookahead) Follows(step int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(int64(step)-l.reached, l.reached-int64(step)) <= disorder()
}

// ReachedAt returns when Reach was called last.
func (l *Lookahead) ReachedAt() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.reachedAt
}

func (l *Lookahead) run() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.next < min(l.steps, l.reached+maxAhead) && l.ctx.Err() == nil && time.Since(l.reachedAt) < IdleLimit {
		turn := Turn{Stream: l.stream, Step: l.next, Passed: l.reached - disorder()}
		ctx, skip := context.WithCancel(l.ctx)
		l.skip = skip
		l.mu.Unlock()
		err := l.future.Announce(ctx, turn)
		l.mu.Lock()
		skipped := ctx.Err() != nil
		if skip(); skipped || errors.Is(err, ErrNoRoom) {
			continue
		}
		if l.next++; err != nil {
			break // if it matters, the step will fail again when it is made; the next Reach goes on
		}
	}
	l.running = false
}

// Stop ends the lookahead, waits for that, and frees the rows that were read ahead.
func (l *Lookahead) Stop() {
	if l == nil {
		return
	}
	l.mu.Lock()
	l.stop()
	l.mu.Unlock()
	l.work.Wait()
	l.future.Forget(Turn{Stream: l.stream, Passed: math.MaxInt64})
}
