package inorder

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestEmitsInOrderUpToTheEarliestFailure(t *testing.T) {
	for _, failFrom := range []int64{0, 37, 100} {
		var emitted []int64
		err := Run(t.Context(), 8, Stages[int64]{
			Take: func(job *int64, i int64) (bool, error) { *job = i; return i < 100, nil },
			Work: func(job *int64) error {
				for range 8 - *job%8 { // later jobs tend to end first
					runtime.Gosched()
				}
				if *job > failFrom {
					return errors.New("a later failure")
				} else if *job == failFrom {
					panic(fmt.Sprint("job ", *job))
				}
				return nil
			},
			Emit: func(job *int64) error { emitted = append(emitted, *job); return nil },
		})
		if int64(len(emitted)) != failFrom || !slices.IsSorted(emitted) || (failFrom < 100) != strings.HasSuffix(fmt.Sprint(err), fmt.Sprint("job ", failFrom)) {
			t.Errorf("failing from %d: emitted %v, then %v", failFrom, emitted, err)
		}
	}
}
