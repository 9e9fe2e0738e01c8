package source

import (
	"context"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/sampler"
)

// router is the picker of one request. It splits each hop's asks by owner, has every owner draw
// at once, and puts the answers back in the order asked.
type router struct {
	source  *Source
	task    *workers.Task
	parts   []partAsks // by part
	owners  [][]uint16 // by ask: the part of each node
	indexes []uint32   // scratch

	pairs                 sampler.Pairs
	seedTimes, pairLabels blocks.Tensor
}

// partAsks is what one part is asked, with an entry per ask of the hop.
type partAsks struct {
	asks    []draw.Ask
	answers []draw.Answer
	nodes   int
	// For a remote part: what was sent, which for a layer that cannot travel asks for whole lists.
	sent    []draw.Ask
	fetched []draw.Fetched
	next    int // the node that the merge takes next
}

func (s *Source) newRouter(task *workers.Task) *router {
	r := s.routers.Get().(*router)
	r.source, r.task = s, task
	return r
}

func (r *router) recycle() {
	pool := &r.source.routers
	r.source, r.task, r.pairs = nil, nil, sampler.Pairs{}
	pool.Put(r)
}

func (r *router) Pick(ctx context.Context, asks []draw.Ask, answers []draw.Answer) error {
	s := r.source
	if len(r.parts) == 1 && s.graph.HoldsLists(0) {
		return s.drawPart(ctx, 0, asks, answers, s.Limits().Edges)
	}
	r.split(asks, r.locate)
	if err := s.atOnce(ctx, r.task, r); err != nil {
		return err
	}
	for i := range asks {
		if err := r.drawFromLists(ctx, i); err != nil {
			return err
		}
		if err := r.merge(i, &asks[i], &answers[i]); err != nil {
			return err
		}
	}
	return nil
}

func (s *Source) drawPart(ctx context.Context, part int, asks []draw.Ask, answers []draw.Answer, most int) error {
	drawn := 0
	for i := range asks {
		ask := &asks[i]
		allowed := ask.MaxEdges
		ask.MaxEdges = min(allowed, most) - drawn
		err := s.expander.Draw(ctx, part, ask, &answers[i])
		if ask.MaxEdges = allowed; err != nil {
			return err
		}
		drawn += len(answers[i].Rows)
	}
	return nil
}

func (r *router) locate(ask *draw.Ask, owners []uint16) {
	nodes, _ := r.source.graph.EdgeTypes[ask.EdgeType].Ends(ask.Direction)
	r.indexes = rawslice.Resize(r.indexes, len(owners))
	nodes.LocateAll(ask.Rows, owners, r.indexes)
}

func (r *router) split(asks []draw.Ask, locate func(ask *draw.Ask, owners []uint16)) {
	for part := range r.parts {
		asked := &r.parts[part]
		asked.asks, asked.answers, asked.nodes = rawslice.Extend(asked.asks, len(asks)), rawslice.Extend(asked.answers, len(asks)), 0
		asked.sent = asked.sent[:0]
		for i, ask := range asks {
			own := &asked.asks[i]
			ask.Rows, ask.Contexts, ask.Times, ask.Only = own.Rows[:0], own.Contexts[:0], own.Times[:0], own.Only[:0]
			*own = ask
		}
	}
	r.owners = rawslice.Extend(r.owners, len(asks))
	for i := range asks {
		ask := &asks[i]
		owners := rawslice.Resize(r.owners[i], len(ask.Rows))
		locate(ask, owners)
		for low, high := 0, 0; low < len(owners); low = high {
			high = endOfRun(owners, low)
			own := &r.parts[owners[low]].asks[i]
			own.Rows = append(own.Rows, ask.Rows[low:high]...)
			if len(ask.Contexts) > 0 {
				own.Contexts = append(own.Contexts, ask.Contexts[low:high]...)
			}
			if len(ask.Times) > 0 {
				own.Times = append(own.Times, ask.Times[low:high]...)
			}
			if len(ask.Only) > 0 {
				own.Only = append(own.Only, ask.Only[low:high]...)
			}
		}
		for part := range r.parts {
			r.parts[part].nodes += len(r.parts[part].asks[i].Rows)
		}
		r.owners[i] = owners
	}
}

// endOfRun returns where the owner at start gives way to another. After a good cut, runs are long.
func endOfRun(owners []uint16, start int) int {
	end := start + 1
	for end < len(owners) && owners[end] == owners[start] {
		end++
	}
	return end
}

