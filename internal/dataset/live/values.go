package live

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/x448/float16"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/codec"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/isodate"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/delta"
	"example.com/hopfeed/internal/dataset/format"
)

// newRows is one column's share of a change.
type newRows struct {
	stored  []byte
	texts   []string // one for each row, if the column is kept as text
	classes []string // that are new
	odd     []delta.Value
}

// rowsWanted says which rows to make of those given. The ones past kept are created nodes'.
type rowsWanted struct {
	given int
	kept  []int // nil for all
	total int
	first int64 // the row or edge id of the first
}

// classFinder returns the number of a class, or -1.
type classFinder func(column *graph.Column, name string) int

// classIndex has the classes of each column.
type classIndex map[columnKey]map[string]int

type columnKey struct {
	name    string
	ofEdges bool
}

func (x classIndex) number(column *graph.Column, name string) int {
	key := columnKey{column.String(), column.Edges != nil}
	if x[key] == nil {
		x[key] = map[string]int{}
	}
	numbers := x[key]
	for number := len(numbers); number < len(column.Classes); number++ {
		numbers[column.Classes[number]] = number
	}
	if number, known := numbers[name]; known {
		return number
	}
	return -1
}

func convertAll(columns []*graph.Column, given graph.NewRows, wanted rowsWanted, classes classFinder) ([]newRows, error) {
	if wanted.total+wanted.given+len(given.Columns)+len(given.Text) == 0 {
		return nil, nil
	}
	converters, byName := make([]converter, len(columns)), map[string]*converter{}
	for i, column := range columns {
		converters[i] = converter{Column: column, rowsWanted: wanted, findClass: classes}
		byName[column.Name], byName[column.String()] = &converters[i], &converters[i]
	}
	take := func(name string, numbers blocks.Tensor, words []string) error {
		c := byName[name]
		if c == nil {
			return fault.Invalidf("unknown column %q; there are %q", name, columns[:min(len(columns), 20)])
		} else if c.named {
			return fault.Invalidf("column %q is given twice", name)
		}
		c.numbers, c.words, c.named = numbers, words, true
		return nil
	}
	for _, column := range given.Columns {
		if err := take(column.Name, column.Tensor, nil); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given.Text)) {
		if err := take(name, blocks.Tensor{}, given.Text[name]); err != nil {
			return nil, err
		}
	}
	all := make([]newRows, len(columns))
	for i := range converters {
		if err := converters[i].run(); err != nil {
			return nil, fault.Invalidf("column %q %w", columns[i].Name, err)
		}
		all[i] = converters[i].newRows
	}
	return all, nil
}

// converter gives an update's values the form in which a column stores them.
type converter struct {
	*graph.Column
	rowsWanted
	named     bool
	numbers   blocks.Tensor
	words     []string
	findClass classFinder

	out        blocks.Tensor // float64 if the column is encoded
	newClasses map[string]int
	newRows
}

func (c *converter) run() error {
	width, err := c.givenWidth()
	if err != nil {
		return err
	}
	if c.out.Reset(c.DType, c.total, c.Shape...); c.Encoding != nil {
		c.out.Reset(blocks.Float64, c.total, c.Shape...)
	}
	if clear(c.out.Data); c.Kind == graph.Text {
		c.texts = make([]string, c.total)
	}
	verbatim := c.numbers.DType == c.out.DType && width == c.out.Width() && len(c.Classes) == 0 && c.Kind == "" && !c.isTime()
	for row := range c.total {
		from := row
		switch {
		case c.kept == nil:
		case row < len(c.kept):
			from = c.kept[row]
		default:
			c.pad(row, 0)
			continue
		}
		if verbatim {
			copy(c.out.Row(row), c.numbers.Row(from))
		} else if err := c.convertRow(row, from, width); err != nil {
			return fmt.Errorf("in row %d: %w", from, err)
		}
	}
	if c.Encoding != nil {
		return c.encode()
	}
	c.stored = c.out.Data
	for row := 0; c.out.Width() == 1 && row < c.total; row++ {
		if x := c.out.Float(row); !(x >= 0 && x <= delta.MaxWeight) && len(c.odd) < 2 {
			c.odd = firstOdd(append(c.odd, delta.Value{Row: c.first + int64(row), Number: x}))
		}
	}
	return nil
}

