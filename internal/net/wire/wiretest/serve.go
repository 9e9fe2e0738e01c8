package wiretest

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/panjf2000/ants/v2"
	"go.uber.org/goleak"
)

// Serve runs the server that open returns until the test ends. Calling stop drains it sooner, and
// returns what its Serve did.
func Serve[S interface{ Serve(context.Context) error }](t testing.TB, open func(context.Context) (S, error)) (s S, stop func() error) {
	t.Helper()
	s, err := open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- s.Serve(ctx) }()
	stop = sync.OnceValue(func() error {
		cancel()
		return <-served
	})
	t.Cleanup(func() { _ = stop() })
	return s, stop
}

// MainWithoutLeaks runs a package's tests, and fails them if they leave a goroutine of ours.
func MainWithoutLeaks(m *testing.M) {
	_ = ants.ReleaseTimeout(time.Minute) // the pool that importing ants starts
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.updateServerDate.func1"),
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.(*workerPool).Start.func2"),
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.(*HostClient).connsCleaner"),
		goleak.IgnoreAnyFunction("os/signal.loop"))
}
