// Package format defines a data set on disk: a JSON manifest that names flat little-endian
// arrays. Files under shared/ are needed by every server, and those under part-N/ by the
// servers of part N.
//
// A node is its type and its row at import. The parts, laid end to end, give each row a place;
// a node's index within its part is its place less the sizes of the parts before.
package format

import (
	"cmp"
	"math"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/codec"
)

const (
	// Version is the newest format that this code reads. See Manifest.Needs for what it writes.
	Version = 2
	// ManifestName is the manifest's file name within the folder.
	ManifestName = "manifest.json"
	// SchemaPath is where a data set keeps the schema of its import.
	SchemaPath = "shared/schema.yaml"
	// MaxNodes bounds the nodes of one type. Rows above it stand for seeds outside the graph.
	MaxNodes = math.MaxUint32 - 1<<26
	// MaxParts bounds the parts of a data set.
	MaxParts = 4096
	// MaxListedBytes is the widest edge column that is also stored beside the neighbour lists,
	// where samplers can read it.
	MaxListedBytes = 64
)

// Manifest describes a data set. A graph without types has one node type and one edge type,
// whose names are empty.
type Manifest struct {
	Format      int    `json:"format"`
	Fingerprint string `json:"fingerprint"` // of the logical content, whatever the parts
	Assignment  string `json:"assignment"`  // fingerprint of every row's place and the parts' sizes
	Parts       int    `json:"parts"`
	// Lineage is the fingerprint of the import that this data set was derived from, if any, and
	// Updates counts the updates since.
	Lineage string `json:"lineage,omitempty"`
	Updates int64  `json:"version,omitempty"`
	// Unencoded is the fingerprint that the data set would have if no column were encoded.
	Unencoded string `json:"unencoded,omitempty"`
	// SharedTopology says that the lists of all parts lie under shared/.
	SharedTopology bool       `json:"shared_topology,omitempty"`
	NodeTypes      []NodeType `json:"node_types"`
	EdgeTypes      []EdgeType `json:"edge_types"`
	// Schema is the description that the import ran, as YAML. It is shared.
	Schema File `json:"schema,omitzero"`
	// Live is set in a live server's compaction, and leads to the versions before this one.
	Live File `json:"live,omitzero"`
}

// Needs returns the lowest format whose readers understand the data set. A reader ignores fields
// that it does not know, so whatever it would then misread needs a higher format.
func (m *Manifest) Needs() int {
	needsTwo := func(columns []Column, splits []Split) bool {
		return slices.ContainsFunc(columns, func(c Column) bool { return c.Kind == Text || c.Encoding != nil }) ||
			slices.ContainsFunc(splits, func(s Split) bool { return len(s.Columns()) > 0 })
	}
	if slices.ContainsFunc(m.NodeTypes, func(t NodeType) bool { return needsTwo(t.Columns, t.Splits) || t.Removed.Count > 0 }) ||
		slices.ContainsFunc(m.EdgeTypes, func(t EdgeType) bool {
			return needsTwo(t.Columns, t.Splits) || t.isReference() || t.Removed.Count+t.PerPart > 0
		}) {
		return 2
	}
	return 1
}

// File is one array. Several entries may name the same file. The zero File is absent.
type File struct {
	Path     string `json:"path"` // relative, with forward slashes
	Size     int64  `json:"size"`
	Checksum string `json:"checksum"` // XXH3-64, in hexadecimal
}

// IDKind says how a node type's ids are stored.
type IDKind string

// The kinds of ids.
const (
	RowIDs     IDKind = "rows" // a node's id is its row, and nothing is stored
	IntegerIDs IDKind = "integers"
	TextIDs    IDKind = "text"
)

