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
	bare
	walk   sampler.Walk
	latest bool
}

func (c *command) walker(src *source.Source) walker {
	return walker{bare{src}, sampler.Walk{
		Length: c.WalkLength, Repeats: c.WalkRepeats, P: c.WalkP, Q: c.WalkQ, Restart: c.WalkRestart,
		Metapath: c.Metapath, Weight: c.Weight, Hide: c.Hide,
	}, c.Latest}
}

func (w walker) Expand(ctx context.Context, request *source.Request, batch *blocks.Batch) error {
	w.walk.Starts, w.walk.RNGSeed = request.Seeds.Nodes[0].IDs, request.RNGSeed
	if !w.latest {
		w.walk.Version = request.Version
	}
	walks, err := w.Walk(ctx, &w.walk)
	if err == nil {
		batch.NodeSets = append(batch.NodeSets[:0], blocks.NodeSet{IDs: walks.Nodes})
	}
	return err
}

// bare is a source for a wrapper whose Expand does all the work.
type bare struct{ *source.Source }

func (bare) Check(*source.Request) error                                  { return nil }
func (bare) AttachedBytes(*source.Request, *blocks.Batch) int64           { return 0 }
func (bare) Attach(context.Context, *source.Request, *blocks.Batch) error { return nil }
func (bare) WarmCache(context.Context, iter.Seq[*source.Request]) error   { return nil }
