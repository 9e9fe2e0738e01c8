package wire

import (
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/sample/compiled"
)

// Batch is the reply to POST /sample.
type Batch struct {
	*blocks.Batch
	Request    *Sample // which says what the reply holds; set it before reading too
	NumBatches int     // of the request's epoch
	// Whole says that the reader gathers no rows, so the batch may have nodes that Request.Graph lacks.
	Whole bool
}

// member is a field that each node set, or each edge type's edges, has.
type member[T any] struct {
	key   string
	asked func(m *Sample) bool
	place func(of *T) any
}

func always(*Sample) bool       { return true }
func isSubgraph(m *Sample) bool { return m.implied().Layout == blocks.LayoutSubgraph }
func isolates(m *Sample) bool   { return m.Sampling.IsolateUnknown }

func hasSeedLabels(m *Sample) bool {
	return m.Call().Request != nil && m.Call().Request.HasSeedLabels()
}

var nodeMembers = []member[blocks.NodeSet]{
	{"nodes", func(m *Sample) bool { return !m.OmitNodes }, func(s *blocks.NodeSet) any { return &s.IDs }},
	{"seed_index", always, func(s *blocks.NodeSet) any { return &s.SeedIndex }},
	{"rows", func(m *Sample) bool { return m.Rows }, func(s *blocks.NodeSet) any { return &s.Rows }},
	{"unknown_seeds", isolates, func(s *blocks.NodeSet) any { return unknownIDs{s} }},
	{"unknown_index", isolates, func(s *blocks.NodeSet) any { return &s.Unknown }},
	{"node_times", func(m *Sample) bool { return m.Sampling.Time != "" }, func(s *blocks.NodeSet) any { return bareList{&s.Times} }},
	{"trees", func(m *Sample) bool { return m.implied().Disjoint }, func(s *blocks.NodeSet) any { return &s.Trees }},
	{"num_sampled_nodes", isSubgraph, func(s *blocks.NodeSet) any { return &s.NumSampled }},
	{"node_weights", func(m *Sample) bool { return compiled.WeighsNodes(&m.Sampling) }, func(s *blocks.NodeSet) any { return &s.Weights }},
	{"node_mask", isPadded, func(s *blocks.NodeSet) any { return mask{&s.Mask} }},
	{"seed_mask", isPadded, func(s *blocks.NodeSet) any { return mask{&s.SeedMask} }},
}

var columnMembers = []member[blocks.NodeSet]{
	{"features", func(m *Sample) bool { return len(m.Features) > 0 }, func(s *blocks.NodeSet) any { return &s.Features }},
	{"encodings", func(m *Sample) bool { return m.Raw && len(m.Features) > 0 }, func(s *blocks.NodeSet) any { return &s.Encodings }},
	{"labels", func(m *Sample) bool { return len(m.Labels) > 0 }, func(s *blocks.NodeSet) any { return &s.Labels }},
	{"seed_labels", hasSeedLabels, func(s *blocks.NodeSet) any { return &s.SeedLabels }},
}

// edgeMembers adds what both layouts say of their edges to the members of one.
func edgeMembers[T any](b *blocks.Batch, common func(*T) (*blocks.Relation, *blocks.EdgeData), own ...member[T]) []member[T] {
	typed := func(*Sample) bool { return b.NodeSets[0].Type != "" }
	return append(own,
		member[T]{"src_type", typed, func(e *T) any { relation, _ := common(e); return nodeSetName{b, &relation.Src} }},
		member[T]{"dst_type", typed, func(e *T) any { relation, _ := common(e); return nodeSetName{b, &relation.Dst} }},
		member[T]{"edge_ids", func(m *Sample) bool { return m.Sampling.EdgeIDs }, func(e *T) any { _, data := common(e); return &data.EdgeIDs }},
		member[T]{"edge_features", func(m *Sample) bool { return len(m.EdgeFeatures) > 0 }, func(e *T) any { _, data := common(e); return &data.Features }},
		member[T]{"edge_encodings", func(m *Sample) bool { return m.Raw && len(m.EdgeFeatures) > 0 }, func(e *T) any { _, data := common(e); return &data.Encodings }},
		member[T]{"edge_weights", func(m *Sample) bool { return compiled.WeighsEdges(&m.Sampling) }, func(e *T) any { _, data := common(e); return &data.Weights }},
		member[T]{"edge_mask", isPadded, func(e *T) any { _, data := common(e); return mask{&data.Mask} }},
	)
}

