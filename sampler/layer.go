package sampler

import (
	"encoding/json"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/sample/draw"
)

// Layer chooses the edges of one hop.
type Layer interface {
	// Sample picks edges for the nodes of a chunk. It is called from several goroutines at once.
	// For batches to repeat, a node's picks must depend on that node and its stream alone.
	Sample(chunk Chunk) error
}

// Func is a Layer that looks at one node at a time.
type Func func(node Node) error

// Sample calls f for each node.
func (f Func) Sample(chunk Chunk) error {
	for node := range chunk.Nodes() {
		if err := f(node); err != nil {
			return err
		}
	}
	return nil
}

// All is the fan-out that takes every neighbour.
const All = draw.All

// The built-in values of [Fanout.Sampler].
const (
	// Uniform draws at random: in proportion to Weight, if that is set. It is the default.
	Uniform = draw.Uniform
	// Labor gives each neighbour one random number per hop and keeps a node's K smallest, so
	// that nodes share neighbours and a batch has fewer of them.
	Labor = draw.Labor
	// Top keeps the K edges with the largest Weight, the earlier edge in a tie.
	Top = draw.Top
	// Recent keeps the K latest edges before the seed's time, or with Replace draws K times among them.
	Recent = draw.Recent
)

// Fanout is a built-in Layer, or a registered one by name. Unlike other layers it can be sent to
// a server, so the owner of each node draws.
type Fanout struct {
	K         int  // edges per node: min(K, degree) distinct ones; or All
	Replace   bool // exactly K, each drawn independently
	Direction graph.Direction
	// Weight names an edge column of numbers. An edge of weight 0 is never drawn. Edge types
	// without the column are drawn uniformly.
	Weight  string
	Sampler string          // Uniform if empty, Labor, Top, Recent or a name in a Registry
	Params  json.RawMessage // for a registered sampler
	// TimeWindow, unless 0, takes the place of [Options.TimeWindow]. +Inf is no window.
	TimeWindow float64
}

// Fixed returns the layer that draws min(k, degree) distinct edges, every subset equally likely.
func Fixed(k int) Fanout { return Fanout{K: k} }

// Full returns the layer that takes every edge.
func Full() Fanout { return Fanout{K: All} }

// Sample draws for the chunk. A layer of your own may call it too, for a chunk or one node.
func (f Fanout) Sample(chunk Chunk) error {
	if err := chunk.follows(f.Direction); err != nil {
		return err
	}
	return chunk.d.SampleWith(draw.Fanout(f), chunk.low, chunk.high)
}

// Registry holds the samplers that a request may name. Each function turns the request's
// fan-out, with its Params, into a layer; it is called often, so keep it cheap.
type Registry map[string]func(Fanout) (Layer, error)

// ByType gives each edge type, as "src:relation:dst", a layer of its own.
type ByType struct {
	Types   map[string]Layer
	Default Layer // for the types left out; without it they are refused
}

// Sample hands the chunk to the layer of its edge type.
func (b ByType) Sample(chunk Chunk) error {
	layer, err := b.layerOf(chunk.EdgeType())
	if err != nil {
		return err
	}
	return layer.Sample(chunk)
}

func (b ByType) layerOf(t *graph.EdgeType) (Layer, error) {
	if layer := b.Types[t.Name]; layer != nil {
		return layer, nil
	}
	if b.Default == nil {
		return nil, fault.Invalidf("no fan-out is given for edge type %q, and there is no default", t.Name)
	}
	return b.Default, nil
}

// Out returns layer turned round, to follow edges from source to destination.
func Out(layer Layer) Layer {
	if fanout, ok := layer.(Fanout); ok {
		fanout.Direction = graph.Out
		return fanout
	}
	return outward{layer}
}

type outward struct{ Layer }

// Inward returns the layer that was turned round.
func (o outward) Inward() Layer { return o.Layer }

func (o outward) Sample(chunk Chunk) error {
	if err := chunk.follows(graph.Out); err != nil {
		return err
	}
	return o.Layer.Sample(chunk)
}

// follows refuses in-edges to a wrapped layer that wants out-edges, since only the outermost
// layer decides which are read.
func (c Chunk) follows(wanted graph.Direction) error {
	if wanted == graph.Out && c.Direction() != graph.Out {
		return fault.Invalidf("a layer for out-edges was handed in-edges; put sampler.Out around the outermost layer")
	}
	return nil
}

// Portable reports whether layer can be sent to a server: a Fanout, or a ByType of them.
func Portable(layer Layer) bool {
	byType, ok := layer.(ByType)
	if !ok {
		return isFanout(layer)
	}
	for _, inner := range byType.Types {
		if !isFanout(inner) {
			return false
		}
	}
	return byType.Default == nil || isFanout(byType.Default)
}

func isFanout(layer Layer) bool {
	_, ok := layer.(Fanout)
	return ok
}
