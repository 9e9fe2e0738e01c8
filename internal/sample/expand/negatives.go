package expand

import (
	"context"
	"slices"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/bitset"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/sample/draw"
)

// negativeDraws keeps the streams of negatives apart from those of hops.
const negativeDraws = 1 << 62

// negativeDraw draws the negatives of a batch's pairs.
type negativeDraw struct {
	*expansion
	pool    *candidates
	filter  bool        // by the pair's own destination and by seeding.forbidden
	allowed *candidates // the pool without what is forbidden, once a pair has needed it
}

func (x *expansion) drawNegatives(ctx context.Context) error {
	s, how := &x.seeding, x.request.Negatives
	pool, err := x.candidatesFor(ctx, s.pairType, &x.request.Options)
	if err != nil {
		return err
	}
	s.negatives = rawslice.Resize(s.negatives, len(s.src)*how.Count)
	d := negativeDraw{expansion: x, pool: pool, filter: how.NeverTrue || how.Historical}
	if d.filter && int64(len(s.forbidden))*64 < int64(pool.count) {
		s.forbidden = bitset.New(int64(pool.count))
	}
	switch {
	case how.Historical:
		return d.drawHistorical(ctx)
	case how.NeverTrue:
		return d.drawFiltered(ctx)
	}
	for pair := 0; pair < len(s.src) && err == nil; pair++ {
		err = d.drawForPair(ctx, pair)
	}
	return err
}

// drawFiltered goes source by source, so that a hub's edges are read once and not once per pair.
func (d *negativeDraw) drawFiltered(ctx context.Context) error {
	s := &d.seeding
	lists, err := d.trueDestinations(ctx)
	s.bySource = s.bySource[:0]
	for pair, src := range s.src {
		s.bySource = append(s.bySource, uint64(src)<<32|uint64(pair))
	}
	slices.Sort(s.bySource)
	for rest := s.bySource; len(rest) > 0 && err == nil; {
		var known []uint32
		src := uint32(rest[0] >> 32)
		if at, asked := slices.BinarySearch(d.asks[0].Rows, src); asked {
			known = lists.Rows[lists.Offsets[at]:lists.Offsets[at+1]]
		}
		for _, row := range known {
			s.forbidden.Add(uint64(row))
		}
		for d.allowed = nil; len(rest) > 0 && uint32(rest[0]>>32) == src && err == nil; rest = rest[1:] {
			err = d.drawForPair(ctx, int(uint32(rest[0])))
		}
		for _, row := range known {
			s.forbidden.Remove(uint64(row))
		}
	}
	return err
}

// trueDestinations returns the out-lists, at any time, of the pairs' distinct sources, ascending.
func (x *expansion) trueDestinations(ctx context.Context) (*draw.Answer, error) {
	t, f := x.seeding.pairType, &x.frontiers[0]
	f.rows = slices.DeleteFunc(append(f.rows[:0], x.seeding.src...), func(row uint32) bool { return int64(row) >= int64(t.Src.Count) })
	slices.Sort(f.rows)
	f.rows = slices.Compact(f.rows)
	rule, err := x.rule(t.Index, draw.Fanout{K: draw.All, Direction: graph.Out}, draw.Filter{Hide: x.request.Hide})
	if err != nil {
		return nil, err
	}
	x.asks[0] = draw.Ask{Rule: rule, Rows: f.rows, MaxEdges: x.allowed}
	return &x.answers[0], x.picker.Pick(ctx, x.asks[:1], x.answers[:1])
}

func (d *negativeDraw) forbids(row uint32) bool {
	return d.filter && d.seeding.forbidden.Has(uint64(row)) || d.seeding.pairType.Dst.Removed(row)
}

// rejections is how often a negative may turn out true before the allowed nodes are listed instead.
const rejections = 64

func (d *negativeDraw) drawForPair(ctx context.Context, pair int) error {
	s, each, pool := &d.seeding, d.request.Negatives.Count, d.pool
	var latest int64
	if pool.column != nil {
		latest = draw.LatestKey(d.contexts.time(s.pairContexts[pair]), d.contexts.floatTimes, d.request.TimeInclusive, pool.column)
	}
	n, dst := pool.upTo(latest), s.dst[pair]
	var gapStart, gap uint64 // the weight of dst within the allowed nodes, which draws step over
	keys := keyed.Under(keyed.Key(d.rngSeed, negativeDraws, uint64(s.pairType.Index), uint64(s.src[pair])))
	for number := pair * each; number < (pair+1)*each; number++ {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		stream := keyed.Stream(keys.Key(uint64(number)))
		for try := 0; ; try++ {
			if try == rejections {
				if d.allowed == nil {
					d.allowed = pool.without(d.forbids)
				}
				pool, n = d.allowed, d.allowed.upTo(latest)
				if at := pool.before(min(dst, uint32(d.pool.count-1))); d.filter && at < n && pool.row(at) == dst {
					gapStart, gap = pool.mass(at), pool.mass(at+1)-pool.mass(at)
				}
			}
			if pool.mass(n) == gap {
				pairs := d.seeds.Pairs
				return fault.Invalidf("no node can be a negative for the pair (%s, %s)", pairs.Src.Quote(pair), pairs.Dst.Quote(pair))
			}
			point := stream.Below(pool.mass(n) - gap)
			if point >= gapStart {
				point += gap
			}
			row := pool.at(n, point)
			if s.negatives[number] = row; !d.forbids(row) && (!d.filter || row != dst) {
				break
			}
		}
	}
	return nil
}
