package sampler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/sample/draw"
)

// NewKernel is for package source. Its result is internal, so other programs cannot use it, and it
// may change.
func NewKernel(g *graph.Graph, registry Registry, limits Limits) *draw.Kernel {
	return draw.NewKernel(g, draw.Limits(limits.orDefaults()), registry.lookUp)
}

func (r Registry) lookUp(f draw.Fanout) (*draw.Custom, error) {
	build := r[f.Sampler]
	if build == nil {
		return nil, fault.Invalidf("unknown sampler %q; there are %q", f.Sampler,
			append([]string{Uniform, Labor, Top, Recent}, slices.Sorted(maps.Keys(r))...))
	}
	layer, err := build(Fanout(f))
	if err != nil {
		return nil, fault.Invalidf("sampler %q: %w", f.Sampler, err)
	}
	if again, ok := layer.(Fanout); layer == nil || ok && !draw.Fanout(again).BuiltIn() {
		return nil, fault.New(fault.Sampler, "the registry's entry for sampler %q returned no layer of its own", f.Sampler)
	}
	return custom(f.Sampler, layer), nil
}

func custom(name string, layer Layer) *draw.Custom {
	return &draw.Custom{Name: name, Sample: func(d *draw.Drawer, low, high int) error { return layer.Sample(Chunk{d, low, high}) }}
}

// Compile is for package source, as [NewKernel] is. It checks a request, whatever the ids of its
// seeds, and returns a rule for each hop and edge type.
func Compile(k *draw.Kernel, seeds Seeds, layers []Layer, o Options) ([][]draw.Rule, error) {
	if len(layers) > k.Hops {
		return nil, fault.Exceeded("hops", int64(k.Hops))
	}
	hops := make([][]draw.Rule, len(layers))
	for hop, layer := range layers {
		if err := checkTypeNames(k.Graph, layer); err != nil {
			return nil, err
		}
		hops[hop] = make([]draw.Rule, len(k.Graph.EdgeTypes))
		for i, t := range k.Graph.EdgeTypes {
			rule := &hops[hop][i]
			rule.EdgeType, rule.Filter = i, o.filter()
			err := translate(layer, t, rule)
			rule.TimeWindow = cmp.Or(rule.TimeWindow, o.TimeWindow)
			if err = cmp.Or(err, k.Compile(rule)); err != nil {
				return nil, err
			}
			if o.Layout == blocks.LayoutSubgraph && t.Src != t.Dst && rule.Direction != hops[0][i].Direction {
				return nil, fault.Invalidf("the layout subgraph has one list for edge type %q, so all hops must follow it the same way", t)
			}
		}
	}
	err := cmp.Or(o.check(k, seeds), k.CheckFilter(o.filter()), o.Choose.check(k, seeds, hops, &o), o.Pad.check(k, hops, &o))
	if err == nil && seeds.dated {
		err = draw.CheckDates(k.Graph, o.Time, "seed_times")
	}
	return hops, err
}

func (o *Options) filter() draw.Filter {
	return draw.Filter{Time: o.Time, TimeInclusive: o.TimeInclusive, Hide: o.Hide}
}

// translate sets the sampler and the direction that a layer has for one edge type.
func translate(layer Layer, t *graph.EdgeType, rule *draw.Rule) error {
	switch l := layer.(type) {
	case nil:
		return fault.Invalidf("a layer is nil")
	case Fanout:
		rule.Fanout = draw.Fanout(l)
	case outward:
		err := translate(l.Layer, t, rule)
		rule.Direction = graph.Out
		return err
	case ByType:
		inner, err := l.layerOf(t)
		if err != nil {
			return err
		}
		return translate(inner, t, rule)
	case fmt.Stringer:
		rule.Custom = custom(l.String(), layer)
	default:
		rule.Custom = custom(fmt.Sprintf("%T", layer), layer)
	}
	return nil
}

func checkTypeNames(g *graph.Graph, layer Layer) error {
	if turned, ok := layer.(outward); ok {
		layer = turned.Layer
	}
	byType, _ := layer.(ByType)
	for name := range byType.Types {
		if _, err := g.EdgeType(name); err != nil {
			return err
		}
	}
	return nil
}

func (o *Options) check(k *draw.Kernel, seeds Seeds) error {
	pairs, negatives := seeds.Pairs, o.Negatives
	switch {
	case o.Layout > blocks.LayoutSubgraph:
		return fault.Invalidf("unknown layout %d", o.Layout)
	case o.Induced && o.Layout != blocks.LayoutSubgraph:
		return fault.Invalidf("induced needs the layout subgraph")
	case o.Time == "" && (!seeds.Times.Absent() || o.TimeInclusive):
		return fault.Invalidf("seed_times and time_inclusive need time: the column to compare with")
	case o.Time == "" && (o.Causal || negatives.Historical):
		return fault.Invalidf("causal and historical negatives need time: the column to compare with")
	case o.Causal && o.Induced:
		return fault.Invalidf("induced does not go with causal, under which a node has a time for each edge that reached it")
	case negatives.Historical && (negatives.ByDegree || negatives.NeverTrue):
		return fault.Invalidf("historical negatives are true edges of the past, so they are neither filtered nor drawn by degree")
	case negatives.Count < 0:
		return fault.Invalidf("negatives is %d; it cannot be below 0", negatives.Count)
	case negatives.Count > k.Seeds:
		return k.TooManySeeds()
	case pairs == nil && negatives.Count > 0:
		return fault.Invalidf("negatives need pairs, or a split of edges, as seeds")
	case pairs == nil:
		return nil
	case pairs.Candidates.Len() > 0 && negatives != (Negatives{}):
		return fault.Invalidf("negatives are either drawn or fixed candidates, not both")
	}
	_, err := k.Graph.EdgeType(pairs.Type)
	return err
}