func (m *Batch) blockMembers() []member[blocks.Edges] {
	type field = member[blocks.Edges]
	return edgeMembers(m.Batch, func(e *blocks.Edges) (*blocks.Relation, *blocks.EdgeData) { return &e.Relation, &e.EdgeData },
		field{"num_src", always, func(e *blocks.Edges) any { return &e.NumSrc }},
		field{"num_dst", always, func(e *blocks.Edges) any { return &e.NumDst }},
		field{"indptr", always, func(e *blocks.Edges) any { return &e.Indptr }},
		field{"indices", always, func(e *blocks.Edges) any { return &e.Indices }},
	)
}

func (m *Batch) subgraphMembers() []member[blocks.EdgeList] {
	type field = member[blocks.EdgeList]
	return edgeMembers(m.Batch, func(e *blocks.EdgeList) (*blocks.Relation, *blocks.EdgeData) { return &e.Relation, &e.EdgeData },
		field{"edge_index", always, func(e *blocks.EdgeList) any { return edgeIndex{e} }},
		field{"num_sampled_edges", always, func(e *blocks.EdgeList) any { return &e.NumSampled }},
	)
}

// writeMembers writes each member as a field, keyed by type.
func writeMembers[T any](w *Writer, request *Sample, members []member[T], of []T, name func(i int) string) {
	for _, member := range members {
		if member.asked(request) {
			w.Key(member.key)
			w.byType(len(of), name, func(i int) { w.Value(member.place(&of[i])) })
		}
	}
}

// Encode writes the reply. It keeps the batch's arrays.
func (m *Batch) Encode(w *Writer) {
	w.Object()
	defer w.End()
	setName := func(i int) string { return m.NodeSets[i].Type }
	w.Field("rng_seed", m.RNGSeed)
	w.Field("version", m.Version)
	writeMembers(w, m.Request, nodeMembers, m.NodeSets, setName)
	if isSubgraph(m.Request) {
		writeMembers(w, m.Request, m.subgraphMembers(), m.Subgraph, func(i int) string { return m.Subgraph[i].Type })
	} else {
		members := m.blockMembers()
		w.Key("blocks")
		w.List(len(m.Blocks))
		for _, block := range m.Blocks {
			w.byType(len(block), func(i int) string { return block[i].Type }, func(i int) {
				w.Object()
				writeMembers(w, m.Request, members, block[i:i+1], func(int) string { return "" })
				w.End()
			})
		}
		w.End()
	}
	if p := &m.Pairs; p.Present {
		write := func(key string, value any) {
			w.Key(key)
			w.byType(1, func(int) string { return p.Type }, func(int) { w.Value(value) })
		}
		write("pos_index", positionPairs{&p.Positive})
		write("neg_index", positionPairs{&p.Negative})
		if !p.Labels.Absent() {
			write("pair_labels", p.Labels)
		}
	}
	writeMembers(w, m.Request, columnMembers, m.NodeSets, setName)
	if m.Request.Epoch != nil {
		w.Field("input_index", m.InputIndex)
		w.Field("num_batches", m.NumBatches)
		w.Field("next", m.Next)
	}
}