// firstOdd keeps the first NaN and the first other value.
func firstOdd(values []delta.Value) []delta.Value {
	seen := [2]bool{}
	return slices.DeleteFunc(values, func(value delta.Value) (again bool) {
		kind := &seen[0]
		if math.IsNaN(value.Number) {
			kind = &seen[1]
		}
		again, *kind = *kind, true
		return again
	})
}

// givenWidth returns how many values each given row has.
func (c *converter) givenWidth() (width int, _ error) {
	rows, want := c.numbers.Rows(), c.Stored().Width()
	switch {
	case !c.named && c.given > 0:
		return 0, errors.New("is missing; every column needs a row for each new node or edge")
	case !c.numbers.Absent():
		if err := c.numbers.Check(); err != nil {
			return 0, fmt.Errorf("is malformed: %w", err)
		}
		width = c.numbers.Width()
	case c.given > 0 && len(c.words)%c.given == 0:
		rows, width = c.given, len(c.words)/c.given
	default:
		rows = len(c.words)
	}
	switch {
	case rows != c.given:
		return 0, fmt.Errorf("has %d rows for %d nodes or edges", rows, c.given)
	case rows > 0 && (width > want || width < want && c.Kind != graph.Lists):
		return 0, fmt.Errorf("has rows of shape %v, but was given %d values in each", c.Shape, width)
	case rows > 0 && len(c.Shape) > 1 && len(c.numbers.Shape) > 2 && !slices.Equal(c.numbers.Shape[1:], c.Shape):
		return 0, fmt.Errorf("has rows of shape %v, not %v", c.Shape, c.numbers.Shape[1:])
	}
	return width, nil
}

func (c *converter) convertRow(row, from, width int) (err error) {
	for i := 0; i < width && err == nil; i++ {
		at, given := row*c.out.Width()+i, from*width+i
		switch dtype := c.numbers.DType; {
		case c.words != nil:
			err = c.putWord(at, c.words[given])
		case dtype.IsFloat():
			err = c.putFloat(at, c.numbers.Float(given))
		case dtype == blocks.Uint64 && c.numbers.Int(given) < 0 && c.out.DType == dtype:
			copy(c.out.Data[8*at:], c.numbers.Data[8*given:][:8])
		case dtype == blocks.Uint64 && c.numbers.Int(given) < 0:
			err = c.putFloat(at, c.numbers.Float(given))
		default:
			err = c.putNumber(at, c.numbers.Int(given))
		}
	}
	c.pad(row, width)
	return err
}

// pad fills the rest of a row with gaps, in a column that has gaps. Elsewhere zeros stay.
func (c *converter) pad(row, from int) {
	for i := from; i < c.out.Width() && (c.Kind != "" || c.Stats != nil || len(c.Classes) > 0); i++ {
		_ = c.putGap(row*c.out.Width() + i)
	}
}

// isTime reports whether the column marks a row without a time as graph.NoTime describes.
func (c *converter) isTime() bool {
	return c.Name == "time" && (c.Kind == graph.Dates || c.Stats != nil)
}

func (c *converter) putGap(at int) error {
	switch {
	case c.isTime() && c.DType.IsFloat():
		return c.putReal(at, math.Inf(1))
	case c.DType.IsFloat():
		return c.putReal(at, math.NaN())
	case c.isTime() || c.Kind == graph.Dates:
		return c.putWhole(at, graph.NoTime)
	case c.Kind == graph.Text || len(c.Classes) > 0:
		return c.putWhole(at, -1)
	}
	return fmt.Errorf("%s has no value for a gap", c.DType)
}

