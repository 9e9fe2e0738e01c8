// Package npy reads and writes NumPy's .npy files, whole or in pieces.
package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"unicode/utf8"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/rawslice"
)

// longDouble is the size of NumPy's float128.
const longDouble = 16

// Array is an open .npy file. Whatever its order and byte order, it reads as little-endian
// elements, row after row. A complex number reads as two floats along a last dimension, a long
// double as a float64, and a time as an int64.
type Array struct {
	DType    blocks.DType // zero for text
	Shape    []int
	TimeUnit string // of a datetime64 or timedelta64, such as "ns"

	data      *io.SectionReader
	kind      string
	itemSize  int // in the file
	bigEndian bool
	fortran   bool
	complex   bool
}

// Read returns the array in a file.
func Read(path string) (blocks.Tensor, error) {
	file, err := os.Open(path)
	if err != nil {
		return blocks.Tensor{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return blocks.Tensor{}, err
	}
	var tensor blocks.Tensor
	a, err := Open(file, info.Size())
	if err == nil {
		tensor, err = a.Tensor()
	}
	if err != nil {
		return blocks.Tensor{}, fmt.Errorf("%s: %w", path, err)
	}
	return tensor, nil
}

// Len returns the number of elements.
func (a *Array) Len() int64 {
	n := int64(1)
	for _, size := range a.Shape {
		n *= int64(size)
	}
	return n
}

// IsText reports whether the elements are text, which AppendText decodes.
func (a *Array) IsText() bool { return a.DType == 0 }

// ElementSize returns the bytes of one element as ReadAt gives it.
func (a *Array) ElementSize() int {
	if a.IsText() {
		return a.itemSize
	}
	return a.DType.Size()
}

// Tensor reads the whole array. A single number becomes a vector of one.
func (a *Array) Tensor() (blocks.Tensor, error) {
	if a.IsText() {
		return blocks.Tensor{}, errors.New("the array holds text, not numbers")
	}
	t := blocks.Tensor{DType: a.DType, Shape: slices.Clone(a.Shape), Data: rawslice.Resize([]byte(nil), int(a.Len())*a.DType.Size())}
	if len(t.Shape) == 0 {
		t.Shape = []int{1}
	}
	_, err := a.ReadAt(t.Data, 0)
	return t, err
}

// AppendText appends one element of a text array, as UTF-8.
func (a *Array) AppendText(text, element []byte) []byte {
	if a.kind == "S" {
		return append(text, bytes.TrimRight(element, "\x00")...)
	}
	for ; len(element) > 0 && binary.LittleEndian.Uint32(element) != 0; element = element[4:] {
		text = utf8.AppendRune(text, rune(binary.LittleEndian.Uint32(element)))
	}
	return text
}

// ReadAt implements io.ReaderAt. It is safe for concurrent use.
func (a *Array) ReadAt(p []byte, offset int64) (int, error) {
	size := int64(a.ElementSize())
	if offset < 0 || offset+int64(len(p)) > a.Len()*size {
		return 0, io.ErrUnexpectedEOF
	}
	if len(p) == 0 {
		return 0, nil
	}
	first, end := offset/size, (offset+int64(len(p))+size-1)/size
	whole := p
	if (end-first)*size != int64(len(p)) {
		whole = make([]byte, (end-first)*size)
	}
	read := a.readStored
	if a.fortran {
		read = a.readTransposed
	}
	if err := read(whole, first); err != nil {
		return 0, err
	}
	if len(whole) != len(p) {
		copy(p, whole[offset%size:])
	}
	return len(p), nil
}

// readStored reads elements in the order of the file.
func (a *Array) readStored(p []byte, first int64) error {
	raw := p
	if a.itemSize != a.ElementSize() {
		raw = make([]byte, 2*len(p))
	}
	if n, err := a.data.ReadAt(raw, first*int64(a.itemSize)); n < len(raw) {
		return fmt.Errorf("read the array: %w", err)
	}
	if unit := a.itemSize; a.bigEndian && a.kind != "S" {
		if a.kind == "U" {
			unit = 4
		}
		for element := range slices.Chunk(raw, unit) {
			slices.Reverse(element)
		}
	}
	for i := 0; len(raw) != len(p) && i < len(p); i += 8 {
		value, ok := extended(raw[2*i:])
		if !ok {
			return errors.New("the long doubles are not those of an x86 processor; convert them with astype('float64')")
		}
		binary.LittleEndian.PutUint64(p[i:], math.Float64bits(value))
	}
	return nil
}

// extended decodes an 80-bit float.
func extended(b []byte) (value float64, valid bool) {
	mantissa, top := binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint16(b[8:])
	exponent := int(top & 0x7fff)
	value = math.Ldexp(float64(mantissa), exponent-16383-63)
	if exponent == 0x7fff && mantissa<<1 != 0 {
		value = math.NaN()
	}
	if top>>15 != 0 {
		value = -value
	}
	return value, (exponent != 0) == (mantissa>>63 != 0)
}

// readTransposed gathers row-major elements from a file in Fortran order, where each place in a
// row has its own run of all the rows.
func (a *Array) readTransposed(p []byte, first int64) error {
	size, parts, shape := int64(a.ElementSize()), int64(1), a.Shape
	if a.complex {
		parts, shape = 2, shape[:len(shape)-1]
	}
	rows := int64(shape[0])
	width, end := a.Len()/rows, first+int64(len(p))/size
	var run []byte
	for at := first; at < min(end, first+width); at++ {
		// The elements at, at+width, and so on are consecutive in the file.
		row, place, count := at/width, at%width, (end-at+width-1)/width
		stored, stride := int64(0), width/parts
		for rest, axis := place/parts, len(shape)-1; axis > 0; axis-- {
			n := int64(shape[axis])
			stride /= n
			stored, rest = stored+rest%n*stride, rest/n
		}
		run = rawslice.Resize(run, int(count*parts*size))
		if err := a.readStored(run, (stored*rows+row)*parts); err != nil {
			return err
		}
		for i := range count {
			copy(p[(at-first+i*width)*size:][:size], run[(i*parts+place%parts)*size:])
		}
	}
	return nil
}
