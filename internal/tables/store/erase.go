package store

import (
	"errors"
	"slices"

	"example.com/hopfeed/table"
)

// Erase removes rows without a trace in memory or in the tables' files. For each table, choose
// returns nil, or a function that says which of some keys are to go.
func (s *Store) Erase(choose func(table.Info) func(keys []int64) []bool) (err error) {
	for _, t := range *s.shards.Load() {
		if lost := choose(t.info()); lost != nil {
			err = errors.Join(err, t.erase(lost))
		}
	}
	return err
}

func (s *shard) erase(lost func(keys []int64) []bool) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.ended != nil {
		return nil
	}
	var keys []int64
	for chunk := range slices.Chunk(s.rows.ids, 1<<16) {
		for i, goes := range lost(chunk) {
			if goes {
				keys = append(keys, chunk[i])
			}
		}
	}
	s.mu.Lock()
	before := s.rows.bytes()
	s.slots, _ = s.rows.locate(s.slots[:0], keys)
	for i, slot := range s.slots {
		if slot >= 0 && s.rows.count() > 0 {
			clear(s.rows.at(slot))
			s.rows.remove(keys[i])
			s.deleted = true
		}
	}
	s.store.bytes.Add(s.rows.bytes() - before)
	s.mu.Unlock()
	if s.log == nil || !s.deleted {
		return nil
	}
	return s.snapshot()
}
