package draw

import (
	"context"
	"math/rand/v2"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/bitset"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/prefetch"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/base/workers"
)

// chunkNodes is the step of the pipeline: while one chunk draws, the next one's offsets and the
// last one's neighbours are on their way from memory. 16 and 64 are no faster.
const chunkNodes = 32

// chunkWork ends a chunk early, once its lists have so many edges. The context is looked at between
// chunks, and some samplers read whole lists.
const chunkWork = 1 << 18

// giveWayNodes take a few tenths of a millisecond.
const giveWayNodes = 4096

// A pick is its node's slot in the chunk above its entry in the lists, so that picks sort by node
// and then by edge id.
const (
	slotShift = prefetch.IndexBits
	entryMask = 1<<slotShift - 1
)

// Drawer answers one Ask from one run of lists, a chunk of nodes at a time.
type Drawer struct {
	kernel            *Kernel
	ctx               context.Context
	ask               *Ask
	edgeType          *graph.EdgeType
	owners, neighbors *graph.NodeType
	lists, stored     *graph.Adjacency // at the version, and as the data set has them
	part              int              // that lists belongs to, or fetched
	indexes           []uint32         // each node's list
	from              *Fetched         // set if the lists are
	hopKey            uint64

	first, size int // the chunk, among ask.Rows
	current     int // the slot that the layer last looked at
	starts      [chunkNodes]uint64
	degrees     [chunkNodes]uint32
	counts      [chunkNodes]int32
	streams     [chunkNodes]keyed.Stream
	generators  [chunkNodes]*rand.Rand // over streams

	picks, waiting []uint64 // this chunk's, and the last one's
	unsorted       bool     // the picks may be out of order
	prefetched     int      // picks whose neighbours are already on their way
	largestRow     uint32
	room           int // for this chunk's picks

	weights []innerWeight // of the fan-outs that a custom sampler has called

	filter  filter
	scratch struct {
		indexes []uint32
		offsets []uint64
		seen    bitset.Set // all clear between nodes
		chosen  []uint32
		tallies []uint32
		marks   []float64
		tree    []float64
		best    []ranked
		labor   laborScratch
		lanes   weightLanes
	}
}

// fetched stands for the part of lists that came from elsewhere.
const fetched = -1

func newDrawer() any {
	d := new(Drawer)
	for slot := range d.generators {
		d.generators[slot] = rand.New(&d.streams[slot])
	}
	return d
}

func (k *Kernel) startDrawer(ask *Ask, lists *graph.Adjacency, part int) *Drawer {
	d := k.drawers.Get().(*Drawer)
	d.ask, d.edgeType, d.lists, d.part = ask, k.Graph.EdgeTypes[ask.EdgeType], lists, part
	d.owners, d.neighbors = d.edgeType.Ends(ask.Direction)
	if d.kernel, d.weights, d.stored = k, d.weights[:0], nil; part != fetched {
		d.stored = k.base.EdgeTypes[ask.EdgeType].Lists(ask.Direction, part)
	}
	d.hopKey = keyed.Key(ask.RNGSeed, uint64(ask.Hop), uint64(ask.EdgeType), uint64(ask.Direction))
	return d
}

func (d *Drawer) stop() {
	d.ctx, d.ask, d.lists, d.indexes, d.from = nil, nil, nil, nil, nil
	d.filter.hubs.forget()
	d.filter.changes.stop(d)
	d.kernel.drawers.Put(d)
}

// locate finds each node's list within the part.
func (d *Drawer) locate() error {
	rows := d.ask.Rows
	if len(rows) > 0 && int64(slices.Max(rows)) >= int64(d.owners.Count) {
		return fault.Invalidf("there is no node of row %d", slices.Max(rows))
	}
	if d.indexes = rows; d.owners.InRowOrder() {
		return nil
	}
	d.scratch.indexes = rawslice.Resize(d.scratch.indexes, len(rows))
	d.indexes = d.scratch.indexes
	var parts [1024]uint16
	for first := 0; first < len(rows); first += len(parts) {
		some := rows[first:min(len(rows), first+len(parts))]
		d.owners.LocateAll(some, parts[:], d.indexes[first:])
		for i, part := range parts[:len(some)] {
			if int(part) != d.part {
				return fault.New(fault.Mismatch, "node %s belongs to part %d, not %d", d.owners.Quote(some[i]), part, d.part)
			}
		}
	}
	return nil
}

func (d *Drawer) run(ctx context.Context, answer *Answer) error {
	d.ctx = ctx
	d.startAnswer(answer)
	if err := d.filter.start(d); err != nil {
		return err
	}
	draw := d.drawChunks
	if d.takesSingles() {
		draw = d.drawSingles
	}
	d.waiting, d.largestRow = d.waiting[:0], 0
	if err := draw(answer, min(d.ask.MaxEdges, d.kernel.Limits.Edges)); err != nil {
		return err
	}
	if len(answer.Rows) > 0 && int64(d.largestRow) >= int64(d.neighbors.Count) {
		return fault.New(fault.Corrupt, "a list names row %d of %d nodes: the data set is damaged", d.largestRow, d.neighbors.Count)
	}
	return nil
}

