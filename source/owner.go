package source

import (
	"context"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/sample/disk"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/internal/sample/rows"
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

func (s owner) Rows(ctx context.Context, task *workers.Task, ask *rows.PartAsk, usage *disk.Meter, into *blocks.Tensor) error {
	return s.withColumn(ask, func(column *graph.Column) error {
		return rows.Answer(ctx, s.graph, s.readers.peers.Local, rows.Ask{Column: column, Task: task, Usage: usage}, ask, s.Limits().Bytes, into)
	})
}

func (s owner) Hear(ctx context.Context, announcement *rows.Announcement) (receipt rows.Receipt, err error) {
	if announcement.Column == "" {
		s.readers.disk.Forget(announcement.Turn)
		return receipt, nil
	}
	err = s.withColumn(&announcement.PartAsk, func(column *graph.Column) error {
		receipt, err = rows.Hear(ctx, s.graph, s.readers.peers.Local, column, announcement)
		return err
	})
	return receipt, err
}

func (s owner) Disk() *rows.Disk { return s.readers.disk }

// withColumn runs a function that reads the column of a peer's ask from its files.
func (s *Source) withColumn(ask *rows.PartAsk, read func(*graph.Column) error) error {
	return s.reading(func() error {
		column := s.columnNamed(ask.Column, ask.OfEdges)
		switch {
		case column == nil:
			return fault.Invalidf("unknown column %q", ask.Column)
		case !ask.OfEdges && s.tables.IsMutable(column):
			return fault.New(fault.Conflict, "column %q has become mutable; connect again, and give every server the same --mutable", ask.Column)
		}
		return read(column)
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

func (s owner) EraseRemoved(ctx context.Context) error { return s.tables.EraseRemoved(ctx) }

func (s owner) WithSpec(ctx context.Context, name string, use func(*table.Spec) error) error {
	return s.guard(ctx, func(ctx context.Context) error {
		return s.tables.With(ctx, name, func(t *tables.Table) error { return use(&t.Spec) })
	})
}
