package replay

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/sampler"
)

// smallListing is the size up to which lists are copied before there is memory reserved for them.
const smallListing = 1 << 20

// Lister notes the neighbour lists of the open hop, and picks nothing. Of a large listing, the first
// expansion only measures the size, so that one which is refused costs next to nothing.
type Lister struct {
	hop    int
	limits sampler.Limits

	mu           sync.Mutex // chunks come from several goroutines, in any order
	byType       map[*graph.EdgeType]*lists
	edges, bytes int64
	measured     map[*graph.EdgeType]*lists // by the first expansion, during the second
}

// lists holds one edge type's nodes in the order that they came.
type lists struct {
	direction graph.Direction
	nodes     []listed
	neighbors []uint32
	edgeIDs   []int64
	columns   blocks.Columns // of the edges, then of the neighbours
	ofEdges   int
	edges     int // whether they were copied or not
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
	into := l.byType[chunk.EdgeType()]
	if into == nil {
		into = &lists{direction: chunk.Direction(), columns: columns, ofEdges: len(l.params.EdgeColumns)}
		if l.byType[chunk.EdgeType()] = into; l.measured != nil {
			into.reserve(l.measured[chunk.EdgeType()].edges)
		}
	}
	if err := l.count(chunk, into); err != nil || !l.Complete() {
		return err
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

func (l *lists) reserve(edges int) {
	l.neighbors, l.edgeIDs = make([]uint32, 0, edges), make([]int64, 0, edges)
	for c := range l.columns {
		l.columns[c].Data = make([]byte, 0, edges*l.columns[c].RowBytes())
	}
}

func (l *Lister) count(chunk sampler.Chunk, into *lists) error {
	edges, edgeBytes := int64(0), int64(16)
	for node := range chunk.Nodes() {
		edges += int64(node.Degree())
	}
	for _, column := range into.columns {
		edgeBytes += int64(column.RowBytes())
	}
	into.edges, l.edges, l.bytes = into.edges+int(edges), l.edges+edges, l.bytes+edges*edgeBytes
	switch {
	case l.edges > int64(l.limits.Edges):
		return fault.Bound{Name: "listed_edges", Value: int64(l.limits.Edges), Setting: "--max-edges"}.Passed(
			"the lists to pick from have more than %d edges; send fewer seeds, or raise --max-edges", l.limits.Edges)
	case l.bytes > l.limits.Bytes:
		return fault.Exceeded("bytes", l.limits.Bytes)
	}
	return nil
}

// Reset prepares for a first expansion.
func (l *Lister) Reset() {
	l.byType, l.measured, l.edges, l.bytes = map[*graph.EdgeType]*lists{}, nil, 0, 0
}

// Complete reports whether every list has been copied. If not, call Repeat and expand again.
func (l *Lister) Complete() bool { return l.measured != nil || l.bytes <= smallListing }

// Repeat prepares for a second expansion, which copies all.
func (l *Lister) Repeat() {
	measured := l.byType
	l.Reset()
	l.measured = measured
}

// Bytes returns about how much has been listed.
func (l *Lister) Bytes() int64 { return l.bytes }

// Listing returns what an expansion has listed, the same for any number of parts.
func (l *Lister) Listing(ctx context.Context, rngSeed uint64) (*wire.Listing, error) {
	out := &wire.Listing{RNGSeed: rngSeed, Hop: l.hop}
	byIndex := func(a, b *graph.EdgeType) int { return cmp.Compare(a.Index, b.Index) }
	for _, t := range slices.SortedFunc(maps.Keys(l.byType), byIndex) {
		out.Frontiers = append(out.Frontiers, l.byType[t].inOrder(ctx, t))
	}
	return out, context.Cause(ctx)
}

// inOrder stops early if ctx ends.
func (l *lists) inOrder(ctx context.Context, t *graph.EdgeType) wire.Frontier {
	slices.SortFunc(l.nodes, func(a, b listed) int { return cmp.Compare(a.key, b.key) })
	f := wire.Frontier{EdgeType: t.Name, Indptr: []int64{0}, EdgeIDs: make([]int64, 0, len(l.edgeIDs))}
	owners, neighbors := t.Ends(l.direction)
	if !neighbors.HasTextIDs() {
		f.Neighbors.Ints = make([]int64, 0, len(l.neighbors))
	}
	ordered := make([][]byte, len(l.columns))
	for c := range ordered {
		ordered[c] = make([]byte, 0, len(l.columns[c].Data))
	}
	for i := 0; i < len(l.nodes) && ctx.Err() == nil; i++ {
		node := &l.nodes[i]
		owners.AppendIDs(&f.Nodes, []uint32{node.row})
		neighbors.AppendIDs(&f.Neighbors, l.neighbors[node.start:node.end])
		f.Keys, f.EdgeIDs = append(f.Keys, node.key), append(f.EdgeIDs, l.edgeIDs[node.start:node.end]...)
		f.Indptr = append(f.Indptr, int64(len(f.EdgeIDs)))
		for c := range l.columns {
			size := l.columns[c].RowBytes()
			ordered[c] = append(ordered[c], l.columns[c].Data[node.start*size:node.end*size]...)
		}
	}
	for c := range l.columns {
		l.columns[c].Data, l.columns[c].Shape[0] = ordered[c], len(f.EdgeIDs)
	}
	f.EdgeColumns, f.NeighborColumns = l.columns[:l.ofEdges], l.columns[l.ofEdges:]
	return f
}
