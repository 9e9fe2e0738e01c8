package source

import (
	"context"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/net/peer"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/internal/tables"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/table"
)

// owner is a source as a peer.Owner, which documents the methods.
type owner struct{ *Source }

func (s owner) Pick(ctx context.Context, part int, asks []draw.Ask, answers []draw.Answer, maxEdges int) error {
	return s.reading(func() error {
		for i := range asks {
			if err := s.expander.CompileAsk(&asks[i]); err != nil {
				return err
			}
		}
		return s.drawPart(ctx, part, asks, answers, maxEdges)
	})
}

func (s owner) PullFor(ctx context.Context, task *workers.Task, pull table.Pull) (table.Rows, error) {
	return run(ctx, s.Source, func(ctx context.Context) (table.Rows, error) { return s.pull(ctx, task, &pull) })
}

func (s owner) Rows(ask *peer.RowsAsk, into *blocks.Tensor) error {
	part := ask.Part
	return s.reading(func() error {
		w := wanted{column: s.columnNamed(ask.Column, ask.OfEdges), half: ask.Half}
		switch {
		case w.column == nil:
			return fault.Invalidf("unknown column %q", ask.Column)
		case !ask.OfEdges && s.tables.IsMutable(w.column):
			return fault.New(fault.Conflict, "column %q has become mutable; connect again, and give every server the same --mutable", ask.Column)
		case !s.graph.HoldsRows(part):
			return fault.New(fault.Mismatch, "part %d: %w", part, graph.ErrNotAtHand)
		case int64(len(ask.Indexes)) > s.Limits().Bytes/int64(w.rowBytes()):
			return fault.Exceeded("bytes", s.Limits().Bytes)
		}
		if rows := uint64(len(w.column.Part(part)) / w.column.RowBytes()); len(ask.Indexes) > 0 && slices.Max(ask.Indexes) >= rows {
			return fault.Invalidf("part %d has %d rows of column %q, so none at %d", part, rows, ask.Column, slices.Max(ask.Indexes))
		}
		into.Reset(w.dtype(), len(ask.Indexes), w.column.Shape...)
		g := s.gathers.Get().(*gather)
		defer g.recycle()
		g.pending = ascending(g.pending, len(ask.Indexes))
		w.copyRows(into.Data, g.pending, part, ask.Indexes)
		return nil
	})
}

// columnNamed returns the column of a full name, or nil.
func (s *Source) columnNamed(name string, ofEdges bool) (column *graph.Column) {
	for i := 0; column == nil && ofEdges && i < len(s.graph.EdgeTypes); i++ {
		column = s.graph.EdgeTypes[i].Column(name)
	}
	for i := 0; column == nil && !ofEdges && i < len(s.graph.NodeTypes); i++ {
		column = s.graph.NodeTypes[i].Column(name)
	}
	return column
}

func (s owner) Table(ctx context.Context, part int, call *store.Call, reply *store.Reply) error {
	return s.tables.Serve(ctx, part, call, reply)
}

func (s owner) WithSpec(ctx context.Context, name string, use func(*table.Spec) error) error {
	return s.guard(ctx, func(ctx context.Context) error {
		return s.tables.With(ctx, name, func(t *tables.Table) error { return use(&t.Spec) })
	})
}
