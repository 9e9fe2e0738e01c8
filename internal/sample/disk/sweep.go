package disk

import (
	"math"
	"slices"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
)

// piece is the rows that one ticket has in one chunk.
type piece struct {
	ticket    *ticket
	attempt   int
	low, high int      // in its list
	reader    *reading // if nil, they go to its blocks
	ahead     int      // the rows that lie before them there
}

// use runs a function on the ticket's memory, unless the ticket has left the sweep.
func (p *piece) use(run func(*ticket)) {
	p.ticket.guard.RLock()
	defer p.ticket.guard.RUnlock()
	if p.ticket.attempt == p.attempt {
		run(p.ticket)
	}
}

// sweeper reads one chunk after another, for all tickets at once.
type sweeper struct {
	*File
	chunk  int
	pieces []piece
	spans  []rowSpan // by seekBytes of the chunk: the rows wanted there
	batch  rowBatch
}

type rowSpan struct{ first, end uint32 }

func (f *File) addSweeper() {
	if !f.tier.closed.Load() {
		f.sweeping++
		f.tier.goroutines.Go((&sweeper{File: f}).run)
	}
}

func (s *sweeper) run() {
	t := s.tier
	for {
		buffer := <-t.buffers
		t.mu.Lock()
		more := !t.closed.Load() && s.plan()
		if !more {
			s.sweeping--
		} else if s.sweeping < sweepers {
			s.addSweeper()
		}
		t.mu.Unlock()
		if !more {
			t.buffers <- buffer
			return
		}
		var read int
		err := fault.Reading(func() (err error) {
			read, err = s.collect(buffer)
			return err
		})
		t.buffers <- buffer
		s.land(read, err)
	}
}

// plan takes on the next chunk in which a ticket has rows. It returns false if there is none, or
// no memory for them.
func (s *sweeper) plan() bool {
	for s.pieces = s.pieces[:0]; len(s.pieces) == 0; s.next = (s.next + 1) % s.chunks {
		if !s.admitWaiting() || !s.makeRoom() {
			return false
		}
		s.chunk = s.next
		for _, k := range s.tickets {
			if rows := k.rowsAt(s.chunk); rows > 0 {
				s.pieces = append(s.pieces, k.takeOn(rows))
			}
		}
		s.earnCredit()
	}
	return true
}

func (k *ticket) isCollecting() bool { return k.joined && k.unplanned() > 0 && k.err == nil }

// rowsAt returns how many of the rows that a ticket needs next lie in a chunk.
func (k *ticket) rowsAt(chunk int) int {
	if !k.isCollecting() || k.rowAfter(k.planned) < k.list.starts[chunk] {
		return 0
	}
	return max(0, min(k.list.starts[chunk+1]-k.rowAfter(k.planned), k.unplanned()))
}

func (k *ticket) takeOn(rows int) piece {
	low := k.rowAfter(k.planned)
	p := piece{ticket: k, attempt: k.attempt, low: low, high: low + rows, reader: k.reader, ahead: k.ahead}
	k.planned, k.landing = k.planned+rows, k.landing+rows
	if k.reader == nil {
		k.ahead, k.parking = k.ahead+rows, k.parking+rows
		for ; k.dropped+k.held < k.blocksFor(k.ahead); k.held++ {
			*k.block(k.dropped + k.held) = k.file.tier.takeBlock()
		}
	}
	return p
}

// awaited returns the weight of the tickets that readers wait for.
func (f *File) awaited() (weight int64) {
	for _, k := range f.tickets {
		if k.reader != nil && k.isCollecting() {
			weight += k.weight()
		}
	}
	return weight
}

// earnCredit sets the pace at which tickets join. If a weight w joins evenly over a turn, and readers
// have claimed the oldest d of it, the rest hold (w-d)²/2w bytes. That is solved for w.
func (f *File) earnCredit() {
	room := 0.95 * float64(f.tier.room) * float64(f.weight) / float64(max(1, f.tier.weight))
	awaited := float64(f.awaited())
	perTurn := awaited + room + math.Sqrt(room*(room+2*awaited))
	f.credit = min(f.credit+perTurn/float64(f.chunks), float64(f.weight)/float64(len(f.tickets)))
}

// admitWaiting lets a ticket join if it is time, that of the stream which holds least. It returns
// whether the sweep has anything to collect.
func (f *File) admitWaiting() (busy bool) {
	if busy = slices.ContainsFunc(f.tickets, (*ticket).isCollecting); busy && f.credit < 0 || !busy && f.tier.freeBlocks() == 0 {
		return busy
	}
	var next *ticket
	for _, k := range f.tickets {
		if !k.joined && (next == nil || k.stream != next.stream && f.tier.heldBy(k.stream) < f.tier.heldBy(next.stream)) {
			next = k
		}
	}
	if next != nil {
		f.admit(next)
	}
	return busy || next != nil
}

func (t *Tier) heldBy(stream uint64) (blocks int) {
	for _, f := range t.files {
		for _, k := range f.tickets {
			if k.stream == stream {
				blocks += k.held
			}
		}
	}
	return blocks
}

