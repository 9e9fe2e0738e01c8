package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/tables/frame"
	"example.com/hopfeed/internal/tables/journal"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/table"
)

// A checkpoint is a journal snapshot: a frame that describes the table, then pages of its written
// rows with their optimizer state. It says nothing of parts.
type checkpointHeader struct {
	Table *table.Info `json:"table,omitempty"`
	// DataSet is set if the keys count rows at import, which mean nothing in another data set.
	DataSet string `json:"data_set,omitempty"`
	Step    int64  `json:"step,omitempty"`
}

// scan calls visit with each page of a table's written rows, part after part.
func (s *Source) scan(ctx context.Context, t *tableRef, visit func(page *store.Reply) error) error {
	if err := s.pushes.last(t.Name).wait(ctx); err != nil {
		return err
	}
	var page store.Reply
	for _, part := range s.owners(t) {
		call := store.Call{Verb: store.VerbScan, Table: t.Name, Tag: t.tag}
		for more := true; more; more = call.Cursor != (store.Cursor{}) {
			if err := cmp.Or(context.Cause(ctx), s.callPart(ctx, part, &call, &page)); err != nil {
				return err
			}
			if err := visit(&page); err != nil {
				return err
			}
			call.Cursor = page.Cursor
		}
	}
	return nil
}

// Checkpoint writes a table or a mutable column to a file, with its optimizer's state. The file
// appears whole or not at all. Pushes that others make meanwhile may be in it for some rows and not
// for others; but all rows of a synchronous table are of one step, or it is an error.
func (s *Source) Checkpoint(ctx context.Context, name, path string) error {
	_, err := onTable(ctx, s, name, func(ctx context.Context, t *tableRef) (none struct{}, err error) {
		info, err := s.describe(ctx, store.Call{Verb: store.VerbList, Table: t.Name, Tag: t.tag})
		if err != nil {
			return none, err
		}
		info.Workers = nil
		first := checkpointHeader{Table: &info}
		if t.keyedByRow() {
			first.DataSet = s.graph.Fingerprint()
		}
		return none, journal.Write(path, func(emit journal.Emit) error {
			write := func(header checkpointHeader, keys []int64, data []byte) error {
				pieces, err := frame.Encode(header, keys, data)
				if err != nil {
					return err
				}
				return emit(pieces...)
			}
			if err := write(first, nil, nil); err != nil {
				return err
			}
			step := int64(-1)
			return s.scan(ctx, t, func(page *store.Reply) error {
				if t.Sync != nil && step >= 0 && page.Step != step {
					return fault.New(fault.Conflict, "table %q left step %d while it was being read; take the checkpoint between steps", t.Name, step)
				}
				step = page.Step
				return write(checkpointHeader{Step: step}, page.IDs, page.Data)
			})
		}, nil)
	})
	return err
}

// readCheckpoint returns the first frame, after calling visit with each later one.
func readCheckpoint(path string, visit func(step int64, keys []int64, data []byte) error) (first checkpointHeader, err error) {
	wrong := fault.Invalidf("not a checkpoint of a table")
	err = journal.Read(path, func(body []byte) error {
		var header checkpointHeader
		keys, data, err := frame.Decode(body, &header)
		switch {
		case err != nil || first.Table == nil && header.Table == nil:
			return wrong
		case first.Table == nil:
			first = header
			return nil
		case len(data) != len(keys)*store.StateBytes(&first.Table.Spec):
			return wrong
		}
		return visit(header.Step, keys, data)
	})
	if err == nil && first.Table == nil {
		err = fmt.Errorf("%s: %w", path, wrong)
	}
	return first, err
}

// Restore makes a new table from a checkpoint, whatever the number of parts was then. It refuses
// to overwrite a table. The checkpoint of a mutable column replaces all changes to that column.
func (s *Source) Restore(ctx context.Context, name, path string) error {
	_, err := run(ctx, s, func(ctx context.Context) (none struct{}, err error) {
		first, err := readCheckpoint(path, func(int64, []int64, []byte) error { return context.Cause(ctx) })
		if err != nil {
			return none, err
		}
		if first.DataSet != "" && first.DataSet != s.graph.Fingerprint() {
			return none, fault.New(fault.Mismatch, "%s holds rows of the nodes of data set %s, not %s", path, first.DataSet, s.graph.Fingerprint())
		}
		t, err := s.fetchTable(ctx, name, firstPart)
		switch saved := first.Table; {
		case saved.Kind == table.Column && err == nil:
			if t.Kind != table.Column || t.Name != saved.Name {
				return none, fault.Invalidf("%s is a checkpoint of column %q, not of %q", path, saved.Name, name)
			}
			return none, s.restoreColumn(ctx, t, path)
		case err == nil:
			return none, fault.New(fault.Conflict, "table %q exists; drop it first, or restore under another name", name)
		case saved.Kind == table.Column || fault.CodeOf(err) != fault.NotFound:
			return none, err
		}
		return none, s.restoreTable(ctx, name, first.Table, path)
	})
	return err
}

func (s *Source) restoreTable(ctx context.Context, name string, saved *table.Info, path string) error {
	spec := store.CloneSpec(saved.Spec)
	if spec.Optimizer != nil {
		spec.Optimizer.LR = saved.InitialLR
	}
	if _, err := s.CreateTable(ctx, name, spec); err != nil {
		return err
	}
	t, _, err := s.findTable(ctx, name)
	if err == nil && spec.Optimizer != nil {
		err = s.SetLearningRate(ctx, name, saved.Optimizer.LR)
	}
	if err == nil {
		err = s.load(ctx, t, path)
	}
	if err != nil {
		return errors.Join(err, s.DropTable(context.WithoutCancel(ctx), name))
	}
	return nil
}

func (s *Source) restoreColumn(ctx context.Context, t *tableRef, path string) error {
	err := s.scan(ctx, t, func(page *store.Reply) error {
		_, err := s.Push(ctx, table.Push{Table: t.Name, Op: table.Delete, IDs: t.idsOf(page.IDs)})
		return err
	})
	if err != nil {
		return err
	}
	return s.load(ctx, t, path)
}

func (s *Source) load(ctx context.Context, t *tableRef, path string) error {
	_, err := readCheckpoint(path, func(step int64, keys []int64, data []byte) error {
		ids := t.idsOf(keys)
		if ids.Len() != len(keys) {
			return fault.Invalidf("it has rows of nodes that the graph lacks")
		}
		shares, err := t.route(s.graph.Parts(), ids, nil, nil)
		if err == nil {
			call := store.Call{Verb: store.VerbLoad, Table: t.Name, Tag: t.tag, Step: step, Data: data}
			_, err = s.scatter(ctx, s.owners(t), shares, call, store.StateBytes(&t.Spec))
		}
		return cmp.Or(err, context.Cause(ctx))
	})
	return err
}
