// Package multilevel cuts a graph into parts of equal load with few edges between them.
//
// It contracts clusters found by label propagation until the graph is small, cuts that by
// recursive bisection, and improves the cut by local search at each level on the way back. Small
// graphs get several attempts, which are then crossed with each other. The result depends only on
// the graph, the number of parts and the seed.
package multilevel

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/workers"
)

const (
	// Slack is how far a part's load may be from the mean, in thousandths.
	Slack = 40
	// maxAttempts are made on small graphs, and fewer where they would read more than
	// attemptEntries list entries together.
	maxAttempts, attemptEntries = 16, 30 << 20
	// quickEffort is the size up to which every attempt is made. Two cuts of so small a graph can
	// be equally good by chance.
	quickEffort = 1 << 16
	// keptEntries is how many list entries contracted levels may hold whatever the graph's size.
	keptEntries = 16 << 20
)

// Options adjusts Cut.
type Options struct {
	Parts int
	Seed  uint64
	// Quick searches less, for a cut into many parts that is made while somebody waits.
	Quick bool
	// Progress, if set, is told of each further fraction of the work that is done. The fractions
	// come from several goroutines and add up to 1.
	Progress func(fraction float64)
}

// Cut returns the part of each node. Every load's first quantity must be positive.
func Cut(ctx context.Context, g Graph, options Options) ([]uint16, error) {
	if options.Parts == 1 || len(g.Loads) == 0 {
		return make([]uint16, len(g.Loads)), nil
	}
	portions := slices.Repeat([]int64{1}, options.Parts)
	effort := (g.Entries + 8*int64(len(g.Loads))) * int64(1+options.Parts/32)
	cuts := make([]cut, min(max(attemptEntries/effort, 1), maxAttempts))
	if options.Quick {
		cuts = cuts[:1]
	}
	cycles, started := 2*len(cuts)-1, 0

	var group errgroup.Group
	group.SetLimit(workers.Cores())
	start := func(into *cut, parents ...cut) {
		a := &attempt{ctx: ctx, random: keyed.Stream(keyed.Key(options.Seed, uint64(started))), style: styles[started%len(styles)], diligence: thorough}
		if options.Quick {
			a.diligence = quick
		}
		if options.Progress != nil {
			a.progress = func(fraction float64) { options.Progress(fraction / float64(cycles)) }
		}
		started++
		group.Go(func() error {
			*into = a.run(&level{Graph: g}, portions, parents)
			return context.Cause(ctx)
		})
	}
	if len(cuts) > 2 && effort > quickEffort {
		start(&cuts[0])
		start(&cuts[1])
		if err := group.Wait(); err != nil {
			return nil, err
		}
		if best, ok := settled(cuts[0], cuts[1], options.Parts); ok {
			if options.Progress != nil {
				options.Progress(float64(cycles-started) / float64(cycles))
			}
			return best.parts, nil
		}
	}
	for started < len(cuts) {
		start(&cuts[started])
	}
	for {
		if err := group.Wait(); err != nil {
			return nil, err
		}
		if len(cuts) == 1 {
			return cuts[0].parts, nil
		}
		kept := (len(cuts) + 1) / 2
		for i, other := range cuts[kept:] {
			start(&cuts[i], cuts[i], other)
		}
		cuts = cuts[:kept]
	}
}

type cut struct {
	parts []uint16
	score
}

// settled returns the better of two independent cuts, and whether more attempts would be wasted:
// the two are exactly as good, as on a star, or one has next to nothing left to gain, as on a path.
func settled(a, b cut, parts int) (best cut, ok bool) {
	if best = a; b.beats(a.score) {
		best = b
	}
	return best, a.score == b.score || best.excess == 0 && best.crossing < 2*int64(parts)
}

// style is a way to coarsen. Communities show best in large clusters made at once, and meshes
// and dense cores in small steps, so the attempts differ.
type style struct {
	clustersPerPart int64 // a cluster holds at most this fraction of a part
	growth          int64 // and at most this many of its level's average nodes
}

var styles = [...]style{{24, 1 << 20}, {32, 6}, {8, 24}, {64, 3}, {12, 1 << 20}, {100, 12}, {4, 4}, {16, 3}}

