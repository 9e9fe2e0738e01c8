package graph

import (
	"context"

	"example.com/hopfeed/internal/base/fault"
)

// Live reports whether g is a client's view of servers that take updates. Its counts, ids, classes
// and splits stay those of [Graph.Version]; [Graph.At] gives those of another.
func (g *Graph) Live() bool { return g.files.At != nil }

// At returns a version of a live graph, or with nil the latest. Unless that is g itself, it fetches
// the ids and the splits, so its time grows with the nodes. The result needs no Close. A graph that
// is not live has only its own version.
func (g *Graph) At(ctx context.Context, version *int64) (*Graph, error) {
	if version != nil && *version == g.Version() || version == nil && !g.Live() {
		return g, nil
	} else if !g.Live() {
		return nil, fault.Invalidf("the data set is version %d and is not served with --live, so it has no version %d", g.Version(), *version)
	}
	if last := g.fetched.Load(); last != nil && version != nil && last.Version() == *version {
		return last, nil
	}
	at, err := g.files.At(ctx, version)
	if err != nil || at.Outline.Updates == g.Version() {
		return g, err
	}
	if last := g.fetched.Load(); last != nil && last.Version() == at.Outline.Updates {
		return last, nil
	}
	var other *Graph
	opened := make(chan error, 1)
	go func() {
		var err error
		if other, err = OpenAt(at); err == nil {
			other.fetched = g.fetched
			g.fetched.Store(other)
		}
		opened <- err
	}()
	select {
	case err := <-opened:
		return other, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
