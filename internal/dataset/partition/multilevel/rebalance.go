package multilevel

import "slices"

const (
	rebalanceRounds = 12
	// fewParts is the most parts that are all tried as a node's target.
	fewParts = 16
)

// rebalance moves nodes until every part is within its bounds or no move helps, first those that
// cost the fewest edges for the excess that they remove.
func (s *state) rebalance() {
	for round := 0; round < rebalanceRounds && s.excess > 0 && s.ctx.Err() == nil; round++ {
		before, targets := s.excess, s.roomyParts()
		offer := func(node uint32) {
			if to, merit := s.bestRelief(node, targets); to != s.parts[node] {
				s.queue.set(node, merit)
			}
		}
		for _, node := range shuffled(s.size(), &s.random) {
			offer(node)
		}
		for s.excess > 0 && !s.queue.empty() {
			node := s.queue.pop()
			to, merit := s.bestRelief(node, targets)
			if to == s.parts[node] {
				continue
			}
			if s.queue.outranks(merit) {
				s.queue.set(node, merit)
				continue
			}
			s.move(node, to)
			if len(s.held) > fewParts {
				targets = s.roomyParts()
			}
			ends, _ := s.edges(node)
			for _, end := range ends {
				if s.parts[end] != to {
					offer(end)
				}
			}
		}
		s.queue.clear()
		if s.excess == before {
			return
		}
	}
}

// roomyParts returns the parts to try for a node that has no edge to them: all if they are few,
// and else the emptiest in each quantity and in all together.
func (s *state) roomyParts() []uint16 {
	var parts []uint16
	if len(s.held) <= fewParts {
		for part := range s.held {
			parts = append(parts, uint16(part))
		}
		return parts
	}
	var most [len(Load{}) + 1]int64
	parts = make([]uint16, len(most))
	for part, load := range s.held {
		room := s.goal.high[part].minus(load)
		var all int64
		for q := range room {
			all += room[q] * s.goal.unit[q]
		}
		for i, amount := range [...]int64{room[0], room[1], room[2], all} {
			if amount > most[i] {
				most[i], parts[i] = amount, uint16(part)
			}
		}
	}
	return slices.Compact(parts)
}

// bestRelief returns the move that lessens the excess at the best price, or the node's own part.
func (s *state) bestRelief(node uint32, targets []uint16) (to uint16, merit float32) {
	from, load := s.parts[node], s.Loads[node]
	leaving, inside := s.strain(from, Load{}.minus(load)), s.tieTo(node, from)
	to = from
	consider := func(part uint16, weight uint32) {
		if part == from {
			return
		}
		relief := -leaving - s.strain(part, load)
		if relief <= 0 {
			return
		}
		// The half makes the larger relief win among moves that cost nothing.
		price := (float32(int64(weight)-inside) - 0.5) / float32(relief)
		if to == from || price > merit {
			to, merit = part, price
		}
	}
	for _, t := range s.tiesOf(node) {
		consider(t.part, t.weight)
	}
	for _, part := range targets {
		consider(part, 0)
	}
	return to, merit
}
