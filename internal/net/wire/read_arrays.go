package wire

import (
	"fmt"
	"math"
	"slices"

	"github.com/x448/float16"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
)

// maxDimensions bounds the shape of an array.
const maxDimensions = 32

// Tensor reads an array, or a list that may be nested, into the memory of t. A list gives int64,
// or uint64, float64 or bool if its entries call for that; see [Convert].
func (r *Reader) Tensor(t *blocks.Tensor) {
	if r.Peek() != Object {
		r.list(t, 0)
		return
	}
	var dtype blocks.DType
	var shape []int
	var data Kind
	for key := range r.Fields() {
		switch key {
		case "dtype":
			r.Value(&dtype)
		case "shape":
			for i := range r.Items() {
				if shape = append(shape, r.Int()); i >= maxDimensions {
					r.Failf("an array may have %d dimensions at most", maxDimensions)
				}
			}
		case "data":
			if data = r.Peek(); data == Binary {
				t.Data = r.bytes(Binary, t.Data)
			} else {
				r.list(t, dtype)
			}
		default:
			r.Unknown()
		}
	}
	if dtype == 0 || shape == nil || data == None {
		r.Failf("an array needs dtype, shape and data")
	}
	if data == List {
		r.convert(t, dtype)
	}
	if r.err == nil {
		t.DType, t.Shape = dtype, shape
		r.check(t.Check())
	}
}

// list reads nested lists of one shape. An integer hint has each entry checked where it stands.
func (r *Reader) list(t *blocks.Tensor, hint blocks.DType) { r.listWith(t, listReader{hint: hint}) }

func (r *Reader) listWith(t *blocks.Tensor, l listReader) {
	l.Reader, l.values, l.depth = r, rawslice.Cast[uint64](t.Data)[:0], -1
	l.read(0)
	t.Shape, t.Data = l.shape, rawslice.Bytes(l.values)
	t.DType = l.form.dtype()
	if l.booleans > 0 && l.booleans == len(l.values) {
		r.convert(t, blocks.Bool)
	} else if l.booleans > 0 {
		r.Failf("the list mixes numbers with true and false")
	}
}

func (f form) dtype() blocks.DType {
	return [...]blocks.DType{signed: blocks.Int64, unsigned: blocks.Uint64, floating: blocks.Float64}[f]
}

type listReader struct {
	*Reader
	hint     blocks.DType
	text     func(string) (number, bool) // if set, reads the strings that are dates
	gaps     bool                        // null stands for NaN
	values   []uint64                    // all in one form
	form     form
	negative bool
	booleans int
	shape    []int
	depth    int // at which the numbers are, once known
}

func (l *listReader) read(depth int) {
	if depth == len(l.shape) {
		l.shape = append(l.shape, -1)
	}
	count := 0
	for range l.Items() {
		count++
		nested := l.Peek() == List
		if !nested && l.depth < 0 && depth == len(l.shape)-1 {
			l.depth = depth
		}
		switch {
		case nested == (depth == l.depth):
			l.Failf("the list mixes numbers with lists")
		case nested:
			l.read(depth + 1)
		default:
			l.add()
		}
	}
	if l.shape[depth] >= 0 && l.shape[depth] != count {
		l.Failf("this list has %d entries, and the one before it %d", count, l.shape[depth])
	}
	l.shape[depth] = count
}

func (l *listReader) add() {
	var n number
	switch {
	case l.gaps && l.Null():
		n = floatNumber(math.NaN())
	case l.Peek() == Bool && (l.hint == 0 || l.hint == blocks.Bool):
		if l.booleans++; l.Bool() {
			n.bits = 1
		}
	case l.text != nil && l.Peek() == String:
		text, isDate := l.String(), false
		if n, isDate = l.text(text); !isDate {
			n = l.spelled(text, `a number, or a date such as "2021-06-01" or "2021-06-01T12:00:00Z"`)
		}
	case l.hint == 0 || l.hint.IsFloat():
		n = l.real()
	case l.hint == blocks.Uint64:
		n = unsignedNumber(l.whole(rangeOf(l.hint)))
	default:
		n.bits = l.whole(rangeOf(l.hint))
	}
	l.put(n)
}

func (l *listReader) put(n number) {
	l.negative = l.negative || n.form == signed && int64(n.bits) < 0
	form := max(l.form, n.form)
	if form == unsigned && l.negative {
		form = floating
	}
	if form == floating {
		for i := 0; l.form != floating && i < len(l.values); i++ {
			l.values[i] = math.Float64bits(number{l.values[i], l.form}.float())
		}
		n = floatNumber(n.float())
	}
	l.values, l.form = push(l.Reader, l.values, n.bits), form
}

func rangeOf(dtype blocks.DType) (low int64, high uint64) {
	switch bits := 8 * dtype.Size(); {
	case dtype == blocks.Bool:
		return 0, 1
	case dtype >= blocks.Uint8:
		return 0, math.MaxUint64 >> (64 - bits)
	default:
		return -1 << (bits - 1), 1<<(bits-1) - 1
	}
}

