package format

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/codec"
)

// MaxRowBytes bounds one row of a column.
const MaxRowBytes = 1 << 26

// Parse reads a manifest and checks that its counts and file sizes agree with each other.
func Parse(data []byte) (*Manifest, error) {
	var header struct{ Format int }
	if err := json.Unmarshal(data, &header); err != nil {
		return nil, fmt.Errorf("not a hopfeed manifest: %w", err)
	}
	if header.Format > Version {
		return nil, fmt.Errorf("the data set has format %d and this hopfeed reads up to %d; upgrade hopfeed", header.Format, Version)
	}
	if header.Format < 1 {
		return nil, errors.New("not a hopfeed manifest: it names no format")
	}
	m := new(Manifest)
	if err := json.Unmarshal(data, m); err != nil {
		return nil, err
	}
	c := checker{Manifest: m}
	c.manifest()
	return m, c.err
}

// NodeType returns the index of the node type called name, or -1.
func (m *Manifest) NodeType(name string) int {
	return slices.IndexFunc(m.NodeTypes, func(t NodeType) bool { return t.Name == name })
}

// checker remembers the first thing wrong with a manifest.
type checker struct {
	*Manifest
	err error
}

func (c *checker) require(ok bool, format string, args ...any) bool {
	if !ok && c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
	return c.err == nil
}

// file checks that f is present and holds count elements of the given size.
func (c *checker) file(f File, what string, count int64, size int) {
	c.require(f.Path != "", "no file is named for %s", what)
	c.require(fs.ValidPath(f.Path) && !strings.ContainsAny(f.Path, `\:`), "the path %q leaves the folder", f.Path)
	fits := size > 0 && f.Size%int64(size) == 0 && f.Size/int64(size) == count
	c.require(count >= 0 && fits, "%s is listed with %d bytes, but %s needs %d × %d", f.Path, f.Size, what, count, size)
}

func (c *checker) manifest() {
	c.require(c.Parts >= 1 && c.Parts <= MaxParts, "the number of parts is %d", c.Parts)
	c.require(len(c.NodeTypes) > 0, "there is no node type")
	for i := range c.NodeTypes {
		c.require(c.NodeType(c.NodeTypes[i].Name) == i, "node type %q is listed twice", c.NodeTypes[i].Name)
		c.nodeType(&c.NodeTypes[i])
	}
	for i := range c.EdgeTypes {
		c.edgeType(&c.EdgeTypes[i])
	}
	if c.Schema != (File{}) {
		c.file(c.Schema, "the schema", c.Schema.Size, 1)
	}
}

func (c *checker) nodeType(t *NodeType) {
	c.require(t.Count >= 0 && t.Count <= MaxNodes && t.Added >= 0 && t.Added <= t.Count, "node type %q has %d nodes", t.Name, t.Count)
	if !c.require(len(t.PartSizes) == c.Parts, "node type %q lists %d parts", t.Name, len(t.PartSizes)) {
		return
	}
	left := t.Count
	for _, size := range t.PartSizes {
		c.require(size >= 0 && size <= left, "the parts of node type %q hold more than its %d nodes", t.Name, t.Count)
		left -= size
	}
	c.require(left == 0, "the parts of node type %q hold fewer than its %d nodes", t.Name, t.Count)
	c.removed(t.Removed, t.Count)
	switch t.IDKind {
	case RowIDs:
	case IntegerIDs:
		c.file(t.IDs, "the ids", t.Count, 8)
	case TextIDs:
		c.file(t.IDs, "the ids", t.Count+1, 8)
		c.file(t.IDText, "the text of the ids", t.IDText.Size, 1)
	default:
		c.require(false, "node type %q has ids of the unknown kind %q", t.Name, t.IDKind)
	}
	if t.IDKind != RowIDs {
		c.file(t.IDIndex, "the index of the ids", IndexSlots(t.Count), 4)
	}
	if t.Places != (File{}) {
		c.file(t.Places, "the places", t.Count, 4)
	}
	for i := range t.Columns {
		column := &t.Columns[i]
		c.column(column, t.Count, func(part int) int64 { return t.PartSizes[part] })
		if c.err == nil && column.Encoding == nil && column.Width() == 1 {
			c.file(column.Whole, "all of column "+column.Name, t.Count, column.RowBytes())
		}
	}
	for _, split := range t.Splits {
		c.file(split.Rows, "split "+split.Name, split.Count, 4)
		for _, column := range split.Columns() {
			c.file(column.Whole, "column "+column.Name+" of split "+split.Name, split.Count, c.rowBytes(&column))
		}
		c.require(split.Times == nil || len(split.Times.Shape) == 0, "split %q has several times in a row", split.Name)
	}
}

