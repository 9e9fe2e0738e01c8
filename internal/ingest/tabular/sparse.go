package tabular

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/dataset/npy"
)

// sparse reads what scipy.sparse.save_npz wrote: as edges from row to column, or as features.
func (t *Table) sparse(arrays []array) ([]array, error) {
	kind := named(arrays, "format").header
	raw := make([]byte, kind.ElementSize())
	if _, err := kind.ReadAt(raw, 0); err != nil || !kind.IsText() {
		return nil, errors.New("the sparse matrix names no format")
	}
	layout := string(kind.AppendText(nil, raw))
	shape, err := named(arrays, "shape").header.Tensor()
	if err != nil || len(shape.Data) != 2*shape.DType.Size() || build.CheckCount(shape.Int(0)) != nil || build.CheckCount(shape.Int(1)) != nil {
		return nil, errors.New("the sparse matrix has no shape of two dimensions")
	}
	t.Sizes = []int64{shape.Int(0), shape.Int(1)}
	t.note("a sparse %s matrix of shape %v", layout, t.Sizes)

	rows, columns, values := named(arrays, "row"), named(arrays, "col"), named(arrays, "data")
	if layout == "csr" || layout == "csc" {
		if rows, columns = named(arrays, "indptr"), named(arrays, "indices"); rows != nil && columns != nil {
			if rows, err = expandPointers(rows, columns.rows); err != nil {
				return nil, err
			}
		}
		if layout == "csc" {
			rows, columns = columns, rows
		}
	}
	for _, a := range []*array{rows, columns, values} {
		if a == nil || values == nil || a.rows != values.rows || a.header.IsText() || len(a.rowShape) > 0 {
			return nil, fmt.Errorf("cannot read this %q matrix; save matrix.tocsr() of real numbers", layout)
		}
	}
	for _, a := range arrays {
		if !slices.Contains([]string{"format", "shape", "row", "col", "data", "indptr", "indices", "_is_array"}, a.name) {
			t.warn("array %q is no part of the sparse matrix, and is left out; name it as %s:%s to import it", a.name, t.first.name, a.name)
		}
	}
	rows.name, columns.name, values.name = "row", "col", "weight"
	if t.role == NodeData || t.role == Plain {
		return t.dense(*rows, *columns, *values)
	}
	allOnes := true
	err = t.eachBlock([]array{*values}, func(block []blocks.Tensor) error {
		for i := range block[0].Rows() {
			allOnes = allOnes && block[0].Float(i) == 1
		}
		return nil
	})
	if allOnes {
		return []array{*rows, *columns}, err
	}
	return []array{*rows, *columns, *values}, err
}

// pointers reads as the row of each entry of a compressed matrix.
type pointers []int64

func expandPointers(stored *array, entries int64) (*array, error) {
	tensor, err := stored.header.Tensor()
	if err != nil {
		return nil, err
	}
	p := make(pointers, stored.header.Len())
	for i := range p {
		p[i] = tensor.Int(i)
	}
	if len(p) == 0 || p[0] != 0 || p[len(p)-1] != entries || !slices.IsSorted(p) {
		return nil, errors.New("the sparse matrix's indptr does not rise from 0 to the number of entries")
	}
	return &array{header: &npy.Array{DType: blocks.Int64}, rows: entries, data: p}, nil
}

func (p pointers) ReadAt(into []byte, offset int64) (int, error) {
	entry := offset / 8
	if entry+int64(len(into)/8) > p[len(p)-1] {
		return 0, io.ErrUnexpectedEOF
	}
	row := sort.Search(len(p), func(i int) bool { return p[i] > entry }) - 1
	out := rawslice.Cast[int64](into)
	for i := range out {
		for p[row+1] <= entry+int64(i) {
			row++
		}
		out[i] = int64(row)
	}
	return len(into), nil
}

func (t *Table) eachBlock(arrays []array, visit func([]blocks.Tensor) error) error {
	block := make([]blocks.Tensor, len(arrays))
	for first := int64(0); first < arrays[0].rows; first += blockRows {
		for i, a := range arrays {
			block[i].Reset(a.header.DType, int(min(blockRows, a.rows-first)))
			if err := build.ReadAt(a.data, block[i].Data, first*int64(a.header.DType.Size())); err != nil {
				return err
			}
		}
		if err := errors.Join(visit(block), context.Cause(t.reader.Context)); err != nil {
			return err
		}
	}
	return nil
}

// dense writes a sparse matrix out in full. Repeated entries add up, as in SciPy.
func (t *Table) dense(rows, columns, values array) ([]array, error) {
	dtype, height, width := values.header.DType, t.Sizes[0], t.Sizes[1]
	size := int64(dtype.Size())
	if t.Sizes = nil; width*size > format.MaxRowBytes || height*width > 1<<20 && height*width>>20 > values.rows {
		return nil, fmt.Errorf("a matrix of %d × %d with %d entries is too sparse to store as dense features", height, width, values.rows)
	}
	zeros, out := make([]byte, min(chunkSize, height*width*size)), t.reader.Scratch.New()
	for left := height * width * size; left > 0; left -= chunkSize {
		if _, err := out.Write(zeros[:min(left, chunkSize)]); err != nil || t.reader.Context.Err() != nil {
			return nil, errors.Join(err, context.Cause(t.reader.Context))
		}
	}
	earlier := blocks.Tensor{DType: dtype, Data: rawslice.Resize([]byte(nil), int(size))}
	err := t.eachBlock([]array{rows, columns, values}, func(block []blocks.Tensor) error {
		for i := range block[0].Rows() {
			row, column, value := block[0].Int(i), block[1].Int(i), block[2].Row(i)
			if row < 0 || row >= height || column < 0 || column >= width {
				return fmt.Errorf("the entry (%d, %d) lies outside the matrix", row, column)
			}
			at := (row*width + column) * size
			if err := build.ReadAt(out, earlier.Data, at); err != nil {
				return err
			}
			if earlier.Float(0) != 0 && dtype != blocks.Bool {
				value, _ = Constant(earlier.Float(0)+block[2].Float(i), dtype)
			}
			if _, err := out.WriteAt(value, at); err != nil {
				return err
			}
		}
		return nil
	})
	return []array{{header: values.header, rows: height, rowShape: []int{int(width)}, data: out}}, err
}
