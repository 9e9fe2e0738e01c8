package build

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/codec"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/format"
)

// Input is the content of a data set, with nodes known by their rows. Its arrays are read in
// pieces, several times and from several goroutines, so they may lie on disk or be computed.
type Input struct {
	Nodes []Nodes
	Edges []Edges
	// Schema is the description of the import, to keep with the data set.
	Schema []byte
	// Encode names an encoding for some columns, by "[TYPE:]NAME".
	Encode map[string]string
}

// Nodes are the nodes of one type.
type Nodes struct {
	Name    string
	Count   int64
	IDs     *IDs // nil if ids are rows
	Columns []Column
	Splits  []NodeSplit
}

// Edges are the edges of one relation.
type Edges struct {
	Src, Dst int // indexes into Input.Nodes
	Relation string
	Count    int64
	// Ends fills src and dst with the rows of the ends of the edges from first on.
	Ends func(first int64, src, dst []uint32) error
	// Undirected lists each edge both ways, or between two types adds the relation rev_Relation.
	Undirected bool
	// Reversed adds the relation rev_Relation, even within one type.
	Reversed bool
	// ByRow says that edge i starts at row i, for every row of Src. Such edges have no columns.
	ByRow   bool
	Columns []Column
	Splits  []EdgeSplit
}

func (t *Edges) hasReverse() bool { return t.Reversed || t.Undirected && t.Src != t.Dst }

// Column is a value per node or edge.
type Column struct {
	Name    string
	DType   blocks.DType
	Shape   []int // of one row
	Classes []string
	Rows    int64
	Data    io.ReaderAt // little-endian, row after row
	Kind    string      // format.Dates, format.Padded or none
	// Texts makes it a column of text. Data then has an int64 per row: an entry of Texts, or -1.
	Texts Texts
	// Measure asks for the statistics of a column of one number per row.
	Measure bool
	// Encoding says how to store the rows. Write sets it from Input.Encode.
	Encoding codec.Encoding

	textOffsets, text format.File // of a column that stands for Texts
}

// Texts is a list of texts that may lie on disk.
type Texts interface {
	// Append appends the text of an entry to dst.
	Append(dst []byte, entry int64) ([]byte, error)
}

// NodeSplit is a named list of rows, which may repeat. Its columns have a row for each.
type NodeSplit struct {
	Name   string
	Rows   []uint32
	Times  *Column
	Labels []Column
}

// EdgeSplit is a named list of edge ids.
type EdgeSplit struct {
	Name string
	IDs  []int64
}

// ColumnOf returns a column that reads the memory of a checked tensor.
func ColumnOf(name string, t blocks.Tensor) Column {
	return Column{Name: name, DType: t.DType, Shape: t.Shape[1:], Rows: int64(t.Rows()), Data: bytes.NewReader(t.Data)}
}

// EndsOf returns an Edges.Ends that reads two slices.
func EndsOf(allSrc, allDst []uint32) func(int64, []uint32, []uint32) error {
	return func(first int64, src, dst []uint32) error {
		copy(src, allSrc[first:])
		copy(dst, allDst[first:])
		return nil
	}
}

// RowBytes returns the size of one row.
func (c *Column) RowBytes() int { return (&format.Column{DType: c.DType, Shape: c.Shape}).RowBytes() }

// ReadAt fills p from r, for which the end of the data right after p is no error.
func ReadAt(r io.ReaderAt, p []byte, offset int64) error {
	if len(p) == 0 {
		return nil
	}
	n, err := r.ReadAt(p, offset)
	if n == len(p) {
		return nil
	} else if err == io.EOF {
		return io.ErrUnexpectedEOF
	}
	return err
}

// ParseEdgeType splits "src:relation:dst", or "", into its three names.
func ParseEdgeType(name string) (src, relation, dst string, err error) {
	if name == "" {
		return "", "", "", nil
	}
	names := strings.Split(name, ":")
	if len(names) != 3 || names[0] == "" || names[1] == "" || names[2] == "" {
		return "", "", "", fault.Invalidf("edge type %q is not of the form source:relation:destination", name)
	}
	return names[0], names[1], names[2], nil
}

