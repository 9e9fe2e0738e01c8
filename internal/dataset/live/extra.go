package live

import (
	"fmt"
	"slices"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/delta"
)

// Extra returns a snapshot with an update's nodes and edges, for one request. It has g's version.
func Extra(g *graph.Graph, u *graph.Update) (*graph.Graph, error) {
	if slices.ContainsFunc(u.Nodes, func(t graph.NodeUpdate) bool { return t.Remove.Len() > 0 }) ||
		slices.ContainsFunc(u.Edges, func(t graph.EdgeUpdate) bool { return len(t.Remove)+t.RemoveSrc.Len() > 0 }) {
		return nil, fault.Invalidf("extra adds nodes and edges, and removes none")
	}
	c, err := resolve(g, u, func(column *graph.Column, name string) int { return slices.Index(column.Classes, name) }, nil)
	if err != nil {
		return nil, fmt.Errorf("extra: %w", err)
	}
	changes := g.CopyOfChanges()
	for i, added := range c.nodes {
		if nodes := &changes.Nodes[i]; added.ids.Len() > 0 {
			known := slices.DeleteFunc(slices.Clone(nodes.IDs), func(ids delta.IDs) bool { return ids.First >= nodes.Count })
			for j := range known { // they may run on into later versions, whose ids are free here
				known[j].IDs = known[j].Slice(0, min(known[j].Len(), int(nodes.Count-known[j].First)))
			}
			nodes.IDs = append(known, added.ids)
			addExtra(&nodes.Rows, added.ids.Len(), added.columns)
		}
	}
	for i, t := range g.EdgeTypes {
		added := c.edges[i]
		if isReverse(t) {
			added = c.edges[t.Reverse.Index]
			added.src, added.dst = added.dst, added.src
		}
		if edges := &changes.Edges[i]; len(added.src) > 0 {
			edges.ExtraSrc, edges.ExtraDst = added.src, added.dst
			addExtra(&edges.Rows, len(added.src), added.columns)
		}
	}
	return g.With(changes), nil
}

func addExtra(rows *delta.Rows, count int, columns []newRows) {
	rows.Count, rows.Extra, rows.Columns = rows.Count+int64(count), int64(count), slices.Clone(rows.Columns)
	for i, added := range columns {
		c := &rows.Columns[i]
		earlier := slices.DeleteFunc(slices.Clone(c.Odd), func(odd delta.Value) bool { return odd.Row >= rows.Count-rows.Extra })
		c.Extra, c.Odd = added.stored, append(earlier, added.odd...)
	}
}
