package source

import (
	"context"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/future"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/table"
)

// CreateTable creates a table on every part. Doing so again with the same spec is harmless, and
// finishes a creation that failed part way.
func (s *Source) CreateTable(ctx context.Context, name string, spec table.Spec) (table.Info, error) {
	return s.tables.CreateTable(ctx, name, spec)
}

// Table describes a table or a mutable column.
func (s *Source) Table(ctx context.Context, name string) (table.Info, error) {
	return s.tables.Table(ctx, name)
}

// Tables describes every sharded and synchronous table and every mutable column, by name.
func (s *Source) Tables(ctx context.Context) ([]table.Info, error) {
	return run(ctx, s, s.tables.Tables)
}

// DropTable removes a table with its rows, after this source's earlier pushes to it.
func (s *Source) DropTable(ctx context.Context, name string) error {
	return s.tables.DropTable(ctx, name)
}

// SetLearningRate changes a table's learning rate, after this source's earlier pushes to it.
func (s *Source) SetLearningRate(ctx context.Context, name string, lr float64) error {
	return s.tables.SetLearningRate(ctx, name, lr)
}

// ClientID returns the id that this source's pushes carry, as [table.Change] shows it.
func (s *Source) ClientID() string {
	return s.tables.ClientID()
}

// Push changes rows, after this source's earlier pushes to the table, and returns once their
// owners have applied and stored the change. An invalid push changes nothing. One that a part has no
// room for, that fails on the way, or whose ctx ends, may have been applied by other parts; by each
// wholly or not at all.
func (s *Source) Push(ctx context.Context, push table.Push) (table.Receipt, error) {
	return run(ctx, s, func(ctx context.Context) (table.Receipt, error) { return s.tables.Push(ctx, push) })
}

// PushAsync is Push that copies what it is given and returns. ctx bounds only the wait for room
// under Options.MaxPendingBytes. Cancel withdraws a push that has not been sent yet. A push that
// was not applied, for whatever reason, is reported by its future and by the next Flush or Close.
func (s *Source) PushAsync(ctx context.Context, push table.Push) *future.Future[table.Receipt] {
	return s.tables.PushAsync(ctx, push, func() (func(), error) {
		return s.pending.admit(ctx, int64(len(push.Rows.Data))+idBytes(push.IDs))
	})
}

// Flush waits for the pushes issued before it, and reports the asynchronous ones that have failed
// since the last Flush.
func (s *Source) Flush(ctx context.Context) error {
	return s.tables.Flush(ctx)
}

// Checkpoint writes a table or a mutable column to a file, with its optimizer's state. The file
// appears whole or not at all. Pushes that others make meanwhile may be in it for some rows and not
// for others; but all rows of a synchronous table are of one step, or it is an error.
func (s *Source) Checkpoint(ctx context.Context, name, path string) error {
	s, err := s.viewFor(ctx, nil)
	if err != nil {
		return err
	}
	return s.tables.Checkpoint(ctx, name, path)
}

// Restore makes a new table from a checkpoint, whatever the number of parts was then. The table
// appears whole or not at all, and never overwrites another. The checkpoint of a mutable column
// replaces all changes to that column. On another import, rows go to the nodes with their ids.
func (s *Source) Restore(ctx context.Context, name, path string) error {
	_, err := s.RestoreAndCount(ctx, name, path)
	return err
}

// RestoreAndCount is Restore that says what became of the rows.
func (s *Source) RestoreAndCount(ctx context.Context, name, path string) (table.Restored, error) {
	s, err := s.viewFor(ctx, nil)
	if err != nil {
		return table.Restored{}, err
	}
	return run(ctx, s, func(ctx context.Context) (table.Restored, error) { return s.tables.Restore(ctx, name, path) })
}

// WrittenIDs returns the ids whose rows have been written and not deleted: nodes with text ids in
// the order of import, and integers in ascending order.
func (s *Source) WrittenIDs(ctx context.Context, name string) (blocks.IDs, error) {
	s, err := s.viewFor(ctx, nil)
	if err != nil {
		return blocks.IDs{}, err
	}
	return s.tables.WrittenIDs(ctx, name)
}

// Export writes rows of a table or a mutable column to a .npy file: those of ids, in order. With
// nil it writes rows 0 to Spec.Rows-1, or else a row per node in the order of import.
func (s *Source) Export(ctx context.Context, name string, ids *blocks.IDs, path string) error {
	s, err := s.viewFor(ctx, nil)
	if err != nil {
		return err
	}
	return s.tables.Export(ctx, name, ids, path)
}

// OwnedIDs returns the ids of the nodes of a type that a part owns, in the order of import. The
// type may be empty if there is only one.
func (s *Source) OwnedIDs(nodeType string, part int) (blocks.IDs, error) {
	s, err := s.viewFor(context.Background(), nil)
	if err != nil {
		return blocks.IDs{}, err
	}
	return run(context.Background(), s, func(context.Context) (ids blocks.IDs, err error) {
		nodes, err := s.graph.NodeType(nodeType)
		if err != nil {
			return ids, err
		}
		if part < 0 || part >= s.graph.Parts() {
			return ids, fault.Invalidf("unknown part %d: the data set has parts 0 to %d", part, s.graph.Parts()-1)
		}
		rows := make([]uint32, 0, nodes.PartSize(part))
		for row := range uint32(nodes.Count) {
			if owner, _ := nodes.Locate(row); owner == part && !nodes.Removed(row) {
				rows = append(rows, row)
			}
		}
		nodes.AppendIDs(&ids, rows)
		return ids, nil
	})
}
