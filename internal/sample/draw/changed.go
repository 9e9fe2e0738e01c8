package draw

import (
	"math"
	"math/bits"
	"slices"
	"sync/atomic"

	"example.com/hopfeed/internal/base/keyed"

	"example.com/hopfeed/internal/base/rawslice"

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
	cuts           []atomic.Uint32
	searched       int64

	changed [chunkNodes]bool
	long    [chunkNodes]*longView
	// A pick from ends on moves ahead by jumps.
	ends, jumps [chunkNodes]uint64
	entries     []uint32
	jumping     []uint64
}

func (c *changes) start(d *Drawer) {
	c.lists, c.changed, c.long = nil, [chunkNodes]bool{}, [chunkNodes]*longView{}
	all, _ := d.kernel.Graph.Changes()
	if all == nil || d.part == fetched || all.Edges[d.ask.EdgeType].Lists[d.ask.Direction] == nil {
		return
	}
	ask, edges := d.ask, &all.Edges[d.ask.EdgeType]
	c.lists, c.removed, c.edges, c.version = &edges.Lists[ask.Direction][d.part], &edges.Removed, edges.Count-edges.Extra, all.Version
	c.cuts, c.searched = c.noteSearches(d, 0), 0
	c.mayJump = ask.Custom == nil && (ask.Sampler == "" || ask.Sampler == Uniform) && ask.weight == nil && ask.time == nil &&
		ask.hidden.splits == 0 && len(ask.Only) == 0 && ask.Among == nil
}

func (c *changes) noteSearches(d *Drawer, searches int64) []atomic.Uint32 {
	shared, _ := d.kernel.cuts.Get(d.stored, func() (*cuts, error) { return new(cuts), nil })
	return shared.after(searches, d.owners.PartSize(d.part))
}

func (c *changes) stop(d *Drawer) {
	if c.lists != nil && c.searched > 0 {
		c.noteSearches(d, c.searched)
	}
	c.lists, c.removed, c.cuts = nil, nil, nil
}

// loadHeads is Drawer.loadOffsets for lists that may have changed.
func (c *changes) loadHeads(d *Drawer) {
	heads, work := c.lists.Heads, uint64(0)
	prefetch.At32(heads, d.upcoming())
	keys, rows := keyed.Under(d.hopKey), d.ask.Rows[d.first:][:d.size]
	for slot, index := range d.indexes[d.first:][:d.size] {
		head := &heads[index]
		d.starts[slot], d.degrees[slot] = uint64(head.Start), head.Length
		d.streams[slot] = keyed.Stream(keys.Key(uint64(rows[slot])))
		if work += uint64(head.Length) + uint64(uint32(head.Tail.Load())); work > chunkWork {
			d.size = slot + 1
			break
		}
	}
}

// apply gives the changed lists of a chunk their degrees and views.
func (c *changes) apply(d *Drawer) {
	f, stored, older := &d.filter, uint32(len(d.stored.Offsets)-1), c.edges < c.lists.Stored
	if c.cuts != nil {
		prefetch.At32(c.cuts, d.upcoming())
	}
	jumpsAll := c.mayJump && len(d.ask.Exclude) == 0
	for slot, index := range d.indexes[d.first:][:d.size] {
		if head := &c.lists.Heads[index]; jumpsAll && (c.removed.Count == 0 || head.Removal.Load() == 0) {
			var tail, length, cut uint32
			whole := false
			if !older {
				tail, length, whole = head.Whole(c.edges)
			}
			if !whole && c.cuts != nil {
				cut = c.cuts[index].Load()
				length = cut - 1
			}
			if older && cut > 0 {
				d.degrees[slot] = length
				continue
			} else if whole || cut > 0 {
				c.setJump(d, slot, d.degrees[slot], tail, length)
				continue
			}
		}
		p := c.pieces(index, older)
		c.changed[slot], c.long[slot], c.ends[slot] = p.Changed() || index >= stored, nil, math.MaxUint64
		if !c.changed[slot] {
			continue
		}
		f.thinned[slot] = true
		if c.mayJump && p.Removal == 0 && (jumpsAll || !bitset.Set(f.excluding[:]).Has(uint64(uint16(d.Row(slot))))) {
			c.setJump(d, slot, p.Length, p.Tail, p.TailLength)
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

func (c *changes) setJump(d *Drawer, slot int, length, tail, tailLength uint32) {
	end := d.starts[slot] + uint64(length)
	d.degrees[slot], c.ends[slot], c.jumps[slot] = length+tailLength, uint64(slot)<<slotShift|end, uint64(tail)-end
}

// pieces returns a list as far as the version has it.
func (c *changes) pieces(index uint32, older bool) delta.Pieces {
	p, runsOn := c.lists.Uncut(index, c.edges, c.version, c.removed.Count > 0)
	if !runsOn {
		return p
	}
	if c.cuts == nil {
		c.searched++
		return p.Upto(c.lists.Search(p, c.edges), older)
	}
	known := c.cuts[index].Load()
	if known == 0 {
		known = 1 + c.lists.Search(p, c.edges)
		c.cuts[index].Store(known)
	}
	return p.Upto(known-1, older)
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
	c.jumping = rawslice.Resize(c.jumping, len(picks)+1)
	jumping, count := c.jumping, 0
	for i, pick := range picks { // no branch, as it would be a coin toss
		jumping[count] = uint64(i)
		_, before := bits.Sub64(pick, c.ends[pick>>slotShift%chunkNodes], 0)
		count += 1 - int(before)
	}
	for n, i := range jumping[:count] {
		picks[i] += c.jumps[picks[i]>>slotShift%chunkNodes]
		jumping[n] = picks[i]
	}
	prefetch.At64(c.lists.Neighbors, 1, jumping[:min(count, 512)])
}
