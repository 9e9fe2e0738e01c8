package draw

import (
	"cmp"
	"encoding/json"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
)

// The built-in values of [Fanout.Sampler], and the K that takes every neighbour. Package sampler
// describes them.
const (
	Uniform = "uniform"
	Labor   = "labor"
	Top     = "top"
	Recent  = "recent"
	All     = -1
)

// Fanout has the fields of a sampler.Fanout, which converts to it.
type Fanout struct {
	K         int
	Replace   bool
	Direction graph.Direction
	Weight    string
	Sampler   string
	Params    json.RawMessage

	TimeWindow float64
}

// BuiltIn reports whether the kernel has the sampler itself.
func (f Fanout) BuiltIn() bool {
	return f.Sampler == "" || f.Sampler == Uniform || f.Sampler == Labor || f.Sampler == Top || f.Sampler == Recent
}

// Filter says which edges may be drawn, whatever the sampler.
type Filter struct {
	Time          string
	TimeInclusive bool
	Hide          []string
}

// Custom is a sampler of the program's own. It picks for the drawer's slots from low up to high.
type Custom struct {
	Name   string
	Sample func(d *Drawer, low, high int) error
}

// Rule says how one hop draws from one edge type. Its names travel to peers, and the kernel reads
// what [Kernel.Compile] has resolved them to.
type Rule struct {
	EdgeType int // index into Graph.EdgeTypes
	Fanout
	Filter
	Custom *Custom // if set, only the Direction and TimeWindow of the Fanout count

	weight, time *graph.Column // nil if the edge type has none
	hidden       Hidden
}

// TimeColumn returns the column that dates the edges, which may be their neighbours'; or nil.
func (r *Rule) TimeColumn() *graph.Column { return r.time }

// Whole returns the rule that takes every edge which passes r's filter.
func (r Rule) Whole() Rule {
	r.Fanout, r.Custom, r.weight = Fanout{K: All, Direction: r.Direction, TimeWindow: r.TimeWindow}, nil, nil
	return r
}

// Unfiltered returns the rule that takes every edge of r's lists.
func (r *Rule) Unfiltered() Rule {
	return Rule{EdgeType: r.EdgeType, Fanout: Fanout{K: All, Direction: r.Direction}}
}

// Reads reports whether drawing by the rule may read an edge column.
func (r *Rule) Reads(column *graph.Column) bool {
	return r.Custom != nil || !r.BuiltIn() || column == r.weight || column == r.time
}

// Compile checks a rule, whose filter has passed [Kernel.CheckFilter], and resolves its names.
func (k *Kernel) Compile(r *Rule) (err error) {
	if r.EdgeType < 0 || r.EdgeType >= len(k.Graph.EdgeTypes) {
		return fault.Invalidf("there is no edge type %d", r.EdgeType)
	}
	if r.Direction > graph.Out {
		return fault.Invalidf("the direction %d is neither in nor out", r.Direction)
	}
	if !(r.TimeWindow >= 0) || r.TimeWindow > 0 && r.Time == "" {
		return fault.Invalidf("time_window is %v; it must be above 0, and needs time: the column to compare with", r.TimeWindow)
	}
	t := k.Graph.EdgeTypes[r.EdgeType]
	_, neighbors := t.Ends(r.Direction)
	// Edges without a time of their own are dated by the neighbours that they lead to.
	r.time, r.hidden = cmp.Or(EdgeColumn(t, r.Time), neighbors.Column(r.Time)), HiddenOf(k.base.EdgeTypes[r.EdgeType], r.Hide)
	r.weight, err = k.compileFanout(t, r.Fanout, r.Time)
	return err
}

// compileFanout checks a fan-out, and returns the column of t that is its weight, if any.
func (k *Kernel) compileFanout(t *graph.EdgeType, f Fanout, time string) (*graph.Column, error) {
	if err := f.check(time); err != nil || !f.BuiltIn() { // whoever draws has the registry
		return nil, err
	}
	return EdgeColumn(t, f.Weight), k.checkEdgeColumn(f.Weight, f.use())
}

// EdgeColumn returns the column of t that name means, or nil. Naming a relation's column names
// its reverse's too, since they are the same edges.
func EdgeColumn(t *graph.EdgeType, name string) *graph.Column {
	column := t.Column(name)
	if column == nil && t.Reverse != nil {
		if turned := t.Reverse.Column(name); turned != nil {
			return t.Column(turned.Name)
		}
	}
	return column
}
