package tabular

import (
	"fmt"
	"io"
	"sort"
	"strconv"
	"strings"
	"sync"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/build"
)

// blockRows is how many values a pass over a column handles at a time.
const blockRows = 1 << 16

// kind is what a column's values are, before they get a dtype.
type kind int

const (
	numberKind kind = iota
	booleanKind
	dateKind // seconds since 1970, in UTC
	textKind
)

// Column is one column of a table. Once loaded, it reads as little-endian elements of DType.
type Column struct {
	Name  string
	DType blocks.DType
	Shape []int // of one row
	Rows  int64
	// Text has the distinct values of a text column. Its elements are their rows, or -1 if empty.
	// With Hints.KeepsText it may be nil; see Texts.
	Text    *build.IDs
	Missing int64

	table            *Table
	kind             kind
	wanted           string       // a dtype, one of package schema's types, or anyType
	declared         blocks.DType // by a source whose cells are text
	mayLack          bool         // a key that may have gaps
	isVector         bool         // each cell of text is a list of numbers
	isList           bool         // in a typed file
	spellsLists      bool         // a typed file has lists, which are read as text
	mixed            bool         // a late value showed that the column is text
	zones            zones
	spooled          *spooledTexts
	neo4j            string // the role that the header gives it
	unnamed, skipped bool
	isIndex, isKey   bool
	counts, distinct bool     // the first rows count up from 0 or 1; are distinct integers
	rounds           bool     // whether the user asked for a dtype that may lose digits
	isPandasIndex    bool     // its writer says that it names the rows
	isRange          bool     // it is such an index that only counts, as a slice of a frame does
	inFolders        bool     // its values are in the shards' paths, as in year=2024
	spans            int      // if above 0, how many cells of a row it takes
	samples          []string // its first cells, in a file of text
	absent           int64    // rows at its end that lack their list, whose length is not known yet
	// Shift is added to whole numbers as Ints reads them.
	Shift int64
	notation
	runs []run
}

// run is some elements in the dtype that they were stored in.
type run struct {
	end    int64 // the number of elements up to its last
	dtype  blocks.DType
	data   io.ReaderAt
	offset int64
}

func (c *Column) title() string {
	if c.unnamed {
		return strings.Replace(c.Name, "column", "column ", 1)
	}
	return fmt.Sprintf("column %.60q", c.Name)
}

// IsText reports whether the column holds text; of a key before Load, whether it starts so.
func (c *Column) IsText() bool { return c.kind == textKind }

// IsDate reports whether the column held dates, and now holds seconds since 1970.
func (c *Column) IsDate() bool { return c.kind == dateKind }

// Width returns the number of elements in a row.
func (c *Column) Width() int { return blocks.Tensor{Shape: append([]int{1}, c.Shape...)}.Width() }

func (c *Column) elements() int64 {
	if len(c.runs) == 0 {
		return 0
	}
	return c.runs[len(c.runs)-1].end
}

func (c *Column) addRun(n int64, dtype blocks.DType, data io.ReaderAt, offset int64) {
	if n > 0 {
		c.runs = append(c.runs, run{end: c.elements() + n, dtype: dtype, data: data, offset: offset})
	}
	c.Rows = c.elements() / int64(max(1, c.Width()))
}

// widen makes room in the column's dtype for values of another.
func (c *Column) widen(dtype blocks.DType) {
	switch {
	case c.DType == 0 || c.DType == dtype:
		c.DType = dtype
	case c.DType.IsFloat() || dtype.IsFloat():
		c.DType = blocks.Float64
	default:
		c.DType = blocks.Int64
	}
}

// Cast makes the column read as another dtype. Floats may be rounded; any other value that does
// not fit is an error when it is read.
func (c *Column) Cast(dtype blocks.DType) { c.DType, c.rounds = dtype, true }

// ReadAt implements io.ReaderAt, for whole elements. It is safe for concurrent use.
func (c *Column) ReadAt(p []byte, offset int64) (int, error) {
	if err := c.read(offset/int64(c.DType.Size()), p, c.DType); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Ints reads the elements from first on, which must be whole numbers.
func (c *Column) Ints(first int64, into []int64) error {
	err := c.read(first, rawslice.Bytes(into), blocks.Int64)
	for i := 0; c.Shift != 0 && i < len(into); i++ {
		into[i] += c.Shift
	}
	return err
}

// Floats reads the elements from first on.
func (c *Column) Floats(first int64, into []float64) error {
	return c.read(first, rawslice.Bytes(into), blocks.Float64)
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func (c *Column) read(first int64, into []byte, dtype blocks.DType) error {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	size := int64(dtype.Size())
	i := sort.Search(len(c.runs), func(i int) bool { return c.runs[i].end > first })
	for len(into) > 0 {
		if i == len(c.runs) {
			return in(c.table.Name, io.ErrUnexpectedEOF)
		}
		r, start := c.runs[i], int64(0)
		if i > 0 {
			start = c.runs[i-1].end
		}
		n := min(int64(len(into))/size, r.end-first)
		raw := into[:n*size]
		if r.dtype != dtype {
			n = min(n, blockRows)
			*buffer = rawslice.Resize(*buffer, int(n)*r.dtype.Size())
			raw = *buffer
		}
		if err := build.ReadAt(r.data, raw, r.offset+(first-start)*int64(r.dtype.Size())); err != nil {
			return in(c.table.Name, err)
		}
		if r.dtype != dtype {
			from := blocks.Tensor{DType: r.dtype, Data: raw}
			if bad := convert(blocks.Tensor{DType: dtype, Data: into[:n*size]}, from, c.rounds); bad >= 0 {
				return c.misfit(first+int64(bad), from, bad, dtype)
			}
		}
		if into, first = into[n*size:], first+n; first == r.end {
			i++
		}
	}
	return nil
}

func (c *Column) misfit(element int64, from blocks.Tensor, i int, dtype blocks.DType) error {
	value := string(appendElement(nil, from, i))
	problem := fmt.Sprintf("%s does not fit %s exactly; choose a type with --column-type", value, dtype)
	if c.isKey && from.DType.IsFloat() {
		problem = fmt.Sprintf("the %s %s is not an exact whole number, so it cannot be an id", from.DType, value)
	} else if c.isKey {
		problem = fmt.Sprintf("the id %s does not fit 64 signed bits; --text-ids keeps it as text", value)
	}
	return fmt.Errorf("%s, %s: %s", c.table.Where(element/int64(c.Width())), c.title(), problem)
}

func appendElement(text []byte, t blocks.Tensor, i int) []byte {
	switch {
	case t.DType.IsFloat():
		return strconv.AppendFloat(text, t.Float(i), 'f', -1, 64)
	case t.DType == blocks.Uint64:
		return strconv.AppendUint(text, uint64(t.Int(i)), 10)
	default:
		return strconv.AppendInt(text, t.Int(i), 10)
	}
}
