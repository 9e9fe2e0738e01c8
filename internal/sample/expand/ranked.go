package expand

import (
	"context"
	"math"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/sampler"
)

// ranking collects the best nodes for each node of a frontier in turn, as if it had drawn them.
type ranking struct {
	k       int
	answer  *draw.Answer
	weights []float32
	offered []uint64 // for the node whose turn it is; they sort by falling weight, then by row
}

// offer names a node once, with a weight above 0.
func (r *ranking) offer(row uint32, weight float32) {
	r.offered = append(r.offered, uint64(^math.Float32bits(weight))<<32|uint64(row))
}

// next keeps the best of what was offered, and moves on to the next node.
func (r *ranking) next() {
	best := r.offered
	if r.k != draw.All && len(best) > r.k {
		best = smallest(best, r.k)
	}
	slices.Sort(best)
	for _, key := range best {
		r.answer.Rows, r.weights = append(r.answer.Rows, uint32(key)), append(r.weights, math.Float32frombits(^uint32(key>>32)))
	}
	r.answer.Offsets, r.offered = append(r.answer.Offsets, int32(len(r.answer.Rows))), r.offered[:0]
}

// smallest moves the k smallest of distinct keys to the front, and returns them.
func smallest(keys []uint64, k int) []uint64 {
	for low, high := 0, len(keys); low < k && k < high; {
		middle := (low + high) / 2
		pivot, below := keys[middle], low
		keys[middle] = keys[high-1]
		for i, key := range keys[low : high-1] {
			keys[low+i], keys[below] = keys[below], key
			if key < pivot {
				below++
			}
		}
		if keys[high-1], keys[below] = keys[below], pivot; below < k {
			low = below + 1
		} else {
			high = below
		}
	}
	return keys[:k]
}

// addRanked adds a hop in which each node's neighbours are those that the chooser ranks highest.
func (x *expansion) addRanked(ctx context.Context, hop int) error {
	path, r := &x.request.Path, &x.choosing.ranking
	for i, t := range x.Graph.NodeTypes {
		if t != path.Home && len(x.nodes[i].rows) > 0 {
			return fault.Invalidf("choose: the metapath starts at %q, but some seeds are of type %q", path.Home, t)
		}
	}
	first := path.Types[0].Index
	for i, t := range x.Graph.EdgeTypes {
		rule := x.request.Hops[hop][i]
		if i == first {
			rule.Direction = path.Direction
		}
		owners, _ := t.Ends(rule.Direction)
		x.prepare(&rule, hop, x.expanded[owners.Index], len(x.nodes[owners.Index].rows))
		noPicks(&x.answers[i], len(x.asks[i].Rows))
	}
	r.k, r.answer, r.weights, r.offered = x.asks[first].K, &x.answers[first], r.weights[:0], r.offered[:0]
	r.answer.Offsets, x.frontiers[first].neighbors = r.answer.Offsets[:1], path.Home
	rank := x.rankByVisits
	if x.request.Choose.Method == sampler.PPR {
		rank = x.rankByPageRank
	}
	if err := rank(ctx, &x.asks[first]); err != nil {
		return err
	}
	x.answerForAll()
	x.passFrontiers()
	if err := x.addHop(ctx, hop); err != nil || x.request.Induced {
		return err
	}
	if x.request.Layout == blocks.LayoutSubgraph {
		x.batch.Subgraph[first].Weights = append(x.batch.Subgraph[first].Weights, r.weights...)
	} else {
		edges := &x.batch.Blocks[len(x.request.Hops)-1-hop][first]
		edges.Weights = append(edges.Weights, r.weights...)
	}
	return nil
}

// checkRanked stops a ranking that has passed the batch's limit.
func (x *expansion) checkRanked() error {
	if x.edges+len(x.choosing.ranking.weights) > x.allowed {
		return x.TooManyEdges()
	}
	return nil
}

// pathRule compiles the rule for one step of the chooser's path.
func (x *expansion) pathRule(hop, step, k int) (draw.Rule, error) {
	path := &x.request.Path
	rule := x.request.Hops[hop][path.Types[step].Index]
	rule.K, rule.Direction = k, path.Direction
	return rule, x.Compile(&rule)
}
