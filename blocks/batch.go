// Package blocks defines what a trainer receives: a batch, its message-flow blocks and its
// tensors.
//
// A batch has one [NodeSet] per node type and, in each block, one [Edges] per edge type. A graph
// without types has one of each, which [Batch.Nodes], [Batch.Block], [Batch.Feature] and
// [Batch.Label] reach directly.
//
// The receiver of a batch owns all its slices and may change them. They stay valid until
// [Batch.Release]; a batch that is never released is left to the garbage collector.
package blocks

import "math"

// NoRow is the entry of [NodeSet.Rows] for a seed that is not in the graph.
const NoRow = math.MaxUint32

// Layout is the shape that a batch's edges take.
type Layout uint8

const (
	// LayoutBlocks is DGL's: each hop samples for all nodes collected so far.
	LayoutBlocks Layout = iota
	// LayoutSubgraph is PyG's: each hop samples for new nodes only, into one list of edges.
	LayoutSubgraph
)

// Batch is the sampled neighbourhood of some seeds, with the rows that were asked for.
type Batch struct {
	RNGSeed  uint64 // repeats this batch when sent with the same request
	Version  int64  // of the graph; on a live one, send it too
	Layout   Layout
	NodeSets []NodeSet // one per node type, in the data set's order

	Blocks   []Block    // LayoutBlocks: Blocks[0] is the input side, for a model's first layer
	Subgraph []EdgeList // LayoutSubgraph: one per edge type

	Pairs Pairs // set if the seeds were pairs

	// InputIndex is each seed's or pair's row in the epoch's input. Outside an epoch it is empty.
	InputIndex []int64
	// Next is the position from which a loader goes on after this batch.
	Next Position

	pool *Pool
}

// Position is a place in a loader's run. Save it, as JSON for example, to resume there.
type Position struct {
	Epoch int `json:"epoch"`
	Batch int `json:"batch"` // every batch before this one has been delivered
	// Done lists the later batches that were delivered early, when order is off.
	Done []int `json:"done,omitempty"`
	// Settings records the data set and the options of the run, so that another loader can refuse
	// the position. Without it, the position is taken on trust.
	Settings string `json:"settings,omitempty"`
}

// NodeSet holds a batch's nodes of one type: the distinct seeds in the order given, then the
// others as first reached. Every position in a batch is an index into such a list.
type NodeSet struct {
	Type     string // empty in a graph without types
	IDs      IDs
	Rows     []uint32 // each node's row at import, which indexes the user's own arrays; or NoRow
	NumSeeds int      // distinct seeds

	SeedIndex  []int32 // position of each seed given
	Unknown    []int32 // positions of the seeds that are not in the graph
	Times      Tensor  // with time: the seed time under which each node was reached
	Trees      []int32 // with disjoint trees: the number of each node's seed or pair
	NumSampled []int32 // LayoutSubgraph: the number of seeds, then of new nodes per hop

	Features Columns // a row per node
	Labels   Columns // a row per distinct seed
	// SeedLabels are the labels of a split, which may list a node many times: a row per seed given.
	SeedLabels Columns
	// Encodings lists the features that a request with Raw has left encoded.
	Encodings []Encoding

	Weights []float32 // with GraphSAINT's normalization: the factor of each node's loss
	// With padding, Mask is true for the batch's own nodes, and SeedMask for its own rows of Labels.
	Mask, SeedMask []bool
}

// Block holds the edges of one hop, one entry per edge type in the data set's order.
type Block []Edges

// Relation names an edge type and the node sets that its messages flow between. With direction
// "out" they flow against the stored edges, so Src is then the set of the stored destinations.
type Relation struct {
	Type     string // "src:relation:dst"; empty in a graph without types
	Src, Dst int    // indexes into Batch.NodeSets
}

// Edges is one edge type's share of a block. The destinations are the first NumDst nodes of
// their set, and the sources the first NumSrc of theirs.
type Edges struct {
	Relation
	NumSrc, NumDst int
	Indptr         []int32 // destination d receives from Indices[Indptr[d]:Indptr[d+1]]
	Indices        []int32
	EdgeData
}

// Sources returns the positions of the nodes that send to destination d.
func (e *Edges) Sources(d int) []int32 { return e.Indices[e.Indptr[d]:e.Indptr[d+1]] }

// EdgeList is one edge type's share of a subgraph, the seeds' hop first.
type EdgeList struct {
	Relation
	Sources, Targets []int32 // the two rows of PyG's edge_index
	NumSampled       []int32 // edges per hop; an induced subgraph has no hops and leaves it empty
	EdgeData
}

// EdgeData is what a batch says of each of its edges, if asked.
type EdgeData struct {
	HasIDs    bool    // whether edge ids were asked for
	EdgeIDs   []int64 // each edge's row in the input
	Features  Columns
	Encodings []Encoding // as in NodeSet

	Weights []float32 // from a chooser: a PageRank, a number of visits or GraphSAINT's normalization
	Mask    []bool    // with padding: true for the batch's own edges
}

// Pairs locates the pairs of link prediction among a batch's nodes.
type Pairs struct {
	Relation
	Present  bool    // whether the seeds were pairs
	Positive []int32 // source and destination position of each pair, flat: [pairs, 2]
	Negative []int32 // the same for each pair's negatives in turn: [pairs × negatives, 2]
	Labels   Tensor  // a row per pair, if given
}

// Column is a named tensor.
type Column struct {
	Name string
	Tensor
}

// Columns lists named tensors. In a batch they have the data set's order.
type Columns []Column

// Get returns the column called name, or an absent tensor.
func (c Columns) Get(name string) Tensor {
	for i := range c {
		if c[i].Name == name {
			return c[i].Tensor
		}
	}
	return Tensor{}
}

// Nodes returns the nodes of a graph without types.
func (b *Batch) Nodes() *NodeSet { return &b.NodeSets[0] }

// NodesOf returns the nodes of a type, or nil if the data set has no such type.
func (b *Batch) NodesOf(nodeType string) *NodeSet {
	for i := range b.NodeSets {
		if b.NodeSets[i].Type == nodeType {
			return &b.NodeSets[i]
		}
	}
	return nil
}

// Block returns the edges for layer i of a model, in a graph without types.
func (b *Batch) Block(i int) *Edges { return &b.Blocks[i][0] }

// Feature returns a row per node, in a graph without types. The tensor is absent unless the
// request named the column.
func (b *Batch) Feature(name string) Tensor { return b.Nodes().Features.Get(name) }

// Label is Feature for labels: a row per distinct seed.
func (b *Batch) Label(name string) Tensor { return b.Nodes().Labels.Get(name) }

// NumNodes counts the nodes of all types.
func (b *Batch) NumNodes() int {
	total := 0
	for i := range b.NodeSets {
		total += b.NodeSets[i].IDs.Len()
	}
	return total
}

// NumEdges counts the edges of all hops and types.
func (b *Batch) NumEdges() int {
	total := 0
	for _, block := range b.Blocks {
		for i := range block {
			total += len(block[i].Indices)
		}
	}
	for i := range b.Subgraph {
		total += len(b.Subgraph[i].Sources)
	}
	return total
}
