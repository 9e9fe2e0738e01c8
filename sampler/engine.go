package sampler

import (
	"maps"
	"slices"
	"sync"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
)

// Engine samples one graph. It keeps the indexes derived from it and the workers' scratch
// memory, and is safe for concurrent use.
//
// Package source drives it; other programs use a source.
type Engine struct {
	graph    *graph.Graph
	registry Registry
	limits   Limits

	expansions, drawers sync.Pool

	verdicts memo[verdictKey, struct{}]
	hidden   memo[hiddenKey, bitset]
	views    memo[viewKey, *listCache[uint32]]
	marks    memo[marksKey, *listCache[float64]]
	ordinals memo[viewKey, *listCache[uint8]]
	pools    memo[poolKey, *candidates]
}

// NewEngine returns an engine for g.
func NewEngine(g *graph.Graph, registry Registry, limits Limits) *Engine {
	e := &Engine{graph: g, registry: registry, limits: limits.orDefaults()}
	e.expansions.New = func() any { return newExpansion(e) }
	e.drawers.New = func() any { return newDrawer(e) }
	types := len(g.EdgeTypes)
	e.hidden.limit, e.pools.limit = keptSettings*types, keptSettings*types
	lists := keptSettings * types * g.Parts()
	e.views.limit, e.marks.limit, e.ordinals.limit = lists, lists, lists
	return e
}

// Limits returns the limits in force.
func (e *Engine) Limits() Limits { return e.limits }

func (e *Engine) registered(f Fanout) (Layer, error) {
	build := e.registry[f.Sampler]
	if build == nil {
		return nil, fault.Invalidf("unknown sampler %q; there are %q", f.Sampler,
			append([]string{Uniform, Labor, Top, Recent}, slices.Sorted(maps.Keys(e.registry))...))
	}
	layer, err := build(f)
	if err != nil {
		return nil, fault.Invalidf("sampler %q: %w", f.Sampler, err)
	}
	if again, ok := layer.(Fanout); layer == nil || ok && !again.builtIn() {
		return nil, fault.New(fault.Sampler, "the registry's entry for sampler %q returned no layer of its own", f.Sampler)
	}
	return layer, nil
}

// Check returns an error if the job cannot be sampled, whatever the ids of its seeds.
func (e *Engine) Check(job *Job) error {
	if len(job.Layers) > e.limits.Hops {
		return fault.Exceeded("hops", int64(e.limits.Hops))
	}
	for _, layer := range job.Layers {
		if err := e.checkLayer(layer, job); err != nil {
			return err
		}
	}
	switch {
	case job.Layout > blocks.LayoutSubgraph:
		return fault.Invalidf("unknown layout %d", job.Layout)
	case job.Induced && job.Layout != blocks.LayoutSubgraph:
		return fault.Invalidf("induced needs the layout subgraph")
	case job.Time == "" && (!job.Seeds.Times.Absent() || job.TimeInclusive):
		return fault.Invalidf("seed_times and time_inclusive need time: the column to compare with")
	}
	if err := e.checkPairs(job); err != nil {
		return err
	}
	if err := e.checkHide(job.Hide); err != nil {
		return err
	}
	return e.checkTime(job.Time)
}

func (e *Engine) checkPairs(job *Job) error {
	pairs, negatives := job.Seeds.Pairs, job.Negatives
	switch {
	case negatives.Count < 0:
		return fault.Invalidf("negatives is %d; it cannot be below 0", negatives.Count)
	case negatives.Count > e.limits.Seeds:
		return e.tooManySeeds()
	case pairs == nil && negatives.Count > 0:
		return fault.Invalidf("negatives need pairs, or a split of edges, as seeds")
	case pairs == nil:
		return nil
	case pairs.Candidates.Len() > 0 && negatives != (Negatives{}):
		return fault.Invalidf("negatives are either drawn or fixed candidates, not both")
	}
	_, err := e.graph.EdgeType(pairs.Type)
	return err
}

func (e *Engine) checkLayer(layer Layer, job *Job) error {
	straight := layer
	if turned, ok := layer.(outward); ok {
		straight = turned.Layer
	}
	if byType, ok := straight.(ByType); ok {
		for name := range byType.Types {
			if _, err := e.graph.EdgeType(name); err != nil {
				return err
			}
		}
	}
	for _, t := range e.graph.EdgeTypes {
		inner, direction, err := resolve(layer, t)
		if err != nil {
			return err
		}
		if job.Layout == blocks.LayoutSubgraph && t.Src != t.Dst {
			if _, first, _ := resolve(job.Layers[0], t); first != direction {
				return fault.Invalidf("the layout subgraph has one list for edge type %q, so all hops must follow it the same way", t)
			}
		}
		if fanout, ok := inner.(Fanout); ok {
			if err := e.checkFanout(fanout, job.Time); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *Engine) checkFanout(f Fanout, time string) error {
	if err := f.check(time); err != nil {
		return err
	}
	if !f.builtIn() {
		return nil // whoever draws has the registry
	}
	return e.checkEdgeColumn(f.Weight, f.use())
}
