package expand

import (
	"context"
	"slices"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/sample/draw"
)

// historyAsks is some asks for the past edges of pairs' sources.
type historyAsks struct {
	asks  []draw.Ask
	pairs [][]int // by ask: the pair of each row
}

// drawHistorical draws each pair's negatives among its source's earlier edges, with replacement.
// A pair that meets its own destination draws again without that, which costs a pass over the list.
func (d *negativeDraw) drawHistorical(ctx context.Context) error {
	s := &d.seeding
	rule, err := d.rule(s.pairType.Index, draw.Fanout{K: d.request.Negatives.Count, Replace: true, Direction: graph.Out}, d.request.Filter())
	if err != nil {
		return err
	}
	if rule.TimeColumn() == nil {
		return fault.Invalidf("historical negatives need a time on the edges of %q, which have no column %q", s.pairType, rule.Time)
	}
	var first, second historyAsks
	for pair := 0; pair < len(s.src) && err == nil; pair++ {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		} else if int64(s.src[pair]) < int64(s.pairType.Src.Count) {
			d.askHistory(&first, 0, rule, 0, pair)
		} else {
			err = d.drawForPair(ctx, pair)
		}
	}
	if err != nil {
		return err
	}
	again, err := d.takeHistory(ctx, &first)
	if err != nil {
		return err
	}
	// An ask excludes for all rows of a source alike, so each of its destinations has another ask.
	askOf, asksOfSource := map[uint64]int{}, map[uint32]int{}
	for _, pair := range again {
		edge := uint64(s.src[pair])<<32 | uint64(s.dst[pair])
		at, known := askOf[edge]
		if !known {
			at = asksOfSource[s.src[pair]]
			askOf[edge], asksOfSource[s.src[pair]] = at, at+1
		}
		if d.askHistory(&second, at, rule, 1, pair); !known {
			second.asks[at].Exclude = append(second.asks[at].Exclude, edge)
		}
	}
	for _, ask := range second.asks {
		slices.Sort(ask.Exclude)
	}
	_, err = d.takeHistory(ctx, &second)
	return err
}

// askHistory adds a pair to ask number at, which may be the next new one.
func (d *negativeDraw) askHistory(h *historyAsks, at int, rule draw.Rule, round uint64, pair int) {
	if at == len(h.asks) {
		h.pairs = append(h.pairs, nil)
		h.asks = append(h.asks, draw.Ask{Rule: rule, RNGSeed: d.rngSeed, FloatTimes: d.contexts.floatTimes, MaxEdges: d.Limits.Edges})
	}
	ask := &h.asks[at]
	ask.Rows, ask.Contexts = append(ask.Rows, d.seeding.src[pair]), append(ask.Contexts, negativeDraws|round<<32|uint64(pair))
	ask.Times, h.pairs[at] = append(ask.Times, d.contexts.time(d.seeding.pairContexts[pair])), append(h.pairs[at], pair)
}

// takeHistory makes the picks the negatives, and returns the pairs that picked their own destination.
func (d *negativeDraw) takeHistory(ctx context.Context, h *historyAsks) (again []int, err error) {
	if len(h.asks) == 0 {
		return nil, nil
	}
	s, each, answers := &d.seeding, d.request.Negatives.Count, make([]draw.Answer, len(h.asks))
	err = d.picker.Pick(ctx, h.asks, answers)
	for at, answer := range answers {
		for i := 0; i < len(h.pairs[at]) && err == nil; i++ {
			switch pair, picks := h.pairs[at][i], answer.Rows[answer.Offsets[i]:answer.Offsets[i+1]]; {
			case len(picks) != each:
				err = d.drawForPair(ctx, pair)
			case slices.Contains(picks, s.dst[pair]):
				again = append(again, pair)
			default:
				copy(s.negatives[pair*each:], picks)
			}
		}
	}
	return again, err
}
