package table

import (
	"context"
	"sync"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/fault"
	"example.com/hopfeed/internal/journal"
	"example.com/hopfeed/internal/memory"
)

// longestWait bounds one call's wait for a step or a change; callers ask again.
const longestWait = time.Minute

// state is all of a shard that a snapshot holds, except rows.
type state struct {
	Name    string  `json:"name"`
	Kind    Kind    `json:"kind"`
	Spec    Spec    `json:"spec"` // as created
	LR      float64 `json:"lr"`   // as it is now
	Life    uint64  `json:"life"`
	Step    int64   `json:"step"`
	Version int64   `json:"version"` // counts the calls that changed anything
	Changes int64   `json:"changes"` // the feed's end
	Clients clients `json:"clients"`
	Gate    *gate   `json:"gate,omitempty"`
}

// shard is one part's share of one table.
type shard struct {
	store *Store
	tag   uint64
	base  func(id int64, row []byte) // a column's imported rows

	// writing puts writers in the order of the log. Readers do not wait for the disk: they take
	// only mu, which a writer holds just to apply. Holding either is enough to read the fields.
	writing sync.Mutex
	mu      sync.RWMutex
	state
	rows    rowSet
	log     *journal.Journal // nil in memory
	ended   error            // set once the table is dropped or its store closed
	changed chan struct{}    // closed and replaced at each change
	feed    feed             // needs mu, since subscribers change it too

	compactAt int64 // the size of the log's tail that calls for a snapshot; needs writing
	slots     []int // scratch; needs writing
}

func newShard(store *Store, s state) *shard {
	if s.Spec.Sync != nil && s.Gate == nil {
		s.Gate = &gate{Workers: make([]worker, s.Spec.Sync.Workers)}
	}
	return &shard{
		store: store, tag: s.Spec.tag(), state: s, rows: newRowSet(s.Spec.StateBytes()),
		changed: make(chan struct{}), feed: feed{first: s.Changes},
	}
}

func (s *shard) info() Info {
	s.mu.RLock()
	defer s.mu.RUnlock()
	info := Info{
		Name: s.Name, Kind: s.Kind, Spec: s.Spec.Clone(), Step: s.Step,
		Stored: int64(s.rows.count()), Bytes: s.rows.bytes(), Durable: s.log != nil,
	}
	if info.Optimizer != nil {
		info.InitialLR, info.Optimizer.LR = info.Optimizer.LR, s.LR
	}
	if s.Gate != nil {
		for i := range s.Gate.Workers {
			info.Workers = append(info.Workers, s.Gate.Workers[i].WorkerReport)
		}
	}
	return info
}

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
		if len(call.Data) != len(call.IDs)*spec.StateBytes() || call.Step < 0 {
			return fault.Invalidf("%d bytes at step %d are not %d rows of table %q", len(call.Data), call.Step, len(call.IDs), s.Name)
		}
		return nil
	case VerbPush:
		rows := blocks.Tensor{DType: spec.DType, Shape: []int{len(call.Data) / spec.DType.Size()}, Data: call.Data}
		return spec.Check(&Push{
			Table: s.Name, Op: call.Op, IDs: blocks.IDs{Ints: call.IDs}, Rows: rows,
			Worker: call.Worker, Step: call.Step, Client: call.Client, Seq: call.Seq,
		})
	default:
		return fault.Invalidf("unknown verb %.40q", call.Verb)
	}
}

// write logs a call, applies it, and returns once it is on disk.
func (s *shard) write(call *Call) (Receipt, error) {
	if err := s.check(call); err != nil {
		return Receipt{}, err
	}
	var log *journal.Journal
	receipt, err := func() (Receipt, error) {
		s.writing.Lock()
		defer s.writing.Unlock()
		defer func() { log = s.log }()
		return s.writeInTurn(call)
	}()
	if err != nil {
		return Receipt{}, err
	}
	return receipt, s.sync(log) // a repeat waits too: its first copy may still be on the way to disk
}

