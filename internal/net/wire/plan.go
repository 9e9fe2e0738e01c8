package wire

import "example.com/hopfeed/blocks"

// Plan is the body of POST /plan.
type Plan struct {
	Count int   `json:"count" wire:"required"` // of seeds or pairs
	Epoch Epoch `json:"epoch" wire:"required"`
}

// PlanStep answers a Plan that names a batch.
type PlanStep struct {
	InputIndex []int64         `json:"input_index"`
	RNGSeed    uint64          `json:"rng_seed"`
	NumBatches int             `json:"num_batches"`
	Next       blocks.Position `json:"next"`
}

// PlanSteps answers an epoch that names several batches. Batch i has InputIndex[Indptr[i]:Indptr[i+1]].
type PlanSteps struct {
	InputIndex []int64 `json:"input_index"`
	Indptr     []int64 `json:"indptr"`
	RNGSeeds   []int64 `json:"rng_seeds"`
	Version    *int64  `json:"version,omitempty"` // from /sample
}
