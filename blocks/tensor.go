package blocks

import (
	"fmt"
	"math"
	"reflect"

	"github.com/x448/float16"

	"example.com/hopfeed/internal/base/rawslice"
)

// Tensor is a dense array: little-endian elements, row after row. Shape[0] counts the rows.
type Tensor struct {
	DType DType
	Shape []int
	Data  []byte
}

// Element is a Go type that a tensor can hold.
type Element interface {
	bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

var dtypeOfKind = [...]DType{
	reflect.Bool: Bool, reflect.Float32: Float32, reflect.Float64: Float64,
	reflect.Int8: Int8, reflect.Int16: Int16, reflect.Int32: Int32, reflect.Int64: Int64,
	reflect.Uint8: Uint8, reflect.Uint16: Uint16, reflect.Uint32: Uint32, reflect.Uint64: Uint64,
}

// TensorOf returns a tensor that shares the memory of values. Without a shape it is a vector.
func TensorOf[T Element](values []T, shape ...int) Tensor {
	if len(shape) == 0 {
		shape = []int{len(values)}
	}
	return Tensor{DType: dtypeOfKind[reflect.TypeFor[T]().Kind()], Shape: shape, Data: rawslice.Bytes(values)}
}

// View returns the elements of t without a copy. It fails unless T is their type.
func View[T Element](t Tensor) ([]T, error) {
	if want := dtypeOfKind[reflect.TypeFor[T]().Kind()]; t.DType != want {
		return nil, fmt.Errorf("the tensor holds %s, not %s", t.DType, want)
	}
	return rawslice.Cast[T](t.Data), nil
}

// Absent reports whether t is the zero Tensor, as an optional tensor is when not asked for.
func (t Tensor) Absent() bool { return t.DType == 0 }

// Rows returns the length of the first dimension.
func (t Tensor) Rows() int {
	if len(t.Shape) == 0 {
		return 0
	}
	return t.Shape[0]
}

// Width returns the number of elements in a row.
func (t Tensor) Width() int {
	width := 1
	for _, n := range t.Shape[min(1, len(t.Shape)):] {
		width *= n
	}
	return width
}

// RowBytes returns the size of a row.
func (t Tensor) RowBytes() int { return t.Width() * t.DType.Size() }

// Row returns the bytes of row i, which alias t.Data.
func (t Tensor) Row(i int) []byte {
	size := t.RowBytes()
	return t.Data[i*size : (i+1)*size]
}

// Check returns an error unless Data has exactly the size that DType and Shape call for.
func (t Tensor) Check() error {
	size := t.DType.Size()
	if size == 0 || len(t.Shape) == 0 {
		return fmt.Errorf("a tensor needs a dtype and a shape, and has %s and %v", t.DType, t.Shape)
	}
	for _, n := range t.Shape {
		if n < 0 || n > 0 && size > math.MaxInt/n {
			return fmt.Errorf("shape %v is impossible", t.Shape)
		}
		size *= n
	}
	if size != len(t.Data) {
		return fmt.Errorf("%s of shape %v takes %d bytes, not %d", t.DType, t.Shape, size, len(t.Data))
	}
	return nil
}

// Reset gives t new dimensions and any contents, in its own memory if that is enough.
func (t *Tensor) Reset(dtype DType, rows int, rowShape ...int) {
	t.DType, t.Shape = dtype, append(append(t.Shape[:0], rows), rowShape...)
	t.Data = rawslice.Resize(t.Data, rows*t.RowBytes())
}

// Float returns element i of the flat data as a float64.
func (t Tensor) Float(i int) float64 {
	switch t.DType {
	case Float16:
		return float64(float16.Frombits(element[uint16](t.Data, i)).Float32())
	case Float32:
		return float64(element[float32](t.Data, i))
	case Float64:
		return element[float64](t.Data, i)
	case Uint64:
		return float64(element[uint64](t.Data, i))
	default:
		return float64(t.Int(i))
	}
}

// Int returns element i of the flat data as an int64, dropping any fraction.
func (t Tensor) Int(i int) int64 {
	switch t.DType {
	case Bool, Uint8:
		return int64(t.Data[i])
	case Int8:
		return int64(int8(t.Data[i]))
	case Int16:
		return int64(element[int16](t.Data, i))
	case Uint16:
		return int64(element[uint16](t.Data, i))
	case Int32:
		return int64(element[int32](t.Data, i))
	case Uint32:
		return int64(element[uint32](t.Data, i))
	case Int64, Uint64:
		return element[int64](t.Data, i)
	case Float16, Float32, Float64:
		return int64(t.Float(i))
	default:
		panic("blocks: the tensor is absent")
	}
}

// Float32s returns the elements as float32: a view of t if that is their type, else a copy.
func (t Tensor) Float32s() []float32 {
	if t.DType == Float32 || t.Absent() {
		return rawslice.Cast[float32](t.Data)
	}
	values := make([]float32, len(t.Data)/t.DType.Size())
	for i := range values {
		values[i] = float32(t.Float(i))
	}
	return values
}

func element[T rawslice.Number](data []byte, i int) T { return rawslice.Cast[T](data)[i] }
