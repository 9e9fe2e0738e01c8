package blocks

import "fmt"

// DType is the type of a tensor's elements. Its text form is NumPy's name for it.
type DType uint8

// The element types. The zero DType marks a tensor that is absent.
const (
	Bool DType = iota + 1
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Float16
	Float32
	Float64
)

var dtypes = [...]struct {
	name string
	size int
}{
	Bool: {"bool", 1},
	Int8: {"int8", 1}, Int16: {"int16", 2}, Int32: {"int32", 4}, Int64: {"int64", 8},
	Uint8: {"uint8", 1}, Uint16: {"uint16", 2}, Uint32: {"uint32", 4}, Uint64: {"uint64", 8},
	Float16: {"float16", 2}, Float32: {"float32", 4}, Float64: {"float64", 8},
}

// Size returns the bytes of one element, or 0 if d is no element type.
func (d DType) Size() int {
	if int(d) >= len(dtypes) {
		return 0
	}
	return dtypes[d].size
}

// IsFloat reports whether d is a floating-point type.
func (d DType) IsFloat() bool { return d >= Float16 && d <= Float64 }

func (d DType) String() string {
	if d.Size() == 0 {
		return "none"
	}
	return dtypes[d].name
}

// MarshalText returns the name of d.
func (d DType) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText sets d from a name such as "float32".
func (d *DType) UnmarshalText(name []byte) error {
	for known := Bool; known <= Float64; known++ {
		if dtypes[known].name == string(name) {
			*d = known
			return nil
		}
	}
	return fmt.Errorf("unknown dtype %q; use bool, int8 to int64, uint8 to uint64 or float16 to float64", name)
}
