package store

import (
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/prefetch"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/base/rowcopy"
	"example.com/hopfeed/internal/tables/journal"
	"example.com/hopfeed/table"
)

// check returns an error unless apply can take a call.
func (s *shard) check(call *Call) error {
	spec := &s.Spec
	switch call.Verb {
	case VerbRate:
		if spec.Optimizer == nil {
			return fault.Invalidf("table %q has no optimizer, so no learning rate", s.Name)
		}
		if !(call.LR >= 0 && finite(call.LR)) {
			return fault.Invalidf("lr is %v; it must be 0 or more", call.LR)
		}
		return nil
	case VerbLoad:
		if len(call.Data) != len(call.IDs)*StateBytes(spec) || call.Step < 0 {
			return fault.Invalidf("%d bytes at step %d are not %d rows of table %q", len(call.Data), call.Step, len(call.IDs), s.Name)
		}
		return nil
	case VerbPush:
		rows := blocks.Tensor{DType: spec.DType, Shape: []int{len(call.Data) / spec.DType.Size()}, Data: call.Data}
		return CheckPush(spec, &table.Push{
			Table: s.Name, Op: call.Op, IDs: blocks.IDs{Ints: call.IDs}, Rows: rows,
			Worker: call.Worker, Step: call.Step, Client: call.Client, Seq: call.Seq,
		})
	default:
		return fault.Invalidf("unknown verb %.40q", call.Verb)
	}
}

// write logs a call, applies it, and returns once it is on disk.
func (s *shard) write(call *Call) (table.Receipt, error) {
	if err := s.check(call); err != nil {
		return table.Receipt{}, err
	}
	var log *journal.Journal
	receipt, err := func() (table.Receipt, error) {
		s.writing.Lock()
		defer s.writing.Unlock()
		defer func() { log = s.log }()
		return s.writeInTurn(call)
	}()
	if err != nil {
		return table.Receipt{}, err
	}
	return receipt, s.sync(log) // a repeat waits too: its first copy may still be on the way to disk
}

func (s *shard) writeInTurn(call *Call) (table.Receipt, error) {
	if s.ended != nil {
		return table.Receipt{}, s.ended
	}
	if err := s.repairLog(); err != nil {
		return table.Receipt{}, err
	}
	receipt, err := s.judge(call)
	if err != nil || receipt.Repeated || !receipt.Accepted && call.Op != table.Gradient {
		return receipt, err
	}
	if !receipt.Accepted { // only its lateness is kept
		call = &Call{Verb: VerbPush, Op: table.Gradient, Worker: call.Worker, Step: call.Step}
	}
	var absent int
	s.slots, absent = s.rows.locate(s.slots[:0], call.IDs)
	if growth := int64(absent-len(s.rows.free)) * int64(s.rows.stride+indexBytes); growth > 0 && call.Op != table.Delete {
		if s.rows.count()+absent > maxRows {
			return table.Receipt{}, fault.Bound{Name: "table_rows", Value: maxRows}.Passed(
				"table %q cannot have more than %d rows on one part; use more parts", s.Name, maxRows)
		}
		if err := s.store.reserve(s.Name, growth); err != nil {
			return table.Receipt{}, err
		}
		defer s.store.bytes.Add(-growth) // apply counts what was really taken
	}
	now := time.Now().UnixNano()
	if err := s.storeAddedRows(call, now); err != nil {
		return table.Receipt{}, err
	}
	if err := s.append(call, now); err != nil {
		return table.Receipt{}, err
	}
	s.apply(call, now)
	s.compactIfDue()
	receipt.Step = s.Step
	return receipt, nil
}

// storeAddedRows writes out the initial rows that a call is about to build on, where those come from
// nodes that updates have added. So the log can be replayed without those updates.
func (s *shard) storeAddedRows(call *Call, now int64) error {
	if call.Grown == nil || s.base == nil && s.identify == nil || call.Op != table.Add && call.Op != table.Gradient {
		return nil
	}
	page := record{Call: Call{Verb: verbRows}}
	for i, slot := range s.slots {
		if slot < 0 && call.Grown.Added(&s.Spec, call.IDs[i]) {
			page.IDs = append(page.IDs, call.IDs[i])
		}
	}
	if len(page.IDs) == 0 {
		return nil
	}
	page.Data = rawslice.Resize[byte](nil, len(page.IDs)*s.rows.stride)
	clear(page.Data)
	initial := s.initial(call.Grown)
	for i, id := range page.IDs {
		initial(id, page.Data[i*s.rows.stride:][:s.Spec.RowBytes()])
	}
	if err := s.append(&page.Call, now); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.replay(&page)
	s.slots, _ = s.rows.locate(s.slots[:0], call.IDs)
	return err
}

