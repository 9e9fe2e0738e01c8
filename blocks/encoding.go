package blocks

import (
	"fmt"
	"slices"

	"example.com/hopfeed/internal/base/codec"
)

// Encoding says how to decode a feature that a batch holds in its stored form, as a request with
// Raw gets it. docs/features.md gives the forms.
type Encoding struct {
	Column string `json:"column"`
	Name   string `json:"name"` // float16, bfloat16, int8 or int4
	// Scales is float32 for int8 and int4. It has four rows, each in the shape of a decoded row.
	Scales Tensor `json:"scales,omitzero"`
}

// Decode returns stored rows as float32, in new memory: the bytes that a request without Raw gets.
func (e Encoding) Decode(stored Tensor) (decoded Tensor, err error) {
	form, shape := codec.Form{Encoding: codec.Encoding(e.Name), Scales: e.Scales.Float32s()}, stored.Shape
	if err := form.Encoding.Check(); err != nil {
		return decoded, err
	}
	if form.Encoding.Scaled() {
		shape = e.Scales.Shape
	}
	form.Width = Tensor{Shape: shape}.Width()
	if stored.Check() != nil || stored.RowBytes() != form.RowBytes() || form.Width <= 0 || form.Encoding.Scaled() && len(form.Scales) != codec.ScaleRows*form.Width {
		return decoded, fmt.Errorf("%s of shape %v is not column %q as %s", stored.DType, stored.Shape, e.Column, e.Name)
	}
	decoded.Reset(Float32, stored.Rows(), slices.Clone(shape[1:])...)
	form.DecodeAll(decoded.Data, stored.Data)
	return decoded, nil
}