func (c *checker) removed(r Removed, rows int64) {
	if r != (Removed{}) {
		c.require(r.Count > 0 && r.Count <= rows, "%d of %d rows are said to be removed", r.Count, rows)
		c.file(r.Bits, "the removed rows", (rows+63)/64, 8)
	}
}

func (c *checker) edgeType(t *EdgeType) {
	src, dst := c.NodeType(t.Src), c.NodeType(t.Dst)
	c.require(t.Count >= 0 && t.Count < 1<<48, "edge type %q has %d edges", t.Name(), t.Count)
	if !c.require(src >= 0 && dst >= 0, "edge type %q joins an unknown node type", t.Name()) {
		return
	}
	c.require(t.PerPart >= 0 && t.PerPart < 1<<48, "edge type %q has %d ids in each part", t.Name(), t.PerPart)
	c.removed(t.Removed, t.Count)
	for i := range t.Columns {
		c.column(&t.Columns[i], t.Count, func(part int) int64 { return EdgesInPart(t.Count, t.IDsPerPart(c.Parts), part, c.Parts) })
	}
	c.lists(t, &t.In, &c.NodeTypes[dst])
	c.lists(t, &t.Out, &c.NodeTypes[src])
	for _, split := range t.Splits {
		c.file(split.Rows, "split "+split.Name, split.Count, 8)
		c.file(split.Src, "the sources of split "+split.Name, split.Count, 4)
		c.file(split.Dst, "the destinations of split "+split.Name, split.Count, 4)
	}
}

func (c *checker) lists(t *EdgeType, lists *Lists, owner *NodeType) {
	if !c.require(len(lists.Parts) == c.Parts, "edge type %q has lists for %d parts", t.Name(), len(lists.Parts)) {
		return
	}
	if c.Parts > 1 || lists.Degrees != (File{}) {
		c.file(lists.Degrees, "the degrees", owner.Count, 4)
	}
	for part, adjacency := range lists.Parts {
		entries := adjacency.Neighbors.Size / 4
		c.require(!lists.Single || entries == owner.PartSizes[part], "edge type %q does not have the one edge per node that it claims", t.Name())
		c.file(adjacency.Offsets, "the offsets", owner.PartSizes[part]+1, 8)
		c.file(adjacency.Neighbors, "the neighbours", entries, 4)
		c.file(adjacency.EdgeIDs, "the edge ids", entries, EdgeIDType(t.Count).Size())
		for i := range t.Columns {
			if column := &t.Columns[i]; c.err == nil && column.Listed() {
				c.file(adjacency.Columns[column.Name], "the listed column "+column.Name, entries, column.RowBytes())
			}
		}
	}
}

// rowBytes is Column.RowBytes for a column that may have any shape.
func (c *checker) rowBytes(column *Column) int {
	size := column.DType.Size()
	c.require(size > 0, "column %q has no dtype", column.Name)
	for _, n := range column.Shape {
		if !c.require(n > 0 && n <= MaxRowBytes/max(size, 1), "column %q has the shape %v", column.Name, column.Shape) {
			return 0
		}
		size *= n
	}
	if e := column.Encoding; e != nil {
		c.require(e.Name.Check() == nil, "column %q has the unknown encoding %q; upgrade hopfeed", column.Name, e.Name)
		c.require(column.DType == blocks.Float32 && column.Whole == File{}, "encoded column %q is not float32 in parts", column.Name)
		if e.Name.Scaled() || e.Scales != (File{}) {
			c.file(e.Scales, "the scales of column "+column.Name, codec.ScaleRows, size)
		}
	}
	return column.RowBytes()
}

func (c *checker) column(column *Column, rows int64, rowsIn func(part int) int64) {
	size := c.rowBytes(column)
	if column.Kind == Text {
		c.file(column.TextOffsets, "the offsets of column "+column.Name, rows+1, 8)
		c.file(column.Text, "the text of column "+column.Name, column.Text.Size, 1)
	}
	if !c.require(len(column.Parts) == c.Parts, "column %q has files for %d parts", column.Name, len(column.Parts)) {
		return
	}
	for part, file := range column.Parts {
		c.file(file, "column "+column.Name, rowsIn(part), size)
	}
}
