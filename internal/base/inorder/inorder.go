// Package inorder spreads a stream of jobs over the cores and delivers their results in order.
package inorder

import (
	"context"
	"fmt"
	"sync"
)

// Stages are the steps of a job. Each worker owns one S, and reuses it for all its jobs.
type Stages[S any] struct {
	// Take sets up job number i, or reports that there are no more. Calls come one at a time.
	Take func(s *S, i int64) (bool, error)
	// Work runs beside that of other jobs.
	Work func(s *S) error
	// Emit is called one job at a time, in the order taken.
	Emit func(s *S) error
}

// Run returns once every job is emitted, or with the error of the earliest job that failed.
// A panic in a stage becomes that job's error.
func Run[S any](ctx context.Context, workers int, stages Stages[S]) error {
	var (
		taking   sync.Mutex
		taken    int64
		ended    bool
		previous = make(chan struct{}) // closed once the job taken last has been emitted
		failure  error                 // belongs to the job whose turn it is
		group    sync.WaitGroup
	)
	close(previous)
	step := func(s *S) (more bool) {
		taking.Lock()
		if ended {
			taking.Unlock()
			return false
		}
		turn, done := previous, make(chan struct{})
		previous = done
		defer close(done)
		err := context.Cause(ctx)
		if err == nil {
			err = guard(func() (err error) { more, err = stages.Take(s, taken); return err })
		}
		taken++
		ended = !more || err != nil
		taking.Unlock()

		if more && err == nil {
			err = guard(func() error { return stages.Work(s) })
		}
		<-turn
		if more && err == nil && failure == nil {
			err = guard(func() error { return stages.Emit(s) })
		}
		if failure == nil {
			failure = err
		}
		return more && failure == nil
	}
	if workers > 1 {
		workers += 2 // so that the cores stay busy while one job is being taken and another waits its turn
	}
	for range max(1, workers) {
		group.Go(func() {
			for s := new(S); step(s); {
				continue
			}
		})
	}
	group.Wait()
	return failure
}

func guard(stage func() error) (err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("a worker panicked: %v", reason)
		}
	}()
	return stage()
}
