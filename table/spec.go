package table

import "example.com/hopfeed/blocks"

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

// RowBytes returns the size of one row.
func (s *Spec) RowBytes() int {
	size := s.DType.Size()
	for _, n := range s.Shape {
		size *= n
	}
	return size
}
