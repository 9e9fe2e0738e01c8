// Package pad brings a batch to a fixed shape. Positions stay as they are, since the padding nodes come
// after all the batch's own.
package pad

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/sample/compiled"
)

// Check returns an error unless an expanded batch fits its request's shape.
func Check(c *compiled.Request, b *blocks.Batch) (err error) {
	s := c.Shape
	fits := func(field, typeName string, hop, own, size int, why string) {
		if own <= size || err != nil {
			return
		}
		if typeName != "" {
			field += fmt.Sprintf(" of %q", typeName)
		}
		if hop > 0 && b.Layout == blocks.LayoutBlocks {
			field += fmt.Sprintf(" at hop %d", hop)
		}
		err = fault.Bound{Name: "pad", Value: int64(size)}.Passed("the batch does not fit: pad has %d %s, and it needs %d%s", size, field, own, why)
	}
	nodes := func(level, set, own int, why string) {
		fits([]string{"seeds", "nodes"}[min(level, 1)], b.NodeSets[set].Type, level, own, s.Nodes[level][set], why)
	}
	const spare = ", with one for the padding edges to lead to"
	for i := range b.NodeSets {
		nodes(0, i, b.NodeSets[i].NumSeeds, "")
		nodes(len(s.Nodes)-1, i, b.NodeSets[i].IDs.Len(), "")
	}
	for i := range b.Subgraph {
		if list := &b.Subgraph[i]; s.Edges[0][i] > 0 {
			nodes(1, list.Dst, b.NodeSets[list.Dst].IDs.Len()+1, spare)
			nodes(1, list.Src, 1, spare)
		}
		fits("edges", b.Subgraph[i].Type, 0, len(b.Subgraph[i].Sources), s.Edges[0][i], "")
	}
	for hop := range b.Blocks {
		for i, edges := range b.Blocks[len(b.Blocks)-1-hop] {
			size := s.Edges[hop][i]
			if nodes(hop+1, edges.Src, max(edges.NumSrc, min(size, 1)), ""); !s.Dense {
				nodes(hop, edges.Dst, edges.NumDst+min(size, 1), spare)
				fits("edges", edges.Type, hop+1, len(edges.Indices), size, "")
				continue
			}
			nodes(hop, edges.Dst, edges.NumDst, "")
			for d := 0; d < edges.NumDst && err == nil; d++ { // a registered sampler may pick more than K
				fits("edges per node", edges.Type, hop+1, len(edges.Sources(d)), size/s.Nodes[hop][edges.Dst], "")
			}
		}
	}
	return err
}

// Bytes returns about how much Apply adds to the arrays that are not columns.
func Bytes(s *compiled.Shape) int64 {
	const perNode, perEdge = 32, 24
	total := perNode * int64(compiled.Sum(s.Nodes[len(s.Nodes)-1]))
	for _, edges := range s.Edges {
		total += perEdge * int64(compiled.Sum(edges))
	}
	return total
}

// Rows returns the rows that one of a batch's lists of columns is padded to.
func Rows(s *compiled.Shape, b *blocks.Batch, list *blocks.Columns) int {
	for i := range b.NodeSets {
		if list == &b.NodeSets[i].Labels {
			return s.Nodes[0][i]
		} else if list == &b.NodeSets[i].Features {
			return s.Nodes[len(s.Nodes)-1][i]
		}
	}
	for hop, sizes := range s.Edges {
		for i, size := range sizes {
			if len(b.Subgraph) > 0 && list == &b.Subgraph[i].Features || len(b.Blocks) > 0 && list == &b.Blocks[len(b.Blocks)-1-hop][i].Features {
				return size
			}
		}
	}
	return 0
}

// Apply pads a batch that has passed Check, with its rows.
func Apply(c *compiled.Request, b *blocks.Batch) {
	s, trees := c.Shape, int32(0)
	for i := range b.NodeSets {
		if set := &b.NodeSets[i]; len(set.Trees) > 0 {
			trees = max(trees, slices.Max(set.Trees)+1)
		}
	}
	for i := range b.NodeSets {
		padNodes(c, &b.NodeSets[i], i, trees)
	}
	for i := range b.Subgraph {
		list, size := &b.Subgraph[i], s.Edges[0][i]
		own := first(len(list.Sources), size)
		list.Sources = spread(list.Sources, own, 1, int32(s.Nodes[1][list.Src]-1))
		list.Targets = spread(list.Targets, own, 1, int32(s.Nodes[1][list.Dst]-1))
		padEdges(c, &list.EdgeData, own)
	}
	for hop := range b.Blocks {
		block := b.Blocks[len(b.Blocks)-1-hop]
		for i := range block {
			padBlock(c, &block[i], s.Nodes[hop+1][block[i].Src], s.Nodes[hop][block[i].Dst], s.Edges[hop][i])
		}
	}
}

