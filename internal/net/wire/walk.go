package wire

import (
	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/sampler"
)

// Walk is the body of POST /walk.
type Walk struct {
	Starts    blocks.IDs `json:"starts" wire:"required"`
	Length    int        `json:"length" wire:"required"`
	Repeats   int        `json:"repeats"`
	RNGSeed   *uint64    `json:"rng_seed"`
	Metapath  []string   `json:"metapath"`
	Direction *direction `json:"direction"`
	Weight    string     `json:"weight"`
	Hide      []string   `json:"hide"`
	P         float64    `json:"p"`
	Q         float64    `json:"q"`
	Restart   float64    `json:"restart"`
	Version   *int64     `json:"version,omitempty"`
}

// Request returns the walks that m asks for, under rngSeed if it names none.
func (m *Walk) Request(rngSeed uint64) *sampler.Walk {
	return &sampler.Walk{
		Starts: m.Starts, Length: m.Length, Repeats: m.Repeats, RNGSeed: firstSet(rngSeed, m.RNGSeed),
		Metapath: m.Metapath, Backward: firstSet(direction(graph.Out), m.Direction) == direction(graph.In),
		Weight: m.Weight, Hide: m.Hide, P: m.P, Q: m.Q, Restart: m.Restart, Version: m.Version,
	}
}

// WalkOf is the inverse of Request.
func WalkOf(w *sampler.Walk) *Walk {
	way := direction(graph.Out)
	if w.Backward {
		way = direction(graph.In)
	}
	return &Walk{
		Starts: w.Starts, Length: w.Length, Repeats: w.Repeats, RNGSeed: &w.RNGSeed, Metapath: w.Metapath, Direction: &way,
		Weight: w.Weight, Hide: w.Hide, P: w.P, Q: w.Q, Restart: w.Restart, Version: w.Version,
	}
}

// Walks is the reply to POST /walk.
type Walks struct {
	RNGSeed uint64     `json:"rng_seed"`
	Version int64      `json:"version"`
	Nodes   blocks.IDs `json:"nodes"`
	Indptr  []int32    `json:"indptr"`
	Types   *[]int32   `json:"types,omitempty"` // set if the graph has types
}
