// Package compiled holds a request whose names, defaults and limits have been resolved against one
// snapshot of a graph. Expansion, gathering, admission and peers all read this one form.
package compiled

import (
	"slices"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/sample/disk"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/internal/sample/rows"
	"example.com/hopfeed/sampler"
)

// Request is what the batches of an epoch share: all of a source.Request but its seeds and its
// RNGSeed. It is read-only.
type Request struct {
	Graph *graph.Graph // the snapshot that the batches read

	// Options has EdgeIDs and IsolateUnknown set also where the request only implies them.
	sampler.Options
	ShowEdgeIDs   bool // the caller asked for them, and not just for edge features
	RefuseUnknown bool // a seed must be in the graph or in the overlay

	Hops                   [][]draw.Rule   // by hop and edge type
	Layers                 []sampler.Layer // as given, to hand to a server
	Portable               bool            // every layer can be handed to one
	FloatTimes, WholeTimes bool            // some time column is of that kind
	Path                   Path            // of a chooser that walks
	Shape                  *Shape          // nil without padding

	// The columns are in the data set's order. Tables keep their names, as they can be replaced.
	Features, Labels, EdgeFeatures []*graph.Column
	PairLabels                     []*graph.Column // edge columns, for pairs that are edges
	Splits                         []Split         // by node type, if a split with times or labels lists the seeds
	FeatureTables, LabelTables     []string
	Overlay                        []string
	Delivery                       rows.Delivery // of the features
}

// Split is the split that lists the seeds of one type, if any, and its labels that were asked for.
type Split struct {
	*graph.Split
	Wanted []*graph.SplitColumn
}

// HasSeedLabels reports whether any label of a split was asked for.
func (r *Request) HasSeedLabels() bool {
	return slices.ContainsFunc(r.Splits, func(s Split) bool { return len(s.Wanted) > 0 })
}

// FirstDirection returns the way in which the first hop follows an edge type.
func (r *Request) FirstDirection(edgeType int) graph.Direction {
	if len(r.Hops) == 0 {
		return graph.In
	}
	return r.Hops[0][edgeType].Direction
}

// Filter returns what every hop filters its edges by.
func (r *Request) Filter() draw.Filter {
	return draw.Filter{Time: r.Time, TimeInclusive: r.TimeInclusive, Hide: r.Hide}
}

// Call is what a loader or a server adds to a source.Request. The zero value suits any other caller.
type Call struct {
	Request *Request // if nil, the source compiles the request itself
	Task    *workers.Task
	// MaxEdges, unless 0, fails an expansion before it draws more edges than its caller has
	// reserved memory for.
	MaxEdges int
	// Allocate, if set, gives the memory that rows are gathered into; or nil for the batch's own.
	Allocate func(bytes int) []byte
	Usage    *disk.Meter // if set, counts what Attach reads from disks
}
