package expand

import (
	"context"

	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/sample/draw"
)

// induceStep is how many nodes have their whole lists read at once.
const induceStep = 4096

// induce replaces the drawn edges with all edges between the nodes reached.
func (x *expansion) induce(ctx context.Context) error {
	largest := 0
	rules := make([]draw.Rule, len(x.Graph.EdgeTypes))
	for i := range x.batch.Subgraph {
		list := &x.batch.Subgraph[i]
		list.Sources, list.Targets, list.NumSampled, list.EdgeIDs = list.Sources[:0], list.Targets[:0], list.NumSampled[:0], list.EdgeIDs[:0]
		largest = max(largest, len(x.nodes[list.Dst].rows))
		var err error
		if rules[i], err = x.rule(i, draw.Fanout{K: draw.All, Direction: x.request.FirstDirection(i), TimeWindow: x.request.TimeWindow}, x.request.Filter()); err != nil {
			return err
		}
	}
	x.fillSieves()
	x.edges = 0
	for low := 0; low < largest; low += induceStep {
		for i := range rules {
			list := &x.batch.Subgraph[i]
			size := len(x.nodes[list.Dst].rows)
			x.prepare(&rules[i], 0, min(low, size), min(low+induceStep, size))
			x.asks[i].Among = &x.sieves[list.Src]
		}
		if err := x.pick(ctx); err != nil {
			return err
		}
		for i := range x.answers {
			if x.keepInside(i); x.edges > x.Limits.Edges {
				return x.TooManyEdges()
			}
		}
	}
	return nil
}

func (x *expansion) fillSieves() {
	x.sieves = rawslice.Extend(x.sieves, len(x.nodes))
	for i, t := range x.Graph.NodeTypes {
		sieve, nodes := &x.sieves[i], &x.nodes[i]
		sieve.Reset(len(nodes.rows), t.Count, len(x.contexts.keys))
		for position, row := range nodes.rows {
			if x.contexts.inUse {
				sieve.Add(row, x.contexts.keys[nodes.contexts[position]])
			} else {
				sieve.Add(row, 0)
			}
		}
	}
}

// keepInside adds those of an edge type's picks to the subgraph that are among its nodes.
func (x *expansion) keepInside(edgeType int) {
	list, answer := &x.batch.Subgraph[edgeType], &x.answers[edgeType]
	first, low := len(list.Sources), int32(x.frontiers[edgeType].low)
	list.Sources, list.Targets = rawslice.Extend(list.Sources, first+len(answer.Rows)), rawslice.Extend(list.Targets, first+len(answer.Rows))
	sources, targets := list.Sources[first:], list.Targets[first:]
	x.nodes[list.Src].findAll(sources, answer.Rows, x.inherited(edgeType))
	kept, ids := 0, answer.EdgeIDs
	for node, end := range answer.Offsets[1:] {
		for i := answer.Offsets[node]; i < end; i++ {
			source := sources[i]
			if sources[kept], targets[kept] = source, low+int32(node); len(ids) > 0 {
				ids[kept] = ids[i]
			}
			kept += int(uint32(^source) >> 31)
		}
	}
	list.Sources, list.Targets, x.edges = list.Sources[:first+kept], list.Targets[:first+kept], x.edges+kept
	list.EdgeIDs = append(list.EdgeIDs, ids[:min(kept, len(ids))]...)
}
