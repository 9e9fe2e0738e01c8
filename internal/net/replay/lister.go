package replay

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/sampler"
)

// Lister notes the neighbour lists of the open hop, and picks nothing.
type Lister struct {
	hop    int
	limits sampler.Limits

	mu           sync.Mutex // chunks come from several goroutines, in any order
	byType       map[*graph.EdgeType]*lists
	edges, bytes int64
}

// lists holds one edge type's nodes in the order that they came.
type lists struct {
	direction graph.Direction
	nodes     []listed
	neighbors []uint32
	edgeIDs   []int64
	columns   blocks.Columns // of the edges, then of the neighbours
	ofEdges   int
}

type listed struct {
	key        uint64
	row        uint32
	start, end int
}

type listing struct {
	*Lister
	params wire.CallerParams
}

func (l *Lister) layerFor(fanout sampler.Fanout) (sampler.Layer, error) {
	layer := listing{Lister: l}
	if len(fanout.Params) > 0 {
		if err := wire.Unmarshal(wire.JSON, fanout.Params, &layer.params); err != nil {
			return nil, fault.Invalidf("params of sampler %q: %w", wire.CallerSampler, err)
		}
	}
	return layer, nil
}

func (listing) String() string { return wire.CallerSampler }

func (l listing) Sample(chunk sampler.Chunk) error {
	values, columns, err := l.columnsOf(chunk)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.makeRoom(chunk, columns); err != nil {
		return err
	}
	if l.byType == nil {
		l.byType = map[*graph.EdgeType]*lists{}
	}
	into := l.byType[chunk.EdgeType()]
	if into == nil {
		into = &lists{direction: chunk.Direction(), columns: columns, ofEdges: len(l.params.EdgeColumns)}
		l.byType[chunk.EdgeType()] = into
	}
	for node := range chunk.Nodes() {
		start := len(into.neighbors)
		into.nodes = append(into.nodes, listed{node.Key(), node.Row(), start, start + node.Degree()})
		for i := range node.Degree() {
			into.neighbors, into.edgeIDs = append(into.neighbors, node.NeighborRow(i)), append(into.edgeIDs, node.EdgeID(i))
			for c := range values {
				into.columns[c].Data = append(into.columns[c].Data, values[c].Row(node, i)...)
			}
		}
	}
	return nil
}

// columnsOf returns the columns that were asked for, and an empty tensor for each.
func (l listing) columnsOf(chunk sampler.Chunk) (values []sampler.Values, empty blocks.Columns, err error) {
	_, neighbors := chunk.EdgeType().Ends(chunk.Direction())
	for i, name := range slices.Concat(l.params.EdgeColumns, l.params.NeighborColumns) {
		read, column := chunk.EdgeColumn, chunk.EdgeType().Column(name)
		if i >= len(l.params.EdgeColumns) {
			read, column = chunk.NeighborColumn, neighbors.Column(name)
		}
		found, err := read(name)
		if err != nil || column == nil {
			return nil, nil, cmp.Or(err, fault.Invalidf("the edges have no column %q", name))
		}
		tensor := blocks.Tensor{DType: column.DType, Shape: append([]int{0}, column.Shape...)}
		values, empty = append(values, found), append(empty, blocks.Column{Name: name, Tensor: tensor})
	}
	return values, empty, nil
}

func (l *Lister) makeRoom(chunk sampler.Chunk, columns blocks.Columns) error {
	edges, edgeBytes := int64(0), int64(16)
	for node := range chunk.Nodes() {
		edges += int64(node.Degree())
	}
	for _, column := range columns {
		edgeBytes += int64(column.RowBytes())
	}
	l.edges, l.bytes = l.edges+edges, l.bytes+edges*edgeBytes
	switch {
	case l.edges > int64(l.limits.Edges):
		return fault.Exceeded("edges", int64(l.limits.Edges))
	case l.bytes > l.limits.Bytes:
		return fault.Exceeded("bytes", l.limits.Bytes)
	}
	return nil
}

// Reset forgets what an earlier expansion has listed, and bounds the edges of the next.
func (l *Lister) Reset(maxEdges int) {
	l.byType, l.edges, l.bytes, l.limits.Edges = nil, 0, 0, maxEdges
}

// Bytes returns about how much has been listed.
func (l *Lister) Bytes() int64 { return l.bytes }

// Listing returns what an expansion has listed, the same for any number of parts.
func (l *Lister) Listing(rngSeed uint64) *wire.Listing {
	out := &wire.Listing{RNGSeed: rngSeed, Hop: l.hop}
	byIndex := func(a, b *graph.EdgeType) int { return cmp.Compare(a.Index, b.Index) }
	for _, t := range slices.SortedFunc(maps.Keys(l.byType), byIndex) {
		out.Frontiers = append(out.Frontiers, l.byType[t].inOrder(t))
	}
	return out
}

func (l *lists) inOrder(t *graph.EdgeType) wire.Frontier {
	slices.SortFunc(l.nodes, func(a, b listed) int { return cmp.Compare(a.key, b.key) })
	f := wire.Frontier{EdgeType: t.Name, Indptr: []int64{0}, EdgeIDs: make([]int64, 0, len(l.edgeIDs))}
	rows, neighborRows := make([]uint32, 0, len(l.nodes)), make([]uint32, 0, len(l.neighbors))
	for _, node := range l.nodes {
		rows, f.Keys = append(rows, node.row), append(f.Keys, node.key)
		neighborRows = append(neighborRows, l.neighbors[node.start:node.end]...)
		f.EdgeIDs = append(f.EdgeIDs, l.edgeIDs[node.start:node.end]...)
		f.Indptr = append(f.Indptr, int64(len(neighborRows)))
	}
	owners, neighbors := t.Ends(l.direction)
	owners.AppendIDs(&f.Nodes, rows)
	neighbors.AppendIDs(&f.Neighbors, neighborRows)
	for c := range l.columns {
		column := &l.columns[c]
		ordered, size := make([]byte, 0, len(column.Data)), column.RowBytes()
		for _, node := range l.nodes {
			ordered = append(ordered, column.Data[node.start*size:node.end*size]...)
		}
		column.Data, column.Shape[0] = ordered, len(neighborRows)
	}
	f.EdgeColumns, f.NeighborColumns = l.columns[:l.ofEdges], l.columns[l.ofEdges:]
	return f
}
