package admission

import (
	"context"
	"testing"
	"time"
)

func TestAQuotaIsHandedOutInOrderButBegunWorkFirst(t *testing.T) {
	s := &Quota{Size: 10}
	order := make(chan string, 4)
	join := func(ctx context.Context, name string, r *reservation, bytes int64) {
		waiters := func() int {
			s.mu.Lock()
			defer s.mu.Unlock()
			return s.waiters.Len()
		}
		before := waiters()
		go func() {
			if r.wait(ctx, s, bytes) == nil {
				order <- name
				r.resize(0)
			}
		}()
		waitFor(func() bool { return waiters() > before })
	}
	var holder, begun reservation
	if holder.wait(t.Context(), s, 5) != nil || begun.wait(t.Context(), s, 2) != nil {
		t.Fatal("not admitted")
	}
	impatient, leave := context.WithCancel(t.Context())
	join(t.Context(), "larger than all", new(reservation), 99)
	join(impatient, "gone", new(reservation), 10)
	join(t.Context(), "small", new(reservation), 1)
	if !begun.resize(5) || begun.resize(6) {
		t.Error("a reservation must grow into what is free, and no further")
	}
	join(t.Context(), "begun", &begun, 10)
	leave()
	waitFor(func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.waiters.Len() == 3
	})
	holder.resize(0)
	for _, want := range []string{"begun", "larger than all", "small"} {
		if got := <-order; got != want {
			t.Errorf("%q came in place of %q", got, want)
		}
	}
	waitFor(func() bool { return s.Reserved() == 0 })
}

// waitFor waits until the condition holds, or the test's time is up.
func waitFor(condition func() bool) {
	for !condition() {
		time.Sleep(time.Millisecond)
	}
}
