package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/future"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/tables/store"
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
		pull.IDs, pull.Overlay = cloneIDs(pull.IDs), slices.Clone(pull.Overlay)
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
	result := table.Rows{Tensor: blocks.Tensor{Data: pull.Into.Data}}
	w := wanted{task: task, ids: pull.IDs, refuseUnknown: true}
	fill := func() (err error) {
		switch synchronous := w.table != nil && w.table.Sync != nil; {
		case pull.MinStep < 0 || pull.Timeout < 0:
			return fault.Invalidf("neither min_step nor timeout can be negative")
		case pull.MinStep > 0 && !synchronous:
			return fault.Invalidf("%q is not a synchronous table, so it has no min_step to wait for", pull.Table)
		case len(pull.Overlay) > 0 && synchronous:
			return fault.Invalidf("synchronous table %q takes no overlay", pull.Table)
		}
		if err := cmp.Or(s.checkRowCount(w.count(), w.rowBytes()), s.checkOverlay(pull.Overlay, w.name())); err != nil {
			return err
		}
		if w.overlay = pull.Overlay; w.table != nil && w.table.Sync != nil {
			return task.Away(func() error { return s.pullStep(ctx, w.table, pull, &result) })
		}
		return s.gather(ctx, w, &result.Tensor)
	}
	var err error
	switch columns, _ := s.graph.NodeColumns(pull.Table); {
	case len(pull.IDs.Ints) > 0 && len(pull.IDs.Text) > 0:
		err = fault.Invalidf("the ids mix integers and text")
	case len(columns) == 1:
		w.column = columns[0]
		if w.rows, err = w.column.Nodes.AppendRows(nil, pull.IDs); err == nil {
			err = fill()
		}
	default:
		_, err = withTable(ctx, s, pull.Table, func(_ context.Context, t *tableRef) (none struct{}, err error) {
			w.table, w.column = t, t.column
			return none, fill()
		})
	}
	if err != nil {
		return table.Rows{}, err
	}
	return result, nil
}

// pullStep reads a synchronous table once it has reached a step. Its own timeout counts from the
// last step that closed meanwhile.
func (s *Source) pullStep(ctx context.Context, t *tableRef, pull *table.Pull, result *table.Rows) error {
	if err := cmp.Or(t.checkIDs(pull.IDs), s.pushes.last(t.Name).wait(ctx)); err != nil {
		return err
	}
	result.Synchronous = true
	result.Reset(t.DType, pull.IDs.Len(), t.Shape...)
	timeout := cmp.Or(pull.Timeout, time.Duration(t.Sync.Timeout*float64(time.Second)))
	call := store.Call{Verb: store.VerbPull, Table: t.Name, Tag: t.tag, IDs: pull.IDs.Ints, Step: pull.MinStep}
	deadline := time.Now().Add(timeout)
	for seen := int64(-1); ; seen = result.Step {
		reply := store.Reply{Data: result.Data}
		call.Wait = min(time.Until(deadline), pollWait)
		if err := s.callPart(ctx, firstPart, &call, &reply); err != nil {
			return err
		}
		switch result.Step = reply.Step; {
		case reply.Accepted:
			return nil
		case seen >= 0 && reply.Step != seen && pull.Timeout == 0:
			deadline = time.Now().Add(timeout)
		case !time.Now().Before(deadline):
			return stalled(t, &reply, pull.MinStep, timeout)
		}
	}
}

func stalled(t *tableRef, reply *store.Reply, wanted int64, timeout time.Duration) error {
	const most = 64
	missing := fmt.Sprint(reply.Missing[:min(most, len(reply.Missing))])
	if len(reply.Missing) > most {
		missing += fmt.Sprintf(" and %d more", len(reply.Missing)-most)
	}
	return fault.New(fault.Conflict, "table %q has not reached step %d within %s: step %d has no gradient from workers %s, and can spare %d",
		t.Name, wanted, timeout, reply.Step, missing, t.Sync.Backup)
}

// tableRead is the link of a gather that reads a table, or a mutable column, from its owners.
type tableRead struct {
	*gather
	shares []share
	into   []byte
}

func (g *gather) fromTable(ctx context.Context) error {
	s := g.source
	if g.table == nil && (g.column.Nodes == nil || !s.isMutable(g.column)) {
		return nil
	}
	if last := s.pushes.last(g.name()); last != nil {
		if err := g.task.Away(func() error { return last.wait(ctx) }); err != nil {
			return err
		}
	}
	t, places := g.table, g.pending
	var err error
	if t == nil {
		if t, _, err = s.findTable(ctx, g.name()); err != nil {
			return err
		}
	}
	if len(places) == g.count() {
		places = nil
	}
	read := tableRead{gather: g}
	if read.shares, err = t.route(s.graph.Parts(), g.ids, g.rows, places); err != nil {
		return err
	}
	return g.atFullWidth(func(into []byte) ([]uint32, error) {
		read.into = into
		return g.pending[:0], s.atOnce(ctx, g.task, &read)
	})
}

func (r *tableRead) share(part int) (some, atHand bool) {
	return len(r.shares[part].keys) > 0, r.source.tables.stores[part] != nil
}

func (r *tableRead) doHere(ctx context.Context, part int) error {
	call := store.Call{Verb: store.VerbPull, Table: r.name(), IDs: r.shares[part].keys}
	if r.table != nil {
		call.Tag = r.table.tag
	}
	return r.source.callPart(ctx, part, &call, &store.Reply{Data: r.into, Places: r.shares[part].places})
}

func (r *tableRead) doThere(ctx context.Context, part int) error {
	err := r.doHere(ctx, part)
	if rows := int64(len(r.shares[part].keys)); err == nil {
		r.source.remoteRows.Add(rows)
		r.source.remoteBytes.Add(rows * int64(r.storedBytes()))
	}
	return err
}
