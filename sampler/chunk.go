package sampler

import (
	"fmt"
	"iter"
	"math/rand/v2"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/sample/draw"
)

// Chunk is a few nodes of one hop and edge type. It, its nodes and its columns are valid only
// during the call to Sample, and on that goroutine.
type Chunk struct {
	d         *draw.Drawer
	low, high int
}

// Len returns the number of nodes.
func (c Chunk) Len() int { return c.high - c.low }

// Node returns node i of the chunk.
func (c Chunk) Node(i int) Node {
	if uint(i) >= uint(c.Len()) {
		panic(fmt.Sprintf("node %d is out of range for a chunk of %d", i, c.Len()))
	}
	c.d.Visit(c.low + i)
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
func (c Chunk) Hop() int { return c.d.Ask().Hop }

// EdgeType returns the type of the edges to pick among.
func (c Chunk) EdgeType() *graph.EdgeType { return c.d.EdgeType() }

// Direction returns which of each node's edges these are.
func (c Chunk) Direction() graph.Direction { return c.d.Ask().Direction }

// EdgeColumn returns a column of the edges. Its rows may have up to 64 bytes.
func (c Chunk) EdgeColumn(name string) (Values, error) {
	column := draw.EdgeColumn(c.d.EdgeType(), name)
	if column == nil {
		return Values{}, fault.Invalidf("the edges have no column %q", name)
	}
	if column.Encoding != nil {
		return Values{}, fault.Invalidf("edge column %q is encoded as %s, so a sampler cannot read it; import it without --encode", column, column.Encoding.Name)
	}
	if column.RowBytes() > format.MaxListedBytes {
		return Values{}, fault.Invalidf("edge column %q has %d bytes a row; a sampler can read up to %d", column, column.RowBytes(), format.MaxListedBytes)
	}
	entries, err := c.d.Values(column)
	return Values{entries}, err
}

// NeighborColumn returns a column of the neighbours that has one number per node.
func (c Chunk) NeighborColumn(name string) (Values, error) {
	column := c.d.Neighbors().Column(name)
	if column == nil {
		return Values{}, fault.Invalidf("the neighbours have no column %q", name)
	}
	entries, err := c.d.Values(column)
	return Values{entries}, err
}

// Node is one node of a chunk. Its edges count from 0: by ascending edge id, or with a time
// column oldest first. Those that are excluded, hidden or too late are not among them.
type Node struct {
	d    *draw.Drawer
	slot int
}

// ID returns the node's id; where ids are text, its row. See Name.
func (n Node) ID() int64 { return n.d.Owners().ID(n.Row()) }

// Name returns the node's id as text.
func (n Node) Name() string { return draw.TextOf(n.d.Owners(), n.Row()) }

// Row returns the node's row at import, which indexes your own arrays.
func (n Node) Row() uint32 { return n.d.Row(n.slot) }

// Degree returns the number of edges to pick among.
func (n Node) Degree() int { return n.d.Degree(n.slot) }

// Neighbor returns the ID of the node at the other end of edge i.
func (n Node) Neighbor(i int) int64 { return n.d.Neighbors().ID(n.NeighborRow(i)) }

// NeighborName returns the Name of the node at the other end of edge i.
func (n Node) NeighborName(i int) string { return draw.TextOf(n.d.Neighbors(), n.NeighborRow(i)) }

// NeighborRow returns the Row of the node at the other end of edge i.
func (n Node) NeighborRow(i int) uint32 { return n.d.Lists().Neighbors[n.entry(i)] }

// EdgeID returns the row of edge i in the input.
func (n Node) EdgeID(i int) int64 { return n.d.Lists().EdgeIDs.Int(int(n.entry(i))) }

// Key returns 64 random bits that belong to this node, hop, edge type, context and request seed.
func (n Node) Key() uint64 { return n.d.Key(n.slot) }

// Rand returns the node's own random stream, which starts from its Key.
func (n Node) Rand() *rand.Rand { return n.d.Rand(n.slot) }

// Pick adds edge i to the batch, once for each call. The order of the calls does not matter.
func (n Node) Pick(i int) { n.d.Pick(n.slot, i) }

// Chunk returns the chunk of this node alone, to hand to another layer.
func (n Node) Chunk() Chunk { return Chunk{n.d, n.slot, n.slot + 1} }

func (n Node) entry(i int) uint64 { return n.d.Entry(n.slot, i) }

// Values is a column as a sampler sees it: a row for each edge of each node of a chunk.
type Values struct{ entries draw.Values }

// Float returns the value, or the first of its row, for edge i of a node.
func (v *Values) Float(node Node, i int) float64 { return v.entries.Float(node.entry(i)) }

// Int is Float for whole numbers, exact beyond 2⁵³.
func (v *Values) Int(node Node, i int) int64 { return v.entries.Int(node.entry(i)) }

// Row returns the little-endian bytes of the whole row. They are read-only.
func (v *Values) Row(node Node, i int) []byte { return v.entries.Row(node.entry(i)) }
