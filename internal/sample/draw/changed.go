package draw

import (
	"math"
	"slices"

	"example.com/hopfeed/internal/base/bitset"
	"example.com/hopfeed/internal/base/prefetch"
	"example.com/hopfeed/internal/dataset/delta"
)

// changes shows the filter the lists of a live graph. A list that has changed gets an order, as one
// that is sorted or thinned does, and its positions reach from the stored piece into the tail. A
// uniform draw needs none: its picks past the stored piece just jump.
type changes struct {
	lists          *delta.Lists // nil if they are as stored
	removed        *delta.Removed
	edges, version int64
	mayJump        bool

	changed [chunkNodes]bool
	long    [chunkNodes]*longView
	// A pick from ends on moves ahead by jumps.
	ends, jumps [chunkNodes]uint64
	entries     []uint32
}

func (c *changes) start(d *Drawer) {
	c.lists, c.changed, c.long = nil, [chunkNodes]bool{}, [chunkNodes]*longView{}
	all, _ := d.kernel.Graph.Changes()
	if all == nil || d.part == fetched || all.Edges[d.ask.EdgeType].Lists[d.ask.Direction] == nil {
		return
	}
	ask, edges := d.ask, &all.Edges[d.ask.EdgeType]
	c.lists, c.removed, c.edges, c.version = &edges.Lists[ask.Direction][d.part], &edges.Removed, edges.Count-edges.Extra, all.Version
	c.mayJump = ask.Custom == nil && (ask.Sampler == "" || ask.Sampler == Uniform) && ask.weight == nil && ask.time == nil &&
		ask.hidden.splits == 0 && len(ask.Only) == 0 && ask.Among == nil
}

// apply gives the changed lists of a chunk their degrees and views.
func (c *changes) apply(d *Drawer) {
	f, stored := &d.filter, uint32(len(d.stored.Offsets)-1)
	prefetch.At32(c.lists.Heads, d.upcoming())
	for slot, index := range d.indexes[d.first:][:d.size] {
		p := c.lists.Pieces(index, c.edges, c.version)
		c.changed[slot], c.long[slot], c.ends[slot] = p.Changed() || index >= stored, nil, math.MaxUint64
		if !c.changed[slot] {
			continue
		}
		f.thinned[slot] = true
		if c.mayJump && p.Removal == 0 && (len(d.ask.Exclude) == 0 || !bitset.Set(f.excluding[:]).Has(uint64(uint16(d.Row(slot))))) {
			end := uint64(p.Start) + uint64(p.Length)
			d.degrees[slot], c.ends[slot], c.jumps[slot] = p.Length+p.TailLength, uint64(slot)<<slotShift|end, uint64(p.Tail)-end
			continue
		}
		if p.Length+p.TailLength >= hubDegree {
			c.long[slot], f.orders[slot] = d.kernel.long.view(d, index)
		} else {
			first := len(f.arena)
			f.arena = appendPositions(f.arena, c.inView(d, p, 0))
			f.orders[slot] = f.arena[first:]
		}
		d.degrees[slot] = uint32(len(f.orders[slot]))
	}
}

// inView returns the edges of a list that may be drawn and have at least some id, in the order of
// their times. They are valid until the next call.
func (c *changes) inView(d *Drawer, p delta.Pieces, from int64) []ranked {
	f := &d.filter
	c.entries, f.timed = c.lists.AppendEntries(c.entries[:0], p, from, c.removed), f.timed[:0]
	for _, entry := range c.entries {
		if f.hidden == nil || !f.hides(int64(c.lists.EdgeIDs[entry])) {
			f.timed = append(f.timed, ranked{position: entry - p.Start})
		}
	}
	if !f.times.Absent() && !f.times.fillKeys(f.timed, uint64(p.Start)) {
		f.timed, f.spare = sortByKey(f.timed, f.spare)
	}
	return f.timed
}

func appendPositions(order []uint32, edges []ranked) []uint32 {
	order = slices.Grow(order, len(edges))
	for _, edge := range edges {
		order = append(order, edge.position)
	}
	return order
}

// jump moves the picks that lie past their stored pieces into the tails.
func (c *changes) jump(picks []uint64) {
	for i, pick := range picks {
		slot := pick >> slotShift % chunkNodes
		jump := c.jumps[slot]
		if pick < c.ends[slot] {
			jump = 0
		}
		picks[i] = pick + jump
	}
}
