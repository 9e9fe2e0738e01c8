package sampler

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/prefetch"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/sample/picking"
)

// chunkNodes is the step of the pipeline: while one chunk draws, the next one's offsets and the
// last one's neighbours are on their way from memory.
const chunkNodes = 32

// A pick is its node's slot in the chunk above its entry in the lists, so that picks sort by node
// and then by edge id.
const (
	slotShift = prefetch.IndexBits
	entryMask = 1<<slotShift - 1
)

// drawer answers one Ask from one run of lists.
type drawer struct {
	engine            *Engine
	ask               *picking.Ask
	edgeType          *graph.EdgeType
	owners, neighbors *graph.NodeType
	lists             *graph.Adjacency
	part              int      // that lists belongs to, or fetched
	indexes           []uint32 // each node's list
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

	usable []columnUse // the weight columns that have passed for a Fanout within a custom layer

	filter  filter
	scratch struct {
		indexes []uint32
		offsets []uint64
		seen    bitset // all clear between nodes
		chosen  []uint32
		marks   []float64
		tree    []float64
		best    []ranked
		labor   laborScratch
	}
}

// fetched stands for the part of lists that came from elsewhere.
const fetched = -1

func newDrawer(e *Engine) *drawer {
	d := &drawer{engine: e}
	for slot := range d.generators {
		d.generators[slot] = rand.New(&d.streams[slot])
	}
	return d
}

func (e *Engine) startDrawer(ask *picking.Ask, lists *graph.Adjacency, part int) *drawer {
	d := e.drawers.Get().(*drawer)
	d.ask, d.edgeType, d.lists, d.part = ask, e.graph.EdgeTypes[ask.EdgeType], lists, part
	d.owners, d.neighbors = d.edgeType.Ends(ask.Direction)
	d.hopKey = keyed.Key(ask.RNGSeed, uint64(ask.Hop), uint64(ask.EdgeType), uint64(ask.Direction))
	return d
}

func (d *drawer) stop() {
	d.ask, d.lists, d.indexes = nil, nil, nil
	d.engine.drawers.Put(d)
}

// locate finds each node's list within the part.
func (d *drawer) locate() error {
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

func (d *drawer) run(ctx context.Context, answer *picking.Answer) error {
	d.startAnswer(answer)
	if err := d.filter.start(d); err != nil {
		return err
	}
	layer := d.ask.Layer.(Layer)
	if fanout, ok := layer.(Fanout); ok && !fanout.builtIn() {
		var err error
		if layer, err = d.engine.registered(fanout); err != nil {
			return err
		}
	}
	total, nodes, limit := int32(0), len(d.indexes), min(d.ask.MaxEdges, d.engine.limits.Edges)
	d.waiting, d.largestRow = d.waiting[:0], 0
	for d.first = 0; d.first < nodes; d.first += chunkNodes {
		if d.first%(64*chunkNodes) == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		d.size, d.room = min(chunkNodes, nodes-d.first), limit-int(total)
		if err := d.load(); err != nil {
			return err
		}
		if err := d.sample(layer); err != nil {
			return err
		}
		offsets := answer.Offsets[d.first+1:][:d.size]
		for slot := range offsets {
			total += d.counts[slot]
			offsets[slot] = total
		}
		d.prefetchPicks()
		d.collect(answer)
		d.picks, d.waiting = d.waiting, d.picks
	}
	d.collect(answer)
	if len(answer.Rows) > 0 && int64(d.largestRow) >= int64(d.neighbors.Count) {
		return fault.New(fault.Corrupt, "a list names row %d of %d nodes: the data set is damaged", d.largestRow, d.neighbors.Count)
	}
	return nil
}

func (d *drawer) startAnswer(answer *picking.Answer) {
	answer.Offsets = rawslice.Resize(answer.Offsets, len(d.indexes)+1)
	answer.Offsets[0] = 0
	answer.Rows, answer.EdgeIDs, answer.Columns = answer.Rows[:0], answer.EdgeIDs[:0], answer.Columns[:0]
	if d.ask.Columns {
		answer.Columns = rawslice.Extend(answer.Columns, len(d.lists.Columns))
		for i, column := range d.lists.Columns {
			answer.Columns[i].Name = column.Name
			answer.Columns[i].Reset(column.DType, 0, column.Shape[1:]...)
		}
	}
}

// load reads where the chunk's lists are, and starts their streams.
func (d *drawer) load() error {
	offsets, entries := d.lists.Offsets, uint64(len(d.lists.Neighbors))
	ahead := d.upcoming()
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
	}
	// This has each list's page found before its picks are prefetched. Otherwise many are dropped.
	prefetch.At64(d.lists.Neighbors, 1, d.starts[:d.size])
	if len(d.ask.Contexts) > 0 {
		for slot := range d.size {
			d.streams[slot] = keyed.Stream(d.keyOf(slot))
		}
	}
	d.picks, d.counts, d.unsorted, d.prefetched, d.current = d.picks[:0], [chunkNodes]int32{}, false, 0, 0
	if d.filter.active {
		d.filter.apply(d)
	}
	return nil
}

