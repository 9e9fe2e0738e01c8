package draw

import (
	"math"
	"math/bits"
	"slices"
)

// A list of hubDegree edges or more is a hub. An ask keeps up to maxHubEdges of theirs.
const hubDegree, maxHubEdges = 256, 1 << 24

// hubs keeps what has been derived from the long lists of one ask. Under trees or times an ask can
// name a list thousands of times, which would otherwise cost its length each time.
type hubs struct {
	known map[uint32]*hub // by list
	edges int
}

// hub is a list's view after exclusion, at any time.
type hub struct {
	start   uint64
	order   []uint32 // as in filter.orders
	degree  uint32
	thinned bool

	marks   []float64 // as from computeSums
	marksOf string    // the column
	// bests is a binary tree in an array, whose leaves are stretches of rankedEvery edges. Each
	// node has the best key below it.
	bests   []int64
	bestsOf string
}

func (h *hubs) forget() { *h = hubs{} }

func (h *hubs) trim() {
	if h.edges > maxHubEdges {
		h.forget()
	}
}

func (h *hubs) add(d *Drawer, slot int, degree uint32) *hub {
	added := &hub{start: d.starts[slot], degree: degree, thinned: d.filter.thinned[slot]}
	if order := d.filter.orders[slot]; order != nil {
		added.order = slices.Clone(order[:degree]) // the filter reuses its memory for the next chunk
	}
	if h.known == nil {
		h.known = map[uint32]*hub{}
	}
	h.known[d.indexes[d.first+slot]], h.edges = added, h.edges+int(degree)
	return added
}

// mayRepeat reports whether a list of some length is worth keeping as a hub.
func (d *Drawer) mayRepeat(degree uint32) bool {
	return degree >= hubDegree && degree <= 1<<30 && len(d.ask.Contexts) > 0 && len(d.ask.Only) == 0 && d.part != fetched
}

// hubAt returns a node's list as a hub, or nil if it is none.
func (d *Drawer) hubAt(slot int) *hub {
	f, degree := &d.filter, d.degrees[slot]
	if !d.mayRepeat(degree) {
		return nil
	}
	if known := f.hubs.known[d.indexes[d.first+slot]]; known != nil || f.skipped[slot] > 0 {
		return known
	}
	if f.active {
		degree = f.viewed[slot]
	}
	return f.hubs.add(d, slot, degree)
}

const rankedEvery = 16

// rank builds the tree of a column's best keys, unless the hub has it.
func (h *hub) rank(column *Values, name string) {
	if h.bestsOf == name {
		return
	}
	leaves := 1 << bits.Len32((h.degree-1)/rankedEvery)
	h.bests, h.bestsOf = slices.Repeat([]int64{math.MaxInt64}, 2*leaves), name
	for position := range h.degree {
		leaf := leaves + int(position/rankedEvery)
		if h.order != nil {
			position = h.order[position]
		}
		h.bests[leaf] = min(h.bests[leaf], ^column.Key(h.start+uint64(position)))
	}
	for i := leaves - 1; i > 0; i-- {
		h.bests[i] = min(h.bests[2*i], h.bests[2*i+1])
	}
}

// topSearch finds the best edges that one node sees of a hub.
type topSearch struct {
	d      *Drawer
	slot   int
	column Values
	hub    *hub
	best   shortlist
}

// visit offers what may enter the shortlist from a node of the tree, which covers the hub's edges
// from first on. The better half goes first, so that most of the other can be passed over.
func (s *topSearch) visit(node int, first, length uint32) {
	skipped := s.d.filter.skipped[s.slot]
	low, high := max(first, skipped), min(first+length, skipped+s.d.degrees[s.slot])
	bests, heap := s.hub.bests, s.best.heap
	switch half := length / 2; {
	case low >= high || len(heap) == s.best.k && (ranked{bests[node], low - skipped}).worseThan(heap[0]):
	case length >= 1<<16 && s.d.ctx.Err() != nil:
	case length == rankedEvery:
		s.d.offerTop(s.slot, &s.column, low-skipped, high-skipped, &s.best)
	case bests[2*node] <= bests[2*node+1]:
		s.visit(2*node, first, half)
		s.visit(2*node+1, first+half, half)
	default:
		s.visit(2*node+1, first+half, half)
		s.visit(2*node, first, half)
	}
}