func (d *Drawer) drawChunks(answer *Answer, limit int) error {
	custom := d.ask.Custom
	if custom == nil && !d.ask.BuiltIn() {
		var err error
		if custom, err = d.kernel.registered(d.ask.Fanout); err != nil {
			return err
		}
	}
	total, nodes := int32(0), len(d.indexes)
	for d.first = 0; d.first < nodes; d.first += d.size {
		d.size, d.room = min(chunkNodes, nodes-d.first), limit-int(total)
		if err := d.load(); err != nil {
			return err
		}
		if err := d.sample(custom); err != nil {
			return err
		}
		if d.ctx.Err() != nil {
			return context.Cause(d.ctx)
		}
		offsets := answer.Offsets[d.first+1:][:d.size]
		for slot := range offsets {
			total += d.counts[slot]
			offsets[slot] = total
		}
		if d.first/giveWayNodes != (d.first+d.size)/giveWayNodes {
			workers.GiveWay()
		}
		d.prefetchPicks()
		d.collect(answer, d.ask.EdgeIDs)
		d.picks, d.waiting = d.waiting, d.picks
	}
	d.collect(answer, d.ask.EdgeIDs)
	return nil
}

// givenUp reports, now and then in the steps of a long loop, that the context has ended. The loop
// may then stop anywhere, since its chunk will be dropped.
func (d *Drawer) givenUp(step int) bool { return step&0xfff == 0xfff && d.ctx.Err() != nil }

func (d *Drawer) startAnswer(answer *Answer) {
	answer.Offsets = rawslice.Resize(answer.Offsets, len(d.indexes)+1)
	answer.Offsets[0] = 0
	answer.Rows, answer.EdgeIDs, answer.Times, answer.Columns = answer.Rows[:0], answer.EdgeIDs[:0], answer.Times[:0], answer.Columns[:0]
	if d.ask.Columns {
		answer.Columns = rawslice.Extend(answer.Columns, len(d.lists.Columns))
		for i, column := range d.lists.Columns {
			answer.Columns[i].Name = column.Name
			answer.Columns[i].Reset(column.DType, 0, column.Shape[1:]...)
		}
	}
}

// load reads where the chunk's lists are, and starts their streams.
func (d *Drawer) load() error {
	if d.filter.changes.lists != nil {
		d.filter.changes.loadHeads(d)
	} else if err := d.loadOffsets(); err != nil {
		return err
	}
	// This has each list's page found before its picks are prefetched. Otherwise many are dropped.
	prefetch.At64(d.lists.Neighbors, 1, d.starts[:d.size])
	if len(d.ask.Contexts) > 0 {
		for slot := range d.size {
			d.streams[slot] = keyed.Stream(d.inContext(uint64(d.streams[slot]), slot))
		}
	}
	d.picks, d.counts, d.unsorted, d.prefetched, d.current = d.picks[:0], [chunkNodes]int32{}, false, 0, 0
	if d.filter.hubs.trim(); d.filter.active {
		d.filter.apply(d)
	}
	return nil
}

func (d *Drawer) loadOffsets() error {
	offsets, entries := d.lists.Offsets, uint64(len(d.lists.Neighbors))
	ahead, work := d.upcoming(), uint64(0)
	prefetch.At32(offsets, ahead)
	prefetch.At32(offsets[1:], ahead) // one list in eight ends in the next cache line
	keys, rows := keyed.Under(d.hopKey), d.ask.Rows[d.first:][:d.size]
	for slot, index := range d.indexes[d.first:][:d.size] {
		start, end := offsets[index], offsets[uint64(index)+1]
		if start > end || end > entries {
			return fault.New(fault.Corrupt, "the list of node %s runs from %d to %d of %d entries: the data set is damaged",
				d.owners.Quote(rows[slot]), start, end, entries)
		}
		d.starts[slot], d.degrees[slot] = start, uint32(end-start)
		d.streams[slot] = keyed.Stream(keys.Key(uint64(rows[slot])))
		if work += end - start; work > chunkWork {
			d.size = slot + 1
			break
		}
	}
	return nil
}

// upcoming returns the lists of the next chunk.
func (d *Drawer) upcoming() []uint32 {
	rest := d.indexes[d.first+d.size:]
	return rest[:min(len(rest), chunkNodes)]
}

// Key returns the 64 bits that a node's random stream starts from.
func (d *Drawer) Key(slot int) uint64 {
	return d.inContext(keyed.With(d.hopKey, uint64(d.ask.Rows[d.first+slot])), slot)
}

