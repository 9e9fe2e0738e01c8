package expand

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/dataset/partition/multilevel"
	"example.com/hopfeed/internal/sample/draw"
)

// clustering has the rows of each cluster, by node type.
type clustering [][][]uint32

type clusteringKey struct {
	version      int64
	clusters     int
	column, hide string
}

// listClusters lists the nodes of the clusters that a request numbers, as its seeds.
func (x *expansion) listClusters(ctx context.Context) error {
	e, count, filter := x.Expander, x.request.Choose.Clusters, draw.Filter{Hide: slices.Clone(x.request.Hide)}
	for _, number := range x.seeds.Subgraphs {
		if number < 0 || number >= int64(count) {
			return fault.Invalidf("there is no cluster %d: there are %d, counted from 0", number, count)
		}
	}
	key := clusteringKey{x.Graph.Version(), count, x.request.Choose.Column, fmt.Sprintf("%q", filter.Hide)}
	clusters, err := x.clusterings.get(ctx, x.picker, key, "the cut into clusters", func(ctx context.Context, picker draw.Picker) (clustering, error) {
		if key.column != "" {
			return e.readClusters(ctx, key.column, count)
		}
		return e.cluster(ctx, picker, count, filter)
	})
	if err != nil {
		return err
	}
	total := 0
	for _, number := range x.seeds.Subgraphs {
		for i, rows := range clusters[number] {
			if total += len(rows); total > x.Limits.Seeds {
				return x.TooManySeeds()
			}
			x.seeding.given[i].rows = append(x.seeding.given[i].rows, rows...)
		}
	}
	return nil
}

// cluster cuts the graph with the partitioner, into clusters of about equally many nodes.
func (e *Expander) cluster(ctx context.Context, picker draw.Picker, count int, filter draw.Filter) (clustering, error) {
	firsts := make([]int, len(e.Graph.NodeTypes)+1) // all types are cut as one graph
	for i, t := range e.Graph.NodeTypes {
		firsts[i+1] = firsts[i] + t.Count
	}
	nodes := firsts[len(firsts)-1]
	if count > nodes || nodes > format.MaxNodes {
		return nil, fault.Invalidf("choose: %d nodes cannot be cut into %d clusters", nodes, count)
	}
	lists := make([][]uint32, nodes)
	entries, asymmetry, err := e.readLists(ctx, picker, graph.In, filter, firsts, lists)
	if err == nil && asymmetry != 0 { // otherwise each edge is listed at both ends already
		_, _, err = e.readLists(ctx, picker, graph.Out, filter, firsts, lists)
		entries *= 2
	}
	if err != nil {
		return nil, err
	}
	owners, err := multilevel.Cut(ctx, multilevel.Graph{
		Loads: slices.Repeat([]multilevel.Load{{1}}, nodes), Entries: entries,
		Neighbors: func(node uint32, _ *[]uint32) []uint32 { return lists[node] },
	}, multilevel.Options{Parts: count, Quick: true})
	if err != nil {
		return nil, err
	}
	return e.group(count, func(t *graph.NodeType, row int) int { return int(owners[firsts[t.Index]+row]) }), nil
}

// readClusters takes each node's cluster from a column.
func (e *Expander) readClusters(ctx context.Context, name string, count int) (clustering, error) {
	numbers := make([]blocks.Tensor, len(e.Graph.NodeTypes))
	for i, t := range e.Graph.NodeTypes {
		column := t.Column(name)
		if column == nil {
			return nil, fault.Invalidf("choose: every %s needs the column %.80q", cmp.Or(t.Name, "node"), name)
		}
		var err error
		if numbers[i], err = column.WholeContext(ctx); err != nil {
			return nil, err
		}
		for row := range t.Count {
			if x := numbers[i].Float(row); !t.Removed(uint32(row)) && !(isWhole(x) && x >= 0 && x < float64(count)) {
				return nil, fault.Invalidf("choose: column %q has %v for node %s, but the clusters are 0 to %d", column, x, t.Quote(uint32(row)), count-1)
			}
		}
	}
	return e.group(count, func(t *graph.NodeType, row int) int { return int(numbers[t.Index].Int(row)) }), nil
}

func (e *Expander) group(count int, clusterOf func(t *graph.NodeType, row int) int) clustering {
	clusters := make(clustering, count)
	for i := range clusters {
		clusters[i] = make([][]uint32, len(e.Graph.NodeTypes))
	}
	for i, t := range e.Graph.NodeTypes {
		for row := range t.Count {
			if !t.Removed(uint32(row)) {
				rows := &clusters[clusterOf(t, row)][i]
				*rows = append(*rows, uint32(row))
			}
		}
	}
	return clusters
}

// readLists adds each node's neighbours in one direction to its list, wherever they are. It returns their
// number, and a sum of hashes that is 0 if every edge has a reverse.
func (e *Expander) readLists(ctx context.Context, picker draw.Picker, direction graph.Direction, filter draw.Filter, firsts []int, lists [][]uint32) (entries int64, asymmetry uint64, _ error) {
	answers := make([]draw.Answer, 1)
	for _, t := range e.Graph.EdgeTypes {
		rule, err := e.rule(t.Index, draw.Fanout{K: draw.All, Direction: direction}, filter)
		if err != nil {
			return 0, 0, err
		}
		owners, neighbors := t.Ends(direction)
		for low := 0; low < owners.Count; low += induceStep {
			rows := make([]uint32, min(induceStep, owners.Count-low))
			for i := range rows {
				rows[i] = uint32(low + i)
			}
			if err := picker.Pick(ctx, []draw.Ask{{Rule: rule, Rows: rows, MaxEdges: e.Limits.Edges}}, answers); err != nil {
				return 0, 0, err
			}
			all, offsets := slices.Clone(answers[0].Rows), answers[0].Offsets
			for i := range rows {
				node, list := uint64(firsts[owners.Index]+low+i), slices.Clip(all[offsets[i]:offsets[i+1]])
				for at := range list {
					list[at] += uint32(firsts[neighbors.Index])
					asymmetry += keyed.Mix(node<<32|uint64(list[at])) - keyed.Mix(uint64(list[at])<<32|node)
				}
				if len(lists[node]) > 0 {
					list = slices.Concat(lists[node], list)
				}
				lists[node] = list
			}
			entries += int64(len(all))
		}
	}
	return entries, asymmetry, nil
}
