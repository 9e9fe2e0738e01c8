// Package rowshape checks what all kinds of table have in common: a name, and rows of one dtype
// and shape.
package rowshape

import (
	"regexp"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
)

const (
	// MaxBytes bounds one row.
	MaxBytes      = 1 << 30
	maxDimensions = 8
)

var namePattern = regexp.MustCompile(`^[A-Za-z0-9_]([A-Za-z0-9_.-]{0,98}[A-Za-z0-9_])?$`)

// CheckName returns an error unless a table, and so a file, can have the name.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return fault.Invalidf("%.120q is no table name: use up to 100 letters, digits and _, with . or - between them", name)
	}
	return nil
}

// Size returns the bytes of a row, or an error if no table can have such rows.
func Size(dtype blocks.DType, shape []int) (int, error) {
	size := dtype.Size()
	if size == 0 {
		return 0, fault.Invalidf("dtype is missing")
	}
	if len(shape) > maxDimensions {
		return 0, fault.Invalidf("shape has %d dimensions; the most is %d", len(shape), maxDimensions)
	}
	for _, n := range shape {
		if n < 1 || n > MaxBytes/size {
			return 0, fault.Invalidf("shape %v: every dimension must be 1 or more, and a row at most 1 GiB", shape)
		}
		size *= n
	}
	return size, nil
}

// CheckRows returns an error unless rows holds n rows of a dtype and shape.
func CheckRows(rows blocks.Tensor, n int, dtype blocks.DType, shape []int) error {
	want := blocks.Tensor{DType: dtype, Shape: append([]int{n}, shape...)}
	flat := len(rows.Shape) == 1 && rows.Shape[0] == n*want.Width()
	switch {
	case rows.Absent():
		return fault.Invalidf("data is missing; %d ids need shape %v", n, want.Shape)
	case rows.DType != dtype:
		return fault.Invalidf("data has dtype %s, not %s", rows.DType, dtype)
	case !flat && !slices.Equal(rows.Shape, want.Shape):
		return fault.Invalidf("data has shape %v, but %d ids need shape %v", rows.Shape, n, want.Shape)
	}
	if err := rows.Check(); err != nil {
		return fault.Invalidf("data: %w", err)
	}
	return nil
}
