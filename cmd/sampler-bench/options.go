package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
)

// loaderOptions returns what all runs and trainers share.
func (c *command) loaderOptions(g *graph.Graph) (loader.Options, error) {
	o := loader.Options{
		Sampling: c.samplingOptions(), Features: c.Features, Labels: c.Labels, EdgeFeatures: c.EdgeFeatures, Half: c.Half, Raw: c.Raw,
		BatchEdges: c.BatchEdges, Shuffle: c.Shuffle && c.BatchEdges == 0, DropLast: c.DropLast, Seed: c.Seed, OwnPart: c.OwnPart,
		PrefetchBytes: int64(c.PrefetchBytes), Unordered: c.Unordered,
	}
	var err error
	if o.Layers, err = c.layers(); err != nil {
		return o, err
	}
	if o.Sampling.TimeWindow, err = c.timeWindow(g); err != nil {
		return o, err
	}
	choose := c.Choose
	if choose != "" && !strings.HasPrefix(choose, "{") {
		choose = strconv.Quote(choose)
	}
	if err := wire.ReadOptions(choose, c.Pad, &o.Sampling); err != nil {
		return o, fmt.Errorf("--choose or --pad: %w", err)
	}
	if chooser := o.Sampling.Choose; chooser.Clusters != 0 || chooser.Draws != 0 || c.Subgraphs != 0 {
		o.Layers, o.Seeds = nil, sampler.Subgraphs(cmp.Or(c.Subgraphs, chooser.Clusters, 100))
		return o, nil
	}
	o.Seeds, err = c.seeds(g)
	return o, err
}

func (f *samplingFlags) timeWindow(g *graph.Graph) (float64, error) {
	if seconds := wire.ParseWindow(f.TimeWindow); seconds > 0 {
		return seconds, draw.CheckDates(g, f.Time, "--time-window")
	}
	size, _ := strconv.ParseFloat(f.TimeWindow, 64)
	if f.TimeWindow != "" && !(size > 0) {
		return 0, fmt.Errorf("--time-window takes a number above 0, or for dates one with the unit s, m, h, d or w, not %q", f.TimeWindow)
	}
	return size, nil
}

func (c *command) samplingOptions() sampler.Options {
	o := sampler.Options{
		EdgeIDs: c.EdgeIDs, Induced: c.Induced, Disjoint: c.Disjoint, Time: c.Time, TimeInclusive: c.TimeInclusive, Causal: c.Causal, Hide: c.Hide,
		Exclude:   map[string]sampler.Exclusion{"always": sampler.ExcludeAlways, "never": sampler.ExcludeNever}[c.Exclude],
		Negatives: sampler.Negatives{Count: c.Negatives, ByDegree: c.ByDegree, NeverTrue: c.NeverTrue, Historical: c.Historical},
	}
	if c.Layout == "subgraph" {
		o.Layout = blocks.LayoutSubgraph
	}
	return o
}

func (f *samplingFlags) layers() ([]sampler.Layer, error) {
	fanout := func(k int) sampler.Layer {
		layer := sampler.Fanout{K: k, Replace: f.Replace, Weight: f.Weight, Sampler: f.Sampler}
		if f.Direction == "out" {
			layer.Direction = graph.Out
		}
		return layer
	}
	layers := make([]sampler.Layer, len(f.Fanouts))
	for hop, k := range f.Fanouts {
		if layers[hop] = fanout(k); len(f.FanoutsFor) > 0 {
			layers[hop] = sampler.ByType{Types: map[string]sampler.Layer{}, Default: fanout(k)}
		}
	}
	for _, edgeType := range slices.Sorted(maps.Keys(f.FanoutsFor)) {
		own := f.FanoutsFor[edgeType]
		if len(own) != len(layers) {
			return nil, fmt.Errorf("--fanouts-for gives %q %d hops, but --fanouts has %d", edgeType, len(own), len(layers))
		}
		for hop, k := range own {
			layers[hop].(sampler.ByType).Types[edgeType] = fanout(k)
		}
	}
	return layers, nil
}

func (c *command) seeds(g *graph.Graph) (sampler.Seeds, error) {
	seeds := sampler.Split(c.Split)
	if c.Split == "" {
		if _, err := g.Splits("train"); err == nil && !c.EveryNode {
			seeds = sampler.Split("train")
		} else {
			seeds = sampler.EveryNode(g)
		}
	}
	seeds, err := seeds.Resolve(g)
	switch {
	case err != nil:
		return seeds, err
	case seeds.Len() == 0:
		return seeds, fmt.Errorf("there are no seeds; choose others with --split or --every-node")
	case c.WalkLength != 0 && len(seeds.Nodes) != 1:
		return seeds, fmt.Errorf("walks start at nodes of one type; name a split of them with --split")
	case c.SeedTimes != "":
		seeds.Times, err = timesOf(g, seeds, c.SeedTimes)
	}
	return seeds, err
}

// timesOf reads a node column at each seed, or at each pair's source.
func timesOf(g *graph.Graph, seeds sampler.Seeds, name string) (times blocks.Tensor, err error) {
	columns, err := g.NodeColumns(name)
	if err != nil {
		return times, err
	}
	whole, err := columns[0].Whole()
	if err != nil {
		return times, err
	}
	times = blocks.Tensor{DType: whole.DType, Shape: []int{seeds.Len()}}
	err = seeds.Rows(g, func(t *graph.NodeType, row uint32) {
		if t == columns[0].Nodes {
			times.Data = append(times.Data, whole.Row(int(row))...)
		}
	})
	if err == nil && times.Check() != nil {
		err = fmt.Errorf("--seed-times names %q, but some seeds are of another type", columns[0])
	}
	return times, err
}
