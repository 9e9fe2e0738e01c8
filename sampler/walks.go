package sampler

import "example.com/hopfeed/blocks"

// Walk describes random walks. They follow edges from source to destination, and end early at a
// node without such edges.
type Walk struct {
	Starts  blocks.IDs
	Length  int // steps; a walk has up to Length+1 nodes
	Repeats int // walks from each start; 0 means 1
	RNGSeed uint64
	Version *int64 // of a live graph; nil is the latest

	// Metapath lists the edge types to follow, over and over. The first one gives the type of
	// the starts. It may be empty if there is only one.
	Metapath []string
	Backward bool     // follow edges from destination to source
	Weight   string   // an edge column to draw in proportion to
	Hide     []string // splits of edges to treat as absent

	// P and Q are node2vec's: a step back has its chance divided by P, and a step to a node that
	// the previous one has no edge to by Q. Each is between 0.001 and 1000; 0 means 1.
	P, Q float64
	// Restart is the chance that a step jumps back to the start, and to the metapath's beginning.
	Restart float64
}

// Walks holds walks end to end, those from the first start first. Nothing is padded.
type Walks struct {
	Indptr  []int32    // walk i is the entries from Indptr[i] up to Indptr[i+1]
	Nodes   blocks.IDs // text if any type on the metapath has text ids
	Types   []int32    // with types: each entry's index in Graph.NodeTypes
	Version int64      // of the graph
}
