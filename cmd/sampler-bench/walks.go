package main

import (
	"context"
	"iter"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

// walker lets the loader's workers time walks: a batch's nodes are the walks from its seeds.
type walker struct {
	*source.Source
	walk sampler.Walk
}

func (c *command) walker(src *source.Source) walker {
	return walker{src, sampler.Walk{
		Length: c.WalkLength, Repeats: c.WalkRepeats, P: c.WalkP, Q: c.WalkQ, Restart: c.WalkRestart,
		Metapath: c.Metapath, Weight: c.Weight, Hide: c.Hide,
	}}
}

func (w walker) Expand(ctx context.Context, request *source.Request, batch *blocks.Batch) error {
	w.walk.Starts, w.walk.RNGSeed = request.Seeds.Nodes[0].IDs, request.RNGSeed
	walks, err := w.Walk(ctx, &w.walk)
	if err == nil {
		batch.NodeSets = append(batch.NodeSets[:0], blocks.NodeSet{IDs: walks.Nodes})
	}
	return err
}

func (walker) Check(*source.Request) error                                  { return nil }
func (walker) AttachedBytes(*source.Request, *blocks.Batch) int64           { return 0 }
func (walker) Attach(context.Context, *source.Request, *blocks.Batch) error { return nil }
func (walker) WarmCache(context.Context, iter.Seq[*source.Request]) error   { return nil }