func (c *converter) putWord(at int, word string) error {
	switch {
	case word == "":
		return c.putGap(at)
	case !utf8.ValidString(word) || len(word) > format.MaxRowBytes:
		return fmt.Errorf("a text is UTF-8 of up to %d bytes", format.MaxRowBytes)
	case c.Kind == graph.Text:
		c.texts[at] = strings.Clone(word)
		return c.putWhole(at, int64(len(word)))
	case len(c.Classes) > 0:
		return c.putWhole(at, int64(c.classOf(word)))
	case c.Kind != graph.Dates:
		return fmt.Errorf("%.40q is text, and the column holds numbers", word)
	}
	date, isDate := isodate.Parse(word)
	if !isDate {
		return fmt.Errorf("%.40q is not a date such as 2026-01-31 or 2026-01-31T12:00:00Z", word)
	}
	return c.putFloat(at, float64(date.Unix())+float64(date.Nanosecond())/1e9)
}

func (c *converter) classOf(name string) int {
	number, met := c.newClasses[name]
	if met {
		return number
	}
	if number = c.findClass(c.Column, name); number < 0 {
		number, c.classes = len(c.Classes)+len(c.classes), append(c.classes, strings.Clone(name))
	}
	if c.newClasses == nil {
		c.newClasses = map[string]int{}
	}
	c.newClasses[name] = number
	return number
}

func (c *converter) putFloat(at int, x float64) error {
	switch {
	case math.IsNaN(x):
		return c.putGap(at)
	case c.DType.IsFloat():
		return c.putReal(at, x)
	case x != math.Floor(x) || x < -0x1p63 || x >= 0x1p63:
		return fmt.Errorf("%s cannot hold %f", c.DType, x)
	}
	return c.putNumber(at, int64(x))
}

func (c *converter) putNumber(at int, n int64) error {
	switch {
	case c.Kind == graph.Text:
		return fmt.Errorf("%d is a number, and the column holds text", n)
	case len(c.Classes) > 0 && (n < -1 || n >= int64(len(c.Classes))):
		return fmt.Errorf("%d is none of the %d classes; give a new one by its name, as text", n, len(c.Classes))
	}
	return c.putWhole(at, n)
}

func (c *converter) putWhole(at int, n int64) error {
	if c.DType.IsFloat() {
		return c.putReal(at, float64(n))
	}
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], uint64(n))
	copy(c.out.Data[at*c.DType.Size():][:c.DType.Size()], word[:])
	if c.out.Int(at) != n || n < 0 && c.DType == blocks.Uint64 || n > 1 && c.DType == blocks.Bool {
		return fmt.Errorf("%s cannot hold %d", c.DType, n)
	}
	return nil
}

func (c *converter) putReal(at int, x float64) error {
	switch c.out.DType {
	case blocks.Float16:
		rawslice.Cast[uint16](c.out.Data)[at] = float16.Fromfloat32(float32(x)).Bits()
	case blocks.Float32:
		rawslice.Cast[float32](c.out.Data)[at] = float32(x)
	default:
		rawslice.Cast[float64](c.out.Data)[at] = x
	}
	if math.IsInf(c.out.Float(at), 0) && !math.IsInf(x, 0) {
		return fmt.Errorf("%s cannot hold %g", c.DType, x)
	}
	return nil
}

// encode uses the import's scales, since stored rows never change.
func (c *converter) encode() error {
	encoder := codec.EncoderOf(codec.Form{Encoding: codec.Encoding(c.Encoding.Name), Width: c.out.Width(), Scales: c.Encoding.Scales})
	values := rawslice.Cast[float64](c.out.Data)
	if err := encoder.Encoding.CheckValues(values, encoder.Width, 0); err != nil {
		return fmt.Errorf("is encoded: %w", err)
	}
	for i, x := range values {
		switch row, place := i/encoder.Width, i%encoder.Width; {
		case encoder.Reaches(x, place):
		case c.kept != nil && row >= len(c.kept): // a created node's zero
			values[i] = math.NaN()
		default:
			return fmt.Errorf("holds %g at place %d, outside the range that %s was fitted to at import; clip it, or import with float16 or bfloat16",
				x, place, encoder.Encoding)
		}
	}
	c.stored = make([]byte, c.total*c.StoredRowBytes())
	encoder.Encode(c.stored, values)
	return nil
}
