package expand

import (
	"cmp"
	"context"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/sampler"
)

// These keep the streams of a walk's choices apart from each other and from those of hops.
const (
	restartDraws = negativeDraws + 1 + iota
	acceptDraws
)

// walker moves all the walks of a request forward one step at a time, through a picker.
type walker struct {
	*sampler.Walk
	*draw.Kernel
	picker    draw.Picker
	path      []*graph.EdgeType
	direction graph.Direction
	rules     []draw.Rule // by phase

	count   int
	visited []uint32 // step after step, a row per walk
	phases  []int32  // likewise, the place in the metapath; nil in a graph without types
	lengths []int32

	asks    []draw.Ask // by phase, as are the next two
	answers []draw.Answer
	movers  [][]int32 // the walk of each row asked about

	// For node2vec's steps.
	waiting  []int32
	heights  []float64 // of each proposal, which passes if its edge's bias is above it
	lookup   [1]draw.Ask
	found    [1]draw.Answer
	passed   []bool  // by answered proposal
	doubtful []int32 // those of the lookup
}

// Walk takes random walks.
func (e *Expander) Walk(ctx context.Context, picker draw.Picker, walk *sampler.Walk) (*sampler.Walks, error) {
	w := &walker{Walk: walk, Kernel: e.Kernel, picker: picker, direction: graph.Out}
	if walk.Backward {
		w.direction = graph.In
	}
	if err := w.check(); err != nil {
		return nil, err
	}
	if err := w.start(); err != nil {
		return nil, err
	}
	walking := make([]int32, w.count)
	for i := range walking {
		walking[i] = int32(i)
	}
	for step := 0; step < w.Length && len(walking) > 0; step++ {
		if err := w.step(ctx, step, walking); err != nil {
			return nil, err
		}
		walking = slices.DeleteFunc(walking, func(i int32) bool { return int(w.lengths[i]) <= step+1 })
	}
	return w.result(), nil
}

func (w *walker) biased() bool { return cmp.Or(w.P, 1) != 1 || cmp.Or(w.Q, 1) != 1 }

func (w *walker) typeAt(phase int) *graph.NodeType {
	if phase == len(w.path) {
		_, last := w.path[phase-1].Ends(w.direction)
		return last
	}
	owners, _ := w.path[phase].Ends(w.direction)
	return owners
}

func (w *walker) check() error {
	names := w.Metapath
	if len(names) == 0 {
		names = []string{""}
	}
	if limit := w.Limits.Hops; len(names) > limit {
		return fault.Exceeded("hops", int64(limit))
	}
	for _, name := range names {
		t, err := w.Graph.EdgeType(name)
		if err != nil {
			return fault.Invalidf("metapath: %w", err)
		}
		w.path = append(w.path, t)
	}
	for i, t := range w.path {
		next := (i + 1) % len(w.path)
		if _, end := t.Ends(w.direction); end != w.typeAt(next) && (next > 0 || w.Length > len(w.path)) {
			return fault.Invalidf("metapath: %q leads to %q, where %q does not start", t, end, w.path[next])
		}
	}
	inRange := func(x float64) bool { return x == 0 || x >= 0.001 && x <= 1000 }
	switch {
	case w.Length < 0 || w.Repeats < 0:
		return fault.Invalidf("the length is %d and the repeats are %d; neither can be below 0", w.Length, w.Repeats)
	case !inRange(w.P) || !inRange(w.Q):
		return fault.Invalidf("p is %v and q is %v; each must be between 0.001 and 1000", w.P, w.Q)
	case !(w.Restart >= 0 && w.Restart <= 1):
		return fault.Invalidf("restart is %v; a chance is between 0 and 1", w.Restart)
	case w.biased() && (len(w.path) > 1 || w.path[0].Src != w.path[0].Dst):
		return fault.Invalidf("p and q need one edge type that joins nodes of one type")
	case w.Starts.Len() > w.Limits.Seeds/max(1, w.Repeats):
		return w.TooManySeeds()
	case w.Length >= w.Limits.Nodes/max(1, w.Starts.Len()*max(1, w.Repeats)):
		return w.TooManyNodes()
	}
	filter := draw.Filter{Hide: w.Hide}
	err := w.CheckFilter(filter)
	for phase, t := range w.path {
		w.rules = append(w.rules, draw.Rule{EdgeType: t.Index, Fanout: draw.Fanout{K: 1, Weight: w.Weight, Direction: w.direction}, Filter: filter})
		err = cmp.Or(err, w.Compile(&w.rules[phase]))
	}
	return err
}

