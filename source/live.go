package source

import (
	"context"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/peer"
	"example.com/hopfeed/internal/tables"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/table"
)

// servers is the Remote of a client, which can also hand over whole requests. Package cluster
// documents the methods.
type servers interface {
	Pinned(version int64) peer.Remote
	Update(context.Context, *graph.Update) (graph.Receipt, error)
	Sample(context.Context, *Request, *blocks.Batch) error
	Walk(context.Context, *sampler.Walk) (*sampler.Walks, error)
	Pull(context.Context, *table.Pull) (blocks.Tensor, error)
}

// Update changes a live graph, and returns once the servers have stored that. Unless the update has
// a Client of its own, the source gives it one, so that its retries apply it once. After
// [CodeUnavailable], or the end of ctx, it may have been applied; after any other error it has not.
func (s *Source) Update(ctx context.Context, update *graph.Update) (graph.Receipt, error) {
	return run(ctx, s, func(ctx context.Context) (graph.Receipt, error) {
		if !s.graph.Live() {
			return graph.Receipt{}, fault.Invalidf("this graph takes no updates; connect to a server that runs with --live")
		}
		stamped := *update
		if update.Client == "" && update.Seq == 0 {
			as := s.senders.Take("go-")
			defer s.senders.Put(as)
			stamped.Client, stamped.Seq = as.Client, int64(as.Seq)
		}
		return s.servers().Update(ctx, &stamped)
	})
}

func (s *Source) servers() servers { return s.role.Remote.(servers) }

// follows reports whether the source's requests are for the servers' latest version, which its own
// graph may be behind.
func (s *Source) follows() bool { return s.graph.Live() && !s.pinned }

// At returns the source pinned to a version of a live graph, or with nil to the latest. Its Graph is
// that version, which takes time to fetch; see [graph.Graph.At]. Unlike s, it can run the program's
// own layers. It lasts as long as s, and closing it does nothing. Any other source returns itself.
func (s *Source) At(ctx context.Context, version *int64) (*Source, error) {
	return run(ctx, s, func(ctx context.Context) (*Source, error) {
		g, err := s.graph.At(ctx, version)
		if err != nil || g == s.graph && !s.follows() {
			return s, err
		}
		view := s.lastPinned.Load()
		if view == nil || view.graph != g {
			view = s.at(g)
			view.pinned, view.role.Remote = true, s.servers().Pinned(g.Version())
			s.lastPinned.Store(view)
		}
		return view, nil
	})
}

// viewFor returns the source whose graph is the version that a request names.
func (s *Source) viewFor(ctx context.Context, version *int64) (*Source, error) {
	if !s.follows() && (version == nil || *version == s.graph.Version()) {
		return s, nil
	}
	return s.At(ctx, version)
}

// forwards reports whether a server makes the whole of a batch.
func (s *Source) forwards(request *Request) (bool, error) {
	here := request.Seeds.ListedIn != "" || slices.ContainsFunc(request.Layers, func(l sampler.Layer) bool { return !sampler.Portable(l) })
	if s.follows() && here && request.Version == nil {
		return false, fault.Invalidf("a layer of this program's own, or a resolved split, needs one version of the live graph; " +
			"set Version, sample from Source.At, or register the layer in the server (server.Main)")
	}
	return s.follows() && !here, nil
}

// forward has a server make a batch, after this source's earlier pushes to its tables.
func (s *Source) forward(ctx context.Context, r *Request) (*blocks.Batch, error) {
	return run(ctx, s, func(ctx context.Context) (*blocks.Batch, error) {
		if r.Seeds.Split == "" {
			if _, err := r.Seeds.Resolve(s.graph); err != nil { // which checks their lengths
				return nil, err
			}
		}
		if _, err := s.compile(ctx, &Request{Seeds: r.Seeds, Layers: r.Layers, Sampling: r.Sampling}); err != nil {
			return nil, err
		}
		if err := s.tables.AwaitPushes(ctx, slices.Concat(r.Features, r.Labels)...); err != nil {
			return nil, err
		}
		batch := s.batches.Get()
		s.rounds.Add(1)
		if err := s.servers().Sample(ctx, r, batch); err != nil {
			batch.Release()
			return nil, err
		}
		s.remoteBytes.Add(batch.Bytes())
		return batch, nil
	})
}

// forwardPull is forward for a pull. The rows of a synchronous table belong to no nodes, so they
// take the usual way.
func (s *Source) forwardPull(ctx context.Context, pull *table.Pull) (rows table.Rows, forwarded bool, err error) {
	if !s.nodeColumns.has(pull.Table) {
		synchronous := false
		err := s.tables.With(ctx, pull.Table, func(t *tables.Table) error {
			synchronous = t.Sync != nil
			return nil
		})
		if err != nil || synchronous {
			return rows, false, err
		}
	}
	if pull.MinStep != 0 || pull.Timeout < 0 {
		return rows, false, nil // which refuses it
	}
	if err = s.tables.AwaitPushes(ctx, pull.Table); err == nil {
		s.rounds.Add(1)
		rows.Tensor, err = s.servers().Pull(ctx, pull)
	}
	return rows, true, err
}