// Decode reads the reply into the batch's own memory. Without Request.Epoch, InputIndex and Next
// are left as they are.
func (m *Batch) Decode(r *Reader) {
	m.clear()
	g := m.Request.Graph
	nodeMembers, subgraphMembers := slices.Concat(nodeMembers, columnMembers), m.subgraphMembers()
	pairs := func(place any) {
		r.ByType(g, func(typeName string) {
			if t, err := g.EdgeType(typeName); r.check(err) {
				m.Pairs.Present, m.Pairs.Relation = true, blocks.Relation{Type: t.Name, Src: t.Src.Index, Dst: t.Dst.Index}
				r.Value(place)
			}
		})
	}
	for key := range r.Fields() {
		switch key {
		case "rng_seed":
			r.Value(&m.RNGSeed)
		case "version":
			r.Value(&m.Version)
		case "blocks":
			m.readBlocks(r)
		case "pos_index":
			pairs(positionPairs{&m.Pairs.Positive})
		case "neg_index":
			pairs(positionPairs{&m.Pairs.Negative})
		case "pair_labels":
			pairs(&m.Pairs.Labels)
		case "input_index":
			r.Value(&m.InputIndex)
		case "num_batches":
			r.Value(&m.NumBatches)
		case "next":
			r.Value(&m.Next)
		default:
			if place := memberPlace(nodeMembers, key); place != nil {
				m.eachType(r, func(name string) { r.Value(place(&m.NodeSets[r.nodeType(g, name)])) })
			} else if place := memberPlace(subgraphMembers, key); place != nil && isSubgraph(m.Request) {
				m.eachEdgeType(r, func(index int) { r.Value(place(&m.Subgraph[index])) })
			} else {
				r.Unknown()
			}
		}
	}
	m.finish(r)
}

func memberPlace[T any](members []member[T], key string) func(*T) any {
	for _, member := range members {
		if member.key == key {
			return member.place
		}
	}
	return nil
}

// eachType is ByType for a reply, which is keyed if and only if the graph has types.
func (m *Batch) eachType(r *Reader, read func(typeName string)) {
	if !m.Request.Graph.Typed() {
		read("")
		return
	}
	for typeName := range r.Fields() {
		read(typeName)
	}
}

func (m *Batch) eachEdgeType(r *Reader, read func(index int)) {
	m.eachType(r, func(name string) {
		if t, err := m.Request.Graph.EdgeType(name); r.check(err) {
			read(t.Index)
		}
	})
}

func (m *Batch) readBlocks(r *Reader) {
	members := m.blockMembers()
	for i := range r.Items() {
		if i >= len(m.Blocks) {
			r.Failf("%d blocks were asked for", len(m.Blocks))
		}
		m.eachEdgeType(r, func(index int) {
			for key := range r.Fields() {
				if place := memberPlace(members, key); place != nil {
					r.Value(place(&m.Blocks[i][index]))
				} else {
					r.Unknown()
				}
			}
		})
	}
}

// clear gives the batch the shape that the request calls for, with every list empty.
func (m *Batch) clear() {
	g, options := m.Request.Graph, m.Request.implied()
	m.Layout, m.NodeSets = options.Layout, rawslice.Extend(m.NodeSets, len(g.NodeTypes))
	for i, t := range g.NodeTypes {
		s := &m.NodeSets[i]
		s.IDs.Clear()
		*s = blocks.NodeSet{
			Type: t.Name, IDs: s.IDs, Rows: s.Rows[:0], SeedIndex: s.SeedIndex[:0], Unknown: s.Unknown[:0],
			Times: blocks.Tensor{Data: s.Times.Data[:0]}, Trees: s.Trees[:0], NumSampled: s.NumSampled[:0],
			Features: s.Features[:0], Labels: s.Labels[:0], SeedLabels: s.SeedLabels[:0], Weights: s.Weights[:0], Mask: s.Mask[:0], SeedMask: s.SeedMask[:0],
		}
	}
	cleared := func(data blocks.EdgeData) blocks.EdgeData {
		return blocks.EdgeData{HasIDs: options.EdgeIDs, EdgeIDs: data.EdgeIDs[:0], Features: data.Features[:0], Weights: data.Weights[:0], Mask: data.Mask[:0]}
	}
	hops, lists := len(m.Request.Layers), 0
	if isSubgraph(m.Request) {
		hops, lists = 0, len(g.EdgeTypes)
	}
	m.Blocks, m.Subgraph = rawslice.Extend(m.Blocks, hops), rawslice.Extend(m.Subgraph, lists)
	for hop := range m.Blocks {
		m.Blocks[hop] = rawslice.Extend(m.Blocks[hop], len(g.EdgeTypes))
		for i, t := range g.EdgeTypes {
			e := &m.Blocks[hop][i]
			*e = blocks.Edges{Relation: blocks.Relation{Type: t.Name}, Indptr: e.Indptr[:0], Indices: e.Indices[:0], EdgeData: cleared(e.EdgeData)}
		}
	}
	for i := range m.Subgraph {
		e := &m.Subgraph[i]
		*e = blocks.EdgeList{
			Relation: blocks.Relation{Type: g.EdgeTypes[i].Name}, Sources: e.Sources[:0], Targets: e.Targets[:0],
			NumSampled: e.NumSampled[:0], EdgeData: cleared(e.EdgeData),
		}
	}
	m.Pairs = blocks.Pairs{Positive: m.Pairs.Positive[:0], Negative: m.Pairs.Negative[:0]}
}