// judge says what would become of a call.
func (s *shard) judge(call *Call) (table.Receipt, error) {
	receipt := table.Receipt{Accepted: true, Step: s.Step}
	if call.Verb != VerbPush {
		return receipt, nil
	}
	var err error
	if s.Gate == nil || call.Op != table.Gradient { // worker and step are enough to know a gradient again
		if receipt.Repeated, err = s.Clients.repeats(call); receipt.Repeated || err != nil {
			return receipt, err
		}
	}
	if s.Gate != nil {
		return s.Gate.verdict(call, s.Step)
	}
	return receipt, nil
}

// apply makes a call's change in memory, live or from the log. s.slots locates its ids.
func (s *shard) apply(call *Call, now int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, size := s.rows.bytes(), s.Spec.RowBytes()
	op, ids := call.Op, call.IDs
	switch {
	case call.Verb == VerbRate:
		s.LR, ids = call.LR, nil
	case call.Verb == VerbLoad:
		op, s.Step = table.Assign, max(s.Step, call.Step)
		s.update(ids, call.Data, s.rows.stride, table.Assign, nil)
	case s.Gate != nil && op != table.Assign:
		ids = nil
		if gradients := s.Gate.admit(call, s.Step, now, s.Spec.Sync.Backup); gradients != nil {
			op, ids = table.Gradient, s.descend(gradients...)
		}
	case op == table.Gradient:
		ids = s.descend(gradient{ids, call.Data})
	case op == table.Delete:
		for _, id := range ids {
			s.rows.remove(id)
		}
		s.deleted = true
	default:
		s.update(ids, call.Data, size, op, adder(s.Spec.DType))
	}
	s.Version++
	if call.Verb == VerbPush && (s.Gate == nil || call.Op != table.Gradient) {
		s.Clients.record(call, s.Version)
		s.Clients.trim(s.store.options.MaxClients)
	}
	s.feed.add(op, call.Client, ids, s.store.options.MaxChanges)
	s.store.bytes.Add(s.rows.bytes() - before)
	close(s.changed)
	s.changed = make(chan struct{})
}

// descend takes one optimizer step along the mean of gradients, and returns the ids it changed.
func (s *shard) descend(gradients ...gradient) []int64 {
	g, optimizer := mean(&s.Spec, gradients...), *s.Spec.Optimizer
	if s.Gate != nil || len(g.ids) != len(s.slots) {
		s.slots, _ = s.rows.locate(s.slots[:0], g.ids)
	}
	s.Step++
	optimizer.LR = s.LR
	s.update(g.ids, g.data, s.Spec.RowBytes(), table.Gradient, updaterOf(&optimizer, s.Spec.DType, s.Step))
	return g.ids
}

// update assigns each size bytes of data to its row, or else combines the two.
func (s *shard) update(ids []int64, data []byte, size int, op table.Op, combine func(row, given []byte)) {
	initial := s.initial(nil)
	for i, slot := range s.slots {
		if slot >= 0 {
			continue
		}
		var fresh bool
		if s.slots[i], fresh = s.rows.claim(ids[i]); fresh {
			row := s.rows.at(s.slots[i])
			if clear(row[size:]); op != table.Assign {
				initial(ids[i], row[:size])
			}
		}
	}
	if op == table.Assign {
		moves := rowcopy.Moves{To: s.rows.rows.Bytes, From: data, RowBytes: size}
		for i, slot := range s.slots {
			moves.Add(slot*(s.rows.stride/size), i)
		}
		moves.Flush()
		return
	}
	for i, slot := range s.slots {
		if ahead := i + 4; ahead < len(s.slots) {
			prefetch.Start(s.rows.at(s.slots[ahead]))
		}
		combine(s.rows.at(slot), data[i*size:][:size])
	}
}
