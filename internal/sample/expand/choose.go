package expand

import (
	"context"

	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/sampler"
)

// These keep the streams of the choosers apart from each other and from those of hops and walks.
const (
	stopDraws = acceptDraws + 1 + iota
	budgetDraws
	subgraphDraws
	coverageDraws
)

// choosing is the memory of the choosers.
type choosing struct {
	ask    [1]draw.Ask
	answer [1]draw.Answer

	ranking  ranking
	pageRank pageRank
	visits   visits
	budgets  []budget // by node type
	drawn    drawnNodes
}

// chooseHop adds one hop's nodes, in the way of the request's chooser.
func (x *expansion) chooseHop(ctx context.Context, hop int) error {
	switch x.request.Choose.Method {
	case sampler.HGT:
		return x.spendBudgets(ctx, hop)
	case sampler.PPR, sampler.PinSAGE:
		return x.addRanked(ctx, hop)
	}
	if err := x.pickHop(ctx, hop); err != nil {
		return err
	}
	return x.addHop(ctx, hop)
}

// pickFor answers one ask. The answer is valid until the next.
func (x *expansion) pickFor(ctx context.Context, ask draw.Ask) (*draw.Answer, error) {
	c := &x.choosing
	c.ask[0], c.ask[0].MaxEdges = ask, x.Limits.Edges
	err := x.picker.Pick(ctx, c.ask[:], c.answer[:])
	c.ask[0] = draw.Ask{}
	return &c.answer[0], err
}

// listsAtHand reports whether an ask costs no round trip.
func (e *Expander) listsAtHand() bool {
	for part := range e.Graph.Parts() {
		if !e.Graph.HoldsLists(part) {
			return false
		}
	}
	return true
}

// noPicks empties an answer for so many nodes.
func noPicks(answer *draw.Answer, nodes int) {
	answer.Offsets, answer.Rows, answer.EdgeIDs = rawslice.Resize(answer.Offsets, nodes+1), answer.Rows[:0], answer.EdgeIDs[:0]
	clear(answer.Offsets)
}