// diligence is how often an attempt repeats its steps, at most.
type diligence struct{ bisections, searches, overshoots int }

var thorough, quick = diligence{8, 8, 3}, diligence{2, 2, 0}

// attempt is one goroutine's way down through the levels and up again.
type attempt struct {
	ctx    context.Context
	random keyed.Stream
	style
	diligence
	progress func(fraction float64)
}

// run makes a cut from nothing, or from two parents one that is no worse than either.
func (a *attempt) run(l *level, portions []int64, parents []cut) cut {
	if len(parents) == 0 {
		return a.cycle(l, portions, Slack, nil, nil)
	}
	better, other := parents[0], parents[1]
	if other.beats(better.score) {
		better, other = other, better
	}
	// No edge that either parent cuts is contracted, so the search can choose between them.
	regions := make([]uint32, l.size())
	for node := range regions {
		regions[node] = uint32(better.parts[node])<<16 | uint32(other.parts[node])
	}
	if child := a.cycle(l, portions, Slack, regions, slices.Clone(better.parts)); child.beats(better.score) {
		return child
	}
	return better
}

// cycle coarsens a level, cuts the coarsest unless parts has a cut already, and refines upward.
func (a *attempt) cycle(finest *level, portions []int64, slack int64, regions []uint32, parts []uint16) cut {
	report := a.progress
	a.progress = nil // the cycles within firstCut are not counted
	if report == nil {
		report = func(float64) {}
	}
	total := finest.total()
	levels, clusterOf := []*level{finest}, [][]uint32(nil)
	var kept int64
	unreported := 0.75
	for a.ctx.Err() == nil {
		l := levels[len(levels)-1]
		clusters, count := a.cluster(l, a.clusterLimit(l, total, len(portions)), regions, func(fraction float64) { report(fraction * unreported * 0.6) })
		unreported *= 0.4
		if count >= l.size()-l.size()/20 || count < 2*len(portions) {
			break
		}
		coarse := l.contract(clusters, count)
		regions, parts = coarsened(regions, clusters, count), coarsened(parts, clusters, count)
		if kept += coarse.Entries; kept > max(keptEntries, finest.Entries/2) && l != finest {
			// Edges are not shrinking with the nodes, so skip a level to bound the memory.
			kept -= l.Entries
			levels[len(levels)-1] = coarse
			clusterOf[len(clusterOf)-1] = projected(clusters, clusterOf[len(clusterOf)-1])
		} else {
			levels, clusterOf = append(levels, coarse), append(clusterOf, clusters)
		}
	}
	if a.ctx.Err() != nil {
		return cut{parts: make([]uint16, finest.size())}
	}
	if parts == nil {
		parts = a.firstCut(levels[len(levels)-1], portions, slack)
	}
	report(unreported)

	strict, loose := newGoal(total, portions, slack), newGoal(total, portions, 4*slack)
	for depth := len(levels) - 1; ; depth-- {
		s := a.newState(levels[depth], strict, parts)
		s.refine()
		for try := 0; try < a.overshoots && s.overshoot(loose); try++ {
			s.refine()
		}
		report(0.25 / float64(len(levels)))
		if depth == 0 {
			return cut{parts, s.score}
		}
		levels[depth], parts = nil, projected(parts, clusterOf[depth-1])
	}
}

func (a *attempt) clusterLimit(l *level, total Load, parts int) (limit Load) {
	for q, sum := range total {
		limit[q] = sum/int64(parts)/a.clustersPerPart + 1
		if q > 0 {
			limit[q] *= 2 // dense communities would otherwise be split early
		}
	}
	limit[0] = min(limit[0], (total[0]/int64(max(l.size(), 1))+1)*a.growth)
	return limit
}

// coarsened gives each cluster the value that its nodes have in common. It keeps nil.
func coarsened[T any](values []T, clusterOf []uint32, clusters int) []T {
	if values == nil {
		return nil
	}
	coarse := make([]T, clusters)
	for node, cluster := range clusterOf {
		coarse[cluster] = values[node]
	}
	return coarse
}

// projected gives each node the value of its cluster.
func projected[T any](values []T, clusterOf []uint32) []T {
	fine := make([]T, len(clusterOf))
	for node, cluster := range clusterOf {
		fine[node] = values[cluster]
	}
	return fine
}
