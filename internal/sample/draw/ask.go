package draw

import (
	"context"

	"example.com/hopfeed/blocks"
)

// Ask asks for the edges of some nodes, for one hop and edge type. Unless its rule is a Custom one,
// it can be sent to the nodes' owner.
type Ask struct {
	Rule
	RNGSeed uint64
	Hop     int

	Rows []uint32 // the nodes
	// Each of the next three is empty or has an entry per row.
	Contexts []uint64 // tells apart the draws of one node under several times, trees or walks
	Times    []int64  // the seed's time; if FloatTimes, the bits of a float64
	Only     []uint32 // the one neighbour whose edges count

	FloatTimes bool
	Exclude    []uint64 // ascending: a node's row × 2³² + the row of a neighbour to leave out

	// Among, with the fan-out All, lets the answer leave out the neighbours that do not pass it. It is
	// not sent to peers.
	Among *Sieve

	EdgeIDs   bool
	EdgeTimes bool // also return each edge's time, if the rule has a time column
	Columns   bool // also return the edge columns that a sampler can read
	MaxEdges  int  // more than this is an error
}

// Answer holds the picks for an Ask. Whoever fills it reuses the memory of its slices.
type Answer struct {
	Offsets []int32  // node i has the entries from Offsets[i] up to Offsets[i+1], by ascending edge id
	Rows    []uint32 // the neighbours
	EdgeIDs []int64
	Times   []int64 // from a column of floats, the bits of a float64
	Columns blocks.Columns
}

// Timed reports whether the answer is to have Times.
func (a *Ask) Timed() bool { return a.EdgeTimes && a.time != nil }

// Picker answers the asks of one hop, wherever their nodes are.
type Picker interface {
	Pick(ctx context.Context, asks []Ask, answers []Answer) error
}