func padNodes(c *compiled.Request, set *blocks.NodeSet, index int, tree int32) {
	s := c.Shape
	all, seeds := first(set.IDs.Len(), s.Nodes[len(s.Nodes)-1][index]), first(set.NumSeeds, s.Nodes[0][index])
	if c.Graph.NodeTypes[index].HasTextIDs() {
		set.IDs.Text = spread(set.IDs.Text, all, 1, "")
	} else {
		set.IDs.Ints = spread(set.IDs.Ints, all, 1, -1)
	}
	set.Rows, set.Mask, set.SeedMask = spread(set.Rows, all, 1, blocks.NoRow), all.mask(set.Mask), seeds.mask(set.SeedMask)
	if c.Disjoint {
		set.Trees = spread(set.Trees, all, 1, tree)
	}
	if compiled.WeighsNodes(&c.Options) {
		set.Weights = spread(set.Weights, all, 1, 0)
	}
	if !set.Times.Absent() {
		all.tensor(&set.Times)
	}
	all.columns(set.Features)
	seeds.columns(set.Labels)
}

func padBlock(c *compiled.Request, edges *blocks.Edges, sources, destinations, size int) {
	own := first(len(edges.Indices), size)
	if c.Shape.Dense {
		own = runs{offsets: edges.Indptr, width: size / cmp.Or(destinations, 1), size: size}
	}
	last := int32(len(edges.Indices))
	edges.Indices = spread(edges.Indices, own, 1, int32(sources-1))
	padEdges(c, &edges.EdgeData, own)
	edges.Indptr = spread(edges.Indptr, first(len(edges.Indptr), destinations+1), 1, last)
	for d := 0; c.Shape.Dense && d < destinations; d++ {
		edges.Indptr[d] = int32(d * own.width)
	}
	edges.NumSrc, edges.NumDst, edges.Indptr[destinations] = sources, destinations, int32(size)
}

func padEdges(c *compiled.Request, data *blocks.EdgeData, own runs) {
	if data.HasIDs {
		data.EdgeIDs = spread(data.EdgeIDs, own, 1, -1)
	}
	if compiled.WeighsEdges(&c.Options) {
		data.Weights = spread(data.Weights, own, 1, 0)
	}
	data.Mask = own.mask(data.Mask)
	own.columns(data.Features)
}

// runs says where a list's own rows go among size rows: run i, from offsets[i] up to offsets[i+1], starts
// at i times width.
type runs struct {
	offsets     []int32
	width, size int
}

// first returns the runs that leave the first rows where they are.
func first(own, size int) runs { return runs{offsets: []int32{0, int32(own)}, width: size, size: size} }

// spread moves rows of some elements each to their places, from the last on, and fills the gaps.
func spread[T any](list []T, r runs, each int, padding T) []T {
	list = rawslice.Extend(list, r.size*each)
	end := len(list)
	for i := len(r.offsets) - 2; i >= 0; i-- {
		start := i * r.width * each
		moved := copy(list[start:], list[int(r.offsets[i])*each:int(r.offsets[i+1])*each])
		fill(list[start+moved:end], padding)
		end = start
	}
	fill(list[:end], padding)
	return list
}

func fill[T any](list []T, value T) {
	if len(list) > 0 {
		list[0] = value
	}
	for done := 1; done < len(list); done *= 2 {
		copy(list[done:], list[:done])
	}
}

func (r runs) mask(into []bool) []bool {
	into = rawslice.Resize(into, int(r.offsets[len(r.offsets)-1]))
	fill(into, true)
	return spread(into, r, 1, false)
}

func (r runs) tensor(t *blocks.Tensor) {
	t.Data, t.Shape[0] = spread(t.Data, r, t.RowBytes(), 0), r.size
}

func (r runs) columns(columns blocks.Columns) {
	for i := range columns {
		r.tensor(&columns[i].Tensor)
	}
}