// makeRoom reports whether there are blocks for the next chunk. If not, the sweep stops until some
// are freed, unless a reader waits for it. Then another ticket gives up the rows that it got
// first, and collects them again at the end of its turn.
func (f *File) makeRoom() bool {
	for {
		needed, awaited := 0, false
		for _, k := range f.tickets {
			if k.reader == nil {
				needed += k.blocksFor(k.ahead+k.rowsAt(f.next)) - k.dropped - k.held
			} else if k.isCollecting() {
				awaited = true
			}
		}
		if needed <= f.tier.freeBlocks() {
			return true
		}
		if !awaited || f.tier.draining > 0 {
			return false
		}
		victim := f.tier.leastUrgent()
		if victim.file.credit = min(victim.file.credit, -1); victim.held > 1 {
			victim.dropBlock()
		} else {
			victim.leave()
			victim.file.credit -= float64(victim.weight()) / 2
		}
	}
}

// leastUrgent returns the last unclaimed ticket in a sweep of the stream that holds most.
func (t *Tier) leastUrgent() (last *ticket) {
	for _, f := range t.files {
		for _, k := range f.tickets {
			if !k.joined || k.reader != nil {
				continue
			}
			if last == nil || k.stream == last.stream && k.step >= last.step || k.stream != last.stream && t.heldBy(k.stream) > t.heldBy(last.stream) {
				last = k
			}
		}
	}
	return last
}

// collect reads the stretches of the chunk in which its pieces have rows, and copies those out.
func (s *sweeper) collect(buffer []byte) (read int, err error) {
	s.findSpans()
	base := uint64(s.chunk) * s.chunkRows
	start := int64(base) * int64(s.rowBytes)
	for i := 0; i < len(s.spans); {
		run := s.spans[i]
		for i++; run.end > 0 && i < len(s.spans) && s.spans[i].end > 0; i++ {
			run.end = s.spans[i].end
		}
		if run.end > 0 {
			page := (int(start%pageBytes) + int(run.first)*s.rowBytes) &^ (pageBytes - 1)
			_, n, err := s.readSpan(buffer[page:], base+uint64(run.first), base+uint64(run.end))
			if read += n; err != nil {
				return read, err
			}
		}
	}
	rows := buffer[start%pageBytes:]
	for i := range s.pieces {
		s.pieces[i].use(func(*ticket) { s.deliver(&s.pieces[i], rows) })
	}
	return read, nil
}

func (s *sweeper) findSpans() {
	spanRows := uint32(max(1, seekBytes/s.rowBytes))
	s.spans = rawslice.Resize(s.spans, int(uint32(s.chunkRows)/spanRows)+1)
	for i := range s.spans {
		s.spans[i] = rowSpan{first: math.MaxUint32}
	}
	want := func(offset uint32) {
		span := &s.spans[offset/spanRows]
		span.first, span.end = min(span.first, offset), max(span.end, offset+1)
	}
	for i := range s.pieces {
		p := &s.pieces[i]
		p.use(func(k *ticket) {
			if p.reader == hotReader {
				s.hot.each(uint64(s.chunk)*s.chunkRows, p.high-p.low, want)
				return
			}
			for _, row := range k.list.rows[p.low:p.high] {
				want(row.offset)
			}
		})
	}
}

func (s *sweeper) deliver(p *piece, chunk []byte) {
	size := s.rowBytes
	if p.reader == hotReader {
		to := s.hot.data[p.low*size:]
		s.hot.each(uint64(s.chunk)*s.chunkRows, p.high-p.low, func(offset uint32) { to = to[copy(to[:size], chunk[int(offset)*size:]):] })
		return
	}
	rows := p.ticket.list.rows[p.low:p.high]
	if p.reader != nil {
		s.batch.clear()
		for _, row := range rows {
			s.batch.add(p.reader.positions[row.place], uint64(row.offset))
		}
		p.reader.move(s.batch.positions, chunk, s.batch.indexes)
		return
	}
	k, perBlock := p.ticket, s.blockRows
	for at := p.ahead; len(rows) > 0; {
		some := rows[:min(len(rows), perBlock-at%perBlock)]
		if at/perBlock >= k.dropped {
			to := (*k.block(at / perBlock))[at%perBlock*size:]
			for i, row := range some {
				copy(to[i*size:][:size], chunk[int(row.offset)*size:])
			}
		}
		rows, at = rows[len(some):], at+len(some)
	}
}

// land records that the pieces have arrived, or that they never will.
func (s *sweeper) land(read int, err error) {
	s.tier.mu.Lock()
	defer s.tier.mu.Unlock()
	for _, p := range s.pieces {
		k := p.ticket
		if k.attempt != p.attempt || k.err != nil {
			continue
		}
		k.landing, k.bytes = k.landing-(p.high-p.low), k.bytes+int64(read/len(s.pieces))
		if p.reader == nil {
			k.parking -= p.high - p.low
		}
		if err != nil {
			k.err = err
		}
		k.signal()
		switch {
		case k.reader == hotReader && happened(k.complete):
			s.hot.loaded.Store(err == nil)
			s.remove(k)
		case k.reader == nil && err != nil:
			s.remove(k) // its reader will try for itself
		}
	}
	clear(s.pieces)
}
