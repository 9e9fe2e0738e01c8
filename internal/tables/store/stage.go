package store

import (
	"fmt"
	"time"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/table"
)

// stagedFor is how long the rows of a restore are kept once nothing more is heard of it.
const stagedFor = 10 * time.Minute

// staging is a table that is being restored. It is in memory only, and no other call finds it, so
// a restore that is cut off leaves nothing in the way.
type staging struct {
	*shard
	expiry *time.Timer
}

func (s *Store) stage(call *Call) error {
	kind := table.Sharded
	if _, mutable := s.part.Columns[call.Table]; mutable {
		kind = table.Column
	}
	made, err := fresh(kind, call)
	if err != nil {
		return err
	}
	s.managing.Lock()
	defer s.managing.Unlock()
	s.unstage(made.Name)
	if err := s.roomForTable(len(s.staged)); err != nil {
		return err
	}
	made.LR = call.LR
	staged := &staging{shard: newShard(s, made)}
	staged.expiry = time.AfterFunc(stagedFor, func() {
		s.managing.Lock()
		defer s.managing.Unlock()
		if s.staged[made.Name] == staged {
			s.unstage(made.Name)
		}
	})
	s.staged[made.Name] = staged
	return nil
}

func errUnstaged(name string) error {
	return fault.New(fault.Conflict, "the restore of %q was ended by another restore, a new table of that name or a restart; run it again", name)
}

// unstage discards the restore of a table, if there is one. It needs managing.
func (s *Store) unstage(name string) {
	if staged := s.staged[name]; staged != nil {
		staged.expiry.Stop()
		_ = staged.end(errUnstaged(name)) // it has no log
		delete(s.staged, name)
	}
}

func (s *Store) findStaged(call *Call) (*shard, error) {
	s.managing.Lock()
	defer s.managing.Unlock()
	staged := s.staged[call.Table]
	if staged == nil || staged.Origin != call.Origin {
		return nil, errUnstaged(call.Table)
	}
	staged.expiry.Reset(stagedFor)
	return staged.shard, nil
}

func (s *Store) commit(call *Call) error {
	s.managing.Lock()
	defer s.managing.Unlock()
	staged, old := s.staged[call.Table], (*s.shards.Load())[call.Table]
	switch {
	case old != nil && old.restored == call.Origin.Restore: // a retry
		return nil
	case staged == nil || staged.Origin != call.Origin:
		return errUnstaged(call.Table)
	case staged.Kind == table.Column:
		defer s.unstage(call.Table)
		return old.takeRows(staged.shard)
	case old != nil && !call.Follows:
		return fault.New(fault.Conflict, "table %q exists; drop it first, or restore under another name", call.Table)
	}
	if err := s.install(staged.shard); err != nil {
		return err
	}
	staged.expiry.Stop()
	delete(s.staged, call.Table)
	return nil
}

// takeRows exchanges a column's changed rows for the staged ones. Its clients and subscribers stay.
func (s *shard) takeRows(staged *shard) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	staged.writing.Lock()
	defer staged.writing.Unlock()
	exchange := func(version int64) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.rows, staged.rows, s.Version = staged.rows, s.rows, version
		s.feed.add(table.Delete, "", staged.rows.ids, s.store.options.MaxChanges)
		s.feed.add(table.Assign, "", s.rows.ids, s.store.options.MaxChanges)
		close(s.changed)
		s.changed = make(chan struct{})
	}
	if exchange(s.Version + 1); s.log != nil {
		if err := s.snapshot(); err != nil {
			exchange(s.Version - 1)
			return fmt.Errorf("column %q could not be stored under --state: %w", s.Name, err)
		}
	}
	s.restored = staged.Origin.Restore
	return nil
}
