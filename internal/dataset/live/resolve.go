package live

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/delta"
	"example.com/hopfeed/internal/dataset/format"
)

// change is an update that has been checked, in rows and stored bytes. It shares no memory with it.
type change struct {
	nodes        []nodeChange // by type
	edges        []edgeChange // by type; those of reverse relations are empty
	firstEdgeIDs map[string]int64
	time         int64
	digest       uint64
}

type nodeChange struct {
	ids     delta.IDs
	columns []newRows
	removed []removal
}

type edgeChange struct {
	src, dst []uint32
	columns  []newRows
	removed  []removal
}

// resolver turns an update into a change of one snapshot.
type resolver struct {
	*change
	graph   *graph.Graph
	update  *graph.Update
	classes classFinder

	ofNodes   []graph.NodeUpdate // by type
	ofEdges   []graph.EdgeUpdate
	kept      [][]int           // by node type: the listed nodes that are new
	goneNodes []map[uint32]bool // by type
	goneEdges []map[int64]bool
}

func resolve(g *graph.Graph, u *graph.Update, classes classFinder, owners owners) (*change, error) {
	nodeTypes, edgeTypes := len(g.NodeTypes), len(g.EdgeTypes)
	r := &resolver{
		change: &change{nodes: make([]nodeChange, nodeTypes), edges: make([]edgeChange, edgeTypes)}, graph: g, update: u, classes: classes,
		ofNodes: make([]graph.NodeUpdate, nodeTypes), ofEdges: make([]graph.EdgeUpdate, edgeTypes), kept: make([][]int, nodeTypes),
		goneNodes: make([]map[uint32]bool, nodeTypes), goneEdges: make([]map[int64]bool, edgeTypes),
	}
	err := r.sortByType()
	eachNodeType := func(field string, step func(*graph.NodeType) error) {
		for i := 0; err == nil && i < nodeTypes; i++ {
			err = within(field, g.NodeTypes[i], step(g.NodeTypes[i]))
		}
	}
	eachEdgeType := func(field string, step func(*graph.EdgeType) error) {
		for i := 0; err == nil && i < edgeTypes; i++ {
			err = within(field, g.EdgeTypes[i], step(g.EdgeTypes[i]))
		}
	}
	eachEdgeType("remove_edges", func(t *graph.EdgeType) error { return r.removeEdges(t, owners) })
	eachEdgeType("remove_pairs", r.removePairs)
	eachNodeType("remove_nodes", r.removeNodes)
	eachNodeType("nodes", r.addNodes)
	eachEdgeType("edges", r.addEdges)
	if err == nil {
		err = r.checkSize()
	}
	eachNodeType("nodes", func(t *graph.NodeType) (err error) {
		nodes, given := &r.nodes[t.Index], &r.ofNodes[t.Index]
		nodes.columns, err = convertAll(t.Columns, given.NewRows, rowsWanted{given.IDs.Len(), r.kept[t.Index], nodes.ids.Len(), int64(t.Count)}, classes)
		return err
	})
	eachEdgeType("edges", func(t *graph.EdgeType) (err error) {
		edges := &r.edges[t.Index]
		edges.columns, err = convertAll(t.Columns, r.ofEdges[t.Index].NewRows, rowsWanted{len(edges.src), nil, len(edges.src), t.Count}, classes)
		return err
	})
	return r.change, err
}

func within(field string, t fmt.Stringer, err error) error {
	if err == nil {
		return nil
	} else if t.String() != "" {
		field = fmt.Sprintf("%s[%q]", field, t)
	}
	return fmt.Errorf("%s: %w", field, err)
}

func (r *resolver) sortByType() error {
	seen, rows := map[fmt.Stringer]bool{}, 0
	for _, nodes := range r.update.Nodes {
		t, err := r.graph.NodeType(nodes.Type)
		if err != nil {
			return err
		} else if seen[t] {
			return fault.Invalidf("node type %q is listed twice", t)
		}
		seen[t], r.ofNodes[t.Index], rows = true, nodes, rows+nodes.IDs.Len()+nodes.Remove.Len()
	}
	for _, edges := range r.update.Edges {
		t, err := r.graph.EdgeType(edges.Type)
		switch {
		case err != nil:
			return err
		case seen[t]:
			return fault.Invalidf("edge type %q is listed twice", t)
		case isReverse(t):
			return fault.Invalidf("edge type %q is the reverse of %q, and changes with that one", t, t.Reverse)
		case edges.Src.Len() != edges.Dst.Len() || edges.RemoveSrc.Len() != edges.RemoveDst.Len():
			return within("edges", t, fault.Invalidf("there are not as many sources as destinations"))
		}
		seen[t], r.ofEdges[t.Index], rows = true, edges, rows+edges.Src.Len()+edges.RemoveSrc.Len()+len(edges.Remove)
	}
	if rows > MaxUpdateRows {
		return fault.Bound{Name: "update rows", Value: MaxUpdateRows}.Passed("an update lists up to %d nodes and edges, and this one %d", MaxUpdateRows, rows)
	}
	return nil
}

