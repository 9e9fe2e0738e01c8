package tabular

import (
	"math"

	"github.com/x448/float16"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/rawslice"
)

// wholeBelow is, for each float type, the size from which it skips whole numbers.
var wholeBelow = map[blocks.DType]float64{blocks.Float16: 1 << 11, blocks.Float32: 1 << 24, blocks.Float64: 1 << 53}

// convert returns the index of the first element that does not fit, or -1.
func convert(to, from blocks.Tensor, rounds bool) int {
	switch { // the paths of most ids and times
	case from.DType == blocks.Int32 && to.DType == blocks.Int64:
		return widenTo[int64](to, from)
	case from.DType == blocks.Int32 && to.DType == blocks.Float64:
		return widenTo[float64](to, from)
	}
	limit := wholeBelow[from.DType]
	for i := range len(from.Data) / from.DType.Size() {
		f, fits := from.Float(i), false
		if to.DType.IsFloat() {
			setFloat(to, i, f)
			fits = from.DType.IsFloat() || rounds || to.Int(i) == from.Int(i)
			fits = fits && (math.IsInf(f, 0) || !math.IsInf(to.Float(i), 0))
		} else if !from.DType.IsFloat() || f == math.Trunc(f) && math.Abs(f) < limit {
			v, size := from.Int(i), to.DType.Size()
			for b := range size {
				to.Data[i*size+b] = byte(v >> (8 * b))
			}
			fits = to.Int(i) == v && (to.Float(i) < 0) == (f < 0) && (to.DType != blocks.Bool || v <= 1)
		}
		if !fits {
			return i
		}
	}
	return -1
}

func widenTo[T int64 | float64](to, from blocks.Tensor) int {
	out := rawslice.Cast[T](to.Data)
	for i, v := range rawslice.Cast[int32](from.Data) {
		out[i] = T(v)
	}
	return -1
}

func setFloat(t blocks.Tensor, i int, f float64) {
	switch t.DType {
	case blocks.Float16:
		rawslice.Cast[uint16](t.Data)[i] = float16.Fromfloat32(float32(f)).Bits()
	case blocks.Float32:
		rawslice.Cast[float32](t.Data)[i] = float32(f)
	default:
		rawslice.Cast[float64](t.Data)[i] = f
	}
}

// Constant returns the bytes of one number in a dtype, if it fits.
func Constant(value float64, dtype blocks.DType) ([]byte, bool) {
	data := rawslice.Resize([]byte(nil), dtype.Size())
	return data, convert(blocks.Tensor{DType: dtype, Data: data}, blocks.TensorOf([]float64{value}), true) < 0
}