// NodeType describes the nodes of one type.
type NodeType struct {
	Name   string `json:"name"`
	Count  int64  `json:"count"`
	Added  int64  `json:"added,omitempty"` // of those, the rows that updates have added
	IDKind IDKind `json:"id_kind"`
	// IDs is int64[Count] for integers; for text, the int64[Count+1] offsets into IDText.
	IDs     File `json:"ids,omitzero"`
	IDText  File `json:"id_text,omitzero"`
	IDIndex File `json:"id_index,omitzero"` // see IDTable.Index

	PartSizes []int64 `json:"part_sizes"`
	Places    File    `json:"places,omitzero"` // uint32[Count] by row; absent if place equals row

	Columns []Column `json:"columns,omitempty"`
	Splits  []Split  `json:"splits,omitempty"`
	Removed Removed  `json:"removed,omitzero"`
}

// Removed names the rows or edge ids that updates have removed. No list or split has them, and their
// values are zeros.
type Removed struct {
	Count int64 `json:"count"`
	Bits  File  `json:"bits"` // shared; uint64, a bit for each row
}

// EdgeType describes the edges of one relation.
type EdgeType struct {
	Src      string `json:"src"`
	Relation string `json:"relation"`
	Dst      string `json:"dst"`
	Count    int64  `json:"count"` // edge ids, which is the rows of the input
	// PerPart is how many ids each part but the last has the column rows of, if not an equal share.
	PerPart int64 `json:"per_part,omitempty"`
	// Undirected says that the lists hold each edge both ways under one id, so In equals Out.
	Undirected bool `json:"undirected,omitempty"`
	// ReverseOf names the edge type whose edges, ids and columns this one has, turned round.
	ReverseOf string `json:"reverse_of,omitempty"`

	In  Lists `json:"in"`  // each destination's sources
	Out Lists `json:"out"` // each source's destinations

	Columns []Column `json:"columns,omitempty"`
	Splits  []Split  `json:"splits,omitempty"`
	Removed Removed  `json:"removed,omitzero"`
}

// Name returns "src:relation:dst", or "" in a graph without types.
func (t *EdgeType) Name() string {
	if t.Relation == "" {
		return ""
	}
	return t.Src + ":" + t.Relation + ":" + t.Dst
}

// isReference reports whether the type's offsets may be another's too, which a partitioner of
// format 1 takes for the same lists.
func (t *EdgeType) isReference() bool {
	return slices.ContainsFunc(t.In.Parts, func(a Adjacency) bool { return a.EdgeIDs == a.Neighbors })
}

// Lists holds the neighbour lists of one direction, each with the part that owns its node.
type Lists struct {
	Parts []Adjacency `json:"parts"`
	// Degrees is uint32[nodes] by row, shared. A data set of one part may lack it.
	Degrees File `json:"degrees,omitzero"`
	// Single says that every list has one edge, as those of a reference without gaps do. ByRow adds
	// that its id is its node's row.
	Single bool `json:"single,omitempty"`
	ByRow  bool `json:"by_row,omitempty"`
}

// Adjacency holds one part's lists, by index within the part. A list ascends by edge id.
type Adjacency struct {
	Offsets   File `json:"offsets"`   // uint64[part size + 1]
	Neighbors File `json:"neighbors"` // uint32 rows
	EdgeIDs   File `json:"edge_ids"`  // uint32, or uint64 if the type has 2³² edges or more
	// Columns repeats, in list order, each edge column that is Listed.
	Columns map[string]File `json:"columns,omitempty"`
}

// The kinds of column whose numbers stand for something else.
const (
	Dates  = "date" // seconds since 1970
	Padded = "list" // rows of several lengths, padded with NaN or with class -1
	Text   = "text" // int32: the length of each row's text in bytes, or -1 for a gap
)

// Stats describes the numbers of a column, without its gaps and infinities.
type Stats struct {
	Mean float64 `json:"mean"`
	Std  float64 `json:"std"`
	Min  float64 `json:"min"`
	Max  float64 `json:"max"`
}

