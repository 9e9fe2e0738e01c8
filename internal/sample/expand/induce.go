package expand

import (
	"context"

	"example.com/hopfeed/internal/sample/draw"
)

// induceStep is how many nodes have their whole lists read at once.
const induceStep = 4096

// induce replaces the drawn edges with all edges between the nodes reached.
func (x *expansion) induce(ctx context.Context) error {
	largest := 0
	for i := range x.batch.Subgraph {
		list := &x.batch.Subgraph[i]
		list.Sources, list.Targets, list.NumSampled, list.EdgeIDs = list.Sources[:0], list.Targets[:0], list.NumSampled[:0], list.EdgeIDs[:0]
		largest = max(largest, len(x.nodes[list.Dst].rows))
	}
	rules := make([]draw.Rule, len(x.Graph.EdgeTypes))
	for i := range rules {
		var err error
		if rules[i], err = x.rule(i, draw.Fanout{K: draw.All, Direction: x.request.FirstDirection(i), TimeWindow: x.request.TimeWindow}, x.request.Filter()); err != nil {
			return err
		}
	}
	x.edges = 0
	for low := 0; low < largest; low += induceStep {
		for i := range rules {
			size := len(x.nodes[x.batch.Subgraph[i].Dst].rows)
			x.prepare(&rules[i], 0, min(low, size), min(low+induceStep, size))
		}
		if err := x.pick(ctx); err != nil {
			return err
		}
		for i := range x.answers {
			if err := x.keepInside(ctx, i); err != nil {
				return err
			}
			if x.edges > x.Limits.Edges {
				return x.TooManyEdges()
			}
		}
	}
	return nil
}

func (x *expansion) keepInside(ctx context.Context, edgeType int) error {
	list, answer, contexts := &x.batch.Subgraph[edgeType], &x.answers[edgeType], x.inherited(edgeType)
	neighbors := &x.nodes[list.Src]
	for node, end := range answer.Offsets[1:] {
		for i := int(answer.Offsets[node]); i < int(end); i++ {
			if i%checkEvery == 0 && ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if position, inside := neighbors.find(answer.Rows[i], contextAt(contexts, i)); inside {
				list.Sources, list.Targets = append(list.Sources, position), append(list.Targets, int32(x.frontiers[edgeType].low+node))
				if x.edges++; x.request.EdgeIDs {
					list.EdgeIDs = append(list.EdgeIDs, answer.EdgeIDs[i])
				}
			}
		}
	}
	return nil
}
