package live

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/build"
)

// outcome is that of the last compaction.
type outcome struct {
	err  error
	rest time.Time // until then, expiry alone starts no other
}

// Due reports whether the changes take half their memory, or there are removed rows to erase. Erasing
// takes up to a tenth of the time.
func (s *Store) Due() bool {
	latest := s.published.Load()
	gen, release, open := s.current.Get()
	if !open {
		return false
	}
	defer release()
	return gen.memory.Load() >= s.options.Memory/2 || time.Now().After(s.last.Load().rest) && gen.hasExpired(gen.oldestKept(latest, s.options.Keep))
}

func (g *generation) hasExpired(oldest int64) bool {
	return slices.ContainsFunc(g.tables, func(t *table) bool {
		removals := *t.removals.Load()
		return len(removals) > 0 && removals[0].Version <= oldest
	})
}

// Compact writes all changes to disk, without the rows that only expired versions had. Readers and
// the writer go on meanwhile.
func (s *Store) Compact(ctx context.Context) error {
	select {
	case s.compacting <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() { <-s.compacting }()
	started := time.Now()
	err := fault.Reading(func() error { return s.compact(ctx) })
	s.last.Store(&outcome{err: err, rest: time.Now().Add(9 * time.Since(started))})
	s.announce()
	return err
}

func (s *Store) compact(ctx context.Context) error {
	s.writing.Lock()
	old := s.head // only a compaction or Close ends it
	if old == nil {
		s.writing.Unlock()
		return errClosed
	}
	version, state := old.version, saved{Origin: old.saved.Origin, Position: s.position, Senders: s.senders.clone()}
	s.pending = []*change{}
	s.writing.Unlock()
	defer func() {
		s.writing.Lock()
		defer s.writing.Unlock()
		s.pending = nil
	}()
	if err := s.Await(ctx, version); err != nil {
		return err
	}
	if state.Oldest = old.oldestKept(version, s.options.Keep); version == old.base.Version() && !old.hasExpired(state.Oldest) {
		return nil
	}
	dir := filepath.Join(s.options.Dir, fmt.Sprint(generationPrefix, generationNumber(filepath.Base(old.dir))+1))
	if err := old.save(ctx, dir, version, state); err != nil {
		return err
	}
	next, err := s.openGeneration(dir, true)
	if err != nil {
		_ = os.RemoveAll(dir)
		return err
	}
	s.switchTo(next)
	s.compactions.Add(1)
	if old.dir == "" {
		return nil
	}
	return os.RemoveAll(old.dir) // its readers keep their mappings
}

// switchTo has a generation catch up. The writer waits only for the last few changes.
func (s *Store) switchTo(next *generation) {
	for round := 0; ; round++ {
		s.writing.Lock()
		changes := s.pending
		s.pending = []*change{}
		last := len(changes) <= 2 || round == 8
		if !last {
			s.writing.Unlock()
		}
		for _, c := range changes {
			next.apply(c)
		}
		if last {
			s.head, s.pending = next, nil
			s.current.Set(next)
			s.writing.Unlock()
			return
		}
	}
}

func (g *generation) save(ctx context.Context, dir string, version int64, state saved) error {
	folder, err := build.Create(ctx, dir, build.Options{})
	if err != nil {
		return err
	}
	defer folder.Close()
	w := g.write(ctx, folder, version, state.Oldest)
	state.History = w.bytes("shared/live.history", rawslice.Bytes(g.history.numbers[(state.Oldest-g.oldest)*g.history.width:(version+1-g.oldest)*g.history.width]))
	for i, t := range g.tables {
		kept := slices.DeleteFunc(slices.Clone(*t.removals.Load()), func(r removal) bool { return r.Version <= state.Oldest || r.Version > version })
		state.Removals = append(state.Removals, w.bytes(fmt.Sprint("shared/live.removals-", i), rawslice.RecordBytes(kept)))
	}
	text, err := json.Marshal(state)
	if err != nil {
		return err
	}
	w.manifest.Live = w.bytes("shared/live.json", text)
	return w.commit()
}

// Export writes a version as an ordinary data set, without what is removed by then. Of the parts that
// are not at hand, the manifest lists the columns' files without checksums.
func (s *Store) Export(ctx context.Context, folder *build.Folder, version int64) error {
	snapshot, err := s.Acquire(version)
	if err != nil {
		return err
	}
	defer snapshot.Release()
	return fault.Reading(func() error {
		g, version := snapshot.gen, snapshot.Graph.Version()
		w := g.write(ctx, folder, version, version)
		if m := w.manifest; version > g.saved.Origin {
			m.Lineage, m.Unencoded = g.base.Lineage(), ""
			m.Fingerprint = fmt.Sprintf("%016x%016x", uint64(g.row(version)[digestField]), version)
			m.Assignment = build.Assignment(m)
		}
		return w.commit()
	})
}
