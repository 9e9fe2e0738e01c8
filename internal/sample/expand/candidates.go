package expand

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/bitset"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/sampler"
)

// candidates lists the nodes that negatives are drawn among, oldest first if they have times.
type candidates struct {
	count  int
	column *graph.Column // of times, or nil
	times  draw.Values
	order  []uint32 // nil without times: all rows in turn
	sums   []uint64 // nil if uniform: the in-degrees of the candidates up to each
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

// at returns the candidate, among the first n, whose weight covers a point.
func (c *candidates) at(n int, point uint64) uint32 {
	if c.sums == nil {
		return c.row(int(point))
	}
	i, _ := slices.BinarySearch(c.sums[:n], point+1)
	return c.row(i)
}

// atAll is at for many points among all candidates, in passes whose cache misses overlap.
func (c *candidates) atAll(rows []uint32, points []uint64) {
	for i, point := range points {
		if rows[i] = 0; c.sums == nil {
			rows[i] = uint32(point)
		}
	}
	for n := len(c.sums); n > 1; n -= n / 2 {
		half, later := uint32(n/2), c.sums[n/2-1:]
		for i, point := range points {
			rows[i] += half & uint32(int64(later[rows[i]]-point-1)>>63)
		}
	}
	for i, index := range rows {
		rows[i] = c.row(int(index))
	}
}

// before counts the candidates that come before a row, or would if it were one.
func (c *candidates) before(row uint32) int {
	return sort.Search(c.count, func(i int) bool {
		if c.column == nil {
			return c.row(i) >= row
		}
		return cmp.Or(cmp.Compare(c.times.Key(uint64(c.order[i])), c.times.Key(uint64(row))), cmp.Compare(c.order[i], row)) >= 0
	})
}

// upTo counts the candidates whose times have at most a key.
func (c *candidates) upTo(key int64) int {
	if c.column == nil {
		return c.count
	}
	return sort.Search(c.count, func(i int) bool { return c.times.Key(uint64(c.order[i])) > key })
}

// without returns the candidates that are not forbidden.
func (c *candidates) without(forbidden func(row uint32) bool) *candidates {
	rest := &candidates{column: c.column, times: c.times, order: []uint32{}}
	for i := range c.count {
		if row := c.row(i); !forbidden(row) {
			rest.order, rest.sums = append(rest.order, row), append(rest.sums, rest.mass(rest.count)+c.mass(i+1)-c.mass(i))
			rest.count++
		}
	}
	return rest
}

func (e *Expander) candidatesFor(ctx context.Context, t *graph.EdgeType, options *sampler.Options) (*candidates, error) {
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
			if err := c.sortByTime(ctx, key.time); err != nil {
				return nil, err
			}
		}
		if !key.byDegree {
			return c, nil
		}
		degrees, err := visibleDegrees(ctx, t, graph.In, options.Hide)
		c.sums = make([]uint64, len(degrees))
		for i := range c.sums {
			c.sums[i] = c.mass(i) + uint64(degrees[c.row(i)])
		}
		return c, err
	})
}

func (c *candidates) sortByTime(ctx context.Context, column *graph.Column) error {
	whole, err := column.WholeContext(ctx)
	if err != nil {
		return err
	}
	if extra := draw.ExtraRows(column); !extra.Absent() {
		whole.Data = slices.Concat(whole.Data, extra.Data)
	}
	c.column, c.times = column, draw.ValuesOf(whole, nil)
	c.order = c.times.Order(c.count)
	return nil
}

// visibleDegrees returns the length of each node's list without the hidden edges.
func visibleDegrees(ctx context.Context, t *graph.EdgeType, direction graph.Direction, hide []string) ([]uint32, error) {
	degrees, err := t.DegreesContext(ctx, direction)
	if err != nil || len(hide) == 0 {
		return degrees, err
	}
	degrees, counted := slices.Clone(degrees), bitset.New(t.Count)
	draw.EachHidden(t, hide, func(_ int, split *graph.Split) {
		owners, others := split.Dst, split.Src
		if direction == graph.Out {
			owners, others = others, owners
		}
		for i, id := range split.EdgeIDs {
			if counted.Has(uint64(id)) {
				continue
			}
			counted.Add(uint64(id))
			if split.Edges == t {
				degrees[owners[i]]--
			}
			if split.Edges == t.Reverse && (t != t.Reverse || split.Src[i] != split.Dst[i]) {
				degrees[others[i]]--
			}
		}
	})
	return degrees, nil
}
