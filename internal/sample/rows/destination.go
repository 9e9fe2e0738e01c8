package rows

import (
	"context"
	"iter"
	"slices"
	"sync"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/sample/disk"
)

// Destination is the result of one ask while it is being filled. An outstanding row is in Pending
// until a reader needs to know the parts, and from then on in the Picks of its part.
type Destination struct {
	Pending []uint32 // positions in the result, ascending
	// Turn is set if the rows are only announced. There is no result yet, so a reader just takes the
	// rows that it would have written, and may start to fetch them.
	Turn *disk.Turn

	graph   *graph.Graph
	ask     Ask
	data    []byte
	byPart  []Picks
	scratch Picks  // for the reader whose turn it is
	plain   []byte // PutPlain's matrix
}

// Picks are the rows that come from one place.
type Picks struct {
	Positions []uint32 // in the result, ascending
	Indexes   []uint64 // in that place
}

// Clear marks all the rows as written.
func (p *Picks) Clear() { p.Positions, p.Indexes = p.Positions[:0], p.Indexes[:0] }

func (p *Picks) add(position uint32, index uint64) {
	p.Positions, p.Indexes = append(p.Positions, position), append(p.Indexes, index)
}

var destinations = sync.Pool{New: func() any { return new(Destination) }}

// Gather fills a tensor with the rows of an ask, reusing its memory.
func Gather(ctx context.Context, g *graph.Graph, from Reader, ask Ask, into *blocks.Tensor) error {
	d := newDestination(g, ask, ask.Count())
	d.data = ask.As.reset(into, ask.Column, ask.Count())
	return d.fill(ctx, from)
}

func newDestination(g *graph.Graph, ask Ask, count int) *Destination {
	d := destinations.Get().(*Destination)
	d.graph, d.ask, d.Pending, d.byPart = g, ask, rawslice.Resize(d.Pending, count), rawslice.Extend(d.byPart, g.Parts())
	for i := range d.Pending {
		d.Pending[i] = uint32(i)
	}
	for part := range d.byPart {
		d.byPart[part].Clear()
	}
	return d
}

// fill runs a reader, and recycles d.
func (d *Destination) fill(ctx context.Context, from Reader) error {
	err := from.Read(ctx, &d.ask, d)
	d.graph, d.ask, d.data, d.Turn = nil, Ask{}, nil, nil
	destinations.Put(d)
	return err
}

func (d *Destination) done() bool {
	// Only the parts at hand count, as the others may be in a peer's hands at this moment.
	for part := range d.byPart {
		if d.graph.HoldsRows(part) && len(d.byPart[part].Indexes) > 0 {
			return false
		}
	}
	return len(d.Pending) == 0
}

// AtHand yields the outstanding rows of each part at hand that has any. A reader removes those
// that it writes.
func (d *Destination) AtHand() iter.Seq2[int, *Picks] {
	return func(yield func(int, *Picks) bool) {
		d.locate()
		for part := range d.byPart {
			if d.graph.HoldsRows(part) && len(d.byPart[part].Indexes) > 0 && !yield(part, &d.byPart[part]) {
				return
			}
		}
	}
}

// locate moves the pending rows to their parts.
func (d *Destination) locate() {
	switch column, rows := d.ask.Column, d.ask.Rows; {
	case len(d.Pending) == 0:
	case column.Nodes == nil:
		for _, position := range d.Pending {
			part, index := column.LocateEdge(d.ask.Edges[position])
			d.byPart[part].add(position, uint64(index))
		}
	case column.Nodes.InRowOrder():
		picks := &d.byPart[0]
		picks.Positions, d.Pending = d.Pending, picks.Positions
		indexes := rawslice.Resize(picks.Indexes, len(picks.Positions))
		for i, position := range picks.Positions {
			indexes[i] = uint64(rows[position])
		}
		picks.Indexes = indexes
	default:
		var parts [1024]uint16
		var indexes [len(parts)]uint32
		for positions := range slices.Chunk(d.Pending, len(parts)) {
			for i, position := range positions {
				indexes[i] = rows[position]
			}
			column.Nodes.LocateAll(indexes[:len(positions)], parts[:], indexes[:])
			for i, position := range positions {
				d.byPart[parts[i]].add(position, uint64(indexes[i]))
			}
		}
	}
	d.Pending = d.Pending[:0]
}

// setAside takes from picks the rows that updates have added after a file's.
func (d *Destination) setAside(picks *Picks, inFile uint64) (added *Picks) {
	added, all := &d.scratch, *picks
	if added.Clear(); slices.Max(all.Indexes) < inFile {
		return added
	}
	picks.Clear()
	for i, index := range all.Indexes {
		if index < inFile {
			picks.add(all.Positions[i], index)
		} else {
			added.add(all.Positions[i], index)
		}
	}
	return added
}
