package draw

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
)

// This file is what package sampler builds its Chunk and Node on. A slot is a node of the chunk.

func (d *Drawer) sampleCustom(custom *Custom) (err error) {
	defer func() {
		reason := recover()
		if reason != nil {
			clear(d.scratch.seen)
		}
		switch {
		case reason == outOfRoom{}:
			err = d.kernel.TooManyEdges()
		case reason != nil && fault.CodeOf(fault.Recovered(reason)) == fault.Corrupt:
			err = fault.Recovered(reason)
		case reason != nil:
			err = fault.New(fault.Sampler, "%s: %v", d.where(custom), reason)
		case err != nil && fault.CodeOf(err) == fault.Internal:
			err = fault.New(fault.Sampler, "%s: %w", d.where(custom), err)
		case err != nil:
			err = fault.New(fault.CodeOf(err), "%s: %w", d.where(custom), err)
		}
	}()
	return custom.Sample(d, 0, d.size)
}

func (d *Drawer) where(custom *Custom) string {
	return fmt.Sprintf("sampler %s failed at hop %d, node %s", custom.Name, d.ask.Hop, d.owners.Quote(d.Row(d.current)))
}

// outOfRoom stops a sampler that picks more than the limit allows, however it loops.
type outOfRoom struct{}

// Ask returns what is being answered.
func (d *Drawer) Ask() *Ask { return d.ask }

// EdgeType returns the type of the edges to pick among.
func (d *Drawer) EdgeType() *graph.EdgeType { return d.edgeType }

// Owners returns the type of the nodes that pick.
func (d *Drawer) Owners() *graph.NodeType { return d.owners }

// Neighbors returns the type of the nodes that are picked.
func (d *Drawer) Neighbors() *graph.NodeType { return d.neighbors }

// TextOf returns a node's id as text.
func TextOf(t *graph.NodeType, row uint32) string {
	if !t.HasTextIDs() {
		return strconv.FormatInt(t.ID(row), 10)
	}
	var ids blocks.IDs
	t.AppendIDs(&ids, []uint32{row})
	return ids.Text[0]
}

// Lists returns the lists that entries index.
func (d *Drawer) Lists() *graph.Adjacency { return d.lists }

// Visit notes the node that the sampler is at, for an error to name.
func (d *Drawer) Visit(slot int) { d.current = slot }

// Row returns a node's row.
func (d *Drawer) Row(slot int) uint32 { return d.ask.Rows[d.first+slot] }

// Degree returns how many edges a node has to pick among.
func (d *Drawer) Degree(slot int) int { return int(d.degrees[slot]) }

// Rand returns a node's random stream.
func (d *Drawer) Rand(slot int) *rand.Rand { return d.generators[slot] }

// Entry returns where in the lists a node's edge i is.
func (d *Drawer) Entry(slot, i int) uint64 {
	if uint(i) >= uint(d.degrees[slot]) {
		d.outOfRange(slot, i)
	}
	return d.entry(slot, uint32(i))
}

func (d *Drawer) outOfRange(slot, i int) {
	d.current = slot
	panic(fmt.Sprintf("edge position %d is out of range for degree %d", i, d.degrees[slot]))
}

// Pick adds a node's edge i to the answer.
func (d *Drawer) Pick(slot, i int) {
	d.Entry(slot, i)
	if len(d.picks) >= d.room {
		panic(outOfRoom{})
	}
	d.pick(slot, uint32(i))
}

// innerWeight is a compiled weight of a fan-out within a custom sampler.
type innerWeight struct {
	name   string
	as     use
	column *graph.Column
}

// SampleWith runs a fan-out on some slots. A custom sampler may call it for every node, so the
// drawer remembers the weights that have passed the kernel's checks, which take locks.
func (d *Drawer) SampleWith(f Fanout, low, high int) error {
	if err := f.check(d.ask.Time); err != nil {
		return err
	}
	if f.TimeWindow != 0 && f.TimeWindow != d.ask.TimeWindow {
		return fault.Invalidf("a fan-out within another layer cannot have a time window of its own; set Options.TimeWindow")
	}
	if !f.BuiltIn() {
		custom, err := d.kernel.registered(f)
		if err != nil {
			return err
		}
		return custom.Sample(d, low, high)
	}
	at := slices.IndexFunc(d.weights, func(w innerWeight) bool { return w.name == f.Weight && w.as == f.use() })
	if at < 0 {
		column, err := d.kernel.compileFanout(d.edgeType, f, d.ask.Time)
		if err != nil {
			return err
		}
		at, d.weights = len(d.weights), append(d.weights, innerWeight{f.Weight, f.use(), column})
	}
	return d.sampleBuiltIn(f, d.weights[at].column, low, high)
}
