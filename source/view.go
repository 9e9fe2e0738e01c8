package source

import (
	"io"
	"sync/atomic"

	"example.com/hopfeed/internal/sample/compiled"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/net/peer"
	"example.com/hopfeed/internal/sample/expand"
	"example.com/hopfeed/sampler"
)

// derived is what a source has made for one data set on disk, and shares among its versions.
type derived struct {
	first   *expand.Expander
	readers readers
	damage  damageCheck
	warming atomic.Bool // the cache is filled, or being filled
}

func (d *derived) Close() error { return d.readers.disk.Close() }

func (s *Source) derive(base *graph.Graph) *derived {
	d := &derived{first: expand.New(sampler.NewKernel(base, s.options.Samplers, s.options.Limits))}
	s.linkReaders(base, &d.readers)
	return d
}

// at returns the source as it reads another snapshot of its lineage.
func (s *Source) at(g *graph.Graph) *Source {
	view := &Source{shared: s.shared, derived: s.derived, role: s.role, pinned: s.pinned, graph: g}
	if changes, base := g.Changes(); base != s.first.Graph && changes != nil && changes.Shared != nil {
		view.derived = changes.Shared.Get(func() io.Closer { return s.derive(base) }).(*derived)
	} else if base != s.first.Graph {
		view.derived = s.derive(base)
	}
	view.expander, view.tables = view.first.At(g), s.tables.At(g, view.guard)
	view.nodeColumns.places, view.edgeColumns.places = s.nodeColumns.places, s.edgeColumns.places
	for _, t := range g.NodeTypes {
		view.nodeColumns.columns = append(view.nodeColumns.columns, t.Columns...)
	}
	for _, t := range g.EdgeTypes {
		view.edgeColumns.columns = append(view.edgeColumns.columns, t.Columns...)
	}
	view.linkChain()
	return view
}

// ViewOf is for package server. Its types are internal, so other programs cannot use it, and it may
// change. It returns a source as it reads a snapshot, which the caller keeps open.
func ViewOf(of peer.Owner, g *graph.Graph) (*Source, peer.Owner) {
	view := of.(owner).at(g)
	return view, owner{view}
}

// viewOf returns the view that a compiled request reads, which may have extra nodes and edges.
func (s *Source) viewOf(c *compiled.Request) *Source {
	if c.Graph == s.graph {
		return s
	}
	return s.at(c.Graph)
}

// inBackground starts work that may outlast the call that holds the snapshot.
func (s *Source) inBackground(work func()) {
	release := func() {}
	if changes, _ := s.graph.Changes(); changes != nil && changes.Shared != nil {
		release = changes.Shared.Hold()
	}
	s.calls.Go(func() {
		defer release()
		work()
	})
}