// names refuses a name that is repeated, or that could not be asked for.
type names map[string]bool

func (seen names) add(kind, name string) error {
	if name == "" || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return fault.Invalidf("%q cannot be the name of a %s", name, kind)
	}
	if seen[kind+name] {
		return fault.Invalidf("%s %q is given twice", kind, name)
	}
	seen[kind+name] = true
	return nil
}

func (in *Input) check() error {
	if len(in.Nodes) == 0 {
		return fault.Invalidf("a data set needs nodes or edges")
	}
	typed, seen := in.Nodes[0].Name != "", names{}
	mixed := fault.Invalidf("give a type to all nodes and edges, or to none and list each once")
	if !typed && (len(in.Nodes) > 1 || len(in.Edges) > 1) {
		return mixed
	}
	for i := range in.Nodes {
		t := &in.Nodes[i]
		if typed && t.Name == "" {
			return mixed
		}
		if err := seen.add("node type", t.Name); typed && err != nil {
			return err
		}
		if err := t.check(); err != nil {
			return within("node", t.Name, err)
		}
	}
	for i := range in.Edges {
		t := &in.Edges[i]
		if typed != (t.Relation != "") {
			return mixed
		}
		stored := in.edgeType(t)
		if err := seen.add("edge type", stored.Name()); typed && err != nil {
			return err
		}
		if t.hasReverse() {
			reverse := reverseOf(stored)
			if err := seen.add("edge type", reverse.Name()); err != nil {
				return fmt.Errorf("%w, once as the reverse of undirected edges or of a reference", err)
			}
		}
		if err := t.check(); err != nil {
			return within("edge", stored.Name(), err)
		}
	}
	return nil
}

func within(kind, typeName string, err error) error {
	if typeName == "" {
		return err
	}
	return fmt.Errorf("%s type %q: %w", kind, typeName, err)
}

func (t *Nodes) check() error {
	if strings.Contains(t.Name, ":") {
		return fault.Invalidf("the name cannot have a colon")
	}
	if err := CheckCount(t.Count); err != nil {
		return err
	}
	if t.IDs != nil && t.IDs.Len() != t.Count {
		return fault.Invalidf("there are %d ids for %d nodes", t.IDs.Len(), t.Count)
	}
	seen := names{}
	for _, split := range t.Splits {
		if err := checkSplit(seen, split.Name, split.Rows, t.Count, "node"); err != nil {
			return err
		}
		if err := checkColumns(split.Labels, int64(len(split.Rows)), "seed"); err != nil {
			return fmt.Errorf("split %q: %w", split.Name, err)
		}
	}
	return checkColumns(t.Columns, t.Count, "node")
}

func (t *Edges) check() error {
	seen := names{}
	for _, split := range t.Splits {
		if err := checkSplit(seen, split.Name, split.IDs, t.Count, "edge"); err != nil {
			return err
		}
	}
	return checkColumns(t.Columns, t.Count, "edge")
}

func checkSplit[T uint32 | int64](seen names, name string, rows []T, count int64, kind string) error {
	for _, row := range rows {
		if row < 0 || int64(row) >= count {
			return fault.Invalidf("split %q names %s %d, but there are %d %ss", name, kind, row, count, kind)
		}
	}
	return seen.add("split", name)
}

func checkColumns(columns []Column, rows int64, kind string) error {
	seen := names{}
	for _, c := range columns {
		if err := seen.add(kind+" column", c.Name); err != nil {
			return err
		}
		if c.Rows != rows {
			return fault.Invalidf("%s column %q has %d rows, but there are %d %ss", kind, c.Name, c.Rows, rows, kind)
		}
		size := c.DType.Size()
		for _, n := range c.Shape {
			if n <= 0 || n > format.MaxRowBytes/max(size, 1) {
				return fault.Invalidf("%s column %q has rows of shape %v; a row holds 1 to %d bytes", kind, c.Name, c.Shape, format.MaxRowBytes)
			}
			size *= n
		}
	}
	return nil
}