func (r *router) share(part int) (some, atHand bool) {
	return r.parts[part].nodes > 0, r.source.graph.HoldsLists(part)
}

func (r *router) doHere(ctx context.Context, part int) error {
	return r.source.drawPart(ctx, part, r.parts[part].asks, r.parts[part].answers, r.source.Limits().Edges)
}

func (r *router) doThere(ctx context.Context, part int) error {
	asked := &r.parts[part]
	asked.fetched = rawslice.Extend(asked.fetched, len(asked.asks))
	var custom *draw.Custom
	for i, ask := range asked.asks {
		if ask.Custom != nil {
			custom = ask.Custom
			ask.Rule, ask.Contexts, ask.EdgeIDs, ask.EdgeTimes, ask.Columns = ask.Whole(), nil, true, false, true
			asked.fetched[i].Indexes = dropRepeats(&ask)
		}
		asked.sent = append(asked.sent, ask)
	}
	if err := r.source.role.Remote.Pick(ctx, r.task, part, asked.sent, asked.answers); err != nil {
		if fault.CodeOf(err) == fault.Limit && fault.BoundOf(err).Setting == "" { // no setting of the peer's, but the ask's MaxEdges
			err = fault.Exceeded("edges", int64(r.source.Limits().Edges))
		}
		return explainCustom(custom, err)
	}
	for i := range asked.sent {
		answer := &asked.answers[i]
		if err := r.source.expander.CheckAnswer(&asked.sent[i], answer); err != nil {
			return fault.New(fault.Mismatch, "the server of part %d: %w", part, err)
		}
		size := 4*len(answer.Offsets) + 4*len(answer.Rows) + 8*len(answer.EdgeIDs) + 8*len(answer.Times)
		for _, column := range answer.Columns {
			size += len(column.Data)
		}
		r.source.remoteBytes.Add(int64(size))
	}
	return nil
}

func (r *router) merge(i int, ask *draw.Ask, answer *draw.Answer) error {
	total := 0
	for part := range r.parts {
		if asked := &r.parts[part]; asked.nodes > 0 {
			asked.next, total = 0, total+len(asked.answers[i].Rows)
		}
	}
	if total > ask.MaxEdges {
		return fault.Exceeded("edges", int64(r.source.Limits().Edges))
	}
	answer.Offsets, answer.Rows, answer.EdgeIDs = rawslice.Resize(answer.Offsets, len(ask.Rows)+1), rawslice.Resize(answer.Rows, total), answer.EdgeIDs[:0]
	if ask.EdgeIDs {
		answer.EdgeIDs = rawslice.Resize(answer.EdgeIDs, total)
	}
	filled, timed := int32(0), ask.Timed()
	answer.Times = answer.Times[:0]
	for at, owners := 0, r.owners[i]; at < len(owners); {
		asked, nodes := &r.parts[owners[at]], endOfRun(owners, at)-at
		from := &asked.answers[i]
		low, high := from.Offsets[asked.next], from.Offsets[asked.next+nodes]
		copy(answer.Rows[filled:], from.Rows[low:high])
		if ask.EdgeIDs {
			copy(answer.EdgeIDs[filled:], from.EdgeIDs[low:high])
		}
		if timed {
			answer.Times = append(answer.Times, from.Times[low:high]...)
		}
		offsets := answer.Offsets[at:][:nodes]
		for node, offset := range from.Offsets[asked.next:][:nodes] {
			offsets[node] = offset - low + filled
		}
		at, asked.next, filled = at+nodes, asked.next+nodes, filled+high-low
	}
	answer.Offsets[len(ask.Rows)] = filled
	return nil
}

// Detach runs work in the background, which Close cancels and waits for.
func (r *router) Detach(work func(context.Context, draw.Picker) error, done func(error)) {
	const most = 4
	s := r.source
	if s.detached.Add(1) > most {
		s.detached.Add(-1)
		done(fault.New(fault.Overloaded, "%d cuts into clusters or normalizations are being computed already; try again later", most))
		return
	}
	s.inBackground(func() {
		err := s.reading(func() error {
			own := s.newRouter(nil)
			defer own.recycle()
			return work(s.life, own.picker())
		})
		s.detached.Add(-1)
		done(err)
	})
}

func (r *router) Await(ctx context.Context, event <-chan struct{}) {
	_ = r.task.Away(func() error {
		select {
		case <-event:
		case <-ctx.Done():
		}
		return nil
	})
}