func (s *shard) writeInTurn(call *Call) (Receipt, error) {
	if s.ended != nil {
		return Receipt{}, s.ended
	}
	if err := s.repairLog(); err != nil {
		return Receipt{}, err
	}
	receipt, err := s.judge(call)
	if err != nil || receipt.Repeated || !receipt.Accepted && call.Op != Gradient {
		return receipt, err
	}
	if !receipt.Accepted { // only its lateness is kept
		call = &Call{Verb: VerbPush, Op: Gradient, Worker: call.Worker, Step: call.Step}
	}
	var absent int
	s.slots, absent = s.rows.locate(s.slots[:0], call.IDs)
	if growth := int64(absent-len(s.rows.free)) * int64(s.rows.stride+indexBytes); growth > 0 && call.Op != Delete {
		if s.rows.count()+absent > maxRows {
			return Receipt{}, fault.New(fault.Limit, "table %q cannot have more than %d rows on one part; use more parts", s.Name, maxRows)
		}
		if err := s.store.reserve(s.Name, growth); err != nil {
			return Receipt{}, err
		}
		defer s.store.bytes.Add(-growth) // apply counts what was really taken
	}
	now := time.Now().UnixNano()
	if err := s.append(call, now); err != nil {
		return Receipt{}, err
	}
	s.apply(call, now)
	s.compactIfDue()
	receipt.Step = s.Step
	return receipt, nil
}

// judge says what would become of a call.
func (s *shard) judge(call *Call) (Receipt, error) {
	receipt := Receipt{Accepted: true, Step: s.Step}
	if call.Verb != VerbPush {
		return receipt, nil
	}
	var err error
	if s.Gate == nil || call.Op != Gradient { // worker and step are enough to know a gradient again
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
		op, s.Step = Assign, max(s.Step, call.Step)
		s.update(ids, call.Data, s.rows.stride, Assign, nil)
	case s.Gate != nil && op != Assign:
		ids = nil
		if gradients := s.Gate.admit(call, s.Step, now, s.Spec.Sync.Backup); gradients != nil {
			op, ids = Gradient, s.descend(gradients...)
		}
	case op == Gradient:
		ids = s.descend(gradient{ids, call.Data})
	case op == Delete:
		for _, id := range ids {
			s.rows.remove(id)
		}
	default:
		s.update(ids, call.Data, size, op, adder(s.Spec.DType))
	}
	s.Version++
	if call.Verb == VerbPush && (s.Gate == nil || call.Op != Gradient) {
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
	s.update(g.ids, g.data, s.Spec.RowBytes(), Gradient, optimizer.updater(s.Spec.DType, s.Step))
	return g.ids
}

// update assigns each size bytes of data to its row, or else combines the two.
func (s *shard) update(ids []int64, data []byte, size int, op Op, combine func(row, given []byte)) {
	initial := s.initial()
	for i, slot := range s.slots {
		if slot >= 0 {
			continue
		}
		var fresh bool
		if s.slots[i], fresh = s.rows.claim(ids[i]); fresh {
			row := s.rows.at(s.slots[i])
			if clear(row[size:]); op != Assign {
				initial(ids[i], row[:size])
			}
		}
	}
	if op == Assign {
		moves := rowMoves{to: s.rows.rows.Bytes, from: data, size: size}
		for i, slot := range s.slots {
			moves.add(slot*(s.rows.stride/size), i)
		}
		moves.flush()
		return
	}
	for i, slot := range s.slots {
		if ahead := i + 4; ahead < len(s.slots) {
			memory.PrefetchStart(s.rows.at(s.slots[ahead]))
		}
		combine(s.rows.at(slot), data[i*size:][:size])
	}
}

func (s *shard) initial() func(id int64, row []byte) {
	if s.base != nil {
		return s.base
	}
	return s.Spec.Init.filler(s.Spec.DType)
}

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
		s.read(call.IDs, reply)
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

func (s *shard) read(ids []int64, reply *Reply) {
	size, initial := s.Spec.RowBytes(), s.initial()
	if reply.Accepted, reply.RowBytes = true, size; reply.Places == nil {
		reply.Data = memory.Resize(reply.Data, len(ids)*size)
	}
	moves, perSlot := rowMoves{to: reply.Data, from: s.rows.rows.Bytes, size: size}, s.rows.stride/size
	var buffer [lookupChunk]int
	for first := 0; first < len(ids); first += len(buffer) {
		slots, _ := s.rows.locate(buffer[:0], ids[first:min(len(ids), first+len(buffer))])
		for i, slot := range slots {
			place := first + i
			if reply.Places != nil {
				place = int(reply.Places[place])
			}
			if slot >= 0 {
				moves.add(place, slot*perSlot)
			} else {
				initial(ids[first+i], reply.Data[place*size:][:size])
			}
		}
	}
	moves.flush()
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

// end makes every later call, and every waiting one, fail with reason.
func (s *shard) end(reason error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store.bytes.Add(-s.rows.bytes())
	s.ended = reason
	s.rows.clear()
	close(s.changed)
	if s.log == nil {
		return nil
	}
	return s.log.Close()
}
