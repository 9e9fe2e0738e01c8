// Package future holds the result of a call that is still running.
//
// Poll a future with [Future.Ready], wait for it with [Future.Wait], or receive from
// [Future.Done] in a select. [Any] and [First] wait for some of several. Every method is safe
// from any goroutine.
package future

import (
	"context"
	"reflect"

	"example.com/hopfeed/internal/base/fault"
)

// Future is a value, or an error, that arrives later.
type Future[T any] struct {
	done   chan struct{}
	cancel context.CancelFunc
	value  T
	err    error
}

// Go runs work in a new goroutine, under a context that ends with ctx or at [Future.Cancel].
func Go[T any](ctx context.Context, work func(context.Context) (T, error)) *Future[T] {
	ctx, cancel := context.WithCancel(ctx)
	f := &Future[T]{done: make(chan struct{}), cancel: cancel}
	go func() {
		f.value, f.err = work(ctx)
		cancel()
		close(f.done)
	}()
	return f
}

// Failed returns a future that has already ended in err.
func Failed[T any](err error) *Future[T] {
	f := &Future[T]{done: make(chan struct{}), cancel: func() {}, err: err}
	close(f.done)
	return f
}

// Done returns a channel that is closed once the result is there.
func (f *Future[T]) Done() <-chan struct{} { return f.done }

// Ready reports whether the result is there, so that Wait returns at once.
func (f *Future[T]) Ready() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

// Wait returns the result, the same one at every call. If ctx ends first, Wait returns its cause
// and the work goes on.
func (f *Future[T]) Wait(ctx context.Context) (T, error) {
	select {
	case <-f.done:
	case <-ctx.Done():
		if !f.Ready() {
			var none T
			return none, context.Cause(ctx)
		}
	}
	return f.value, f.err
}

// Cancel asks the work to stop and does not wait. Wait tells whether it stopped or had finished.
func (f *Future[T]) Cancel() { f.cancel() }

// Pending is a future of any type.
type Pending interface{ Done() <-chan struct{} }

// Any waits until one of the futures is done, and returns its index.
func Any[F Pending](ctx context.Context, futures ...F) (int, error) {
	done, err := First(ctx, 1, futures...)
	if err != nil {
		return -1, err
	}
	return done[0], nil
}

// First waits until n of the futures are done, failed ones included, and returns their indexes.
// If ctx ends first, it returns those that it has seen so far, and the cause.
func First[F Pending](ctx context.Context, n int, futures ...F) ([]int, error) {
	const most = 1<<16 - 1 // what one select takes, beside the context
	if n < 0 || n > len(futures) || len(futures) > most {
		return nil, fault.Invalidf("cannot wait for %d of %d futures (at most %d at once)", n, len(futures), most)
	}
	receive := func(channel <-chan struct{}) reflect.SelectCase {
		return reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(channel)}
	}
	var done, indexes []int
	cases := []reflect.SelectCase{receive(ctx.Done())}
	for i, f := range futures {
		select {
		case <-f.Done():
			done = append(done, i)
		default:
			cases, indexes = append(cases, receive(f.Done())), append(indexes, i)
		}
	}
	for len(done) < n {
		chosen, _, _ := reflect.Select(cases)
		if chosen == 0 {
			return done, context.Cause(ctx)
		}
		done, cases[chosen].Chan = append(done, indexes[chosen-1]), reflect.Value{}
	}
	return done[:n], nil
}
