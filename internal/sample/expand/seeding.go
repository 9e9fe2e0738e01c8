package expand

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/bitset"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/sampler"
)

// seeding turns a request's seeds or pairs into the first nodes of its batch.
type seeding struct {
	given []givenSeeds // by node type
	rows  []uint32

	pairType            *graph.EdgeType // nil without pairs
	src, dst, negatives []uint32
	pairContexts        []uint32
	forbidden           bitset.Set // all clear between sources
	bySource            []uint64   // a source's row above the number of its pair
}

// givenSeeds lists one type's seeds in the order given, repeats included.
type givenSeeds struct {
	rows, contexts []uint32
	unknown        blocks.IDs
	unknownRows    map[string]uint32
}

func (g *givenSeeds) add(row, context uint32) (index int32) {
	g.rows, g.contexts = append(g.rows, row), append(g.contexts, context)
	return int32(len(g.rows) - 1)
}

func (x *expansion) seed(ctx context.Context) error {
	s, seeds := &x.seeding, &x.seeds
	s.given, s.pairType = rawslice.Extend(s.given, len(x.nodes)), nil
	for i := range s.given {
		given := &s.given[i]
		given.rows, given.contexts, given.unknownRows = given.rows[:0], given.contexts[:0], nil
		given.unknown.Clear()
	}
	x.contexts.start(&x.request.Options, x.request.FloatTimes)
	pairs := &x.batch.Pairs
	*pairs = blocks.Pairs{Positive: pairs.Positive[:0], Negative: pairs.Negative[:0], Labels: pairs.Labels}
	var err error
	if seeds.Pairs != nil {
		err = x.listPairs(ctx)
	} else if pairs.Labels = (blocks.Tensor{}); len(seeds.Subgraphs) > 0 {
		err = x.listSubgraphs(ctx)
	} else {
		err = x.listNodes(ctx)
	}
	if err == nil && x.request.WholeTimes {
		err = x.contexts.checkExact()
	}
	if err == nil {
		err = x.placeSeeds(ctx)
	}
	return err
}

// appendRows translates ids. Unknown ones are refused, or get rows past the type's own.
func (x *expansion) appendRows(rows []uint32, t *graph.NodeType, ids blocks.IDs, role string) ([]uint32, error) {
	rows, err := t.AppendRows(rows[:0], ids)
	if err != nil {
		return rows, err
	}
	given := &x.seeding.given[t.Index]
	for i, row := range rows {
		if row != blocks.NoRow {
			continue
		}
		if !x.request.IsolateUnknown {
			return rows, fault.Invalidf("unknown %s %s: the data set has no such %s", role, ids.Quote(i), cmp.Or(t.Name, "node"))
		}
		id := ids.Slice(i, i+1)
		if t.HasTextIDs() && len(id.Text) == 0 {
			id = blocks.IDs{Text: []string{strconv.FormatInt(id.Ints[0], 10)}}
		}
		if given.unknownRows == nil {
			given.unknownRows = map[string]uint32{}
		}
		var met bool
		if rows[i], met = given.unknownRows[id.Quote(0)]; !met {
			rows[i] = uint32(t.Count + given.unknown.Len())
			given.unknownRows[id.Quote(0)] = rows[i]
			given.unknown.Append(id, 0)
		}
	}
	return rows, nil
}

func (x *expansion) listNodes(ctx context.Context) error {
	s, number := &x.seeding, 0
	if x.seeds.Len() > x.Limits.Seeds {
		return x.TooManySeeds()
	}
	for _, nodes := range x.seeds.Nodes {
		t, err := x.Graph.NodeType(nodes.Type)
		if err != nil {
			return err
		}
		if s.rows, err = x.appendRows(s.rows, t, nodes.IDs, "seed"); err != nil {
			return err
		}
		own, err := x.ownTimes(ctx, t)
		if err != nil {
			return err
		}
		for _, row := range s.rows {
			context, err := x.contextOf(ctx, number, own, row)
			if err != nil {
				return err
			}
			s.given[t.Index].add(row, context)
			number++
		}
	}
	return nil
}

// ownTimes is the times of a type's nodes, where they stand in for seed times.
type ownTimes struct {
	blocks.Tensor
	extra blocks.Tensor // the rows after those
	gaps  bool
}

func (x *expansion) ownTimes(ctx context.Context, t *graph.NodeType) (own ownTimes, err error) {
	if column := t.Column(x.request.Time); x.contexts.timed && x.seeds.Times.Absent() && column != nil {
		own.gaps, own.extra = draw.HasGaps(column), draw.ExtraRows(column)
		own.Tensor, err = column.WholeContext(ctx)
	}
	return own, err
}