func (d *Drawer) inContext(key uint64, slot int) uint64 {
	if len(d.ask.Contexts) == 0 {
		return key
	}
	return keyed.With(key, d.ask.Contexts[d.first+slot])
}

// sample runs the sampler on the chunk, and turns whatever goes wrong in it into an error.
func (d *Drawer) sample(custom *Custom) (err error) {
	if d.ctx.Err() != nil { // the filter may have taken long
		return context.Cause(d.ctx)
	}
	if d.ask.Among != nil {
		d.sampleAmong()
	} else if custom == nil {
		err = d.sampleBuiltIn(d.ask.Fanout, d.ask.weight, 0, d.size)
	} else {
		err = d.sampleCustom(custom)
	}
	if err == nil && len(d.picks) > d.room {
		err = d.kernel.TooManyEdges()
	}
	if changes := &d.filter.changes; changes.lists != nil && changes.mayJump && changes.edges > changes.lists.Stored {
		changes.jump(d.picks)
	}
	if err == nil && d.unsorted && d.ctx.Err() == nil {
		d.sortPicks()
	}
	return err
}

// entry returns where in the lists a node's edge is.
func (d *Drawer) entry(slot int, position uint32) uint64 {
	if order := d.filter.orders[slot]; order != nil {
		position = order[position]
	}
	return d.starts[slot] + uint64(position)
}

func (d *Drawer) pick(slot int, position uint32) {
	pick := uint64(slot)<<slotShift | d.entry(slot, position)
	d.picks, d.unsorted = append(d.picks, pick), true
	d.counts[slot]++
}

// Values returns a column of the edges, or one of the neighbours with a number per node. Without a
// column they are absent.
func (d *Drawer) Values(column *graph.Column) (Values, error) {
	switch {
	case column == nil:
		return Values{}, nil
	case column.Edges != nil:
		return ValuesOf(d.lists.Columns.Get(column.Name), nil), nil
	case d.from != nil && d.kernel.staysRemote(column):
		rows, known := d.from.gathered[column]
		if !known {
			var err error
			if rows, err = d.from.Gather(column, d.lists.Neighbors); err != nil {
				return Values{}, err
			}
			d.from.gathered[column] = rows
		}
		return ValuesOf(rows, nil), nil
	}
	whole, err := column.WholeContext(d.ctx)
	if extra := ExtraRows(column); err == nil && d.from != nil && extra.Rows() > 0 {
		return ValuesOf(d.from.withExtra(column, whole, extra), nil), nil
	}
	return ValuesOf(whole, d.lists.Neighbors), err
}

func (d *Drawer) prefetchPicks() {
	picks := d.picks[:min(len(d.picks), 512)] // more would push each other out of the cache
	if d.prefetched < len(picks) {
		prefetch.At64(d.lists.Neighbors, 1, picks)
	}
	if d.ask.EdgeIDs {
		prefetch.At64(d.lists.EdgeIDs.Data, d.lists.EdgeIDs.DType.Size(), picks)
	}
}

// collect appends to the answer what the last chunk's picks point at.
func (d *Drawer) collect(answer *Answer, edgeIDs bool) {
	first := len(answer.Rows)
	answer.Rows = rawslice.Extend(answer.Rows, first+len(d.waiting))
	rows, neighbors, largest := answer.Rows[first:][:len(d.waiting)], d.lists.Neighbors, d.largestRow
	for i, pick := range d.waiting {
		rows[i] = neighbors[pick&entryMask]
		largest = max(largest, rows[i])
	}
	d.largestRow = largest
	if ids := &d.lists.EdgeIDs; edgeIDs && ids.DType == blocks.Uint32 {
		answer.EdgeIDs = appendPicked(answer.EdgeIDs, rawslice.Cast[uint32](ids.Data), d.waiting)
	} else if edgeIDs {
		answer.EdgeIDs = appendPicked(answer.EdgeIDs, rawslice.Cast[int64](ids.Data), d.waiting)
	}
	for i := 0; d.ask.Timed() && i < len(d.waiting); i++ {
		answer.Times = append(answer.Times, d.filter.times.bits(d.waiting[i]&entryMask))
	}
	for i := range answer.Columns {
		to, from := &answer.Columns[i], d.lists.Columns[i].Data
		size := uint64(to.RowBytes())
		for _, pick := range d.waiting {
			to.Data = append(to.Data, from[pick&entryMask*size:][:size]...)
		}
		to.Shape[0] += len(d.waiting)
	}
}

func appendPicked[ID uint32 | int64](to []int64, from []ID, picks []uint64) []int64 {
	first := len(to)
	to = rawslice.Extend(to, first+len(picks))
	out := to[first:][:len(picks)]
	for i, pick := range picks {
		out[i] = int64(from[pick&entryMask])
	}
	return to
}
