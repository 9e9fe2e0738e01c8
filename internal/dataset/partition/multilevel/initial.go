package multilevel

// firstCut cuts the coarsest level: in two directly, and else by halving it again and again.
func (a *attempt) firstCut(l *level, portions []int64, slack int64) []uint16 {
	if len(portions) == 1 || l.size() == 0 {
		return make([]uint16, l.size())
	}
	if len(portions) == 2 {
		return a.bisect(l, newGoal(l.total(), portions, slack))
	}
	sides := [2][]int64{portions[:len(portions)/2], portions[len(portions)/2:]}
	halves := make([]int64, 2)
	for side := range sides {
		for _, portion := range sides[side] {
			halves[side] += portion
		}
	}
	sideOf := a.cycle(l, halves, slack*2/3, nil, nil).parts
	parts, members := make([]uint16, l.size()), make([]uint32, l.size())
	for side := range sides {
		count := 0
		for node := range members {
			members[node] = dropped
			if int(sideOf[node]) == side {
				members[node] = uint32(count)
				count++
			}
		}
		var inner []uint16
		if half := l.contract(members, count); len(sides[side]) == 2 {
			inner = a.cycle(half, sides[side], slack*2/3, nil, nil).parts
		} else {
			inner = a.firstCut(half, sides[side], slack)
		}
		for node, member := range members {
			if member != dropped {
				parts[node] = inner[member] + uint16(side*len(sides[0]))
			}
		}
	}
	return parts
}

// bisect grows one side from a random node, several times, and keeps the best.
func (a *attempt) bisect(l *level, g *goal) []uint16 {
	var best *state
	for try := range a.bisections {
		parts := make([]uint16, l.size())
		grown := uint16(try % 2)
		for node := range parts {
			parts[node] = 1 - grown
		}
		parts[a.random.Below(uint64(l.size()))] = grown
		s := a.newState(l, g, parts)
		if try%4 < 2 {
			s.spread(grown)
		}
		s.refine()
		if best == nil || s.beats(best.score) {
			best = s
		}
	}
	return best.parts
}

// spread grows a part along edges only, for as long as that helps the balance. Rebalancing alone
// starts from the loosest nodes, wherever they are.
func (s *state) spread(grown uint16) {
	for node := range s.parts {
		if s.parts[node] != grown {
			s.offer(uint32(node))
		}
	}
	for s.excess > 0 && !s.queue.empty() {
		node := s.queue.pop()
		if to, _ := s.bestRelief(node, nil); to != grown {
			continue
		}
		s.move(node, grown)
		ends, _ := s.edges(node)
		for _, end := range ends {
			if s.parts[end] != grown {
				s.offer(end)
			}
		}
	}
	s.queue.clear()
}
