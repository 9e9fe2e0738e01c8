package graph

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/format"
)

// Data is a graph in Go slices, for [Build] and [Save].
type Data struct {
	// Nodes may leave a type out: its nodes are then the ids that the edges name, ascending.
	Nodes []NodeData
	Edges []EdgeData
}

// NodeData describes the nodes of one type. Row i of a column belongs to node i of IDs. Without
// IDs, a node's id is its row, and there are Count nodes, or else as many as the columns have
// rows. With none of the three, the nodes are the ids that the edges name.
type NodeData struct {
	Type    string // empty in a graph without types
	Count   int
	IDs     blocks.IDs
	Columns blocks.Columns
	Splits  map[string]blocks.IDs
}

// EdgeData describes the edges of one relation. An edge's id is its index in Src and Dst.
type EdgeData struct {
	Type     string // "src:relation:dst"; empty in a graph without types
	Src, Dst blocks.IDs
	// Undirected adds each edge's reverse under the same id; between two types, as the relation
	// "dst:rev_relation:src".
	Undirected bool
	Columns    blocks.Columns
	Splits     map[string][]int64 // edge ids
}

// Build returns a graph that lives in memory. It copies data.
func Build(data Data) (*Graph, error) {
	in, err := data.input()
	if err != nil {
		return nil, err
	}
	folder := build.InMemory(build.Options{})
	defer folder.Close()
	if _, err := build.Write(context.Background(), folder, in); err != nil {
		return nil, err
	}
	return OpenAt(format.Location{
		Manifest: folder.Contents(format.ManifestName),
		Parts:    map[int]string{0: ""},
		Fetch:    func(path string, _ int64, _ string) ([]byte, error) { return folder.Contents(path), nil },
	})
}

// Save writes data as a data set to dir, which must be missing or empty. The folder appears
// whole or not at all.
func Save(dir string, data Data) error {
	in, err := data.input()
	if err == nil {
		_, err = build.Save(context.Background(), dir, in, build.Options{})
	}
	return err
}

func (d Data) input() (*build.Input, error) {
	in := &build.Input{Edges: make([]build.Edges, len(d.Edges))}
	nodes := slices.Clone(d.Nodes)
	named := map[int][]blocks.IDs{} // by node type, the ids that edges name
	end := func(name string, ids blocks.IDs) int {
		index := slices.IndexFunc(nodes, func(t NodeData) bool { return t.Type == name })
		if index < 0 {
			index, nodes = len(nodes), append(nodes, NodeData{Type: name})
		}
		named[index] = append(named[index], ids)
		return index
	}
	for i, t := range d.Edges {
		src, relation, dst, err := build.ParseEdgeType(t.Type)
		if err != nil {
			return nil, err
		}
		in.Edges[i] = build.Edges{Src: end(src, t.Src), Relation: relation, Dst: end(dst, t.Dst)}
	}
	in.Nodes = make([]build.Nodes, len(nodes))
	for i, t := range nodes {
		if err := t.fill(&in.Nodes[i], named[i]); err != nil {
			return nil, fmt.Errorf("%s: %w", qualified(t.Type, "nodes"), err)
		}
	}
	for i, t := range d.Edges {
		if err := t.fill(&in.Edges[i], in.Nodes); err != nil {
			return nil, fmt.Errorf("%s: %w", qualified(t.Type, "edges"), err)
		}
	}
	return in, nil
}

func (t NodeData) fill(nodes *build.Nodes, named []blocks.IDs) (err error) {
	nodes.Name, nodes.Count = t.Type, int64(t.Count)
	if nodes.Columns, err = inputColumns(t.Columns); err != nil {
		return err
	}
	switch {
	case t.IDs.Len() > 0:
		var repeated string
		if nodes.IDs, repeated = distinctIDs(t.IDs); repeated != "" {
			return fault.Invalidf("id %s is listed twice", repeated)
		}
		if t.Count == 0 {
			nodes.Count = nodes.IDs.Len()
		}
	case t.Count != 0:
	case len(nodes.Columns) > 0:
		nodes.Count = nodes.Columns[0].Rows
	default:
		nodes.IDs, _ = distinctIDs(named...)
		nodes.IDs.Sort()
		nodes.Count = nodes.IDs.Len()
	}
	for _, name := range slices.Sorted(maps.Keys(t.Splits)) {
		rows, err := inputRows(nodes, t.Splits[name])
		if err != nil {
			return fmt.Errorf("split %q: %w", name, err)
		}
		nodes.Splits = append(nodes.Splits, build.NodeSplit{Name: name, Rows: rows})
	}
	return nil
}

func (t EdgeData) fill(edges *build.Edges, nodes []build.Nodes) error {
	if t.Src.Len() != t.Dst.Len() {
		return fault.Invalidf("there are %d sources and %d destinations", t.Src.Len(), t.Dst.Len())
	}
	src, err := inputRows(&nodes[edges.Src], t.Src)
	if err != nil {
		return fmt.Errorf("sources: %w", err)
	}
	dst, err := inputRows(&nodes[edges.Dst], t.Dst)
	if err != nil {
		return fmt.Errorf("destinations: %w", err)
	}
	edges.Count, edges.Ends, edges.Undirected = int64(len(src)), build.EndsOf(src, dst), t.Undirected
	for _, name := range slices.Sorted(maps.Keys(t.Splits)) {
		edges.Splits = append(edges.Splits, build.EdgeSplit{Name: name, IDs: t.Splits[name]})
	}
	edges.Columns, err = inputColumns(t.Columns)
	return err
}

// distinctIDs also returns an id that came twice, quoted, if there is one.
func distinctIDs(lists ...blocks.IDs) (distinct *build.IDs, repeated string) {
	distinct = build.NewIDs(slices.ContainsFunc(lists, func(ids blocks.IDs) bool { return len(ids.Text) > 0 }))
	for _, ids := range lists {
		for _, id := range ids.Ints {
			if _, added := distinct.AddInt(id); !added && repeated == "" {
				repeated = strconv.FormatInt(id, 10)
			}
		}
		for _, id := range ids.Text {
			if _, added := distinct.AddText([]byte(id)); !added && repeated == "" {
				repeated = strconv.Quote(id)
			}
		}
	}
	return distinct, repeated
}

func inputRows(nodes *build.Nodes, ids blocks.IDs) ([]uint32, error) {
	if len(ids.Ints) > 0 && len(ids.Text) > 0 {
		return nil, fault.Invalidf("the ids are both integers and text")
	}
	t := NodeType{Count: int(nodes.Count), starts: []uint32{0, uint32(nodes.Count)}}
	if nodes.IDs != nil {
		t.ids = &nodes.IDs.IDTable
	}
	rows, err := t.AppendRows(nil, ids)
	if i := slices.Index(rows, blocks.NoRow); i >= 0 {
		return nil, fault.Invalidf("entry %d is %s, which is none of the %d nodes", i, ids.Quote(i), t.Count)
	}
	return rows, err
}

func inputColumns(columns blocks.Columns) (converted []build.Column, err error) {
	for _, column := range columns {
		if err := column.Check(); err != nil {
			return nil, fault.Invalidf("column %q: %w", column.Name, err)
		}
		converted = append(converted, build.ColumnOf(column.Name, column.Tensor))
	}
	return converted, nil
}
