// Package store holds one part's rows of the sharded and synchronous tables that package table
// describes, with their optimizers, step gates and logs. A source sends a [Store] a [Call], in
// process or through a server, and gets a [Reply].
package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/machine"
	"example.com/hopfeed/internal/tables/journal"
	"example.com/hopfeed/table"
)

// Base is the imported rows under a mutable column.
type Base struct {
	Spec table.Spec
	Row  func(id int64, row []byte) // copies one; safe for concurrent use
}

// Part is what a store knows of its data set.
type Part struct {
	Owner   string          // describes the part: a folder that was written for another is refused
	Columns map[string]Base // the mutable ones
	// Identify returns a function from a table's keys to numbers that stand for the same ids in any
	// import, or nil if the keys are the ids.
	Identify func(*table.Spec) func(key int64) uint64
}

// Growth is a later version of a store's graph, which lasts for one call.
type Growth struct {
	*Part
	// Added reports whether a key is that of a node which the store's own Part lacks.
	Added func(spec *table.Spec, key int64) bool
}

// Store holds one part's rows of every sharded and synchronous table. It is safe for concurrent
// use, and keeps nothing that it is given.
type Store struct {
	options table.Options
	part    Part
	life    uint64          // tells this opening from others
	folder  *journal.Folder // nil in memory
	bytes   atomic.Int64

	managing sync.Mutex // held to create, drop or close, which wait for the disk
	shards   atomic.Pointer[map[string]*shard]
	staged   map[string]*staging // by name; needs managing
	closed   atomic.Bool
}

// Open returns a store with the tables found under options.State, and one for each mutable column.
func Open(options table.Options, part Part) (*Store, error) {
	if min(options.MaxBytes, options.LogBytes) < 0 || min(options.MaxTables, options.MaxClients, options.MaxChanges) < 0 {
		return nil, fault.Invalidf("a limit on tables is negative; use 0 for its default")
	}
	options.MaxBytes, options.LogBytes = cmp.Or(options.MaxBytes, machine.Memory()/2), cmp.Or(options.LogBytes, 256<<20)
	options.MaxTables, options.MaxClients = cmp.Or(options.MaxTables, 1024), cmp.Or(options.MaxClients, 100_000)
	options.MaxChanges = cmp.Or(options.MaxChanges, 4<<20)
	s := &Store{options: options, part: part, staged: map[string]*staging{}, life: rand.Uint64()}
	s.shards.Store(&map[string]*shard{})
	var err error
	if options.State != "" {
		err = s.recover(part.Owner)
	}
	for name, column := range part.Columns {
		if err == nil {
			_, err = s.create(table.Column, &Call{Table: name, Spec: &column.Spec})
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) recover(owner string) (err error) {
	dir := s.options.State
	if s.folder, err = journal.Lock(dir); err != nil {
		return err
	}
	if stored, err := s.folder.Settle("owner", owner); err != nil {
		return err
	} else if stored != owner {
		return fault.New(fault.Mismatch, "the tables in %s belong to %s, not to %s; move them with a checkpoint", dir, stored, owner)
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if err == nil && filepath.Ext(entry.Name()) == fileSuffix {
			err = s.recoverTable(filepath.Join(dir, entry.Name()))
		}
	}
	return err
}

func (s *Store) recoverTable(path string) error {
	r := recovery{store: s}
	log, err := journal.Open(path, r.take)
	switch {
	case errors.Is(err, errDormant):
		return nil
	case err != nil:
		return err
	case r.shard == nil || r.shard.path() != path:
		return fault.New(fault.Corrupt, "%s does not hold the table that it is named for", path)
	}
	r.shard.log = log
	s.publish(r.shard.Name, r.shard)
	return nil
}

// publish adds a shard, or with nil removes one. The map is replaced, so readers take no lock.
func (s *Store) publish(name string, t *shard) {
	shards := maps.Clone(*s.shards.Load())
	if shards[name] = t; t == nil {
		delete(shards, name)
	}
	s.shards.Store(&shards)
}

var errStoreClosed = fault.New(fault.Unavailable, "the tables are closed")

func (s *Store) find(name string, tag uint64) (*shard, error) {
	shards := *s.shards.Load()
	t := shards[name]
	switch {
	case s.closed.Load():
		return nil, errStoreClosed
	case t == nil:
		const most = 20
		names := slices.Sorted(maps.Keys(shards))
		if len(names) > most {
			names = append(names[:most], "more")
		}
		return nil, fault.New(fault.NotFound, "unknown table %.120q; the tables are: %s", name, cmp.Or(strings.Join(names, ", "), "none"))
	case tag != 0 && tag != t.tag:
		return nil, fault.New(fault.NotFound, "table %q has been replaced by another of that name", name)
	}
	return t, nil
}

// Do answers a call. It overwrites all of reply but Data and Places, which say where rows go.
func (s *Store) Do(ctx context.Context, call *Call, reply *Reply) error {
	*reply = Reply{Data: reply.Data, Places: reply.Places}
	var t *shard
	var err error
	switch {
	case call.Verb == VerbDrop:
		return s.drop(call)
	case call.Verb == VerbStage && call.Spec != nil:
		return s.stage(call)
	case call.Verb == VerbCommit:
		return s.commit(call)
	case call.Verb == VerbLoad && call.Origin.Restore != 0:
		t, err = s.findStaged(call)
	case call.Verb == VerbList && call.Table == "" && !s.closed.Load():
		shards := *s.shards.Load()
		for _, name := range slices.Sorted(maps.Keys(shards)) {
			reply.describe(shards[name])
		}
		return nil
	case call.Verb == VerbCreate && call.Spec != nil:
		t, err = s.create(table.Sharded, call)
	default:
		t, err = s.find(call.Table, call.Tag)
	}
	if err != nil {
		return err
	}
	switch call.Verb {
	case VerbPull:
		return t.pull(ctx, call, reply)
	case VerbChanges:
		return t.changes(ctx, call, reply)
	case VerbScan:
		return t.scan(call, reply)
	case VerbCreate, VerbList:
		reply.describe(t)
		return nil
	default:
		reply.Receipt, err = t.write(call)
		return err
	}
}

func (r *Reply) describe(t *shard) {
	r.Tables, r.Tags, r.Origin = append(r.Tables, t.info()), append(r.Tags, t.tag), t.Origin
	t.mu.RLock()
	defer t.mu.RUnlock()
	r.Pristine = t.Version == 0
}

// reserve counts memory that a push may take, unless that passes the limit.
func (s *Store) reserve(name string, bytes int64) error {
	if s.bytes.Add(bytes) <= s.options.MaxBytes {
		return nil
	}
	s.bytes.Add(-bytes)
	return fault.Bound{Name: "table_bytes", Value: s.options.MaxBytes, Setting: "--max-table-bytes"}.Passed(
		"new rows of table %q would take this part's tables past %s; raise --max-table-bytes",
		name, humanize.IBytes(uint64(s.options.MaxBytes)))
}

// Close flushes the logs, ends the calls that wait, and frees the state folder.
func (s *Store) Close() error {
	s.managing.Lock()
	defer s.managing.Unlock()
	if s.closed.Swap(true) {
		return nil
	}
	for name := range s.staged {
		s.unstage(name)
	}
	var err error
	for _, t := range *s.shards.Load() {
		err = errors.Join(err, t.end(errStoreClosed))
	}
	if s.folder != nil {
		err = errors.Join(err, s.folder.Close())
	}
	return err
}
