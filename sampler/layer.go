package sampler

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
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
const All = -1

// The built-in values of [Fanout.Sampler].
const (
	// Uniform draws at random: in proportion to Weight, if that is set. It is the default.
	Uniform = "uniform"
	// Labor gives each neighbour one random number per hop and keeps a node's K smallest, so
	// that nodes share neighbours and a batch has fewer of them.
	Labor = "labor"
	// Top keeps the K edges with the largest Weight, the earlier edge in a tie.
	Top = "top"
	// Recent keeps the K latest edges before the seed's time.
	Recent = "recent"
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
}

// Fixed returns the layer that draws min(k, degree) distinct edges, every subset equally likely.
func Fixed(k int) Fanout { return Fanout{K: k} }

// Full returns the layer that takes every edge.
func Full() Fanout { return Fanout{K: All} }

// Sample draws for the chunk. A layer of your own may call it too, for a chunk or one node.
func (f Fanout) Sample(chunk Chunk) error {
	if err := cmp.Or(chunk.d.checkInner(f), chunk.follows(f.Direction)); err != nil {
		return err
	}
	if !f.builtIn() {
		layer, err := chunk.d.engine.registered(f)
		if err != nil {
			return err
		}
		return layer.Sample(chunk)
	}
	return chunk.d.sampleBuiltIn(f, chunk.low, chunk.high)
}

// columnUse is a column under the name that a fan-out gave it.
type columnUse struct {
	name string
	as   use
}

// checkInner is checkFanout for a layer that may call a Fanout for every node. The engine's
// verdicts are behind locks, so the drawer remembers the good ones.
func (d *drawer) checkInner(f Fanout) error {
	column := columnUse{f.Weight, f.use()}
	if f.Weight == "" || !f.builtIn() || slices.Contains(d.usable, column) {
		return f.check(d.ask.Time)
	}
	err := d.engine.checkFanout(f, d.ask.Time)
	if err == nil {
		d.usable = append(d.usable, column)
	}
	return err
}

func (f Fanout) builtIn() bool {
	return f.Sampler == "" || f.Sampler == Uniform || f.Sampler == Labor || f.Sampler == Top || f.Sampler == Recent
}

func (f Fanout) check(time string) error {
	switch {
	case f.K < All:
		return fault.Invalidf("the fan-out %d is below -1, which takes every neighbour", f.K)
	case f.Direction > graph.Out:
		return fault.Invalidf("the direction %d is neither in nor out", f.Direction)
	case !f.builtIn():
		return nil
	case f.Replace && f.Sampler != "" && f.Sampler != Uniform:
		return fault.Invalidf("sampler %q does not draw with replacement", f.Sampler)
	case f.Sampler == Top && f.Weight == "":
		return fault.Invalidf("sampler %q needs a weight: the edge column to rank by", Top)
	case f.Sampler == Recent && f.Weight != "":
		return fault.Invalidf("sampler %q ranks by time and takes no weight, but was given %q", Recent, f.Weight)
	case len(f.Params) > 0:
		return fault.Invalidf("params are for registered samplers; the built-in ones take none")
	case f.Sampler == Recent && time == "":
		return fault.Invalidf("sampler %q needs time and seed_times", Recent)
	}
	return nil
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

// resolve returns the layer and the direction that apply to one edge type.
func resolve(layer Layer, t *graph.EdgeType) (Layer, graph.Direction, error) {
	switch l := layer.(type) {
	case nil:
		return nil, 0, fault.Invalidf("a layer is nil")
	case Fanout:
		return layer, l.Direction, nil
	case outward:
		inner, _, err := resolve(l.Layer, t)
		return inner, graph.Out, err
	case ByType:
		inner, err := l.layerOf(t)
		if err != nil {
			return nil, 0, err
		}
		return resolve(inner, t)
	default:
		return layer, graph.In, nil
	}
}

// nameOf returns what an error calls a layer.
func nameOf(layer any) string {
	switch l := layer.(type) {
	case Fanout:
		return l.Sampler
	case fmt.Stringer:
		return l.String()
	default:
		return fmt.Sprintf("%T", layer)
	}
}