func (w *walker) start() error {
	rows, err := w.typeAt(0).AppendRows(nil, w.Starts)
	if err != nil {
		return err
	}
	if i := slices.Index(rows, blocks.NoRow); i >= 0 {
		return fault.Invalidf("unknown start %s: the data set has no such %s", w.Starts.Quote(i), cmp.Or(w.typeAt(0).Name, "node"))
	}
	repeats := max(1, w.Repeats)
	w.count = len(rows) * repeats
	w.visited, w.lengths = rawslice.Resize(w.visited, w.count*(w.Length+1)), make([]int32, w.count)
	if w.Graph.Typed() {
		w.phases = make([]int32, len(w.visited))
	}
	for i := range w.count {
		w.visited[i], w.lengths[i] = rows[i/repeats], 1
	}
	w.asks, w.answers, w.movers = make([]draw.Ask, len(w.path)), make([]draw.Answer, len(w.path)), make([][]int32, len(w.path))
	return nil
}

func (w *walker) at(step int, walk int32) uint32 { return w.visited[step*w.count+int(walk)] }

// phaseAt returns how many edge types of the metapath a walk has just followed, from 0 to all.
func (w *walker) phaseAt(step int, walk int32) int {
	if w.phases == nil {
		return 0
	}
	return int(w.phases[step*w.count+int(walk)])
}

func (w *walker) move(step int, walk int32, row uint32, phase int) {
	at := (step+1)*w.count + int(walk)
	w.visited[at], w.lengths[walk] = row, int32(step+2)
	if w.phases != nil {
		w.phases[at] = int32(phase)
	}
}

// chances returns the keys of one kind of choice in a step.
func (w *walker) chances(purpose uint64, step int) keyed.Family {
	return keyed.Under(keyed.Key(w.RNGSeed, purpose, uint64(step)))
}

// chance returns the number in [0, 1) that belongs to one try of a walk.
func chance(keys keyed.Family, walk int32, try int) float64 {
	stream := keyed.Stream(keys.Key(contextOf(walk, try)))
	return stream.Float64()
}

func contextOf(walk int32, try int) uint64 { return uint64(try)<<32 | uint64(walk) }

func (w *walker) restarts(step int, walk int32) bool {
	return w.Restart > 0 && chance(w.chances(restartDraws, step), walk, 0) < w.Restart
}

func (w *walker) startAsks(step int) {
	for phase := range w.path {
		ask := &w.asks[phase]
		*ask = draw.Ask{Rule: w.rules[phase], RNGSeed: w.RNGSeed, Hop: step, Rows: ask.Rows[:0], Contexts: ask.Contexts[:0], MaxEdges: w.Limits.Edges}
		w.movers[phase] = w.movers[phase][:0]
	}
}

// propose asks for one neighbour of where a walk is.
func (w *walker) propose(step int, walk int32, try int) {
	phase := w.phaseAt(step, walk)
	if phase == len(w.path) {
		phase = 0
	}
	ask := &w.asks[phase]
	ask.Rows, ask.Contexts = append(ask.Rows, w.at(step, walk)), append(ask.Contexts, contextOf(walk, try))
	w.movers[phase] = append(w.movers[phase], walk)
}

func (w *walker) step(ctx context.Context, step int, walking []int32) error {
	w.startAsks(step)
	biased, isBiased := w.waiting[:0], step > 0 && w.biased()
	for _, walk := range walking {
		switch {
		case w.restarts(step, walk):
			w.move(step, walk, w.at(0, walk), 0)
		case isBiased && !w.restarts(step-1, walk):
			biased = append(biased, walk)
		default:
			w.propose(step, walk, 0)
		}
	}
	if err := w.picker.Pick(ctx, w.asks, w.answers); err != nil {
		return err
	}
	for phase, answer := range w.answers {
		for i, walk := range w.movers[phase] {
			if first := answer.Offsets[i]; first < answer.Offsets[i+1] {
				w.move(step, walk, answer.Rows[first], phase+1)
			}
		}
	}
	w.waiting = biased
	return w.stepBiased(ctx, step, biased)
}

