// Package replay lets the caller of /sample be the sampler, while the server keeps no state.
//
// Each request brings all the picks so far. They are replayed, found by each node's key, and the
// expansion stops at the first hop that has none, whose neighbour lists are the reply.
package replay

import (
	"cmp"
	"maps"
	"slices"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/sampler"
)

// Layers puts the picks, one entry per hop of the caller's, in place of the caller's fan-outs. If
// a hop is still open, the layers end with it, and an expansion fills the lister that is returned.
func Layers(layers []sampler.Layer, picks [][]wire.Picks, limits sampler.Limits) ([]sampler.Layer, *Lister, error) {
	replayed, answered := slices.Clone(layers), 0
	for hop, layer := range layers {
		if !slices.ContainsFunc(fanoutsOf(layer), isCallers) {
			continue
		}
		var err error
		if answered == len(picks) {
			lister := &Lister{hop: hop, limits: limits}
			replayed[hop], err = replace(layer, lister.layerFor)
			return replayed[:hop+1], lister, err
		}
		if err := check(picks[answered]); err != nil {
			return nil, nil, fault.Invalidf("picks[%d]: %w", answered, err)
		}
		given := player(picks[answered])
		replayed[hop], _ = replace(layer, func(sampler.Fanout) (sampler.Layer, error) { return given, nil })
		answered++
	}
	if answered < len(picks) {
		return nil, nil, fault.Invalidf("picks has %d entries, but sampler %q has only %d hops", len(picks), wire.CallerSampler, answered)
	}
	return replayed, nil, nil
}

// StandIns returns the layers with a fan-out of 1 for each of the caller's, to check a request with.
func StandIns(layers []sampler.Layer) []sampler.Layer {
	plain := make([]sampler.Layer, len(layers))
	for hop, layer := range layers {
		plain[hop], _ = replace(layer, func(sampler.Fanout) (sampler.Layer, error) { return sampler.Fixed(1), nil })
	}
	return plain
}

func isCallers(layer sampler.Layer) bool {
	fanout, ok := layer.(sampler.Fanout)
	return ok && fanout.Sampler == wire.CallerSampler
}

func fanoutsOf(layer sampler.Layer) []sampler.Layer {
	if byType, ok := layer.(sampler.ByType); ok {
		return append(slices.Collect(maps.Values(byType.Types)), byType.Default)
	}
	return []sampler.Layer{layer}
}

func replace(layer sampler.Layer, with func(sampler.Fanout) (sampler.Layer, error)) (_ sampler.Layer, err error) {
	if byType, ok := layer.(sampler.ByType); ok {
		byType.Types = maps.Clone(byType.Types)
		for name, inner := range byType.Types {
			if byType.Types[name], err = replace(inner, with); err != nil {
				return nil, err
			}
		}
		byType.Default, err = replace(byType.Default, with)
		return byType, err
	}
	if !isCallers(layer) {
		return layer, nil
	}
	fanout := layer.(sampler.Fanout)
	if layer, err = with(fanout); err == nil && fanout.Direction == graph.Out {
		layer = sampler.Out(layer)
	}
	return layer, err
}

func check(hop []wire.Picks) error {
	for _, p := range hop {
		switch {
		case !slices.IsSorted(p.Keys):
			return fault.Invalidf("keys must keep the order in which they were listed")
		case len(p.Indptr) != len(p.Keys)+1 || p.Indptr[0] != 0 || !slices.IsSorted(p.Indptr) || p.Indptr[len(p.Keys)] != int64(len(p.Positions)):
			return fault.Invalidf("indptr must have an entry more than the %d keys, and rise from 0 to the %d positions", len(p.Keys), len(p.Positions))
		}
	}
	return nil
}

// player is the layer that repeats one hop's picks.
type player []wire.Picks

func (player) String() string { return wire.CallerSampler }

func (p player) Sample(chunk sampler.Chunk) error {
	var picks wire.Picks
	if i := slices.IndexFunc(p, func(each wire.Picks) bool { return each.EdgeType == chunk.EdgeType().Name }); i >= 0 {
		picks = p[i]
	}
	for node := range chunk.Nodes() {
		i, found := slices.BinarySearch(picks.Keys, node.Key())
		if !found { // JavaScript sends back the nearest float64
			i, found = slices.BinarySearchFunc(picks.Keys, float64(node.Key()), func(key uint64, rounded float64) int { return cmp.Compare(float64(key), rounded) })
		}
		if found && i+1 < len(picks.Keys) && picks.Keys[i+1] == picks.Keys[i] && !slices.Equal(positionsOf(picks, i), positionsOf(picks, i+1)) {
			return fault.Invalidf("another node has the same key, once rounded; send the keys exactly, or use another rng_seed")
		}
		if !found {
			return fault.Invalidf("picks has nothing under its key; repeat the request unchanged, with the rng_seed of the first reply")
		}
		for _, position := range positionsOf(picks, i) {
			if int64(position) >= int64(node.Degree()) {
				return fault.Invalidf("position %d is out of range for degree %d", position, node.Degree())
			}
			node.Pick(int(position))
		}
	}
	return nil
}

func positionsOf(picks wire.Picks, i int) []uint32 {
	return picks.Positions[picks.Indptr[i]:picks.Indptr[i+1]]
}
