// Package codec stores matrices of float32 in fewer bits, and decodes scattered rows of them.
//
// float16 and bfloat16 are the usual formats. In int8 and int4 each column of the matrix has two
// grids of evenly spaced values. A code's sign bit picks the grid and its other bits count steps:
//
//	value = float32(steps × step) + start
//
// The code with all bits set is NaN. Usually each grid covers half of the column's range. In a
// column with outliers, the first covers the ordinary values and the second the outliers.
//
// Every CPU decodes to the same bytes, as the product is rounded before the sum.
package codec

import (
	"fmt"
	"slices"
)

// Encoding names a way to store float32. The zero value is float32 itself.
type Encoding string

// The encodings.
const (
	Float16  Encoding = "float16"
	BFloat16 Encoding = "bfloat16"
	Int8     Encoding = "int8"
	Int4     Encoding = "int4" // two to a byte, the first in the low bits; each row starts a byte
)

// ScaleRows is how many float32 a column of a scaled matrix needs: the step and the start of the
// first grid, then those of the second.
const ScaleRows = 4

// Check returns an error unless e is one of the encodings.
func (e Encoding) Check() error {
	if !slices.Contains([]Encoding{Float16, BFloat16, Int8, Int4}, e) {
		return fmt.Errorf("unknown encoding %q; use float16, bfloat16, int8 or int4", string(e))
	}
	return nil
}

// Scaled reports whether the codes need scales.
func (e Encoding) Scaled() bool { return e == Int8 || e == Int4 }

// RowBytes returns the size of a stored row of so many values.
func (e Encoding) RowBytes(width int) int {
	switch e {
	case Float16, BFloat16:
		return 2 * width
	case Int8, verbatim:
		return width
	case Int4:
		return (width + 1) / 2
	}
	return 4 * width
}

// signBit returns the sign bit of a scaled code, which is also the size of the first grid.
func (e Encoding) signBit() int {
	if e == Int4 {
		return 8
	}
	return 128
}

// Form says how the rows of one matrix are stored.
type Form struct {
	Encoding Encoding
	Width    int       // values in a row
	Scales   []float32 // [ScaleRows][Width], if the encoding is scaled
}

// RowBytes returns the size of a stored row.
func (f *Form) RowBytes() int { return f.Encoding.RowBytes(f.Width) }
