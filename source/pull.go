package source

import (
	"cmp"
	"context"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/future"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/sample/rows"
	"example.com/hopfeed/internal/tables"
	"example.com/hopfeed/table"
)

// Pull returns rows of a table or of a node column. It sees this source's earlier pushes, and
// every push that was acknowledged before it began.
func (s *Source) Pull(ctx context.Context, pull table.Pull) (table.Rows, error) {
	return run(ctx, s, func(ctx context.Context) (table.Rows, error) { return s.pull(ctx, nil, &pull) })
}

// PullAsync is Pull that copies the ids and returns. It waits only for room under
// Options.MaxPendingBytes.
func (s *Source) PullAsync(ctx context.Context, pull table.Pull) *future.Future[table.Rows] {
	return start(ctx, s, idBytes(pull.IDs), func() func(context.Context) (table.Rows, error) {
		pull.IDs, pull.Overlay, pull.Version = cloneIDs(pull.IDs), slices.Clone(pull.Overlay), cloneVersion(pull.Version)
		return func(ctx context.Context) (table.Rows, error) { return s.pull(ctx, nil, &pull) }
	})
}

// AwaitStep returns a future that ends, with the step then open, once a synchronous table has
// reached step. A worker at step n polls the one for n+1 to learn that its work is too late.
func (s *Source) AwaitStep(ctx context.Context, name string, step int64) *future.Future[int64] {
	return start(ctx, s, 0, func() func(context.Context) (int64, error) {
		return func(ctx context.Context) (int64, error) {
			rows, err := s.pull(ctx, nil, &table.Pull{Table: name, MinStep: step})
			return rows.Step, err
		}
	})
}

func (s *Source) checkRowCount(rows, rowBytes int) error {
	switch limits := s.Limits(); {
	case rows > max(limits.Seeds, limits.Nodes):
		return fault.Exceeded("nodes", int64(max(limits.Seeds, limits.Nodes)))
	case int64(rows)*int64(rowBytes) > limits.Bytes:
		return fault.Exceeded("bytes", limits.Bytes)
	}
	return nil
}

func (s *Source) pull(ctx context.Context, task *workers.Task, pull *table.Pull) (table.Rows, error) {
	if s.follows() {
		if rows, forwarded, err := s.forwardPull(ctx, pull); forwarded || err != nil {
			return rows, err
		}
	} else if view, err := s.viewFor(ctx, pull.Version); err != nil {
		return table.Rows{}, err
	} else if view != s {
		return view.pull(ctx, task, pull)
	}
	result := table.Rows{Tensor: blocks.Tensor{Data: pull.Into.Data}}
	ask := rows.Ask{Task: task, IDs: pull.IDs, Overlay: pull.Overlay, RefuseUnknown: true}
	fill := func(t *tables.Table) error {
		synchronous := t != nil && t.Sync != nil
		switch {
		case pull.MinStep < 0 || pull.Timeout < 0:
			return fault.Invalidf("neither min_step nor timeout can be negative")
		case pull.MinStep > 0 && !synchronous:
			return fault.Invalidf("%q is not a synchronous table, so it has no min_step to wait for", pull.Table)
		case len(pull.Overlay) > 0 && synchronous:
			return fault.Invalidf("synchronous table %q takes no overlay", pull.Table)
		}
		if err := cmp.Or(s.checkRowCount(ask.Count(), ask.RowBytes()), s.checkOverlay(pull.Overlay, ask.Name())); err != nil {
			return err
		}
		if synchronous {
			return task.Away(func() error { return s.tables.For(task).ReadStep(ctx, t, pull, &result) })
		}
		return s.gather(ctx, ask, &result.Tensor)
	}
	var err error
	switch columns, _ := s.graph.NodeColumns(pull.Table); {
	case len(pull.IDs.Ints) > 0 && len(pull.IDs.Text) > 0:
		err = fault.Invalidf("the ids mix integers and text")
	case len(columns) == 1:
		ask.Column = columns[0]
		if ask.Rows, err = ask.Column.Nodes.AppendRows(nil, pull.IDs); err == nil {
			err = fill(nil)
		}
	default:
		err = s.tables.For(task).With(ctx, pull.Table, func(t *tables.Table) error {
			ask.Table, ask.Column = askedTable{t}, t.Column
			return fill(t)
		})
	}
	if err != nil {
		return table.Rows{}, err
	}
	return result, nil
}
