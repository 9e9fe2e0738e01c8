package source

import (
	"context"
	"slices"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/delta"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/internal/sample/rows"
)

// extraPicker picks from a graph with a request's extra nodes and edges. The few lists that those
// change are fetched whole and lengthened here, so no other server needs to know of them.
type extraPicker struct {
	*router
	changes *delta.Graph
	shares  router // its parts are plainShare and changedShare
}

const plainShare, changedShare = 0, 1

// picker returns what draws for the router's snapshot.
func (r *router) picker() draw.Picker {
	changes, _ := r.source.graph.Changes()
	if changes == nil || !changes.HasExtra() {
		return r
	}
	return &extraPicker{r, changes, router{source: r.source, parts: make([]partAsks, 2)}}
}

// added returns the extra entries of each list of an ask, and the first row that is extra itself.
func (p *extraPicker) added(ask *draw.Ask) (entries map[uint32][]delta.Entry, firstExtra uint32) {
	t := p.source.graph.EdgeTypes[ask.EdgeType]
	entries = map[uint32][]delta.Entry{}
	for owner, entry := range p.changes.Edges[t.Index].ExtraEntries(ask.Direction == graph.Out, t.Reverse == t) {
		entries[owner] = append(entries[owner], entry)
	}
	owners, _ := t.Ends(ask.Direction)
	return entries, uint32(int64(owners.Count) - p.changes.Nodes[owners.Index].Extra)
}

func (p *extraPicker) Pick(ctx context.Context, asks []draw.Ask, answers []draw.Answer) error {
	p.shares.split(asks, func(ask *draw.Ask, shares []uint16) {
		entries, firstExtra := p.added(ask)
		for i, row := range ask.Rows {
			if shares[i] = plainShare; row >= firstExtra || entries[row] != nil {
				shares[i] = changedShare
			}
		}
	})
	plain, changed := &p.shares.parts[plainShare], &p.shares.parts[changedShare]
	err := p.router.Pick(ctx, plain.asks, plain.answers)
	for i := 0; i < len(asks) && err == nil; i++ {
		if err = p.drawChanged(ctx, &changed.asks[i], &changed.answers[i]); err == nil {
			err = p.shares.merge(i, &asks[i], &answers[i])
		}
	}
	return err
}

func (p *extraPicker) drawChanged(ctx context.Context, ask *draw.Ask, answer *draw.Answer) error {
	s, t := p.source, p.source.graph.EdgeTypes[ask.EdgeType]
	entries, firstExtra := p.added(ask)
	nodes := slices.Compact(slices.Sorted(slices.Values(ask.Rows)))
	known, _ := slices.BinarySearch(nodes, firstExtra)
	whole := []draw.Ask{{Rule: ask.Unfiltered(), Rows: nodes[:known], EdgeIDs: true, MaxEdges: s.Limits().Edges}}
	stored := make([]draw.Answer, 1)
	if known > 0 {
		if err := p.router.Pick(ctx, whole, stored); err != nil {
			return err
		}
	}
	from := &draw.Fetched{Lists: draw.Answer{Offsets: []int32{0}}, Gather: p.gatherFromOwners(ctx)}
	lists, firstID := &from.Lists, t.Count-p.changes.Edges[t.Index].Extra
	for i, row := range nodes {
		if i < known {
			low, high := stored[0].Offsets[i], stored[0].Offsets[i+1]
			lists.Rows, lists.EdgeIDs = append(lists.Rows, stored[0].Rows[low:high]...), append(lists.EdgeIDs, stored[0].EdgeIDs[low:high]...)
		}
		for _, entry := range entries[row] {
			lists.Rows, lists.EdgeIDs = append(lists.Rows, entry.Neighbor), append(lists.EdgeIDs, firstID+int64(entry.Number))
		}
		lists.Offsets = append(lists.Offsets, int32(len(lists.Rows)))
	}
	for _, column := range t.Columns {
		if !column.Stored().Listed() || !ask.Reads(column) {
			continue
		}
		lists.Columns = rawslice.Extend(lists.Columns, len(lists.Columns)+1)
		into := &lists.Columns[len(lists.Columns)-1]
		into.Name = column.Name
		if err := s.gather(ctx, rows.Ask{Task: p.task, Column: column, Edges: lists.EdgeIDs}, &into.Tensor); err != nil {
			return err
		}
	}
	for _, row := range ask.Rows {
		index, _ := slices.BinarySearch(nodes, row)
		from.Indexes = append(from.Indexes, uint32(index))
	}
	return s.expander.DrawFrom(ctx, from, ask, answer)
}
