package generate

import (
	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/build"
)

func column[T rawslice.Number](name string, dtype blocks.DType, shape []int, rows int64, fill func(row int64, out []T)) build.Column {
	c := build.Column{Name: name, DType: dtype, Shape: shape, Rows: rows}
	c.Data = computed[T]{width: c.RowBytes() / dtype.Size(), fill: fill}
	return c
}

// computed reads as an endless array whose rows are made on demand.
type computed[T rawslice.Number] struct {
	width int
	fill  func(row int64, out []T)
}

func (c computed[T]) ReadAt(p []byte, offset int64) (int, error) {
	values := make([]T, c.width)
	encoded := rawslice.Bytes(values)
	row, skipped := offset/int64(len(encoded)), offset%int64(len(encoded))
	for rest := p; len(rest) > 0; row, skipped = row+1, 0 {
		c.fill(row, values)
		rest = rest[copy(rest, encoded[skipped:]):]
	}
	return len(p), nil
}
