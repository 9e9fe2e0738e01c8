package source

import (
	"cmp"
	"context"
	"math"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/sample/compiled"
	"example.com/hopfeed/internal/sample/rows"
	"example.com/hopfeed/sampler"
)

// This file gives seeds the times and labels that the data set has for them.

// compileSplit finds the split that lists the seeds, and which of the labels are its own.
func compileSplit(c *compiled.Request, name string, labels []string) error {
	if name == "" {
		return nil
	}
	splits, err := c.Graph.Splits(name)
	c.Splits = make([]compiled.Split, len(c.Graph.NodeTypes))
	for _, split := range splits {
		if split.Nodes == nil {
			continue
		}
		listed := &c.Splits[split.Nodes.Index]
		listed.Split = split
		for _, label := range split.Labels {
			called := func(name string) bool { return name == label.Name || name == split.Nodes.Name+":"+label.Name }
			if slices.ContainsFunc(labels, called) {
				listed.Wanted, c.LabelTables = append(listed.Wanted, label), slices.DeleteFunc(c.LabelTables, called)
			}
		}
	}
	return err
}

// eachListed visits each list of seeds with its split and its entries in that.
func eachListed(c *compiled.Request, seeds sampler.Seeds, visit func(split compiled.Split, entries []int64) error) error {
	rest := seeds.Entries
	for _, nodes := range seeds.Nodes {
		t, err := c.Graph.NodeType(nodes.Type)
		if err != nil {
			return err
		}
		split, entries := c.Splits[t.Index], rest[:nodes.IDs.Len()]
		if rest = rest[len(entries):]; len(entries) == 0 {
			continue
		}
		if split.Split == nil || slices.Min(entries) < 0 || slices.Max(entries) >= int64(len(split.Rows)) {
			return fault.Invalidf("split %q has no such entries of type %q", seeds.ListedIn, t)
		}
		if err := visit(split, entries); err != nil {
			return err
		}
	}
	return nil
}

// splitTimes returns the time that their split lists for each seed, in the memory of into. They
// are absent if it lists none.
func splitTimes(c *compiled.Request, seeds sampler.Seeds, into *blocks.Tensor) (blocks.Tensor, error) {
	var dtype blocks.DType
	for _, split := range c.Splits {
		if split.Split != nil && split.Times != nil && dtype != blocks.Float64 {
			if dtype = blocks.Int64; split.Times.DType.IsFloat() {
				dtype = blocks.Float64
			}
		}
	}
	if dtype == 0 {
		return blocks.Tensor{}, nil
	}
	into.Reset(dtype, seeds.Len())
	whole, floats, next := rawslice.Cast[int64](into.Data), rawslice.Cast[float64](into.Data), 0
	err := eachListed(c, seeds, func(split compiled.Split, entries []int64) error {
		if split.Times == nil {
			return fault.Invalidf("split %q lists no times, but that of another type does; give seed_times", split)
		}
		for _, entry := range entries {
			// A seed without a time sees nothing that has one.
			missing := split.Times.Float(int(entry)) >= graph.NoTime
			switch {
			case missing && dtype == blocks.Int64:
				whole[next] = math.MinInt64
			case missing:
				floats[next] = math.MinInt64
			case dtype == blocks.Int64:
				whole[next] = split.Times.Int(int(entry))
			default:
				floats[next] = split.Times.Float(int(entry))
			}
			next++
		}
		return nil
	})
	return *into, err
}

// labelSeeds gives an expanded batch the labels of its split, once the entries prove to be its seeds.
func labelSeeds(c *compiled.Request, seeds sampler.Seeds, batch *blocks.Batch) error {
	done := make([]int, len(c.Splits))
	for i, split := range c.Splits {
		set := &batch.NodeSets[i]
		set.SeedLabels = rawslice.Extend(set.SeedLabels, len(split.Wanted))
		for at, label := range split.Wanted {
			set.SeedLabels[at].Name = label.Name
			set.SeedLabels[at].Reset(label.DType, len(set.SeedIndex), label.Shape[1:]...)
		}
	}
	return eachListed(c, seeds, func(split compiled.Split, entries []int64) error {
		set, seed := &batch.NodeSets[split.Nodes.Index], &done[split.Nodes.Index]
		for _, entry := range entries {
			if position := set.SeedIndex[*seed]; set.Rows[position] != split.Rows[entry] {
				return fault.Invalidf("seed %s is not entry %d of split %q", set.IDs.Quote(int(position)), entry, split)
			}
			for at, label := range split.Wanted {
				copy(set.SeedLabels[at].Row(*seed), label.Row(int(entry)))
			}
			*seed++
		}
		return nil
	})
}

// completePairs takes the times and labels of pairs that are edges from their columns.
func (r *router) completePairs(ctx context.Context, c *compiled.Request, seeds *sampler.Seeds) (err error) {
	if len(seeds.Pairs.EdgeIDs) == 0 {
		return nil
	}
	r.pairs = *seeds.Pairs
	seeds.Pairs = &r.pairs
	t, _ := c.Graph.EdgeType(r.pairs.Type)
	for _, id := range r.pairs.EdgeIDs {
		if id < 0 || id >= t.Count {
			return fault.Invalidf("unknown edge id %d: there are %d edges", id, t.Count)
		} else if t.Removed(id) {
			return fault.Invalidf("edge %d has been removed", id)
		}
	}
	read := func(column *graph.Column, into *blocks.Tensor) blocks.Tensor {
		err = cmp.Or(err, r.source.gather(ctx, rows.Ask{Task: r.task, Column: column, Edges: r.pairs.EdgeIDs}, into))
		return *into
	}
	if column := t.Column(c.Time); column != nil && seeds.Times.Absent() {
		seeds.Times = read(column, &r.seedTimes)
	}
	for _, column := range c.PairLabels {
		r.pairs.Labels = read(column, &r.pairLabels)
	}
	return err
}
