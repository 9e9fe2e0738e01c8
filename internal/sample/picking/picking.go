// Package picking defines what the expansion loop asks of the owners of a frontier, and what they
// answer. The loop and the draws are in package sampler, and the routing in package source.
package picking

import (
	"context"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
)

// Ask asks for the edges of some nodes, for one hop and edge type. All of it but a Layer that is
// not a sampler.Fanout can be sent to the nodes' owner.
type Ask struct {
	EdgeType  int // index into Graph.EdgeTypes
	Direction graph.Direction
	Layer     any // a sampler.Layer
	RNGSeed   uint64
	Hop       int

	Rows []uint32 // the nodes
	// Each of the next three is empty or has an entry per row.
	Contexts []uint64 // tells apart the draws of one node under several times, trees or walks
	Times    []int64  // the seed's time; if FloatTimes, the bits of a float64
	Only     []uint32 // the one neighbour whose edges count

	Time          string
	TimeInclusive bool
	FloatTimes    bool
	Hide          []string
	Exclude       []uint64 // ascending: a node's row × 2³² + the row of a neighbour to leave out

	EdgeIDs  bool
	Columns  bool // also return the edge columns that a sampler can read
	MaxEdges int  // more than this is an error
}

// Answer holds the picks for an Ask. Whoever fills it reuses the memory of its slices.
type Answer struct {
	Offsets []int32  // node i has the entries from Offsets[i] up to Offsets[i+1], by ascending edge id
	Rows    []uint32 // the neighbours
	EdgeIDs []int64
	Columns blocks.Columns
}

// Picker answers the asks of one hop, wherever their nodes are.
type Picker interface {
	Pick(ctx context.Context, asks []Ask, answers []Answer) error
}
