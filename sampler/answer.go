package sampler

import (
	"context"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/sample/picking"
)

// Draw answers an ask whose nodes all belong to a part at hand. It checks the ask, which may
// have come from a peer.
func (e *Engine) Draw(ctx context.Context, part int, ask *picking.Ask, answer *picking.Answer) error {
	if err := e.checkAsk(ask); err != nil {
		return err
	}
	t := e.graph.EdgeTypes[ask.EdgeType]
	if part < 0 || part >= e.graph.Parts() || t.Lists(ask.Direction, part) == nil {
		return fault.New(fault.Mismatch, "part %d: %w", part, graph.ErrNotAtHand)
	}
	d := e.startDrawer(ask, t.Lists(ask.Direction, part), part)
	defer d.stop()
	if err := d.locate(); err != nil {
		return err
	}
	return d.run(ctx, answer)
}

var full Layer = Full()

// DrawFrom is Draw for nodes of any part, given their whole lists with edge ids and columns.
func (e *Engine) DrawFrom(ctx context.Context, lists *picking.Answer, ask *picking.Ask, answer *picking.Answer) error {
	d := e.startDrawer(ask, &graph.Adjacency{Neighbors: lists.Rows, EdgeIDs: blocks.TensorOf(lists.EdgeIDs), Columns: lists.Columns}, fetched)
	defer d.stop()
	d.scratch.offsets, d.scratch.indexes = d.scratch.offsets[:0], d.scratch.indexes[:0]
	for i, offset := range lists.Offsets {
		d.scratch.offsets, d.scratch.indexes = append(d.scratch.offsets, uint64(offset)), append(d.scratch.indexes, uint32(i))
	}
	d.lists.Offsets, d.indexes = d.scratch.offsets, d.scratch.indexes[:len(ask.Rows)]
	return d.run(ctx, answer)
}

func (e *Engine) checkAsk(ask *picking.Ask) error {
	if _, isLayer := ask.Layer.(Layer); ask.EdgeType < 0 || ask.EdgeType >= len(e.graph.EdgeTypes) || ask.Direction > graph.Out || !isLayer {
		return fault.Invalidf("there is no edge type %d with direction %d and a layer", ask.EdgeType, ask.Direction)
	}
	n := len(ask.Rows)
	if len(ask.Contexts) != 0 && len(ask.Contexts) != n || len(ask.Only) != 0 && len(ask.Only) != n || ask.Time != "" && len(ask.Times) != n {
		return fault.Invalidf("%d nodes come with %d contexts, %d times and %d neighbours", n, len(ask.Contexts), len(ask.Times), len(ask.Only))
	}
	if err := e.checkHide(ask.Hide); err != nil {
		return err
	}
	if fanout, ok := ask.Layer.(Fanout); ok {
		if err := e.checkFanout(fanout, ask.Time); err != nil {
			return err
		}
	}
	return e.checkTime(ask.Time)
}

// CheckAnswer returns an error unless what a peer sent has the shape of an answer to the ask.
func (e *Engine) CheckAnswer(ask *picking.Ask, answer *picking.Answer) error {
	offsets, picks := answer.Offsets, len(answer.Rows)
	_, neighbors := e.graph.EdgeTypes[ask.EdgeType].Ends(ask.Direction)
	fits := len(offsets) == len(ask.Rows)+1 && offsets[0] == 0 && int(offsets[len(ask.Rows)]) == picks && slices.IsSorted(offsets) &&
		(!ask.EdgeIDs || len(answer.EdgeIDs) == picks) && (picks == 0 || int64(slices.Max(answer.Rows)) < int64(neighbors.Count))
	for _, column := range answer.Columns {
		fits = fits && column.Check() == nil && column.Rows() == picks
	}
	if !fits {
		return fault.Invalidf("its answer, of %d offsets and %d picks, does not fit the %d nodes asked about", len(offsets), picks, len(ask.Rows))
	}
	return nil
}
