// Package partition gives each node of a data set a part, and writes the data set cut that way.
package partition

import (
	"context"
	"fmt"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/dataset/partition/multilevel"
)

// Assignment is a cut of a data set.
type Assignment struct {
	Parts int
	// Owners has the part of every node, by row. Node types follow each other in their order.
	Owners []uint16
}

// CheckParts returns an error unless a data set can have that many parts.
func CheckParts(parts int) error {
	if parts < 1 || parts > format.MaxParts {
		return fault.Invalidf("%d parts are not possible; use 1 to %d", parts, format.MaxParts)
	}
	return nil
}

func (a Assignment) check(g *graph.Graph) error {
	if err := CheckParts(a.Parts); err != nil {
		return err
	}
	if len(a.Owners) != nodeCount(g) {
		return fault.Invalidf("the assignment has %d rows, but there are %d nodes", len(a.Owners), nodeCount(g))
	}
	for row, part := range a.Owners {
		if int(part) >= a.Parts {
			return fault.Invalidf("row %d is assigned to part %d, but the parts are 0 to %d", row, part, a.Parts-1)
		}
	}
	for part := range g.Parts() {
		if !g.HoldsRows(part) {
			return fmt.Errorf("part %d: %w", part, graph.ErrNotAtHand)
		}
	}
	return nil
}

// firstNodes returns where each node type begins in Owners, then the number of all nodes.
func firstNodes(g *graph.Graph) []int {
	firsts := make([]int, len(g.NodeTypes)+1)
	for i, t := range g.NodeTypes {
		firsts[i+1] = firsts[i] + t.Count
	}
	return firsts
}

// byType splits values that are laid out as Owners is.
func byType[T any](g *graph.Graph, values []T) [][]T {
	split := make([][]T, len(g.NodeTypes))
	for i, t := range g.NodeTypes {
		split[i], values = values[:t.Count], values[t.Count:]
	}
	return split
}

func nodeCount(g *graph.Graph) int { return firstNodes(g)[len(g.NodeTypes)] }

// Hash assigns nodes without regard to their edges. Each run of as many nodes as there are parts
// is dealt to the parts in a hashed order, so their sizes differ by one at most.
func Hash(g *graph.Graph, parts int, seed uint64) Assignment {
	owners := make([]uint16, nodeCount(g)+parts)
	random := keyed.Stream(keyed.Key(seed))
	for start := 0; start+parts < len(owners); start += parts {
		for i := range parts {
			j := int(random.Below(uint64(i + 1)))
			owners[start+i] = owners[start+j]
			owners[start+j] = uint16(i)
		}
	}
	return Assignment{Parts: parts, Owners: owners[:nodeCount(g)]}
}

// Options adjusts Multilevel.
type Options struct {
	multilevel.Options
	// NodesOnly balances the number of nodes, and not also their in-edges and the Seeds.
	NodesOnly bool
	Seeds     []*graph.Split
}

// Multilevel assigns nodes so that few edges join different parts. All types are cut as one
// graph, whose edges have no direction. The graph must be open whole.
func Multilevel(ctx context.Context, g *graph.Graph, options Options) (Assignment, error) {
	if nodes := nodeCount(g); nodes > format.MaxNodes {
		return Assignment{}, fault.Bound{Name: "nodes", Value: format.MaxNodes}.Passed(
			"the multilevel method cuts up to %d nodes, and the types have %d together; use --method hash or --assignment",
			int64(format.MaxNodes), nodes)
	}
	union := newUnion(g)
	loads := loadsOf(g, options.Seeds)
	for node := 0; options.NodesOnly && node < len(loads); node++ {
		loads[node] = multilevel.Load{nodeLoad: 1}
	}
	owners, err := multilevel.Cut(ctx, multilevel.Graph{Loads: loads, Neighbors: union.neighbors, Entries: union.entries}, options.Options)
	return Assignment{Parts: options.Parts, Owners: owners}, err
}

// The quantities of a load.
const nodeLoad, edgeLoad, seedLoad = 0, 1, 2

func loadsOf(g *graph.Graph, seeds []*graph.Split) []multilevel.Load {
	all := make([]multilevel.Load, nodeCount(g))
	for node := range all {
		all[node][nodeLoad] = 1
	}
	loads := byType(g, all)
	for _, t := range g.EdgeTypes {
		for row := range loads[t.Dst.Index] {
			loads[t.Dst.Index][row][edgeLoad] += int64(len(lists{t, graph.In}.of(uint32(row))))
		}
	}
	for _, split := range seeds {
		t, rows := seedRows(split)
		for _, row := range rows {
			loads[t.Index][row][seedLoad]++
		}
	}
	return all
}

// seedRows returns the nodes of a split. An edge counts where its source is.
func seedRows(split *graph.Split) (*graph.NodeType, []uint32) {
	if split.Nodes != nil {
		return split.Nodes, split.Rows
	}
	return split.Edges.Src, split.Src
}
