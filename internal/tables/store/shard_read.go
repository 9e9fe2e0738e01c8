package store

import (
	"context"
	"time"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/base/rowcopy"
	"example.com/hopfeed/internal/tables/journal"
)

// longestWait bounds one call's wait for a step or a change; callers ask again.
const longestWait = time.Minute

// await calls look, which returns the channel of the next change or nil when it is satisfied,
// until it is or the wait is over.
func await(ctx context.Context, wait time.Duration, look func() <-chan struct{}) error {
	changed := look()
	if changed == nil || wait <= 0 {
		return nil
	}
	timer := time.NewTimer(min(wait, longestWait))
	defer timer.Stop()
	for ; changed != nil; changed = look() {
		select {
		case <-changed:
		case <-timer.C:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// pull gives the rows once the table has reached call.Step. If the wait ends first, the reply is
// not Accepted and says who is missing.
func (s *shard) pull(ctx context.Context, call *Call, reply *Reply) error {
	var log *journal.Journal
	var ended error
	err := await(ctx, call.Wait, func() <-chan struct{} {
		s.mu.RLock()
		defer s.mu.RUnlock()
		if ended = s.ended; ended != nil {
			return nil
		}
		if reply.Step, reply.Missing = s.Step, nil; s.Gate != nil {
			if log = s.log; s.Step < call.Step {
				reply.Missing = s.Gate.missing()
				return s.changed
			}
		}
		s.read(call, reply)
		return nil
	})
	if err != nil {
		return err
	}
	if ended != nil {
		return ended
	}
	return s.sync(log) // no worker may start on a step that a loss of power could take back
}

func (s *shard) read(call *Call, reply *Reply) {
	ids, size, initial := call.IDs, s.Spec.RowBytes(), s.initial(call.Grown)
	if reply.Accepted, reply.RowBytes = true, size; reply.Places == nil {
		reply.Data = rawslice.Resize(reply.Data, len(ids)*size)
	}
	moves, perSlot := rowcopy.Moves{To: reply.Data, From: s.rows.rows.Bytes, RowBytes: size}, s.rows.stride/size
	var buffer [lookupChunk]int
	for first := 0; first < len(ids); first += len(buffer) {
		slots, _ := s.rows.locate(buffer[:0], ids[first:min(len(ids), first+len(buffer))])
		for i, slot := range slots {
			place := first + i
			if reply.Places != nil {
				place = int(reply.Places[place])
			}
			if slot >= 0 {
				moves.Add(place, slot*perSlot)
			} else {
				initial(ids[first+i], reply.Data[place*size:][:size])
			}
		}
	}
	moves.Flush()
}

func (s *shard) changes(ctx context.Context, call *Call, reply *Reply) error {
	var ended error
	err := await(ctx, call.Wait, func() <-chan struct{} {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.feed.read(s.Life, call.Cursor, reply)
		if ended = s.ended; ended != nil || reply.Cursor != call.Cursor {
			return nil
		}
		return s.changed
	})
	if err != nil {
		return err
	}
	return ended
}

func (s *shard) scan(call *Call, reply *Reply) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.ended != nil {
		return s.ended
	}
	if call.Cursor != (Cursor{}) && (call.Cursor.Life != s.store.life^s.Life || call.Cursor.At < 0) {
		return fault.New(fault.Conflict, "table %q was replaced, or its server restarted, while it was being read", s.Name)
	}
	var next int
	reply.IDs, reply.Data, next = s.rows.page(int(call.Cursor.At), reply.IDs, reply.Data[:0])
	if reply.Step = s.Step; next > 0 {
		reply.Cursor = Cursor{Life: s.store.life ^ s.Life, At: int64(next)}
	}
	return nil
}
