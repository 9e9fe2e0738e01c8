package store

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/zeebo/xxh3"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/tables/frame"
	"example.com/hopfeed/internal/tables/journal"
	"example.com/hopfeed/internal/tables/rowshape"
	"example.com/hopfeed/table"
)

// A table's file is its state, its rows in pages and the open step's gradients, then every call
// since. Logging calls costs one sequential write of what was pushed; a B-tree or an LSM store
// would rewrite each row with its optimizer state, several times over.

const (
	fileSuffix = ".table"
	// Verbs of records that only a snapshot holds.
	verbState   Verb = "state"
	verbRows    Verb = "rows"
	verbPending Verb = "pending"
)

// record is the header of an entry in a table's file.
type record struct {
	Call
	Time  int64  `json:"time,omitempty"`
	State *state `json:"state,omitempty"`
}

func (r *record) emit(to journal.Emit) error {
	pieces, err := frame.Encode(r, r.IDs, r.Data)
	if err != nil {
		return err
	}
	return to(pieces...)
}

// path holds a hash, since a column's name can be any text and some file systems ignore case.
func (s *shard) path() string {
	name := s.Name
	if rowshape.CheckName(name) != nil {
		name = "column"
	}
	return filepath.Join(s.store.options.State, fmt.Sprintf("%s-%016x%s", name, xxh3.HashString(s.Name), fileSuffix))
}

func (s *shard) append(call *Call, now int64) error {
	if s.log == nil {
		return nil
	}
	entry := record{Call: *call, Time: now}
	entry.Table, entry.Tag, entry.Spec = "", 0, nil
	if err := entry.emit(s.log.Append); err != nil {
		return fmt.Errorf("table %q could not store the change under --state, and has not applied it: %w", s.Name, err)
	}
	return nil
}

func (s *shard) sync(log *journal.Journal) error {
	if log == nil || s.store.options.NoSync {
		return nil
	}
	if err := log.Sync(); err != nil {
		return fault.New(fault.Unavailable, "table %q could not flush its log: %w", s.Name, err)
	}
	return nil
}

// repairLog replaces a log that has failed by a snapshot of what is in memory.
func (s *shard) repairLog() error {
	if s.log == nil || s.log.Err() == nil {
		return nil
	}
	if err := s.snapshot(); err != nil {
		return fault.New(fault.Unavailable, "table %q takes no change until it can write under --state: %w", s.Name, err)
	}
	return nil
}

func (s *shard) compactIfDue() {
	if s.log == nil {
		return
	}
	stored, appended := s.log.Sizes()
	slack := s.store.options.LogBytes
	if appended < s.compactAt || stored+appended < 2*s.snapshotBytes()+slack {
		return
	}
	// A snapshot that finds no room loses nothing: the log goes on, and a later one tries again.
	if s.snapshot() != nil {
		s.compactAt = appended + slack
	}
}

// snapshotBytes estimates the size of a new snapshot, and errs upward.
func (s *shard) snapshotBytes() int64 {
	size := 1024 + s.rows.count()*(s.rows.stride+8) + 128*len(s.Clients.Last) + 2*len(s.Clients.Forgotten)
	if s.Gate != nil {
		size += 20 * len(s.Gate.ClosedAt)
		for i := range s.Gate.Workers {
			w := &s.Gate.Workers[i]
			if size += 256 + 24*len(w.Counted); w.pending != nil {
				size += len(w.pending.data) + 8*len(w.pending.ids)
			}
		}
	}
	return int64(size)
}

// snapshot replaces the table's file. Writers wait for it, and readers do not.
func (s *shard) snapshot() error {
	s.mu.Lock()
	s.Changes = s.feed.end()
	s.mu.Unlock()
	err := journal.Write(s.path(), s.emitSnapshot, func() {
		if s.log != nil {
			_ = s.log.Close() // the snapshot holds all that it did
		}
	})
	if err != nil {
		return err
	}
	log, err := journal.Open(s.path(), nil)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log, s.compactAt, s.deleted = log, 0, false
	return nil
}

func (s *shard) emitSnapshot(emit journal.Emit) error {
	err := (&record{Call: Call{Verb: verbState}, State: &s.state}).emit(emit)
	page := record{Call: Call{Verb: verbRows}}
	for slot, more := 0, s.rows.count() > 0; more && err == nil; more = slot > 0 {
		page.IDs, page.Data, slot = s.rows.page(slot, page.IDs[:0], page.Data[:0])
		err = page.emit(emit)
	}
	for i := 0; s.Gate != nil && i < len(s.Gate.Workers) && err == nil; i++ {
		if g := s.Gate.Workers[i].pending; g != nil {
			err = (&record{Call: Call{Verb: verbPending, Worker: i, IDs: g.ids, Data: g.data}}).emit(emit)
		}
	}
	return err
}

// errDormant ends the reading of a column's table that is not mutable this time.
var errDormant = errors.New("the column is not mutable")

// recovery rebuilds a shard from the records of its file.
type recovery struct {
	store *Store
	shard *shard
}

func (r *recovery) take(body []byte) (err error) {
	var entry record
	if entry.IDs, entry.Data, err = frame.Decode(body, &entry); err == nil {
		if r.shard == nil {
			err = r.start(entry.State)
		} else {
			err = r.shard.replay(&entry)
		}
	}
	if fault.CodeOf(err) == fault.Invalid {
		return fault.New(fault.Corrupt, "a record makes no sense: %w", err)
	}
	return err
}

func (r *recovery) start(stored *state) (err error) {
	if stored == nil {
		return fault.Invalidf("it does not describe a table")
	}
	if stored.Spec, err = completed(stored.Spec); err != nil {
		return err
	}
	gate, sync, filter := stored.Gate, stored.Spec.Sync, stored.Clients.Forgotten
	if (gate == nil) != (sync == nil) || gate != nil && len(gate.Workers) != sync.Workers || filter != nil && len(filter) != filterBits/8 {
		return fault.Invalidf("the state of table %q does not fit its spec", stored.Name)
	}
	if _, mutable := r.store.part.Columns[stored.Name]; stored.Kind == table.Column && !mutable {
		return errDormant
	}
	r.shard = newShard(r.store, *stored)
	r.shard.feed.watched = true // subscribers of the last run may be back
	return nil
}

func (s *shard) replay(entry *record) error {
	call := &entry.Call
	stored := call.Verb
	switch stored {
	case verbRows:
		call.Verb = VerbLoad
	case verbPending:
		call.Verb, call.Op = VerbPush, table.Gradient
	}
	if err := s.check(call); err != nil {
		return err
	}
	s.slots, _ = s.rows.locate(s.slots[:0], call.IDs)
	switch {
	case stored == verbRows:
		before := s.rows.bytes()
		s.update(call.IDs, call.Data, s.rows.stride, table.Assign, nil)
		s.store.bytes.Add(s.rows.bytes() - before)
	case stored == verbPending && s.Gate != nil:
		s.Gate.Workers[call.Worker].pending = keep(call)
	default:
		s.apply(call, entry.Time)
	}
	return nil
}