// Column describes a value per node or per edge.
type Column struct {
	Name    string       `json:"name"`
	DType   blocks.DType `json:"dtype"`
	Shape   []int        `json:"shape"`             // of one row; empty for a scalar
	Classes []string     `json:"classes,omitempty"` // the text that each number stands for
	Kind    string       `json:"kind,omitempty"`
	Stats   *Stats       `json:"stats,omitempty"`
	// Encoding is set if the rows are stored in fewer bits. DType is then float32.
	Encoding *Encoding `json:"encoding,omitempty"`
	// TextOffsets is int64[rows+1], by row or edge id, into Text. Both are shared.
	TextOffsets File `json:"text_offsets,omitzero"`
	Text        File `json:"text,omitzero"`
	// Parts has a node column's rows by index within each part. Of an edge column, part p has
	// the edge ids from p×EdgesPerPart on.
	Parts []File `json:"parts,omitempty"`
	// Whole has all rows, by row, of a node column with one element per node and no encoding, so that any server
	// can filter neighbours by it. It is shared, or else the same file as the only part's.
	Whole File `json:"whole,omitzero"`
}

// Encoding describes how a column of float32 is stored; package codec has the forms.
type Encoding struct {
	Name   codec.Encoding `json:"name"`
	Scales File           `json:"scales,omitzero"` // shared; float32[codec.ScaleRows][values in a row]
	Error  EncodingError  `json:"error"`
}

// EncodingError is how far the decoded values lie from the original ones.
type EncodingError struct {
	RMS     float64 `json:"rms"`
	Max     float64 `json:"max"`
	OfRange float64 `json:"of_range"`
}

// Width returns the number of values in a row.
func (c *Column) Width() int {
	width := 1
	for _, n := range c.Shape {
		width *= n
	}
	return width
}

// RowBytes returns the size of one row in a file.
func (c *Column) RowBytes() int {
	if c.Encoding != nil {
		return c.Encoding.Name.RowBytes(c.Width())
	}
	return c.Width() * c.DType.Size()
}

// Listed reports whether an edge column is also stored beside the neighbour lists.
func (c *Column) Listed() bool { return c.Encoding == nil && c.RowBytes() <= MaxListedBytes }

// Common lists the column's files that do not depend on the parts. Some may be absent.
func (c *Column) Common() []File {
	files := []File{c.Whole, c.TextOffsets, c.Text}
	if c.Encoding != nil {
		files = append(files, c.Encoding.Scales)
	}
	return files
}

// Split is a named list of nodes or edges, shared.
type Split struct {
	Name  string `json:"name"`
	Count int64  `json:"count"`
	Rows  File   `json:"rows"` // nodes: uint32 rows; edges: int64 edge ids
	// Src and Dst are the uint32 rows of an edge's ends, as the input gave them.
	Src File `json:"src,omitzero"`
	Dst File `json:"dst,omitzero"`
	// Times and Labels have a row per entry of Rows, in Whole. They have no Parts.
	Times  *Column  `json:"times,omitempty"`
	Labels []Column `json:"labels,omitempty"`
}

// Columns returns the split's times, if it has any, and its labels.
func (s *Split) Columns() []Column {
	if s.Times == nil {
		return s.Labels
	}
	return append([]Column{*s.Times}, s.Labels...)
}

// Files lists the split's files, some of which may be absent.
func (s *Split) Files() []File {
	files := []File{s.Rows, s.Src, s.Dst}
	for _, c := range s.Columns() {
		files = append(files, c.Whole)
	}
	return files
}

// EdgesPerPart returns how many consecutive edge ids each part keeps the column rows of.
func EdgesPerPart(edges int64, parts int) int64 {
	return max(1, (edges+int64(parts)-1)/int64(parts))
}

// IDsPerPart is EdgesPerPart for a type that may have grown since it was cut.
func (t *EdgeType) IDsPerPart(parts int) int64 {
	return cmp.Or(t.PerPart, EdgesPerPart(t.Count, parts))
}

// EdgesInPart returns how many column rows a part has. The last has all that are left.
func EdgesInPart(edges, perPart int64, part, parts int) int64 {
	left := max(0, edges-int64(part)*perPart)
	if part == parts-1 {
		return left
	}
	return min(left, perPart)
}

// EdgeIDType returns the type in which lists store the ids of that many edges.
func EdgeIDType(edges int64) blocks.DType {
	if edges > math.MaxUint32 {
		return blocks.Uint64
	}
	return blocks.Uint32
}
