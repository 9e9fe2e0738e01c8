package rows

import (
	"io"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/codec"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/base/rowcopy"
)

// Delivery says in which form a caller gets rows. The zero value is the column's own type.
type Delivery struct {
	Half bool `json:"half,omitempty"` // float32 comes as float16
}

func (as Delivery) halves(c *graph.Column) bool { return as.Half && c.DType == blocks.Float32 }

// inTransit returns the form in which rows cross the network and sit in the cache: the smaller of
// the stored form and the delivered one.
func (as Delivery) inTransit(c *graph.Column) Delivery { return Delivery{Half: as.halves(c)} }

func (as Delivery) dtype(c *graph.Column) blocks.DType {
	if as.halves(c) {
		return blocks.Float16
	}
	return c.DType
}

// RowBytes returns the size of a delivered row of a column.
func (as Delivery) RowBytes(c *graph.Column) int { return width(c) * as.dtype(c).Size() }

func width(c *graph.Column) int {
	values := 1
	for _, n := range c.Shape {
		values *= n
	}
	return values
}

// reset shapes a tensor for rows of a column, and returns its data.
func (as Delivery) reset(t *blocks.Tensor, c *graph.Column, rows int) []byte {
	t.Reset(as.dtype(c), rows, c.Shape...)
	return t.Data
}

// Put delivers row indexes[i] of stored as row positions[i] of the result. Calls for different
// positions may run at once.
func (d *Destination) Put(positions []uint32, stored []byte, indexes []uint64) {
	if column := d.ask.Column; d.ask.As.halves(column) {
		codec.Form{Width: width(column)}.DecodeToFloat16(d.data, positions, stored, indexes)
	} else {
		codec.Copy(d.data, positions, stored, indexes, d.ask.RowBytes())
	}
}

// putInTransit is Put for rows in the form that inTransit gives.
func (d *Destination) putInTransit(positions []uint32, from []byte, indexes []uint64) {
	codec.Copy(d.data, positions, from, indexes, d.ask.RowBytes())
}

// receive delivers a stream of rows in transit, one for each of positions.
func (d *Destination) receive(from io.Reader, positions []uint32) error {
	return rowcopy.Read(from, d.data, positions, d.ask.RowBytes())
}

func (d *Destination) putZeros(position uint32) {
	if size := d.ask.RowBytes(); d.Turn == nil {
		clear(d.data[int(position)*size:][:size])
	}
}

// PutPlain serves a reader that writes rows of the column's own type, each at its position in a
// matrix. write returns the positions that stay pending.
func (d *Destination) PutPlain(write func(matrix []byte) ([]uint32, error)) (err error) {
	column := d.ask.Column
	if !d.ask.As.halves(column) {
		d.Pending, err = write(d.data)
		return err
	}
	written := &d.scratch
	written.Positions = append(written.Positions[:0], d.Pending...)
	d.plain = rawslice.Resize(d.plain, d.ask.Count()*Delivery{}.RowBytes(column))
	if d.Pending, err = write(d.plain); err != nil {
		return err
	}
	rest := d.Pending
	written.Indexes = written.Indexes[:0]
	written.Positions = slices.DeleteFunc(written.Positions, func(position uint32) bool {
		if len(rest) > 0 && rest[0] == position {
			rest = rest[1:]
			return true
		}
		written.Indexes = append(written.Indexes, uint64(position))
		return false
	})
	codec.Form{Width: width(column)}.DecodeToFloat16(d.data, written.Positions, d.plain, written.Indexes)
	return nil
}
