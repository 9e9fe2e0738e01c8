package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/tables/journal"
	"example.com/hopfeed/internal/tables/rowshape"
	"example.com/hopfeed/table"
)

// fresh returns the state of a table that has no rows yet.
func fresh(kind table.Kind, call *Call) (state, error) {
	spec, err := completed(*call.Spec)
	if err != nil {
		return state{}, fault.Invalidf("table %q: %w", call.Table, err)
	}
	made := state{Name: call.Table, Kind: kind, Spec: spec, Life: rand.Uint64() | 1, Origin: call.Origin}
	if spec.Sync != nil {
		made.Kind = table.Synchronous
	}
	if spec.Optimizer != nil {
		made.LR = spec.Optimizer.LR
	}
	if kind == table.Column {
		return made, nil
	}
	return made, rowshape.CheckName(call.Table)
}

func (s *Store) create(kind table.Kind, call *Call) (*shard, error) {
	made, err := fresh(kind, call)
	if err != nil {
		return nil, err
	}
	s.managing.Lock()
	defer s.managing.Unlock()
	old := (*s.shards.Load())[made.Name]
	if old == nil || call.Follows && old.Origin.Restore != call.Origin.Restore {
		s.unstage(made.Name)
		t := newShard(s, made)
		return t, s.install(t)
	}
	info := old.info()
	if old.Kind != made.Kind || old.tag != tagOf(made.Spec) ||
		made.Spec.Optimizer != nil && made.LR != old.Spec.Optimizer.LR && made.LR != info.Optimizer.LR {
		return nil, fault.New(fault.Conflict, "table %q exists with another spec: %s", made.Name, describe(info.Spec))
	}
	return old, nil
}

// install stores a table and lets calls find it, in place of any other of its name. It needs managing.
func (s *Store) install(t *shard) error {
	if old := (*s.shards.Load())[t.Name]; old != nil {
		if err := s.remove(old); err != nil {
			return err
		}
	}
	// Columns are exempt, so that a server always starts from its own state.
	if err := s.roomForTable(len(*s.shards.Load())); err != nil && t.Kind != table.Column {
		return err
	}
	if s.options.State != "" {
		t.writing.Lock()
		defer t.writing.Unlock()
		if err := t.snapshot(); err != nil {
			return fmt.Errorf("table %q could not be stored under --state: %w", t.Name, err)
		}
	}
	s.publish(t.Name, t)
	return nil
}

func (s *Store) roomForTable(count int) error {
	switch {
	case s.closed.Load():
		return errStoreClosed
	case count >= s.options.MaxTables:
		return fault.Bound{Name: "tables", Value: int64(s.options.MaxTables), Setting: "--max-tables"}.Passed(
			"there are %d tables already; drop one, or raise --max-tables", count)
	}
	return nil
}

func (s *Store) drop(call *Call) error {
	s.managing.Lock()
	defer s.managing.Unlock()
	restore := call.Origin.Restore
	if staged := s.staged[call.Table]; staged != nil && staged.Origin.Restore == restore {
		s.unstage(call.Table)
	}
	t, err := s.find(call.Table, 0)
	switch {
	case restore != 0 && (err != nil || t.Origin.Restore != restore):
		return nil
	case err != nil:
		return err
	case t.Kind == table.Column:
		return fault.Invalidf("%q is a column of the data set and cannot be dropped; delete rows to undo their changes", t.Name)
	}
	return s.remove(t)
}

func (s *Store) remove(t *shard) error {
	s.publish(t.Name, nil)
	_ = t.end(fault.New(fault.NotFound, "table %q has been dropped", t.Name)) // its log is of no more use
	if s.options.State == "" {
		return nil
	}
	return errors.Join(os.Remove(t.path()), journal.SyncDir(s.options.State))
}
