package live

import (
	"slices"
	"sort"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/delta"
)

// history has a row of numbers for each version from the generation's oldest on: the fields below,
// then for each table its count, its removals, and the classes of each column that has some.
type history struct {
	numbers []int64
	width   int64
}

const (
	timeField   = iota // in nanoseconds since 1970
	digestField        // of all updates so far
	splitsField        // counts the updates that took something from a split
	firstCount
)

func (g *generation) row(version int64) []int64 {
	return g.history.numbers[(version-g.oldest)*g.history.width:][:g.history.width]
}

// appendCounts appends the writer's.
func (g *generation) appendCounts(row []int64) []int64 {
	for _, t := range g.tables {
		row = append(row, t.count, t.removed)
		for _, c := range t.columns {
			if len(c.Classes) > 0 {
				row = append(row, int64(len(*c.classes.Load())))
			}
		}
	}
	return row
}

// closeVersion ends the writer's work on a change.
func (g *generation) closeVersion(c *change, cutsSplits bool) {
	last, row := g.row(g.version), g.row(g.version+1)
	row[timeField], row[digestField], row[splitsField] = max(c.time, last[timeField]), int64(keyed.With(uint64(last[digestField]), c.digest)), last[splitsField]
	if cutsSplits {
		row[splitsField]++
	}
	g.appendCounts(row[:firstCount])
	g.version++
	g.memory.Add(8 * g.history.width)
}

// oldestKept returns the first version whose successor is not older than keep.
func (g *generation) oldestKept(latest int64, keep time.Duration) int64 {
	limit := time.Now().Add(-keep).UnixNano()
	return g.oldest + int64(sort.Search(int(max(0, latest-g.oldest)), func(i int) bool { return g.row(g.oldest + int64(i) + 1)[timeField] > limit }))
}

func (g *generation) snapshot(version int64) *graph.Graph {
	s, _ := g.snapshots.Get(version, func() (*graph.Graph, error) { return g.newSnapshot(version), nil })
	return s
}

func (g *generation) newSnapshot(version int64) *graph.Graph {
	rows, classes, counts := make([]delta.Rows, len(g.tables)), map[*column][]string{}, g.row(version)[firstCount:]
	for i, t := range g.tables {
		rows[i] = delta.Rows{Count: counts[0], Removed: delta.Removed{Bits: t.bits, Log: &t.log, Version: version, Count: counts[1]}}
		counts = counts[2:]
		for _, c := range t.columns {
			arrays := c.arrays
			arrays.Odd = *c.odd.Load()
			if rows[i].Columns = append(rows[i].Columns, arrays); len(c.Classes) > 0 {
				classes[c], counts = (*c.classes.Load())[:counts[0]:counts[0]], counts[1:]
			}
		}
	}
	changes := &delta.Graph{Version: version, Shared: &g.shared}
	for _, t := range g.nodes {
		changes.Nodes = append(changes.Nodes, delta.Nodes{Rows: rows[t.number], IDs: []delta.IDs{*t.ids.Load()}})
	}
	for i, t := range g.edges {
		edges, removals := delta.Edges{Rows: rows[t.number]}, *t.removals.Load()
		src, dst := t.edges.Src, t.edges.Dst
		if edges.Count != t.edges.Count || len(removals) > 0 && removals[0].Version <= version ||
			changes.Nodes[src.Index].Count > int64(src.Count) || changes.Nodes[dst.Index].Count > int64(dst.Count) {
			if edges.Lists = t.lists; i != t.edges.Index {
				slices.Reverse(edges.Lists[:])
			}
		}
		changes.Edges = append(changes.Edges, edges)
	}
	s := g.base.With(changes)
	setClasses := func(columns []*graph.Column, t *table) {
		for i, c := range t.columns {
			columns[i].Classes = classes[c]
		}
	}
	for i, t := range s.NodeTypes {
		setClasses(t.Columns, g.nodes[i])
	}
	for i, t := range s.EdgeTypes {
		setClasses(t.Columns, g.edges[i])
	}
	g.cutSplits(s)
	return s
}

func splitsOf(g *graph.Graph) (all []*graph.Split) {
	for _, t := range g.NodeTypes {
		all = append(all, t.Splits...)
	}
	for _, t := range g.EdgeTypes {
		all = append(all, t.Splits...)
	}
	return all
}

// cutSplits takes what has been removed out of a snapshot's splits.
func (g *generation) cutSplits(s *graph.Graph) {
	cuts := g.row(s.Version())[splitsField]
	if cuts == g.row(g.oldest)[splitsField] {
		return
	}
	all := splitsOf(s)
	left, _ := g.splits.Get(cuts, func() (left []graph.Split, _ error) {
		for _, split := range all {
			left = append(left, withoutRemoved(*split))
		}
		return left, nil
	})
	for i, split := range all {
		nodes, edges := split.Nodes, split.Edges
		*split = left[i]
		split.Nodes, split.Edges = nodes, edges
	}
}

func withoutRemoved(s graph.Split) graph.Split {
	var kept []int
	for i, row := range s.Rows {
		if !s.Nodes.Removed(row) {
			kept = append(kept, i)
		}
	}
	for i, id := range s.EdgeIDs {
		if !s.Edges.Removed(id) {
			kept = append(kept, i)
		}
	}
	if len(kept) == len(s.Rows)+len(s.EdgeIDs) {
		return s
	}
	if s.Edges != nil {
		s.EdgeIDs, s.Src, s.Dst = pickNumbers(s.EdgeIDs, kept), pickNumbers(s.Src, kept), pickNumbers(s.Dst, kept)
		return s
	}
	cut := func(c *graph.SplitColumn) *graph.SplitColumn {
		c = new(*c)
		c.Tensor = pickRows(c.Tensor, kept)
		return c
	}
	if s.Rows, s.Labels = pickNumbers(s.Rows, kept), slices.Clone(s.Labels); s.Times != nil {
		s.Times = cut(s.Times)
	}
	for i, label := range s.Labels {
		s.Labels[i] = cut(label)
	}
	return s
}

func pickNumbers[T uint32 | int64](values []T, positions []int) []T {
	return rawslice.Cast[T](pickRows(blocks.TensorOf(values), positions).Data)
}

func pickRows(from blocks.Tensor, positions []int) (picked blocks.Tensor) {
	picked.Reset(from.DType, len(positions), from.Shape[1:]...)
	for i, position := range positions {
		copy(picked.Row(i), from.Row(position))
	}
	return picked
}
