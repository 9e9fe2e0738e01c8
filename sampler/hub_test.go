package sampler_test

import (
	"context"
	"errors"
	"flag"
	"slices"
	"testing"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

// The default suits a busy machine and the race detector.
var lateness = flag.Duration("lateness", 5*time.Second, "how long after its deadline a request on a hub may end")

const hubEdges = 1_000_000

// hubSource has node 0 joined, both ways, to a million others, at times and with weights out of order.
func hubSource(t *testing.T) *source.Source {
	scrambled := make([]int32, hubEdges)
	for i := range scrambled {
		scrambled[i] = int32(int64(i) * 7919 % hubEdges)
	}
	star := stars(1, hubEdges, column("t", scrambled...), column("w", scrambled...))
	star.Undirected, star.Splits = true, map[string][]int64{"test": {5}}
	return build(t, source.Options{}, graph.Data{Edges: []graph.EdgeData{star}, Nodes: []graph.NodeData{{Count: hubEdges + 9}}})
}

// onHub returns a request for n pairs of the hub and a leaf, each with a tree and maybe a time.
func onHub(n int, layer sampler.Layer, o sampler.Options) *source.Request {
	pairs, times := &sampler.Pairs{Src: ints(make([]int64, n)...)}, make([]int64, n)
	for i := range int64(n) {
		pairs.Dst.Ints, times[i] = append(pairs.Dst.Ints, 1+i), hubEdges-i
	}
	o.Disjoint, o.Exclude = true, sampler.ExcludeAlways
	r := &source.Request{Seeds: sampler.Seeds{Pairs: pairs}, Layers: []sampler.Layer{layer}, Sampling: o}
	if o.Time != "" {
		r.Seeds.Times = blocks.TensorOf(times)
	}
	return r
}

func TestHubs(t *testing.T) {
	src, byTime := hubSource(t), sampler.Options{Time: "t"}
	top, weighted := sampler.Fanout{K: 3, Sampler: sampler.Top, Weight: "w"}, sampler.Fanout{K: 3, Weight: "w"}

	// At a pass over the hub for each pair, each of these would take minutes.
	t.Run("cost what is drawn", func(t *testing.T) {
		const pairs = 30_000
		for name, r := range map[string]*source.Request{
			"uniform":          onHub(pairs, sampler.Fixed(3), sampler.Options{}),
			"weighted by time": onHub(pairs, weighted, byTime),
			"top in a window":  onHub(pairs, top, sampler.Options{Time: "t", TimeWindow: hubEdges / 2}),
			"filter_negatives": onHub(pairs, sampler.Fixed(3), sampler.Options{Negatives: sampler.Negatives{Count: 1, NeverTrue: true}}),
		} {
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			if batch, err := src.Sample(ctx, r); err != nil || batch.NumEdges() != 3*pairs {
				t.Errorf("%s: %v", name, err)
			}
			cancel()
		}
	})

	t.Run("stop at their deadline", func(t *testing.T) {
		const pairs, patience = 100_000, 30 * time.Millisecond
		each := sampler.Func(func(node sampler.Node) error {
			for i := range node.Degree() {
				node.NeighborRow(i)
			}
			return nil
		})
		requests := map[string]*source.Request{
			"labor":             onHub(pairs, sampler.Fanout{K: 3, Sampler: sampler.Labor}, sampler.Options{}),
			"labor by weight":   onHub(pairs, sampler.Fanout{K: hubEdges / 2, Sampler: sampler.Labor, Weight: "w"}, byTime),
			"every edge":        onHub(pairs, sampler.Full(), byTime),
			"half the edges":    onHub(pairs, sampler.Fixed(hubEdges/2), sampler.Options{Hide: []string{"test"}}),
			"with replacement":  onHub(1, sampler.Fanout{K: 30 * hubEdges, Replace: true}, sampler.Options{}),
			"many by weight":    onHub(pairs, sampler.Fanout{K: hubEdges / 2, Weight: "w"}, sampler.Options{}),
			"replacing weights": onHub(1, sampler.Fanout{K: 30 * hubEdges, Weight: "w", Replace: true}, sampler.Options{}),
			"weights in window": onHub(pairs, weighted, sampler.Options{Time: "t", TimeWindow: hubEdges / 2}),
			"many of the top":   onHub(pairs, sampler.Fanout{K: hubEdges / 2, Sampler: sampler.Top, Weight: "w"}, sampler.Options{}),
			"many recent":       onHub(pairs, sampler.Fanout{K: hubEdges / 2, Sampler: sampler.Recent}, byTime),
			"causal":            onHub(4, sampler.Full(), sampler.Options{Time: "t", Causal: true}),
			"custom":            onHub(pairs, each, sampler.Options{}),
			"induced":           onHub(pairs, sampler.Fixed(1), sampler.Options{Layout: blocks.LayoutSubgraph, Induced: true}),
			"many negatives":    onHub(pairs, sampler.Fixed(1), sampler.Options{Negatives: sampler.Negatives{Count: 100, NeverTrue: true, ByDegree: true}}),
			"historical":        onHub(pairs, sampler.Fixed(1), sampler.Options{Time: "t", Negatives: sampler.Negatives{Count: 100, Historical: true}}),
		}
		calls := map[string]func(context.Context) error{"node2vec": func(ctx context.Context) error {
			_, err := src.Walk(ctx, &sampler.Walk{Starts: ints(slices.Repeat([]int64{0}, pairs)...), Length: 100, P: 1000, Q: 3})
			return err
		}}
		for name, r := range requests {
			calls[name] = func(ctx context.Context) error { _, err := src.Sample(ctx, r); return err }
		}
		for name, call := range calls {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			deadline, _ := ctx.Deadline()
			err := call(ctx)
			late := time.Since(deadline)
			cancel()
			if t.Logf("%s ended %v after its deadline", name, late.Round(time.Millisecond)); !errors.Is(err, context.DeadlineExceeded) || late > *lateness {
				t.Errorf("%s: %v, %v late", name, err, late)
			}
		}
	})
}