func (r *resolver) checkSize() error {
	var size int64
	addText := func(rows graph.NewRows) {
		for _, texts := range rows.Text {
			size += textBytes(texts)
		}
	}
	for i, t := range r.graph.NodeTypes {
		if ids := &r.nodes[i].ids; ids.Len() > 0 {
			addText(r.ofNodes[i].NewRows)
			if size += int64(ids.Len())*nodeBytes(r.graph, t) + textBytes(ids.Text); t.Count+ids.Len() > format.MaxNodes {
				return fault.Bound{Name: "nodes", Value: format.MaxNodes}.Passed("a type has up to %d nodes", format.MaxNodes)
			}
		}
	}
	for i, t := range r.graph.EdgeTypes {
		if count := int64(len(r.edges[i].src)); count > 0 {
			addText(r.ofEdges[i].NewRows)
			if size += count * edgeBytes(t); t.Count+count > math.MaxUint32 {
				return fault.Bound{Name: "edges", Value: math.MaxUint32}.Passed("a live relation has up to %d edge ids", uint32(math.MaxUint32))
			}
		}
	}
	if size > MaxUpdateBytes {
		return fault.Bound{Name: "update bytes", Value: MaxUpdateBytes}.Passed("an update takes up to %d bytes when stored, and this one %d", MaxUpdateBytes, size)
	}
	return nil
}

// lookUp returns ids in the form that a type has them, and their rows, those of removed nodes too.
func lookUp(t *graph.NodeType, ids blocks.IDs) (blocks.IDs, []uint32, error) {
	if len(ids.Ints) > 0 && len(ids.Text) > 0 {
		return ids, nil, fault.Invalidf("the ids are both integers and text")
	}
	if ints := ids.Ints; t.HasTextIDs() && len(ints) > 0 {
		ids = blocks.IDs{Text: make([]string, len(ints))}
		for i, id := range ints {
			ids.Text[i] = strconv.FormatInt(id, 10)
		}
	}
	rows, err := t.AppendAllRows(nil, ids)
	return ids, rows, err
}

func (r *resolver) isGone(t *graph.NodeType, row uint32) bool {
	return t.Removed(row) || r.goneNodes[t.Index] != nil && r.goneNodes[t.Index][row]
}

func errRemoved(t *graph.NodeType, ids blocks.IDs, i int) error {
	return fault.Invalidf("%s %s has been removed, and no id is used twice", cmp.Or(t.Name, "node"), ids.Quote(i))
}

func (r *resolver) addNodes(t *graph.NodeType) error {
	r.nodes[t.Index].ids.First, r.kept[t.Index] = int64(t.Count), []int{}
	ids, rows, err := lookUp(t, r.ofNodes[t.Index].IDs)
	for i := 0; err == nil && i < len(rows); i++ {
		_, twice := r.nodes[t.Index].ids.Find(ids, i)
		switch {
		case rows[i] != blocks.NoRow && r.isGone(t, rows[i]):
			err = errRemoved(t, ids, i)
		case rows[i] == blocks.NoRow && !twice:
			_, err = r.addNode(t, ids, i)
			r.kept[t.Index] = append(r.kept[t.Index], i)
		case r.update.KeepExisting:
		case twice:
			err = fault.Invalidf("id %s is listed twice", ids.Quote(i))
		default:
			err = fault.Invalidf(`%s %s exists already; "existing": "keep" skips it, and its rows change through mutable columns`, cmp.Or(t.Name, "node"), ids.Quote(i))
		}
	}
	return err
}

func (r *resolver) addNode(t *graph.NodeType, ids blocks.IDs, i int) (row uint32, _ error) {
	id := ids.Slice(i, i+1)
	if len(id.Text) > 0 {
		if id.Text[0] == "" || !utf8.ValidString(id.Text[0]) {
			return 0, fault.Invalidf("id %d of the list is %s, but an id is UTF-8 and not empty", i, ids.Quote(i))
		}
		id.Text = []string{strings.Clone(id.Text[0])}
	}
	return r.nodes[t.Index].ids.Add(id, 0), nil
}

func (r *resolver) addEdges(t *graph.EdgeType) error {
	given := &r.ofEdges[t.Index]
	if given.Src.Len() == 0 {
		return nil
	}
	srcIDs, src, srcErr := lookUp(t.Src, given.Src)
	dstIDs, dst, err := lookUp(t.Dst, given.Dst)
	if err = cmp.Or(srcErr, err); err != nil {
		return err
	}
	for i := range src {
		if src[i], err = r.end(t.Src, srcIDs, i, src[i]); err == nil {
			dst[i], err = r.end(t.Dst, dstIDs, i, dst[i])
		}
		if err != nil {
			return fmt.Errorf("pair %d: %w", i, err)
		}
	}
	if r.firstEdgeIDs == nil {
		r.firstEdgeIDs = map[string]int64{}
	}
	r.edges[t.Index].src, r.edges[t.Index].dst, r.firstEdgeIDs[t.Name] = src, dst, t.Count
	return nil
}

// end returns the row of an edge's end, given what the snapshot has for it.
func (r *resolver) end(t *graph.NodeType, ids blocks.IDs, i int, row uint32) (uint32, error) {
	if row != blocks.NoRow {
		if r.isGone(t, row) {
			return 0, errRemoved(t, ids, i)
		}
		return row, nil
	}
	if row, isNew := r.nodes[t.Index].ids.Find(ids, i); isNew {
		return row, nil
	} else if !r.update.CreateNodes {
		return 0, fault.Invalidf(`unknown %s %s; list it under nodes, or set "create_nodes"`, cmp.Or(t.Name, "node"), ids.Quote(i))
	}
	return r.addNode(t, ids, i)
}