// finish derives what is not sent, and checks what the gathering of rows relies on.
func (m *Batch) finish(r *Reader) {
	for i, t := range m.Request.Graph.NodeTypes {
		s := &m.NodeSets[i]
		if len(s.SeedIndex) > 0 {
			s.NumSeeds = int(slices.Max(s.SeedIndex)) + 1
		}
		for _, row := range s.Rows {
			if row >= uint32(t.Count) && !m.Whole && (row != blocks.NoRow || m.Request.OmitNodes) {
				r.Failf("rows: there is no row %d", row)
			}
		}
		if m.Request.OmitNodes && !r.Failed() {
			t.AppendIDs(&s.IDs, s.Rows)
		}
		if s.NumSeeds < 0 || s.NumSeeds > s.IDs.Len() || len(s.Rows) != 0 && len(s.Rows) != s.IDs.Len() {
			r.Failf("%d nodes do not fit %d seeds and %d rows", s.IDs.Len(), s.NumSeeds, len(s.Rows))
		}
	}
	for _, block := range m.Blocks {
		for i := range block {
			if e := &block[i]; len(e.Indptr) != e.NumDst+1 || e.NumDst < 0 || int(e.Indptr[e.NumDst]) != len(e.Indices) {
				r.Failf("blocks: indptr does not fit %d destinations and %d indices", e.NumDst, len(e.Indices))
			}
		}
	}
}

// unknownIDs is the ids at a set's Unknown positions. Reading has no need of them.
type unknownIDs struct{ *blocks.NodeSet }

func (u unknownIDs) Encode(w *Writer) {
	var ids blocks.IDs
	for _, position := range u.Unknown {
		ids.Append(u.IDs, int(position))
	}
	w.IDs(ids)
}

func (u unknownIDs) Decode(r *Reader) { r.transcribe(nil) }

// bareList is a vector of any dtype, as Writer.Numbers writes it.
type bareList struct{ *blocks.Tensor }

func (b bareList) Encode(w *Writer) {
	if b.Absent() {
		w.Value([]int64(nil))
	} else {
		w.Numbers(*b.Tensor)
	}
}

func (b bareList) Decode(r *Reader) { r.Tensor(b.Tensor) }

// nodeSetName is an index into the node sets, as the name of the type.
type nodeSetName struct {
	batch *blocks.Batch
	index *int
}

func (n nodeSetName) Encode(w *Writer) { w.String(n.batch.NodeSets[*n.index].Type) }

func (n nodeSetName) Decode(r *Reader) {
	name := r.String()
	if *n.index = slices.IndexFunc(n.batch.NodeSets, func(s blocks.NodeSet) bool { return s.Type == name }); *n.index < 0 {
		r.Failf("unknown node type %.80q", name)
	}
}

// positionPairs is a flat list as shape [n, 2].
type positionPairs struct{ flat *[]int32 }

func (p positionPairs) Encode(w *Writer) { w.Numbers(blocks.TensorOf(*p.flat, len(*p.flat)/2, 2)) }
func (p positionPairs) Decode(r *Reader) { r.hasRows(numbers(r, p.flat), 2) }

// edgeIndex is a subgraph's sources and targets as shape [2, n].
type edgeIndex struct{ *blocks.EdgeList }

func (e edgeIndex) Encode(w *Writer) { w.stack(e.Sources, e.Targets) }

func (e edgeIndex) Decode(r *Reader) {
	if shape := numbers(r, &e.Sources).Shape; len(shape) != 2 || shape[0] != 2 {
		r.Failf("expected shape [2, n], found %v", shape)
	}
	half := len(e.Sources) / 2
	e.Sources, e.Targets = e.Sources[:half], append(e.Targets[:0], e.Sources[half:]...)
}