func (x *expansion) contextOf(ctx context.Context, number int, own ownTimes, row uint32) (uint32, error) {
	var time seedTime
	switch given := x.seeds.Times; {
	case number%checkEvery == 0 && ctx.Err() != nil:
		return 0, context.Cause(ctx)
	case !x.contexts.inUse:
		return 0, nil
	case !x.contexts.timed:
	case !given.Absent():
		time = timeAt(given, number)
	case int64(row) < int64(own.Rows()+own.extra.Rows()):
		if int(row) >= own.Rows() {
			own.Tensor, row = own.extra, row-uint32(own.Rows())
		}
		if time = timeAt(own.Tensor, int(row)); own.gaps && (time.whole == graph.NoTime || math.IsInf(time.float, 1)) {
			time = seedTime{whole: math.MinInt64, float: math.MinInt64} // it sees nothing, not everything
		}
	default:
		return 0, fault.Invalidf("time %q needs seed_times: one time per seed or pair", x.request.Time)
	}
	if math.IsNaN(time.float) {
		return 0, fault.Invalidf("seed_times[%d] is NaN", number)
	}
	return x.contexts.ofSeed(time), nil
}

// listPairs lists each pair's ends and then the negatives. Until placeSeeds, the batch's pairs
// hold indexes into the seeds given.
func (x *expansion) listPairs(ctx context.Context) (err error) {
	s, pairs, out := &x.seeding, x.seeds.Pairs, &x.batch.Pairs
	t, _ := x.Graph.EdgeType(pairs.Type)
	each := max(x.request.Negatives.Count, pairs.Candidates.Len()/max(1, pairs.Src.Len()))
	if pairs.Src.Len() > x.Limits.Seeds/(2+each) {
		return x.TooManySeeds()
	}
	if s.src, err = x.appendRows(s.src, t.Src, pairs.Src, "source of a pair"); err != nil {
		return err
	}
	if s.dst, err = x.appendRows(s.dst, t.Dst, pairs.Dst, "destination of a pair"); err != nil {
		return err
	}
	s.pairType, s.pairContexts = t, s.pairContexts[:0]
	out.Present, out.Relation = true, relationOf(t, graph.In)
	for i := range s.src {
		context, err := x.contextOf(ctx, i, ownTimes{}, 0)
		if err != nil {
			return err
		}
		s.pairContexts = append(s.pairContexts, context)
		out.Positive = append(out.Positive, s.given[out.Src].add(s.src[i], context), s.given[out.Dst].add(s.dst[i], context))
	}
	if x.request.Negatives.Count > 0 {
		err = x.drawNegatives(ctx)
	} else {
		s.negatives, err = x.appendRows(s.negatives, t.Dst, pairs.Candidates, "negative")
	}
	if err != nil {
		return err
	}
	for i, row := range s.negatives {
		out.Negative = append(out.Negative, out.Positive[2*(i/each)], s.given[out.Dst].add(row, s.pairContexts[i/each]))
	}
	if pairs.Labels.Absent() {
		out.Labels = blocks.Tensor{}
	} else {
		out.Labels.Reset(pairs.Labels.DType, len(s.src), pairs.Labels.Shape[1:]...)
		copy(out.Labels.Data, pairs.Labels.Data)
	}
	return nil
}

// placeSeeds gives the seeds their positions.
func (x *expansion) placeSeeds(ctx context.Context) error {
	reach := x.reach()
	for i, t := range x.Graph.NodeTypes {
		list, set, given := &x.nodes[i], &x.batch.NodeSets[i], &x.seeding.given[i]
		denseRows := t.Count
		if x.contexts.inUse || given.unknown.Len() > 0 || !worthSlotPerRow(t.Count, reach) {
			denseRows = 0
		}
		list.start(set.Rows, denseRows)
		list.unknown = given.unknown
		set.SeedIndex = rawslice.Resize(set.SeedIndex, len(given.rows))
		if err := list.add(ctx, set.SeedIndex, given.rows, given.contexts); err != nil {
			return err
		}
		set.NumSeeds = len(list.rows)
	}
	pairs := &x.batch.Pairs
	for _, ends := range [...][]int32{pairs.Positive, pairs.Negative} {
		for i := 0; i < len(ends); i += 2 {
			ends[i], ends[i+1] = x.batch.NodeSets[pairs.Src].SeedIndex[ends[i]], x.batch.NodeSets[pairs.Dst].SeedIndex[ends[i+1]]
		}
	}
	return nil
}

// reach guesses how many nodes the batch will have.
func (x *expansion) reach() float64 {
	reach := 0.0
	for i := range x.seeding.given {
		reach += float64(len(x.seeding.given[i].rows))
	}
	for _, rules := range x.request.Hops {
		if len(rules) > 0 && rules[0].Custom == nil && rules[0].K != draw.All {
			reach *= float64(rules[0].K) + 1
		} else {
			reach *= 32
		}
	}
	return reach
}

// exclusions returns the edges between the pairs' ends that a frontier's lists could hold.
func (x *expansion) exclusions(f *frontier) []uint64 {
	s := &x.seeding
	if s.pairType == nil || x.request.Exclude == sampler.ExcludeNever || x.request.Exclude == sampler.ExcludeUnlessTimed && x.contexts.timed {
		return nil
	}
	f.exclude = f.exclude[:0]
	for i, src := range s.src {
		if f.owners == s.pairType.Src && f.neighbors == s.pairType.Dst {
			f.exclude = append(f.exclude, uint64(src)<<32|uint64(s.dst[i]))
		}
		if f.owners == s.pairType.Dst && f.neighbors == s.pairType.Src {
			f.exclude = append(f.exclude, uint64(s.dst[i])<<32|uint64(src))
		}
	}
	slices.Sort(f.exclude)
	return f.exclude
}
