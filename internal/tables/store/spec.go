package store

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/tables/rowshape"
	"example.com/hopfeed/table"
)

const maxWorkers = 1 << 16

// StateBytes returns the size of one row together with its optimizer state.
func StateBytes(s *table.Spec) int {
	switch {
	case s.Optimizer == nil || s.Optimizer.Name == sgd:
		return s.RowBytes()
	case s.Optimizer.Name == adagrad:
		return 2 * s.RowBytes()
	default:
		return 3 * s.RowBytes()
	}
}

// CloneSpec returns a copy that shares no memory with s.
func CloneSpec(s table.Spec) table.Spec {
	s.Shape = append([]int{}, s.Shape...)
	if s.Init != nil {
		s.Init = new(*s.Init)
	}
	if s.Sync != nil {
		s.Sync = new(*s.Sync)
	}
	if s.Optimizer != nil {
		s.Optimizer = new(*s.Optimizer)
		s.Optimizer.Betas = slices.Clone(s.Optimizer.Betas)
	}
	return s
}

// completed checks s and returns a copy with the defaults filled in.
func completed(s table.Spec) (table.Spec, error) {
	s = CloneSpec(s)
	if _, err := rowshape.Size(s.DType, s.Shape); err != nil {
		return s, err
	}
	if s.Rows < 0 {
		return s, fault.Invalidf("rows is %d; leave it out for a table that takes any id", s.Rows)
	}
	if s.Init != nil {
		if err := completeInit(s.Init, s.DType); err != nil {
			return s, err
		}
		if s.Init.Name == "zeros" {
			s.Init = nil
		}
	}
	if s.Optimizer != nil {
		if err := completeOptimizer(s.Optimizer, s.DType); err != nil {
			return s, err
		}
	}
	if s.Sync != nil {
		return s, completeSync(&s)
	}
	return s, nil
}

func completeSync(s *table.Spec) error {
	gate := s.Sync
	gate.Timeout = cmp.Or(gate.Timeout, 60)
	switch {
	case gate.Workers < 1 || gate.Workers > maxWorkers:
		return fault.Invalidf("sync.workers is %d; it must be 1 to %d", gate.Workers, maxWorkers)
	case gate.Backup < 0 || gate.Backup >= gate.Workers:
		return fault.Invalidf("sync.backup is %d; it must be 0 or more, and less than the %d workers", gate.Backup, gate.Workers)
	case !(gate.Timeout > 0 && gate.Timeout <= 86400):
		return fault.Invalidf("sync.timeout is %v; it must be above 0 and at most 86400 seconds", gate.Timeout)
	case s.Rows == 0:
		return fault.Invalidf("a synchronous table needs rows, the number of its rows")
	case s.Optimizer == nil:
		return fault.Invalidf("a synchronous table needs an optimizer")
	case s.NodeType != "":
		return fault.Invalidf("a synchronous table has numbered rows, and takes no node_type")
	}
	return nil
}

// tagOf identifies all that never changes in a table's spec, so all but the learning rate.
func tagOf(s table.Spec) uint64 {
	s = CloneSpec(s)
	if s.Optimizer != nil {
		s.Optimizer.LR = 0
	}
	return xxh3.HashString(describe(s))
}

func describe(s table.Spec) string {
	text, _ := json.Marshal(s) // a checked spec has no NaN
	return string(text)
}

func finite(values ...float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) })
}
