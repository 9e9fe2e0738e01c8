// Package summary describes a data set, for hopfeed info and GET /info.
package summary

import (
	"math/bits"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
)

// Summary describes a data set. In a graph without types, each list has one entry, named "".
type Summary struct {
	Fingerprint string     `json:"fingerprint"`
	Lineage     string     `json:"lineage"`
	Version     int64      `json:"version"`
	Assignment  string     `json:"assignment"`
	Parts       int        `json:"parts"`
	Nodes       int64      `json:"nodes"`
	Edges       int64      `json:"edges"` // edge ids: an edge and its added reverse count once
	NodeTypes   []NodeType `json:"node_types"`
	EdgeTypes   []EdgeType `json:"edge_types"`
}

// NodeType describes the nodes of one type.
type NodeType struct {
	Name      string   `json:"name"`
	Count     int64    `json:"count"`
	Removed   int64    `json:"removed,omitempty"` // of those
	TextIDs   bool     `json:"text_ids"`
	PartSizes []int    `json:"part_sizes"`
	Columns   []Column `json:"columns"`
	Splits    []Split  `json:"splits"`
}

// EdgeType describes the edges of one relation.
type EdgeType struct {
	Name       string   `json:"name"`
	Src        string   `json:"src"`
	Dst        string   `json:"dst"`
	Count      int64    `json:"count"`
	Removed    int64    `json:"removed,omitempty"` // of those
	Undirected bool     `json:"undirected"`
	ReverseOf  string   `json:"reverse_of,omitempty"`
	Columns    []Column `json:"columns"`
	Splits     []Split  `json:"splits"`
	InDegrees  *Degrees `json:"in_degrees,omitempty"` // see AddDegrees
}

// Column describes a value per node or edge.
type Column struct {
	Name     string       `json:"name"`
	DType    blocks.DType `json:"dtype"`
	Shape    []int        `json:"shape"` // of one row
	Classes  []string     `json:"classes,omitempty"`
	Kind     graph.Kind   `json:"kind,omitempty"`
	Stats    *graph.Stats `json:"stats,omitempty"` // of a table's numbers and dates
	Encoding *Encoding    `json:"encoding,omitempty"`

	bytes int64 // of all its stored rows
}

// Encoding describes a column that is stored in fewer bits.
type Encoding struct {
	Name  string              `json:"name"`
	Bytes int64               `json:"bytes"` // of all its stored rows
	Error graph.EncodingError `json:"error"`
}

// Split describes a named list of nodes or edges.
type Split struct {
	Name   string   `json:"name"`
	Count  int      `json:"count"`
	Time   *Column  `json:"time,omitempty"`
	Labels []Column `json:"labels,omitempty"`
}

// Degrees is the distribution of the lengths of neighbour lists.
type Degrees struct {
	Mean      float64 `json:"mean"`
	Max       uint32  `json:"max"`
	Histogram []Bin   `json:"histogram"` // 0, 1, 2–3, 4–7 and so on, up to Max
}

// Bin counts the nodes whose degree is from Low to High, both included.
type Bin struct {
	Low   uint64 `json:"low"`
	High  uint64 `json:"high"`
	Nodes int64  `json:"nodes"`
}

// Of describes g without reading its arrays.
func Of(g *graph.Graph) *Summary {
	s := &Summary{
		Fingerprint: g.Fingerprint(), Lineage: g.Lineage(), Version: g.Version(),
		Assignment: g.Assignment(), Parts: g.Parts(), EdgeTypes: []EdgeType{},
	}
	rows := g.CopyOfChanges()
	for _, t := range g.NodeTypes {
		nodes := NodeType{
			Name: t.Name, Count: int64(t.Count), Removed: rows.Nodes[t.Index].Removed.Count,
			TextIDs: t.HasTextIDs(), Columns: columns(t.Columns, int64(t.Count)), Splits: splits(t.Splits),
		}
		for part := range g.Parts() {
			nodes.PartSizes = append(nodes.PartSizes, t.PartSize(part))
		}
		s.NodeTypes, s.Nodes = append(s.NodeTypes, nodes), s.Nodes+nodes.Count
	}
	for _, t := range g.EdgeTypes {
		edges := EdgeType{
			Name: t.Name, Src: t.Src.Name, Dst: t.Dst.Name, Count: t.Count, Removed: rows.Edges[t.Index].Removed.Count, Undirected: t.Reverse == t,
			Columns: columns(t.Columns, t.Count), Splits: splits(t.Splits),
		}
		if t.Reverse != nil && t.Reverse.Index < t.Index {
			edges.ReverseOf = t.Reverse.Name
		} else {
			s.Edges += t.Count
		}
		s.EdgeTypes = append(s.EdgeTypes, edges)
	}
	return s
}

func columns(from []*graph.Column, rows int64) []Column {
	described := []Column{}
	for _, c := range from {
		column := Column{Name: c.Name, DType: c.DType, Shape: append([]int{}, c.Shape...), Classes: c.Classes, Kind: c.Kind, Stats: c.Stats}
		if column.bytes = rows * int64(c.StoredRowBytes()); c.Encoding != nil {
			column.Encoding = &Encoding{Name: c.Encoding.Name, Bytes: column.bytes, Error: c.Encoding.Error}
		}
		described = append(described, column)
	}
	return described
}

func splits(from []*graph.Split) []Split {
	described := []Split{}
	for _, s := range from {
		split := Split{Name: s.Name, Count: len(s.Rows) + len(s.EdgeIDs)}
		if s.Times != nil {
			split.Time = new(splitColumn(s.Times))
		}
		for _, label := range s.Labels {
			split.Labels = append(split.Labels, splitColumn(label))
		}
		described = append(described, split)
	}
	return described
}

func splitColumn(c *graph.SplitColumn) Column {
	return Column{Name: c.Name, DType: c.DType, Shape: c.Shape[1:], Classes: c.Classes, Kind: c.Kind}
}

// AddDegrees fills in each edge type's InDegrees. It reads a number per node and edge type.
func (s *Summary) AddDegrees(g *graph.Graph) error {
	for i, t := range g.EdgeTypes {
		all, err := t.Degrees(graph.In)
		if err != nil {
			return err
		}
		degrees := &Degrees{Histogram: []Bin{}}
		var counts [33]int64
		var sum uint64
		for _, degree := range all {
			counts[bits.Len32(degree)]++
			sum, degrees.Max = sum+uint64(degree), max(degrees.Max, degree)
		}
		degrees.Mean = float64(sum) / float64(max(1, len(all)))
		for bin, nodes := range counts[:bits.Len32(degrees.Max)+1] {
			degrees.Histogram = append(degrees.Histogram, Bin{Low: uint64(1) << bin / 2, High: uint64(1)<<bin - 1, Nodes: nodes})
		}
		s.EdgeTypes[i].InDegrees = degrees
	}
	return nil
}