// upcoming returns the lists of the next chunk.
func (d *drawer) upcoming() []uint32 {
	rest := d.indexes[d.first+d.size:]
	return rest[:min(len(rest), chunkNodes)]
}

func (d *drawer) keyOf(slot int) uint64 {
	return d.inContext(keyed.With(d.hopKey, uint64(d.ask.Rows[d.first+slot])), slot)
}

func (d *drawer) inContext(key uint64, slot int) uint64 {
	if len(d.ask.Contexts) == 0 {
		return key
	}
	return keyed.With(key, d.ask.Contexts[d.first+slot])
}

// sample runs the layer on the chunk, and turns whatever goes wrong in it into an error.
func (d *drawer) sample(layer Layer) (err error) {
	if fanout, ok := layer.(Fanout); ok {
		err = d.sampleBuiltIn(fanout, 0, d.size)
	} else {
		err = d.sampleCustom(layer)
	}
	if err == nil && len(d.picks) > d.room {
		err = d.engine.tooManyEdges()
	}
	if err == nil && d.unsorted {
		d.sortPicks()
	}
	return err
}

func (d *drawer) sortPicks() {
	if slices.IsSorted(d.picks) {
		return
	}
	if !slices.IsSortedFunc(d.picks, func(a, b uint64) int { return int(a>>slotShift) - int(b>>slotShift) }) {
		slices.Sort(d.picks)
		return
	}
	rest := d.picks
	for _, count := range d.counts[:d.size] {
		picks := rest[:count]
		if rest = rest[count:]; count > smallFanout {
			slices.Sort(picks)
			continue
		}
		for sorted, carried := range picks { // an insertion sort without a branch to mispredict
			for i, pick := range picks[:sorted] {
				picks[i], carried = min(pick, carried), max(pick, carried)
			}
			picks[sorted] = carried
		}
	}
}

func (d *drawer) sampleCustom(layer Layer) (err error) {
	defer func() {
		reason := recover()
		if reason != nil {
			clear(d.scratch.seen)
		}
		switch {
		case reason == outOfRoom{}:
			err = d.engine.tooManyEdges()
		case reason != nil && fault.CodeOf(fault.Recovered(reason)) == fault.Corrupt:
			err = fault.Recovered(reason)
		case reason != nil:
			err = fault.New(fault.Sampler, "%s: %v", d.where(), reason)
		case err != nil && fault.CodeOf(err) == fault.Internal:
			err = fault.New(fault.Sampler, "%s: %w", d.where(), err)
		case err != nil:
			err = fault.New(fault.CodeOf(err), "%s: %w", d.where(), err)
		}
	}()
	return layer.Sample(Chunk{d, 0, d.size})
}

func (d *drawer) where() string {
	return fmt.Sprintf("sampler %s failed at hop %d, node %s", nameOf(d.ask.Layer), d.ask.Hop, d.owners.Quote(d.ask.Rows[d.first+d.current]))
}

// entry returns where in the lists a node's edge is.
func (d *drawer) entry(slot int, position uint32) uint64 {
	if order := d.filter.orders[slot]; order != nil {
		position = order[position]
	}
	return d.starts[slot] + uint64(position)
}

func (d *drawer) pick(slot int, position uint32) {
	pick := uint64(slot)<<slotShift | d.entry(slot, position)
	d.picks, d.unsorted = append(d.picks, pick), true
	d.counts[slot]++
}

// listed returns the edge column called name, which is absent if the edge type lacks it.
func (d *drawer) listed(name string) Values {
	if column := edgeColumn(d.edgeType, name); column != nil {
		return valuesOf(d.lists.Columns.Get(column.Name), nil)
	}
	return Values{}
}

func (d *drawer) prefetchPicks() {
	picks := d.picks[:min(len(d.picks), 512)] // more would push each other out of the cache
	if d.prefetched < len(picks) {
		prefetch.At64(d.lists.Neighbors, 1, picks)
	}
	if d.ask.EdgeIDs {
		prefetch.At64(d.lists.EdgeIDs.Data, d.lists.EdgeIDs.DType.Size(), picks)
	}
}

// collect appends to the answer what the last chunk's picks point at.
func (d *drawer) collect(answer *picking.Answer) {
	first := len(answer.Rows)
	answer.Rows = rawslice.Extend(answer.Rows, first+len(d.waiting))
	rows, neighbors, largest := answer.Rows[first:][:len(d.waiting)], d.lists.Neighbors, d.largestRow
	for i, pick := range d.waiting {
		rows[i] = neighbors[pick&entryMask]
		largest = max(largest, rows[i])
	}
	d.largestRow = largest
	if ids := &d.lists.EdgeIDs; d.ask.EdgeIDs && ids.DType == blocks.Uint32 {
		answer.EdgeIDs = appendPicked(answer.EdgeIDs, rawslice.Cast[uint32](ids.Data), d.waiting)
	} else if d.ask.EdgeIDs {
		answer.EdgeIDs = appendPicked(answer.EdgeIDs, rawslice.Cast[int64](ids.Data), d.waiting)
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
