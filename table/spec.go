package table

import (
	"cmp"
	"encoding/json"
	"math"
	"regexp"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/fault"
)

const (
	maxRowBytes   = 1 << 30
	maxDimensions = 8
	maxWorkers    = 1 << 16
)

// Spec describes a sharded table or, with Sync, a synchronous one.
type Spec struct {
	DType blocks.DType `json:"dtype"`
	Shape []int        `json:"shape" wire:"required"` // of one row; empty for a scalar
	// NodeType gives the table that type's ids, and puts each row on its node's part. A graph
	// without types needs none.
	NodeType  string     `json:"node_type,omitempty"`
	Init      *Init      `json:"init,omitempty"`      // nil: rows start as zeros
	Optimizer *Optimizer `json:"optimizer,omitempty"` // needed for gradients only
	Rows      int64      `json:"rows,omitempty"`      // if set, the ids are 0 to Rows-1
	Sync      *Sync      `json:"sync,omitempty"`
}

// Init says what a row holds until it is first written: a function of Seed and the row's id.
type Init struct {
	Name  string  `json:"name"` // "zeros", "constant", "normal" or "uniform"
	Seed  uint64  `json:"seed,omitempty"`
	Value float64 `json:"value,omitempty"` // constant
	Mean  float64 `json:"mean,omitempty"`  // normal
	Std   float64 `json:"std,omitempty"`   // normal; 1 unless set
	Low   float64 `json:"low,omitempty"`   // uniform; 0 to 1 unless either is set
	High  float64 `json:"high,omitempty"`
}

// Optimizer turns gradients into updates of the rows that they name, as PyTorch's SGD, Adagrad
// and SparseAdam do with sparse gradients. Fields left at zero take PyTorch's defaults.
type Optimizer struct {
	Name               string    `json:"name"` // "sgd", "adagrad" or "adam"
	LR                 float64   `json:"lr"`
	WeightDecay        float64   `json:"weight_decay,omitempty"` // times the row, added to its gradient
	Eps                float64   `json:"eps,omitempty"`
	Betas              []float64 `json:"betas,omitempty"`               // adam
	InitialAccumulator float64   `json:"initial_accumulator,omitempty"` // adagrad
}

// Sync makes a table synchronous: a step applies the mean of the first Workers-Backup gradients.
type Sync struct {
	Workers int `json:"workers"`
	Backup  int `json:"backup"`
	// Timeout is the seconds after which a wait for a step that does not close fails, naming the
	// missing workers; 60 unless set.
	Timeout float64 `json:"timeout,omitempty"`
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9_]([A-Za-z0-9_.-]{0,98}[A-Za-z0-9_])?$`)

func checkName(name string) error {
	if !namePattern.MatchString(name) {
		return fault.Invalidf("%.120q is no table name: use up to 100 letters, digits and _, with . or - between them", name)
	}
	return nil
}

// checkRow returns the bytes of a row.
func checkRow(dtype blocks.DType, shape []int) (int, error) {
	size := dtype.Size()
	if size == 0 {
		return 0, fault.Invalidf("dtype is missing")
	}
	if len(shape) > maxDimensions {
		return 0, fault.Invalidf("shape has %d dimensions; the most is %d", len(shape), maxDimensions)
	}
	for _, n := range shape {
		if n < 1 || n > maxRowBytes/size {
			return 0, fault.Invalidf("shape %v: every dimension must be 1 or more, and a row at most 1 GiB", shape)
		}
		size *= n
	}
	return size, nil
}

// RowBytes returns the size of one row.
func (s *Spec) RowBytes() int {
	size := s.DType.Size()
	for _, n := range s.Shape {
		size *= n
	}
	return size
}

// StateBytes returns the size of one row together with its optimizer state.
func (s *Spec) StateBytes() int {
	switch {
	case s.Optimizer == nil || s.Optimizer.Name == sgd:
		return s.RowBytes()
	case s.Optimizer.Name == adagrad:
		return 2 * s.RowBytes()
	default:
		return 3 * s.RowBytes()
	}
}

// Clone returns a copy that shares no memory with s.
func (s Spec) Clone() Spec {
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
func (s Spec) completed() (Spec, error) {
	s = s.Clone()
	if _, err := checkRow(s.DType, s.Shape); err != nil {
		return s, err
	}
	if s.Rows < 0 {
		return s, fault.Invalidf("rows is %d; leave it out for a table that takes any id", s.Rows)
	}
	if s.Init != nil {
		if err := s.Init.complete(s.DType); err != nil {
			return s, err
		}
		if s.Init.Name == "zeros" {
			s.Init = nil
		}
	}
	if s.Optimizer != nil {
		if err := s.Optimizer.complete(s.DType); err != nil {
			return s, err
		}
	}
	if s.Sync != nil {
		return s, s.completeSync()
	}
	return s, nil
}

func (s *Spec) completeSync() error {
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

// tag identifies all that never changes in a table's spec, so all but the learning rate.
func (s Spec) tag() uint64 {
	s = s.Clone()
	if s.Optimizer != nil {
		s.Optimizer.LR = 0
	}
	return xxh3.HashString(s.describe())
}

func (s Spec) describe() string {
	text, _ := json.Marshal(s) // a checked spec has no NaN
	return string(text)
}

func finite(values ...float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) })
}
