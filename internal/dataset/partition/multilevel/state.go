package multilevel

// state is a cut of one level, with what is needed to price any move quickly.
type state struct {
	*attempt
	*level
	goal *goal
	score
	parts []uint16 // by node
	held  []Load   // by part
	off   []int64  // by part: its excess

	// A node's ties are the weights of its edges to each part that it has any with.
	spans []span
	ties  []tie

	queue   queue
	locked  []bool // moved in this round
	journal []move // the way back
}

type span struct {
	start int64
	count int32
}

type tie struct {
	part   uint16
	weight uint32
}

type move struct {
	node uint32
	from uint16
}

func (a *attempt) newState(l *level, g *goal, parts []uint16) *state {
	s := &state{
		attempt: a, level: l, parts: parts, held: make([]Load, len(g.low)), off: make([]int64, len(g.low)), spans: make([]span, l.size()),
		queue: queue{slots: make([]uint32, l.size())}, locked: make([]bool, l.size()),
	}
	var room int64
	for node, part := range parts {
		s.held[part] = s.held[part].plus(l.Loads[node])
		ends, _ := l.edges(uint32(node))
		s.spans[node].start = room
		room += int64(min(len(ends), len(s.held)))
	}
	s.ties = make([]tie, room)
	sums := newTally(len(s.held))
	for node, own := range parts {
		ends, weights := l.edges(uint32(node))
		for i, end := range ends {
			if end != uint32(node) {
				sums.add(uint32(parts[end]), weightAt(weights, i))
			}
		}
		s.spans[node].count = int32(len(sums.keys))
		for i, part := range sums.keys {
			s.ties[s.spans[node].start+int64(i)] = tie{uint16(part), sums.weight[part]}
			if uint16(part) != own {
				s.crossing += int64(sums.weight[part])
			}
		}
		sums.reset()
	}
	s.crossing /= 2
	s.aim(g)
	return s
}

// aim changes the goal.
func (s *state) aim(g *goal) {
	s.goal, s.excess = g, 0
	for part, load := range s.held {
		s.off[part] = g.excess(uint16(part), load)
		s.excess += s.off[part]
	}
}

func (s *state) tiesOf(node uint32) []tie {
	span := s.spans[node]
	return s.ties[span.start : span.start+int64(span.count)]
}

func (s *state) tieTo(node uint32, part uint16) int64 {
	for _, t := range s.tiesOf(node) {
		if t.part == part {
			return int64(t.weight)
		}
	}
	return 0
}

// strain returns by how much the excess grows if a part's load changes by delta.
func (s *state) strain(part uint16, delta Load) int64 {
	return s.goal.excess(part, s.held[part].plus(delta)) - s.off[part]
}

// move sends a node to another part and notes it in the journal.
func (s *state) move(node uint32, to uint16) {
	s.journal = append(s.journal, move{node, s.parts[node]})
	s.shift(node, to)
}

// rewind undoes the moves of the journal after the first keep.
func (s *state) rewind(keep int) {
	for i := len(s.journal) - 1; i >= keep; i-- {
		s.shift(s.journal[i].node, s.journal[i].from)
	}
	s.journal = s.journal[:keep]
}

func (s *state) shift(node uint32, to uint16) {
	from, load := s.parts[node], s.Loads[node]
	leaving, joining := s.strain(from, Load{}.minus(load)), s.strain(to, load)
	s.excess, s.off[from], s.off[to] = s.excess+leaving+joining, s.off[from]+leaving, s.off[to]+joining
	s.crossing += s.tieTo(node, from) - s.tieTo(node, to)
	s.held[from], s.held[to] = s.held[from].minus(load), s.held[to].plus(load)
	s.parts[node] = to
	ends, weights := s.edges(node)
	for i, end := range ends {
		if end != node {
			s.retie(end, from, to, weightAt(weights, i))
		}
	}
}

// retie moves weight from one of a node's ties to another.
func (s *state) retie(node uint32, from, to uint16, weight uint32) {
	ties := s.tiesOf(node)
	for i := range ties {
		if ties[i].part == from {
			if ties[i].weight -= weight; ties[i].weight == 0 {
				ties[i] = ties[len(ties)-1]
				ties = ties[:len(ties)-1]
				s.spans[node].count--
			}
			break
		}
	}
	for i := range ties {
		if ties[i].part == to {
			ties[i].weight += weight
			return
		}
	}
	ties[:len(ties)+1][len(ties)] = tie{to, weight}
	s.spans[node].count++
}