// stepBiased takes node2vec's step by rejection: a walk moves to its first proposal that passes.
// Each round makes more proposals for the walks that are left, up to one that must pass, which
// changes no outcome.
func (w *walker) stepBiased(ctx context.Context, step int, waiting []int32) error {
	back, away, keys := 1/cmp.Or(w.P, 1), 1/cmp.Or(w.Q, 1), w.chances(acceptDraws, step)
	lowest, highest := min(1, back, away), max(1, back, away)
	for tried, tries := 0, 1; len(waiting) > 0; tried, tries = tried+tries, max(1, min(2*tries, 1<<16/max(1, len(waiting)))) {
		w.startAsks(step)
		w.heights = w.heights[:0]
		for _, walk := range waiting {
			for try, height := tried, highest; try < tried+tries && height >= lowest; try++ {
				height = float64(chance(keys, walk, try) * highest)
				w.heights = append(w.heights, height)
				w.propose(step, walk, try)
			}
		}
		if err := w.picker.Pick(ctx, w.asks, w.answers); err != nil {
			return err
		}
		if err := w.judge(ctx, step, back, away); err != nil {
			return err
		}
		proposals, movers := &w.answers[0], w.movers[0]
		waiting = waiting[:0]
		for i, walk := range movers {
			switch at := proposals.Offsets[i]; {
			case at == proposals.Offsets[i+1] || int(w.lengths[walk]) > step+1:
			case w.passed[at]:
				w.move(step, walk, proposals.Rows[at], 1)
			case i+1 == len(movers) || movers[i+1] != walk:
				waiting = append(waiting, walk)
			}
		}
	}
	return nil
}

// judge says which proposals have passed. It looks for an edge from the previous node only where the
// verdict hangs on it.
func (w *walker) judge(ctx context.Context, step int, back, away float64) error {
	proposals, lookup := &w.answers[0], &w.lookup[0]
	rows, only, doubtful := lookup.Rows[:0], lookup.Only[:0], w.doubtful[:0]
	passed := rawslice.Resize(w.passed, len(proposals.Rows))
	for i, walk := range w.movers[0] {
		at := proposals.Offsets[i]
		if at == proposals.Offsets[i+1] {
			continue
		}
		height, previous, next := w.heights[i], w.at(step-1, walk), proposals.Rows[at]
		if passed[at] = height < away; next == previous {
			passed[at] = height < back
		} else if passed[at] != (height < 1) {
			rows, only, doubtful = append(rows, previous), append(only, next), append(doubtful, at)
		}
	}
	*lookup, w.passed, w.doubtful = w.asks[0], passed, doubtful
	lookup.Rule, lookup.Rows, lookup.Only, lookup.Contexts = lookup.Whole(), rows, only, nil
	lookup.K = 1
	if err := w.picker.Pick(ctx, w.lookup[:], w.found[:]); err != nil {
		return err
	}
	for i, at := range doubtful {
		passed[at] = passed[at] != (w.found[0].Offsets[i] < w.found[0].Offsets[i+1])
	}
	return nil
}

func (w *walker) result() *sampler.Walks {
	out := &sampler.Walks{Indptr: make([]int32, w.count+1)}
	for walk, length := range w.lengths {
		out.Indptr[walk+1] = out.Indptr[walk] + length
	}
	rows := transposed(w.visited, out.Indptr)
	if w.phases == nil {
		w.typeAt(0).AppendIDs(&out.Nodes, rows)
		return out
	}
	out.Types = transposed(w.phases, out.Indptr)
	text := slices.ContainsFunc(w.path, func(t *graph.EdgeType) bool { return t.Src.HasTextIDs() || t.Dst.HasTextIDs() })
	for i, phase := range out.Types {
		t := w.typeAt(int(phase))
		if out.Types[i] = int32(t.Index); text {
			out.Nodes.Text = append(out.Nodes.Text, draw.TextOf(t, rows[i]))
		} else {
			out.Nodes.Ints = append(out.Nodes.Ints, t.ID(rows[i]))
		}
	}
	return out
}

// transposed turns values by step into values by walk.
func transposed[T any](bySteps []T, indptr []int32) []T {
	walks := len(indptr) - 1
	out := rawslice.Resize([]T(nil), int(indptr[walks]))
	for walk := range walks {
		for step := range out[indptr[walk]:indptr[walk+1]] {
			out[int(indptr[walk])+step] = bySteps[step*walks+walk]
		}
	}
	return out
}
