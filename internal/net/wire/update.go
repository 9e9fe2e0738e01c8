package wire

import (
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/summary"
)

// Update is the body of POST /update, a message of a Kafka topic, and the extra of a Sample.
type Update struct {
	// Graph is needed only for reading: any snapshot gives the types and the kinds of the columns.
	Graph *graph.Graph
	graph.Update
}

// newNodes and newEdges are what a type gains. Edges come as pairs, or as src and dst.
type newNodes struct {
	IDs  *blocks.IDs `json:"ids" wire:"required"`
	Data *newRows    `json:"data,omitempty"`
}

type newEdges struct {
	Pairs *idPairs    `json:"pairs,omitempty"`
	Src   *blocks.IDs `json:"src"`
	Dst   *blocks.IDs `json:"dst"`
	Data  *newRows    `json:"data,omitempty"`
}

// Encode writes the update. It keeps the arrays.
func (m *Update) Encode(w *Writer) {
	w.Object()
	defer w.End()
	var nodes, edges, removeNodes, removeEdges, removePairs typedValues
	for i := range m.Nodes {
		n := &m.Nodes[i]
		nodes.addIf(n.IDs.Len()+len(n.Columns)+len(n.Text) > 0, n.Type, &newNodes{&n.IDs, rowsIfAny(&n.NewRows)})
		removeNodes.addIf(n.Remove.Len() > 0, n.Type, n.Remove)
	}
	for i := range m.Edges {
		e := &m.Edges[i]
		edges.addIf(e.Src.Len()+e.Dst.Len()+len(e.Columns)+len(e.Text) > 0, e.Type, &newEdges{Src: &e.Src, Dst: &e.Dst, Data: rowsIfAny(&e.NewRows)})
		removeEdges.addIf(len(e.Remove) > 0, e.Type, e.Remove)
		removePairs.addIf(e.RemoveSrc.Len()+e.RemoveDst.Len() > 0, e.Type, idPairs{&e.RemoveSrc, &e.RemoveDst})
	}
	w.Optional("nodes", nodes)
	w.Optional("edges", edges)
	w.Optional("remove_nodes", removeNodes)
	w.Optional("remove_edges", removeEdges)
	w.Optional("remove_pairs", removePairs)
	if m.KeepExisting {
		w.Field("existing", "keep")
	}
	w.Optional("create_nodes", m.CreateNodes)
	if m.Client != "" || m.Seq != 0 {
		w.Field("client", m.Client)
		w.Field("seq", m.Seq)
	}
}

// Decode reads the update into one that has only Graph set.
func (m *Update) Decode(r *Reader) {
	hasSeq := false
	for key := range r.Fields() {
		if r.Null() {
			continue
		}
		switch key {
		case "nodes":
			m.eachNodeType(r, func(t *graph.NodeType, n *graph.NodeUpdate) {
				r.Value(&newNodes{&n.IDs, &newRows{&n.NewRows, t.Column}})
			})
		case "edges":
			m.eachEdgeType(r, func(t *graph.EdgeType, e *graph.EdgeUpdate) { readNewEdges(r, t, e) })
		case "remove_nodes":
			m.eachNodeType(r, func(_ *graph.NodeType, n *graph.NodeUpdate) { r.IDs(&n.Remove) })
		case "remove_edges":
			m.eachEdgeType(r, func(_ *graph.EdgeType, e *graph.EdgeUpdate) { r.Value(&e.Remove) })
		case "remove_pairs":
			m.eachEdgeType(r, func(_ *graph.EdgeType, e *graph.EdgeUpdate) { r.Value(idPairs{&e.RemoveSrc, &e.RemoveDst}) })
		case "existing":
			m.KeepExisting = r.Choice("refuse", "keep") == 1
		case "create_nodes":
			m.CreateNodes = r.Bool()
		case "client":
			m.Client = r.String()
		case "seq":
			r.Value(&m.Seq)
			hasSeq = true
		default:
			r.Unknown()
		}
	}
	if hasSeq != (m.Client != "") {
		r.Failf("client and seq go together")
	}
}

