package multilevel

const (
	// A round ends after this many moves without a new best, plus one per patienceNodes nodes.
	patience, patienceNodes = 60, 200
	// wakeCount is how many nodes that waited for a part's room one move lets try again.
	wakeCount = 3
)

// refine balances the cut and then shrinks it.
func (s *state) refine() {
	s.rebalance()
	for range s.searches {
		before := s.score
		s.search()
		if s.excess == before.excess && before.crossing-s.crossing <= before.crossing/2000 {
			break
		}
	}
	s.journal = s.journal[:0]
}

// overshoot searches under a looser goal and then restores the balance, which finds exchanges
// that no single move within the bounds can start. It keeps the outcome only if it is better.
func (s *state) overshoot(loose *goal) (improved bool) {
	before, strict := s.score, s.goal
	s.aim(loose)
	s.search()
	s.aim(strict)
	s.rebalance()
	s.search()
	if !s.beats(before) {
		s.rewind(0)
	}
	s.journal = s.journal[:0]
	return before.crossing-s.crossing > before.crossing/500
}

// search is one round of Fiduccia and Mattheyses: it makes the best move that the balance allows,
// losing ones too and each node's once, and then returns to the best cut on the way.
func (s *state) search() {
	if s.ctx.Err() != nil {
		return
	}
	for _, node := range shuffled(s.size(), &s.random) {
		s.offer(node)
	}
	// Nodes whose best move the balance forbade: waiting[2p] for part p to shrink, [2p+1] to grow.
	waiting := make([][]uint32, 2*len(s.held))
	best, bestAt := s.score, len(s.journal)
	for !s.queue.empty() && len(s.journal)-bestAt < patience+s.size()/patienceNodes {
		node := s.queue.pop()
		from := s.parts[node]
		to, gain, obstacle := s.bestMove(node)
		if obstacle >= 0 {
			waiting[obstacle] = append(waiting[obstacle], node)
		}
		if to == from {
			continue
		}
		if s.queue.outranks(float32(gain)) {
			s.queue.set(node, float32(gain))
			continue
		}
		s.move(node, to)
		s.locked[node] = true
		if !best.beats(s.score) {
			best, bestAt = s.score, len(s.journal)
		}
		ends, _ := s.edges(node)
		for _, end := range ends {
			if s.parts[end] != to { // the others' gains fell, which is seen when they are popped
				s.offer(end)
			}
		}
		for _, freed := range [...]int{2 * int(from), 2*int(to) + 1} {
			woken := min(wakeCount, len(waiting[freed]))
			for _, node := range waiting[freed][:woken] {
				s.offer(node)
			}
			waiting[freed] = waiting[freed][woken:]
		}
	}
	s.rewind(bestAt)
	s.queue.clear()
	clear(s.locked)
}

// offer queues a node on the border by the gain of its best move, whatever the balance.
func (s *state) offer(node uint32) {
	if s.locked[node] {
		return
	}
	var inside, outside uint32
	own := s.parts[node]
	for _, t := range s.tiesOf(node) {
		if t.part == own {
			inside = t.weight
		} else {
			outside = max(outside, t.weight)
		}
	}
	if outside > 0 {
		s.queue.set(node, float32(int64(outside)-int64(inside)))
	}
}

// bestMove returns the neighbouring part that gains most without harm to the balance, or the
// node's own. If a better move is forbidden, obstacle is the list to wait in, and else -1.
func (s *state) bestMove(node uint32) (to uint16, gain int64, obstacle int) {
	from, load := s.parts[node], s.Loads[node]
	leaving := s.strain(from, Load{}.minus(load))
	var inside, allowed, forbidden uint32
	to, obstacle = from, -1
	for _, t := range s.tiesOf(node) {
		switch {
		case t.part == from:
			inside = t.weight
		case t.weight < allowed || t.weight == allowed && s.held[t.part][0] >= s.held[to][0]:
		case leaving+s.strain(t.part, load) <= 0:
			to, allowed = t.part, t.weight
		case t.weight > forbidden:
			forbidden, obstacle = t.weight, 2*int(t.part)
		}
	}
	if forbidden <= allowed {
		obstacle = -1
	} else if leaving > 0 {
		obstacle = 2*int(from) + 1
	}
	return to, int64(allowed) - int64(inside), obstacle
}
