package sampler

import (
	"cmp"
	"math"

	"example.com/hopfeed/blocks"
)

// Options holds what applies to every hop. The zero value samples blocks, as DGL does.
type Options struct {
	Layout  blocks.Layout
	EdgeIDs bool // attach each edge's row in the input
	// Induced, with LayoutSubgraph, returns all edges among the nodes reached, not those drawn.
	Induced bool
	// Disjoint grows one tree per seed or pair, which shares no node with the others.
	Disjoint bool
	// IsolateUnknown gives a seed that is not in the graph no edges and zero features, instead
	// of refusing it.
	IsolateUnknown bool

	// Time names an edge or node column. At every hop, only what is earlier than the seed's time
	// is drawn. Types without the column are not filtered.
	Time          string
	TimeInclusive bool // admit equal times too, as PyG does
	// TimeWindow, unless 0, also leaves out what is more than this before the seed's time. It is in
	// the column's unit, which for dates is seconds.
	TimeWindow float64
	// Causal has a neighbour go on with the time of the edge that reached it, as in TGAT and TGN.
	Causal bool

	// Hide names splits of edges, such as "valid" and "test", to treat as absent.
	Hide      []string
	Exclude   Exclusion
	Negatives Negatives

	Choose Chooser // another way to choose the nodes
	Pad    Padding // fixed shapes
}

// Exclusion says whether the edges between each pair's ends, both ways, are kept out of a batch.
type Exclusion uint8

// The kinds of exclusion.
const (
	ExcludeUnlessTimed Exclusion = iota // with Time, earlier edges are the pair's history
	ExcludeAlways
	ExcludeNever
)

// Negatives says how to draw other destinations for each pair's source. With a Time column on
// the destinations' type, only nodes that exist by the pair's time are drawn.
type Negatives struct {
	Count     int  // per pair
	ByDegree  bool // in proportion to in-degree, not uniformly
	NeverTrue bool // never the pair's own destination, nor one that the source has an edge to
	// Historical draws among the source's edges before the pair's time, and uniformly if it has
	// none. It never gives the pair's own destination.
	Historical bool
}

// Limits bounds one request. A zero field takes its value from [DefaultLimits].
type Limits struct {
	Seeds int   // seeds, pairs' ends and negatives; ids of a pull; walks
	Hops  int   // layers
	Nodes int   // of a batch; of all walks together
	Edges int   // of a batch
	Bytes int64 // of a result, with its rows
}

// DefaultLimits returns the limits of a source in process.
func DefaultLimits() Limits {
	return Limits{Seeds: 1 << 24, Hops: 64, Nodes: 1 << 28, Edges: 1 << 28, Bytes: 16 << 30}
}

func (l Limits) orDefaults() Limits {
	const positions = math.MaxInt32 - 1
	d := DefaultLimits()
	return Limits{
		Seeds: min(cmp.Or(l.Seeds, d.Seeds), 1<<26-1), // the rows that format.MaxNodes leaves for unknown seeds
		Hops:  cmp.Or(l.Hops, d.Hops),
		Nodes: min(cmp.Or(l.Nodes, d.Nodes), positions),
		Edges: min(cmp.Or(l.Edges, d.Edges), positions),
		Bytes: cmp.Or(l.Bytes, d.Bytes),
	}
}
