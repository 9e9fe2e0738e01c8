package wire

import (
	"example.com/hopfeed/blocks"
)

// CallerSampler is the sampler of a fan-out for which the caller picks.
const CallerSampler = "caller"

// CallerParams are the params of such a fan-out: the columns to list with each edge.
type CallerParams struct {
	EdgeColumns     []string `json:"edge_columns"`
	NeighborColumns []string `json:"neighbor_columns"`
}

// Listing answers POST /sample when the caller has yet to pick for a hop.
type Listing struct {
	RNGSeed   uint64     `json:"rng_seed"`
	Version   int64      `json:"version"`
	Hop       int        `json:"hop"`
	Frontiers []Frontier `json:"frontiers"`
}

// Frontier lists the edges of one type for a hop's nodes, in the order of their keys.
type Frontier struct {
	EdgeType        string         `json:"edge_type"`
	Nodes           blocks.IDs     `json:"nodes"`
	Keys            []uint64       `json:"keys"`
	Indptr          []int64        `json:"indptr"`
	Neighbors       blocks.IDs     `json:"neighbors"`
	EdgeIDs         []int64        `json:"edge_ids"`
	EdgeColumns     blocks.Columns `json:"edge_columns"`
	NeighborColumns blocks.Columns `json:"neighbor_columns"`
}

// Picks answers a Frontier: the node with Keys[i] keeps its edges Positions[Indptr[i]:Indptr[i+1]].
type Picks struct {
	EdgeType  string   `json:"edge_type"`
	Keys      []uint64 `json:"keys" wire:"required"`
	Indptr    []int64  `json:"indptr" wire:"required"`
	Positions []uint32 `json:"positions" wire:"required"`
}
