package graph

import (
	"context"
	"math"

	"example.com/hopfeed/internal/dataset/delta"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/format"
)

// Kind says what the numbers of a column stand for. It is empty for plain numbers and for classes,
// and in every column that hopfeed 0.1.0 imported.
type Kind string

const (
	// Dates are seconds since 1970, in UTC.
	Dates Kind = format.Dates
	// Lists have several lengths, and are padded to the longest with NaN, or with class -1.
	Lists Kind = format.Padded
	// Text is kept apart, and read with [Column.Text]. The column's own numbers are int32: the
	// length of each row's text in bytes, or -1 for a gap.
	Text Kind = format.Text
)

// NoTime is the time of a table's row that has none. It is later than any seed's, so the row is
// never sampled by time. Among floats, +Inf stands for it.
const NoTime = math.MaxInt64

// Stats describes the numbers of a column, without its gaps and infinities.
type Stats struct {
	Mean float64 `json:"mean"`
	Std  float64 `json:"std"`
	Min  float64 `json:"min"`
	Max  float64 `json:"max"`
}

// Encoding says how a column of float32 is stored in fewer bits. docs/features.md gives the forms.
type Encoding struct {
	Name   string        // float16, bfloat16, int8 or int4
	Scales []float32     // for int8 and int4: four rows, each as wide as the column's
	Error  EncodingError // measured over all rows
}

// EncodingError is how far decoded values lie from the original ones.
type EncodingError struct {
	RMS float64 `json:"rms"`
	Max float64 `json:"max"`
	// OfRange is the largest error of any feature, as a share of that feature's range.
	OfRange float64 `json:"of_range"`
}

// Column is a value per node or per edge. Exactly one of Nodes and Edges is set.
type Column struct {
	Name    string
	Nodes   *NodeType
	Edges   *EdgeType
	DType   blocks.DType
	Shape   []int    // of one row; empty for a scalar
	Classes []string // if the input was text: the text that each number stands for
	Kind    Kind
	Stats   *Stats // for the numbers and dates of a schema's table; else nil
	// Encoding is nil unless the rows are stored in fewer bits than they are delivered in.
	Encoding *Encoding

	stored *format.Column
	parts  [][]byte
	files  *files
	cold   map[int][]byte // by part

	changes *delta.Column // set in a version of a live graph
	held    int64         // its rows, without extra ones
}

// String returns the name with its type, as in "item:price".
func (c *Column) String() string {
	if c.Nodes != nil {
		return qualified(c.Nodes.Name, c.Name)
	}
	return qualified(c.Edges.Name, c.Name)
}

// Called reports whether name is the column's, bare or with its type.
func (c *Column) Called(name string) bool {
	if c.Nodes != nil {
		return called(name, c.Nodes.Name, c.Name)
	}
	return called(name, c.Edges.Name, c.Name)
}

// Column returns the type's column called name, or nil.
func (t *NodeType) Column(name string) *Column { return columnCalled(t.Columns, name) }

// Column returns the type's column called name, or nil.
func (t *EdgeType) Column(name string) *Column { return columnCalled(t.Columns, name) }

func columnCalled(columns []*Column, name string) *Column {
	for _, column := range columns {
		if column.Called(name) {
			return column
		}
	}
	return nil
}

// RowBytes returns the size of one row of DType and Shape.
func (c *Column) RowBytes() int { return (&format.Column{DType: c.DType, Shape: c.Shape}).RowBytes() }

// StoredRowBytes returns the size of a row in [Column.Part]. It is RowBytes unless the column is encoded.
func (c *Column) StoredRowBytes() int { return c.stored.RowBytes() }

// Part returns the stored rows that a part holds, by index; or nil if the part is not at hand.
func (c *Column) Part(part int) []byte { return c.parts[part] }

// LocateEdge returns the part that holds an edge's row of this column, and its index there.
func (c *Column) LocateEdge(id int64) (part int, index int64) {
	part = int(min(id/c.Edges.idsPerPart, int64(len(c.parts)-1)))
	return part, id - int64(part)*c.Edges.idsPerPart
}

// Whole returns all rows, by row, of a node column with one element per node, whichever parts
// are at hand. It refuses an encoded column. A client fetches them the first time; [Column.WholeContext]
// bounds that wait.
func (c *Column) Whole() (blocks.Tensor, error) { return c.WholeContext(context.Background()) }

// WholeContext is Whole that waits no longer than ctx lasts.
func (c *Column) WholeContext(ctx context.Context) (blocks.Tensor, error) {
	if c.Encoding != nil {
		return blocks.Tensor{}, fault.Invalidf("column %q is encoded as %s, so only batches and pulls can read it; import it without --encode", c, c.Encoding.Name)
	}
	if c.Nodes == nil || c.RowBytes() != c.DType.Size() {
		return blocks.Tensor{}, fault.Invalidf("column %q does not hold one number per node", c)
	}
	data, err := c.files.sharedWithin(ctx, c.stored.Whole)
	if c.changes != nil && c.changes.Whole != nil {
		data = c.changes.Whole[:c.held*int64(c.RowBytes())]
	}
	return blocks.Tensor{DType: c.DType, Shape: []int{len(data) / c.RowBytes()}, Data: data}, err
}

// Text returns the text of a node's row or an edge's id, in a column of kind [Text]. A gap is empty.
func (c *Column) Text(row int64) (string, error) {
	if c.Kind != Text {
		return "", fault.Invalidf("column %q is not kept as text", c)
	}
	index, err := c.files.shared(c.stored.TextOffsets)
	if err != nil {
		return "", err
	}
	text, err := c.files.shared(c.stored.Text)
	if err != nil {
		return "", err
	}
	offsets := rawslice.Cast[uint64](index)
	if c.changes != nil && c.changes.TextOffsets != nil {
		offsets, text = c.changes.TextOffsets[:c.held+1], c.changes.Text
	}
	if row < 0 || row >= int64(len(offsets)-1) {
		return "", fault.Invalidf("column %q has no row %d", c, row)
	}
	if offsets[row] > offsets[row+1] || offsets[row+1] > uint64(len(text)) {
		return "", fault.New(fault.Corrupt, "%s is damaged at row %d", c.stored.TextOffsets.Path, row)
	}
	return string(text[offsets[row]:offsets[row+1]]), nil
}

// NodeColumns returns the node column called "type:name", or for a bare name that of every type
// which has one. Finding none is an error.
func (g *Graph) NodeColumns(name string) ([]*Column, error) {
	var all []*Column
	for _, t := range g.NodeTypes {
		all = append(all, t.Columns...)
	}
	return matching(all, "node column", name)
}

// EdgeColumns is NodeColumns for edges, whose full names are "src:relation:dst:name".
func (g *Graph) EdgeColumns(name string) ([]*Column, error) {
	var all []*Column
	for _, t := range g.EdgeTypes {
		all = append(all, t.Columns...)
	}
	return matching(all, "edge column", name)
}
