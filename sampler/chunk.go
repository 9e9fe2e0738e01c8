package sampler

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"strconv"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/format"
)

// Chunk is a few nodes of one hop and edge type. It, its nodes and its columns are valid only
// during the call to Sample, and on that goroutine.
type Chunk struct {
	d         *drawer
	low, high int
}

// Len returns the number of nodes.
func (c Chunk) Len() int { return c.high - c.low }

// Node returns node i of the chunk.
func (c Chunk) Node(i int) Node {
	if uint(i) >= uint(c.Len()) {
		panic(fmt.Sprintf("node %d is out of range for a chunk of %d", i, c.Len()))
	}
	c.d.current = c.low + i
	return Node{c.d, c.low + i}
}

// Nodes yields each node.
func (c Chunk) Nodes() iter.Seq[Node] {
	return func(yield func(Node) bool) {
		for i := range c.Len() {
			if !yield(c.Node(i)) {
				return
			}
		}
	}
}

// Hop returns 0 for the seeds, 1 for the next hop out, and so on.
func (c Chunk) Hop() int { return c.d.ask.Hop }

// EdgeType returns the type of the edges to pick among.
func (c Chunk) EdgeType() *graph.EdgeType { return c.d.edgeType }

// Direction returns which of each node's edges these are.
func (c Chunk) Direction() graph.Direction { return c.d.ask.Direction }

// EdgeColumn returns a column of the edges. Its rows may have up to 64 bytes.
func (c Chunk) EdgeColumn(name string) (Values, error) {
	column := edgeColumn(c.d.edgeType, name)
	if column == nil {
		return Values{}, fault.Invalidf("the edges have no column %q", name)
	}
	if column.RowBytes() > format.MaxListedBytes {
		return Values{}, fault.Invalidf("edge column %q has %d bytes a row; a sampler can read up to %d", column, column.RowBytes(), format.MaxListedBytes)
	}
	return c.d.listed(name), nil
}

// NeighborColumn returns a column of the neighbours that has one number per node.
func (c Chunk) NeighborColumn(name string) (Values, error) {
	column := c.d.neighbors.Column(name)
	if column == nil {
		return Values{}, fault.Invalidf("the neighbours have no column %q", name)
	}
	whole, err := column.Whole()
	return valuesOf(whole, c.d.lists.Neighbors), err
}

// Node is one node of a chunk. Its edges count from 0: by ascending edge id, or with a time
// column oldest first. Those that are excluded, hidden or too late are not among them.
type Node struct {
	d    *drawer
	slot int
}

// ID returns the node's id; where ids are text, its row. See Name.
func (n Node) ID() int64 { return n.d.owners.ID(n.Row()) }

// Name returns the node's id as text.
func (n Node) Name() string { return textOf(n.d.owners, n.Row()) }

// Row returns the node's row at import, which indexes your own arrays.
func (n Node) Row() uint32 { return n.d.ask.Rows[n.d.first+n.slot] }

// Degree returns the number of edges to pick among.
func (n Node) Degree() int { return int(n.d.degrees[n.slot]) }

// Neighbor returns the ID of the node at the other end of edge i.
func (n Node) Neighbor(i int) int64 { return n.d.neighbors.ID(n.NeighborRow(i)) }

// NeighborName returns the Name of the node at the other end of edge i.
func (n Node) NeighborName(i int) string { return textOf(n.d.neighbors, n.NeighborRow(i)) }

// NeighborRow returns the Row of the node at the other end of edge i.
func (n Node) NeighborRow(i int) uint32 { return n.d.lists.Neighbors[n.entry(i)] }

// EdgeID returns the row of edge i in the input.
func (n Node) EdgeID(i int) int64 { return n.d.lists.EdgeIDs.Int(int(n.entry(i))) }

// Key returns 64 random bits that belong to this node, hop, edge type, context and request seed.
func (n Node) Key() uint64 { return n.d.keyOf(n.slot) }

// Rand returns the node's own random stream, which starts from its Key.
func (n Node) Rand() *rand.Rand { return n.d.generators[n.slot] }

// Pick adds edge i to the batch, once for each call. The order of the calls does not matter.
func (n Node) Pick(i int) {
	n.entry(i)
	if len(n.d.picks) >= n.d.room {
		panic(outOfRoom{})
	}
	n.d.pick(n.slot, uint32(i))
}

// Chunk returns the chunk of this node alone, to hand to another layer.
func (n Node) Chunk() Chunk { return Chunk{n.d, n.slot, n.slot + 1} }

func (n Node) entry(i int) uint64 {
	if uint(i) >= uint(n.Degree()) {
		n.outOfRange(i)
	}
	return n.d.entry(n.slot, uint32(i))
}

func (n Node) outOfRange(i int) {
	n.d.current = n.slot
	panic(fmt.Sprintf("edge position %d is out of range for degree %d", i, n.Degree()))
}

// outOfRoom stops a layer that picks more than the limit allows, however it loops.
type outOfRoom struct{}

func textOf(t *graph.NodeType, row uint32) string {
	if t.HasTextIDs() {
		return idsOf(t, []uint32{row}).Text[0]
	}
	return strconv.FormatInt(t.ID(row), 10)
}
