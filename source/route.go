package source

import (
	"context"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/sample/picking"
	"example.com/hopfeed/sampler"
)

// router is the picker of one request. It splits each hop's asks by owner, has every owner draw
// at once, and puts the answers back in the order asked.
type router struct {
	source  *Source
	task    *workers.Task
	shares  []askShare // by part
	owners  [][]uint16 // by ask: the part of each node
	indexes []uint32   // scratch

	job                   sampler.Job
	pairs                 sampler.Pairs
	pairTimes, pairLabels blocks.Tensor
}

// askShare is what one part is asked, with an entry per ask of the hop.
type askShare struct {
	asks    []picking.Ask
	answers []picking.Answer
	nodes   int
	// For a remote part: what was sent, which for a layer that cannot travel asks for whole lists.
	sent  []picking.Ask
	lists picking.Answer
	next  int // the node that the merge takes next
}

func (r *router) recycle() {
	r.task, r.job, r.pairs = nil, sampler.Job{}, sampler.Pairs{}
	r.source.routers.Put(r)
}

func (r *router) Pick(ctx context.Context, asks []picking.Ask, answers []picking.Answer) error {
	s := r.source
	if len(r.shares) == 1 && s.graph.HoldsLists(0) {
		return s.drawPart(ctx, 0, asks, answers, s.Limits().Edges)
	}
	r.split(asks)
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

func (s *Source) drawPart(ctx context.Context, part int, asks []picking.Ask, answers []picking.Answer, most int) error {
	drawn := 0
	for i := range asks {
		ask := &asks[i]
		allowed := ask.MaxEdges
		ask.MaxEdges = min(allowed, most) - drawn
		err := s.engine.Draw(ctx, part, ask, &answers[i])
		if ask.MaxEdges = allowed; err != nil {
			return err
		}
		drawn += len(answers[i].Rows)
	}
	return nil
}

func (r *router) split(asks []picking.Ask) {
	for part := range r.shares {
		share := &r.shares[part]
		share.asks, share.answers, share.nodes = rawslice.Extend(share.asks, len(asks)), rawslice.Extend(share.answers, len(asks)), 0
		share.sent = share.sent[:0]
		for i, ask := range asks {
			own := &share.asks[i]
			ask.Rows, ask.Contexts, ask.Times, ask.Only = own.Rows[:0], own.Contexts[:0], own.Times[:0], own.Only[:0]
			*own = ask
		}
	}
	r.owners = rawslice.Extend(r.owners, len(asks))
	for i := range asks {
		ask := &asks[i]
		nodes, _ := r.source.graph.EdgeTypes[ask.EdgeType].Ends(ask.Direction)
		owners := rawslice.Resize(r.owners[i], len(ask.Rows))
		r.indexes = rawslice.Resize(r.indexes, len(owners))
		nodes.LocateAll(ask.Rows, owners, r.indexes)
		for low, high := 0, 0; low < len(owners); low = high {
			high = endOfRun(owners, low)
			own := &r.shares[owners[low]].asks[i]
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
		for part := range r.shares {
			r.shares[part].nodes += len(r.shares[part].asks[i].Rows)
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
	return r.shares[part].nodes > 0, r.source.graph.HoldsLists(part)
}

func (r *router) doHere(ctx context.Context, part int) error {
	return r.source.drawPart(ctx, part, r.shares[part].asks, r.shares[part].answers, r.source.Limits().Edges)
}

// travels reports whether an ask's layer can run on its nodes' owner.
func travels(ask *picking.Ask) bool {
	_, builtInOrNamed := ask.Layer.(sampler.Fanout)
	return builtInOrNamed
}

func (r *router) doThere(ctx context.Context, part int) error {
	share := &r.shares[part]
	for _, ask := range share.asks {
		if !travels(&ask) {
			ask.Layer, ask.Contexts, ask.EdgeIDs, ask.Columns = sampler.Full(), nil, true, true
		}
		share.sent = append(share.sent, ask)
	}
	if err := r.source.role.Remote.Pick(ctx, r.task, part, share.sent, share.answers); fault.CodeOf(err) == fault.Limit && fault.BoundOf(err).Setting == "" {
		return fault.Exceeded("edges", int64(r.source.Limits().Edges)) // no setting of the peer's, but the ask's MaxEdges
	} else if err != nil {
		return err
	}
	for i := range share.sent {
		answer := &share.answers[i]
		if err := r.source.engine.CheckAnswer(&share.sent[i], answer); err != nil {
			return fault.New(fault.Mismatch, "the server of part %d: %w", part, err)
		}
		size := 4*len(answer.Offsets) + 4*len(answer.Rows) + 8*len(answer.EdgeIDs)
		for _, column := range answer.Columns {
			size += len(column.Data)
		}
		r.source.remoteBytes.Add(int64(size))
	}
	return nil
}

// drawFromLists runs the layer of one ask here, where whole lists were fetched for it.
func (r *router) drawFromLists(ctx context.Context, ask int) error {
	for part := range r.shares {
		share := &r.shares[part]
		if len(share.sent) == 0 || travels(&share.asks[ask]) {
			continue
		}
		share.lists, share.answers[ask] = share.answers[ask], share.lists
		if err := r.source.engine.DrawFrom(ctx, &share.lists, &share.asks[ask], &share.answers[ask]); err != nil {
			return err
		}
	}
	return nil
}

func (r *router) merge(i int, ask *picking.Ask, answer *picking.Answer) error {
	total := 0
	for part := range r.shares {
		if share := &r.shares[part]; share.nodes > 0 {
			share.next, total = 0, total+len(share.answers[i].Rows)
		}
	}
	if total > ask.MaxEdges {
		return fault.Exceeded("edges", int64(r.source.Limits().Edges))
	}
	answer.Offsets, answer.Rows, answer.EdgeIDs = rawslice.Resize(answer.Offsets, len(ask.Rows)+1), rawslice.Resize(answer.Rows, total), answer.EdgeIDs[:0]
	if ask.EdgeIDs {
		answer.EdgeIDs = rawslice.Resize(answer.EdgeIDs, total)
	}
	filled := int32(0)
	for at, owners := 0, r.owners[i]; at < len(owners); {
		share, nodes := &r.shares[owners[at]], endOfRun(owners, at)-at
		from := &share.answers[i]
		low, high := from.Offsets[share.next], from.Offsets[share.next+nodes]
		copy(answer.Rows[filled:], from.Rows[low:high])
		if ask.EdgeIDs {
			copy(answer.EdgeIDs[filled:], from.EdgeIDs[low:high])
		}
		offsets := answer.Offsets[at:][:nodes]
		for node, offset := range from.Offsets[share.next:][:nodes] {
			offsets[node] = offset - low + filled
		}
		at, share.next, filled = at+nodes, share.next+nodes, filled+high-low
	}
	answer.Offsets[len(ask.Rows)] = filled
	return nil
}
