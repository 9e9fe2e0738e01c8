package fault

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"testing"
)

func TestABugIsNotADamagedFile(t *testing.T) {
	var none []int
	var nowhere *int
	for _, bug := range []func() error{func() error { return errors.New(fmt.Sprint(none[len(none)])) }, func() error { *nowhere++; return nil }} {
		if crash, ok := errors.AsType[*Error](Reading(bug)); !ok || crash.Code != Internal || crash.Stack == nil {
			t.Errorf("got %+v", crash)
		}
	}
}

func TestKindsAndLimitsSurviveWrapping(t *testing.T) {
	wrapped := fmt.Errorf("batch 3: %w", New(Limit, "hop 2: %w", Exceeded("edges", 7)))
	if got := BoundOf(wrapped); got != (Bound{Name: "edges", Value: 7, Setting: "--max-edges"}) {
		t.Errorf("got %+v", got)
	}
	if got := CodeOf(fmt.Errorf("table t: %w", &fs.PathError{Op: "write", Err: syscall.ENOSPC})); got != DiskFull {
		t.Errorf("a full disk is %s", got)
	}
}
