package draw

import "math"

// ranked is an edge of one node with the number that it competes by. The smaller wins, and in a
// tie the earlier position.
type ranked struct {
	key      int64
	position uint32
}

func (a ranked) worseThan(b ranked) bool {
	return a.key > b.key || a.key == b.key && a.position > b.position
}

// shortlist keeps the k best edges offered, as a heap with the worst on top.
type shortlist struct {
	k    int
	heap []ranked
	bar  int64 // no key above it can enter
}

func (d *Drawer) shortlist(k int) shortlist {
	return shortlist{k: k, heap: d.scratch.best[:0], bar: math.MaxInt64}
}

func (s *shortlist) offer(edge ranked) {
	if len(s.heap) < s.k {
		s.heap = append(s.heap, edge)
		if len(s.heap) < s.k {
			return
		}
		for i := s.k/2 - 1; i >= 0; i-- {
			s.sink(i, s.heap[i])
		}
	} else if s.heap[0].worseThan(edge) {
		s.sink(0, edge)
	}
	s.bar = s.heap[0].key
}

func (s *shortlist) sink(i int, edge ranked) {
	heap := s.heap
	for child := 2*i + 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].worseThan(heap[child]) {
			child++
		}
		if !heap[child].worseThan(edge) {
			break
		}
		heap[i] = heap[child]
	}
	heap[i] = edge
}

func (d *Drawer) pickShortlist(slot int, s *shortlist) {
	for _, edge := range s.heap {
		d.pick(slot, edge.position)
	}
	d.scratch.best = s.heap
}

func (d *Drawer) sampleTop(f Fanout, column *Values, low, high int) {
	for slot := low; slot < high; slot++ {
		if degree := d.degrees[slot]; int(degree) <= f.K {
			for position := range degree {
				d.pick(slot, position)
			}
			continue
		}
		best := d.shortlist(f.K)
		if hub := d.hubAt(slot); hub != nil {
			hub.rank(column, f.Weight)
			search := topSearch{d: d, slot: slot, column: *column, hub: hub, best: best}
			search.visit(1, 0, uint32(len(hub.bests)/2*rankedEvery))
			best = search.best
		} else {
			d.offerTop(slot, column, 0, d.degrees[slot], &best)
		}
		d.pickShortlist(slot, &best)
	}
}

// offerTop offers a node's edges, from position low up to high, by their values.
func (d *Drawer) offerTop(slot int, column *Values, low, high uint32, best *shortlist) {
	for position := low; position < high && !d.givenUp(int(position)); position++ {
		if key := ^column.Key(d.entry(slot, position)); key <= best.bar {
			best.offer(ranked{key, position})
		}
	}
}

func (d *Drawer) sampleRecent(f Fanout, low, high int) {
	for slot := low; slot < high; slot++ {
		latest := uint32(min(f.K, int(d.degrees[slot])))
		first := d.degrees[slot] - latest
		if f.Replace {
			d.pickReplacing(f.K, slot, first)
			continue
		}
		for position := range latest {
			d.pick(slot, first+position)
		}
	}
}
