package expand

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/bitset"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/sampler"
)

// negativeDraws keeps the streams of negatives apart from those of hops.
const negativeDraws = 1 << 62

// candidates lists the nodes that negatives are drawn among, oldest first if they have times.
type candidates struct {
	count int
	times draw.Values
	order []uint32 // nil without times: all rows in turn
	sums  []uint64 // nil if uniform: the in-degrees of the candidates up to each
}

type poolKey struct {
	edges    *graph.EdgeType
	time     *graph.Column
	byDegree bool
	hidden   draw.Hidden
}

func (c *candidates) row(i int) uint32 {
	if c.order == nil {
		return uint32(i)
	}
	return c.order[i]
}

// mass returns the weight of the first n candidates together.
func (c *candidates) mass(n int) uint64 {
	if c.sums == nil || n == 0 {
		return uint64(n)
	}
	return c.sums[n-1]
}

// draw returns one of the first n candidates, which must have some mass.
func (c *candidates) draw(n int, stream *keyed.Stream) uint32 {
	point := stream.Below(c.mass(n))
	if c.sums == nil {
		return c.row(int(point))
	}
	i, _ := slices.BinarySearch(c.sums[:n], point+1)
	return c.row(i)
}

// without returns those of the first n candidates that are not forbidden.
func (c *candidates) without(n int, forbidden bitset.Set) *candidates {
	rest := &candidates{order: []uint32{}}
	for i := range n {
		if row := c.row(i); !forbidden.Has(uint64(row)) {
			rest.order, rest.sums = append(rest.order, row), append(rest.sums, rest.mass(rest.count)+c.mass(i+1)-c.mass(i))
			rest.count++
		}
	}
	return rest
}

func (e *Expander) candidatesFor(t *graph.EdgeType, options *sampler.Options) (*candidates, error) {
	key := poolKey{edges: t, byDegree: options.Negatives.ByDegree}
	if options.Time != "" {
		key.time = t.Dst.Column(options.Time)
	}
	if key.byDegree {
		key.hidden = draw.HiddenOf(t, options.Hide)
	}
	return e.pools.Get(key, func() (*candidates, error) {
		c := &candidates{count: t.Dst.Count}
		if key.time != nil {
			if err := c.sortByTime(key.time); err != nil {
				return nil, err
			}
		}
		if !key.byDegree {
			return c, nil
		}
		degrees, err := visibleDegrees(t, options.Hide)
		c.sums = make([]uint64, len(degrees))
		for i := range c.sums {
			c.sums[i] = c.mass(i) + uint64(degrees[c.row(i)])
		}
		return c, err
	})
}

func (c *candidates) sortByTime(column *graph.Column) error {
	whole, err := column.Whole()
	if err != nil {
		return err
	}
	c.times, c.order = draw.ValuesOf(whole, nil), make([]uint32, c.count)
	for row := range c.order {
		c.order[row] = uint32(row)
	}
	slices.SortFunc(c.order, func(a, b uint32) int {
		return cmp.Or(cmp.Compare(c.times.Key(uint64(a)), c.times.Key(uint64(b))), cmp.Compare(a, b))
	})
	return nil
}

// visibleDegrees returns each destination's in-degree without the hidden edges.
func visibleDegrees(t *graph.EdgeType, hide []string) ([]uint32, error) {
	degrees, err := t.Degrees(graph.In)
	if err != nil || len(hide) == 0 {
		return degrees, err
	}
	degrees, counted := slices.Clone(degrees), bitset.New(t.Count)
	draw.EachHidden(t, hide, func(_ int, split *graph.Split) {
		for i, id := range split.EdgeIDs {
			if counted.Has(uint64(id)) {
				continue
			}
			counted.Add(uint64(id))
			if split.Edges == t {
				degrees[split.Dst[i]]--
			}
			if split.Edges == t.Reverse && (t != t.Reverse || split.Src[i] != split.Dst[i]) {
				degrees[split.Src[i]]--
			}
		}
	})
	return degrees, nil
}

func (x *expansion) drawNegatives(ctx context.Context) error {
	s, how := &x.seeding, x.request.Negatives
	pool, err := x.candidatesFor(s.pairType, &x.request.Options)
	if err != nil {
		return err
	}
	s.negatives = rawslice.Resize(s.negatives, len(s.src)*how.Count)
	if !how.NeverTrue {
		for pair := 0; pair < len(s.src) && err == nil; pair++ {
			err = x.drawForPair(pool, pair, nil)
		}
		return err
	}
	lists, err := x.trueDestinations(ctx)
	if int64(len(s.forbidden))*64 < int64(pool.count) {
		s.forbidden = bitset.New(int64(pool.count))
	}
	for pair := 0; pair < len(s.src) && err == nil; pair++ {
		s.rows = s.rows[:0]
		if at, asked := slices.BinarySearch(x.asks[0].Rows, s.src[pair]); asked {
			s.rows = append(s.rows, lists.Rows[lists.Offsets[at]:lists.Offsets[at+1]]...)
		}
		if int64(s.dst[pair]) < int64(pool.count) {
			s.rows = append(s.rows, s.dst[pair])
		}
		for _, row := range s.rows {
			s.forbidden.Add(uint64(row))
		}
		err = x.drawForPair(pool, pair, s.forbidden)
		for _, row := range s.rows {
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

// rejections is how often a negative may turn out true before the allowed nodes are listed instead.
const rejections = 64

func (x *expansion) drawForPair(pool *candidates, pair int, forbidden bitset.Set) error {
	s, each, n := &x.seeding, x.request.Negatives.Count, pool.count
	if !pool.times.Absent() {
		latest := draw.LatestKey(x.contexts.time(s.pairContexts[pair]), x.contexts.floatTimes, x.request.TimeInclusive, pool.times.DType())
		n = sort.Search(n, func(i int) bool { return pool.times.Key(uint64(pool.order[i])) > latest })
	}
	keys := keyed.Under(keyed.Key(x.rngSeed, negativeDraws, uint64(s.pairType.Index), uint64(s.src[pair])))
	for number := pair * each; number < (pair+1)*each; number++ {
		stream := keyed.Stream(keys.Key(uint64(number)))
		for try := 0; ; try++ {
			if try == rejections {
				pool = pool.without(n, forbidden)
				n = pool.count
			}
			if pool.mass(n) == 0 {
				pairs := x.seeds.Pairs
				return fault.Invalidf("no node can be a negative for the pair (%s, %s)", pairs.Src.Quote(pair), pairs.Dst.Quote(pair))
			}
			if s.negatives[number] = pool.draw(n, &stream); forbidden == nil || !forbidden.Has(uint64(s.negatives[number])) {
				break
			}
		}
	}
	return nil
}
