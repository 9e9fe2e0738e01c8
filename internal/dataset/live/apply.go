package live

import (
	"math/bits"
	"slices"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/bitset"
	"example.com/hopfeed/internal/base/prefetch"
	"example.com/hopfeed/internal/dataset/delta"
)

// removalBytes is about what the record of one removal takes.
const removalBytes = 64

// apply appends a change as the next version. It cannot fail: the change has been checked, and the
// arrays have room for one more update than the memory allows.
func (g *generation) apply(c *change) {
	cutsSplits := false
	for i, nodes := range c.nodes {
		cutsSplits = g.remove(g.nodes[i], nodes.removed) || cutsSplits
		g.addNodes(g.nodes[i], &nodes)
	}
	for i, edges := range c.edges {
		if t := g.edges[i]; t.edges.Index == i {
			cutsSplits = g.remove(t, edges.removed) || cutsSplits
			g.addEdges(t, &edges)
		}
	}
	g.closeVersion(c, cutsSplits)
}

// remove reports whether a split had any of the rows.
func (g *generation) remove(t *table, removed []removal) (listed bool) {
	if len(removed) == 0 {
		return false
	}
	if t.listed == nil {
		t.listed = t.listedRows()
	}
	all := *t.removals.Load()
	for _, r := range removed {
		r.Version = g.version + 1
		g.mark(t, r)
		all, listed = append(all, r), listed || r.Row/64 < int64(len(t.listed)) && t.listed.Has(uint64(r.Row))
	}
	t.removals.Store(&all)
	g.memory.Add(removalBytes * int64(len(removed)))
	return listed
}

func (g *generation) mark(t *table, r removal) {
	t.log.Add(t.bits, uint64(r.Row), r.Version)
	t.removed++
	for direction, row := range [...]uint32{graph.In: r.Dst, graph.Out: r.Src} {
		if t.edges != nil {
			owners, _ := t.edges.Ends(graph.Direction(direction))
			part, index := owners.Locate(row)
			lists := &t.lists[direction][part]
			lists.Heads[index].Removal.Store(lists.Since(r.Version))
		}
	}
}

func (t *table) listedRows() bitset.Set {
	listed := bitset.New(t.count + 1)
	for i := 0; t.nodes != nil && i < len(t.nodes.Splits); i++ {
		for _, row := range t.nodes.Splits[i].Rows {
			listed.Add(uint64(row))
		}
	}
	for i := 0; t.edges != nil && i < len(t.edges.Splits); i++ {
		for _, id := range t.edges.Splits[i].EdgeIDs {
			listed.Add(uint64(id))
		}
	}
	return listed
}

func (g *generation) addNodes(t *table, c *nodeChange) {
	count := int64(c.ids.Len())
	if count == 0 {
		return
	}
	ids := *t.ids.Load()
	for i := range int(count) {
		ids.Add(c.ids.IDs, i)
	}
	t.ids.Store(&ids)
	g.addRows(t, count, c.columns)
	g.memory.Add(count*nodeBytes(g.base, t.nodes) + textBytes(c.ids.Text))
}

func textBytes(texts []string) (size int64) {
	for _, text := range texts {
		size += int64(len(text))
	}
	return size
}

func (g *generation) addRows(t *table, count int64, columns []newRows) {
	for i, c := range t.columns {
		rows, size := &columns[i], int64(c.StoredRowBytes())
		for n := range count {
			if part, index := c.locate(t.count + n); c.arrays.Parts[part] != nil {
				copy(c.arrays.Parts[part][index*size:], rows.stored[n*size:][:size])
			}
		}
		if c.arrays.Whole != nil {
			copy(c.arrays.Whole[t.count*size:], rows.stored)
		}
		for n, text := range rows.texts {
			offsets := c.arrays.TextOffsets[t.count+int64(n):]
			offsets[1] = offsets[0] + uint64(copy(c.arrays.Text[offsets[0]:], text))
		}
		if len(rows.classes) > 0 {
			c.classes.Store(new(append(*c.classes.Load(), rows.classes...)))
		}
		if len(rows.odd) > 0 {
			c.odd.Store(new(firstOdd(slices.Concat(*c.odd.Load(), rows.odd))))
		}
		g.memory.Add(textBytes(rows.texts) + textBytes(rows.classes))
	}
	t.count += count
}

func (c *column) locate(row int64) (part int, index int64) {
	if c.Edges != nil {
		return c.LocateEdge(row)
	}
	part, within := c.Nodes.Locate(uint32(row))
	return part, int64(within)
}

func (g *generation) addEdges(t *table, c *edgeChange) {
	if len(c.src) == 0 {
		return
	}
	var listed [][]byte
	for i, column := range t.columns {
		if column.Stored().Listed() {
			listed = append(listed, c.columns[i].stored)
		}
	}
	const ahead = 16
	t.linked = t.linked[:0]
	places, undirected := int64(0), t.edges.Reverse == t.edges
	for i, src := range c.src {
		if i%ahead == 0 && t.edges.Src.InRowOrder() {
			next := min(i+2*ahead, len(c.src))
			prefetch.At32(t.lists[graph.In][0].Heads, c.dst[min(i+ahead, next):next])
			prefetch.At32(t.lists[graph.Out][0].Heads, c.src[min(i+ahead, next):next])
		}
		if places += t.link(graph.In, t.edges.Dst, c.dst[i], src, i, listed); !undirected || src != c.dst[i] {
			places += t.link(graph.Out, t.edges.Src, src, c.dst[i], i, listed)
		}
	}
	// An atomic store waits for all earlier ones, so among those it would make each cache miss count.
	for _, linked := range t.linked {
		linked.head.Last.Store(linked.id)
	}
	for _, linked := range t.linked {
		linked.head.Tail.Store(linked.head.Written)
	}
	count := int64(len(c.src))
	g.addRows(t, count, c.columns)
	g.memory.Add(max(places, 2*count)*entryBytes(t.edges) + count*rowBytes(t.edges.Columns))
}

// linked is a tail that has an edge which readers do not see yet.
type linked struct {
	head *delta.Head
	id   uint32
}

// link appends an update's edge of some number to a node's tail, and returns the places that it took.
func (t *table) link(direction graph.Direction, owners *graph.NodeType, owner, neighbor uint32, number int, listed [][]byte) (places int64) {
	part, index := owners.Locate(owner)
	lists, id := &t.lists[direction][part], uint32(t.count)+uint32(number)
	head := &lists.Heads[index]
	start, length := uint32(head.Written>>32), uint32(head.Written)
	if length == 0 || length >= minTail && bits.OnesCount32(length) == 1 {
		places = int64(max(minTail, 2*length))
		to := t.used[direction][part]
		moveEntries(lists, to, start, length)
		start, t.used[direction][part] = to, to+uint32(places)
	}
	entry := start + length
	lists.Neighbors[entry], lists.EdgeIDs[entry] = neighbor, id
	for i := range lists.Columns {
		row := lists.Columns[i].Row(int(entry))
		copy(row, listed[i][number*len(row):])
	}
	head.Written, t.linked = uint64(start)<<32|uint64(length+1), append(t.linked, linked{head, id})
	return places
}

func moveEntries(lists *delta.Lists, to, from, count uint32) {
	copy(lists.Neighbors[to:], lists.Neighbors[from:][:count])
	copy(lists.EdgeIDs[to:], lists.EdgeIDs[from:][:count])
	for _, c := range lists.Columns {
		size := c.RowBytes()
		copy(c.Data[int(to)*size:], c.Data[int(from)*size:][:int(count)*size])
	}
}
