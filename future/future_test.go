package future_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"example.com/hopfeed/future"
)

func forever(ctx context.Context) (int, error) {
	<-ctx.Done()
	return 0, ctx.Err()
}

func Example() {
	ctx := context.Background()
	slow := future.Go(ctx, forever)
	quick := future.Go(ctx, func(context.Context) (int, error) { return 42, nil })

	first, _ := future.Any(ctx, slow, quick)
	fmt.Println(first, slow.Ready())
	fmt.Println(quick.Wait(ctx))
	slow.Cancel()
	fmt.Println(slow.Wait(ctx))
	// Output:
	// 1 false
	// 42 <nil>
	// 0 context canceled
}

func TestAWaitThatEndsLeavesTheWorkRunning(t *testing.T) {
	release := make(chan int)
	f := future.Go(t.Context(), func(context.Context) (int, error) { return <-release, nil })
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := f.Wait(ended); !errors.Is(err, context.Canceled) || f.Ready() {
		t.Fatalf("got %v", err)
	}
	release <- 7
	<-f.Done()
	if got, err := f.Wait(ended); got != 7 || err != nil {
		t.Errorf("got %v and %v", got, err)
	}
}

func TestFirstWaitsForEnoughFuturesOfAnyType(t *testing.T) {
	ctx := t.Context()
	never, later := future.Go(ctx, forever), future.Go(ctx, forever)
	futures := []future.Pending{never, future.Failed[string](errors.ErrUnsupported), later}
	go later.Cancel()
	if got, err := future.First(ctx, 2, futures...); err != nil || !slices.Equal(got, []int{1, 2}) {
		t.Errorf("got %v and %v", got, err)
	}
	ended, cancel := context.WithCancel(ctx)
	cancel()
	if got, err := future.First(ended, 3, futures...); !errors.Is(err, context.Canceled) || len(got) != 2 {
		t.Errorf("got %v and %v", got, err)
	}
	if _, err := future.First(ctx, 4, futures...); err == nil {
		t.Error("a wait that can never end was not refused")
	}
}