func readNewEdges(r *Reader, t *graph.EdgeType, e *graph.EdgeUpdate) {
	var paired, apart struct{ src, dst blocks.IDs }
	r.Value(&newEdges{&idPairs{&paired.src, &paired.dst}, &apart.src, &apart.dst, &newRows{&e.NewRows, t.Column}})
	switch e.Src, e.Dst = apart.src, apart.dst; {
	case e.Src.Len() != e.Dst.Len():
		r.Failf("src has %d ids, and dst %d", e.Src.Len(), e.Dst.Len())
	case e.Src.Len() == 0:
		e.Src, e.Dst = paired.src, paired.dst
	case paired.src.Len() > 0:
		r.Failf("give pairs, or src and dst, but not both")
	}
}

// eachType is ByType for values that are themselves objects.
func (m *Update) eachType(r *Reader, read func(typeName string)) {
	if m.Graph.Typed() && r.Peek() == Object {
		key := string(r.scan.firstKey())
		if _, err := m.Graph.NodeType(key); err != nil && slices.Contains([]string{"ids", "pairs", "src", "dst"}, key) {
			read("")
			return
		}
	}
	r.ByType(m.Graph, read)
}

func (m *Update) eachNodeType(r *Reader, read func(*graph.NodeType, *graph.NodeUpdate)) {
	m.eachType(r, func(name string) {
		if t, err := m.Graph.NodeType(name); r.check(err) {
			i := slices.IndexFunc(m.Nodes, func(n graph.NodeUpdate) bool { return n.Type == t.Name })
			if i < 0 {
				i, m.Nodes = len(m.Nodes), append(m.Nodes, graph.NodeUpdate{Type: t.Name})
			}
			read(t, &m.Nodes[i])
		}
	})
}

func (m *Update) eachEdgeType(r *Reader, read func(*graph.EdgeType, *graph.EdgeUpdate)) {
	m.eachType(r, func(name string) {
		if t, err := m.Graph.EdgeType(name); r.check(err) {
			i := slices.IndexFunc(m.Edges, func(e graph.EdgeUpdate) bool { return e.Type == t.Name })
			if i < 0 {
				i, m.Edges = len(m.Edges), append(m.Edges, graph.EdgeUpdate{Type: t.Name})
			}
			read(t, &m.Edges[i])
		}
	})
}

// Updated is the reply to POST /update.
type Updated struct {
	Version      int64        `json:"version" wire:"required"`
	FirstEdgeIDs firstEdgeIDs `json:"first_edge_id,omitempty"`
}

// UpdatedOf returns the reply that reports a receipt.
func UpdatedOf(receipt graph.Receipt) *Updated {
	return &Updated{receipt.Version, receipt.FirstEdgeIDs}
}

// Receipt is the inverse of UpdatedOf.
func (m *Updated) Receipt() graph.Receipt {
	return graph.Receipt{Version: m.Version, FirstEdgeIDs: m.FirstEdgeIDs}
}

// firstEdgeIDs is a bare number in a graph without types.
type firstEdgeIDs map[string]int64

func (f firstEdgeIDs) Encode(w *Writer) {
	if id, untyped := f[""]; untyped {
		w.Value(id)
	} else {
		w.Value(map[string]int64(f))
	}
}

func (f *firstEdgeIDs) Decode(r *Reader) {
	if r.Peek() == Object {
		r.Value((*map[string]int64)(f))
	} else {
		*f = firstEdgeIDs{"": int64(r.Int())}
	}
}

// Info is the reply to GET /info.
type Info struct {
	summary.Summary
	Live *Live `json:"live,omitempty"` // nil without --live
}

// Live says where a live server stands. It is in /info, and is the reply to POST /compact.
type Live struct {
	Version     int64   `json:"version"`
	Oldest      int64   `json:"oldest_version"`
	Compacted   int64   `json:"compacted_version"`
	Compactions int64   `json:"compactions"`  // since the server started
	MemoryBytes int64   `json:"memory_bytes"` // of the changes since the last
	LogBytes    int64   `json:"log_bytes"`    // that a restart would read again
	Lag         int64   `json:"lag"`          // messages of the topic that are yet to be applied
	Skipped     int64   `json:"skipped"`      // bad messages since the server started
	KeepSeconds float64 `json:"keep_seconds"`
}