func elementOf(t blocks.Tensor, i int) number {
	switch {
	case t.DType.IsFloat():
		return floatNumber(t.Float(i))
	case t.DType == blocks.Uint64:
		return unsignedNumber(uint64(t.Int(i)))
	default:
		return number{uint64(t.Int(i)), signed}
	}
}

// Convert returns t with elements of another type; t itself if they have that type. A value that
// the type cannot hold is an error, though floats are rounded.
func Convert(t blocks.Tensor, dtype blocks.DType) (blocks.Tensor, error) {
	if t.DType == dtype || t.Absent() {
		return t, nil
	}
	size, count := dtype.Size(), len(t.Data)/t.DType.Size()
	out := blocks.Tensor{DType: dtype, Shape: slices.Clone(t.Shape), Data: rawslice.Resize[byte](nil, count*size)}
	for i := range count {
		bits, err := elementOf(t, i).as(dtype)
		if err != nil {
			return t, fault.Invalidf("element %d: %w for %s", i, err, dtype)
		}
		for b := range size {
			out.Data[i*size+b] = byte(bits >> (8 * b))
		}
	}
	return out, nil
}

// as returns the bits of n as an element of dtype.
func (n number) as(dtype blocks.DType) (bits uint64, err error) {
	f := n.float()
	rounded := float32(f)
	switch dtype {
	case blocks.Float64:
		return math.Float64bits(f), nil
	case blocks.Float32:
		bits = uint64(math.Float32bits(rounded))
	case blocks.Float16:
		half := float16.Fromfloat32(rounded)
		bits, rounded = uint64(half.Bits()), half.Float32()
	default:
		return n.whole(rangeOf(dtype))
	}
	if math.IsInf(float64(rounded), 0) && !math.IsInf(f, 0) {
		return 0, fmt.Errorf("%s is out of range", n)
	}
	return bits, nil
}

func (r *Reader) convert(t *blocks.Tensor, dtype blocks.DType) {
	if r.err == nil && t.DType != dtype && r.reserve(len(t.Data)/t.DType.Size()*dtype.Size()) {
		var err error
		*t, err = Convert(*t, dtype)
		r.check(err)
	}
}

// hasRows fails unless t is a list of rows of that width, or of scalars if the width is 0.
func (r *Reader) hasRows(t blocks.Tensor, width int) bool {
	switch {
	case r.err != nil || slices.Equal(t.Shape, []int{0}):
	case width == 0 && len(t.Shape) != 1:
		r.Failf("expected a flat list, found shape %v", t.Shape)
	case width > 0 && (len(t.Shape) != 2 || t.Shape[1] != width):
		r.Failf("expected shape [n, %d], found %v", width, t.Shape)
	}
	return r.err == nil
}

// numbers reads a list or an array of any shape into the memory of values.
func numbers[T blocks.Element](r *Reader, values *[]T) blocks.Tensor {
	t := blocks.TensorOf(*values)
	dtype := t.DType
	if r.Peek() == Object {
		r.Tensor(&t)
	} else {
		t.Data = nil // narrow elements may not be aligned for the list's wide ones
		r.list(&t, dtype)
	}
	if r.convert(&t, dtype); r.err == nil {
		*values = rawslice.Cast[T](t.Data)
	}
	return t
}

func vector[T blocks.Element](r *Reader, values *[]T) { r.hasRows(numbers(r, values), 0) }

// IDs reads a flat list of integers or of strings, or an array of integers, into the memory of ids.
func (r *Reader) IDs(ids *blocks.IDs) { r.hasRows(blocks.Tensor{Shape: r.idTable(ids)}, 0) }

// idTable is IDs for one dimension or two. It returns the shape.
func (r *Reader) idTable(ids *blocks.IDs) (shape []int) {
	ids.Clear()
	if r.Peek() == Object {
		return numbers(r, &ids.Ints).Shape
	}
	shape = []int{0}
	for i := range r.Items() {
		shape[0]++
		if len(shape) == 1 && (i > 0 || r.Peek() != List) {
			r.id(ids)
			continue
		}
		width := 0
		for range r.Items() {
			r.id(ids)
			width++
		}
		if i == 0 {
			shape = append(shape, width)
		} else if width != shape[1] {
			r.Failf("this list has %d entries, and the one before it %d", width, shape[1])
		}
	}
	return shape
}

func (r *Reader) id(ids *blocks.IDs) {
	switch kind := r.Peek(); {
	case kind == Number && len(ids.Text) == 0:
		ids.Ints = push(r, ids.Ints, int64(r.whole(math.MinInt64, math.MaxInt64)))
	case kind == String && len(ids.Ints) == 0:
		ids.Text = push(r, ids.Text, r.String())
	case kind == Number || kind == String:
		r.Failf("the list mixes text ids with integers")
	default:
		r.Failf("expected an id, found %s", kind)
	}
}
