package rows

import (
	"io"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/codec"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/base/rowcopy"
)

// Delivery says in which form a caller gets rows. The zero value is the column's own type, which
// for an encoded column is float32.
type Delivery struct {
	Half bool `json:"half,omitempty"` // float32 comes as float16
	Raw  bool `json:"raw,omitempty"`  // an encoded column comes as it is stored
}

func (as Delivery) keepsEncoded(c *graph.Column) bool { return as.Raw && c.Encoding != nil }

func (as Delivery) halves(c *graph.Column) bool {
	return as.Half && c.DType == blocks.Float32 && !as.keepsEncoded(c)
}

// inTransit returns the form in which rows cross the network and sit in the cache: the smaller of
// the stored form and the delivered one.
func (as Delivery) inTransit(c *graph.Column) Delivery {
	if c.Encoding != nil {
		return Delivery{Raw: true}
	}
	return Delivery{Half: as.halves(c)}
}

// RowBytes returns the size of a delivered row of a column.
func (as Delivery) RowBytes(c *graph.Column) int {
	switch {
	case as.keepsEncoded(c):
		return c.StoredRowBytes()
	case as.halves(c):
		return c.RowBytes() / 2
	}
	return c.RowBytes()
}

// storedTypes are the types of tensor that hold encoded rows. NumPy has no bfloat16.
var storedTypes = map[codec.Encoding]blocks.DType{
	codec.Float16: blocks.Float16, codec.BFloat16: blocks.Int16, codec.Int8: blocks.Int8, codec.Int4: blocks.Uint8,
}

// reset shapes a tensor for rows of a column, and returns its data.
func (as Delivery) reset(t *blocks.Tensor, c *graph.Column, rows int) []byte {
	switch encoding := formOf(c).Encoding; {
	case as.halves(c):
		t.Reset(blocks.Float16, rows, c.Shape...)
	case !as.keepsEncoded(c):
		t.Reset(c.DType, rows, c.Shape...)
	case encoding == codec.Int4:
		t.Reset(storedTypes[encoding], rows, c.StoredRowBytes())
	default:
		t.Reset(storedTypes[encoding], rows, c.Shape...)
	}
	return t.Data
}

// formOf returns how a column of float32 is stored.
func formOf(c *graph.Column) codec.Form {
	form := codec.Form{Width: c.RowBytes() / 4}
	if c.Encoding != nil {
		form.Encoding, form.Scales = codec.Encoding(c.Encoding.Name), c.Encoding.Scales
	}
	return form
}

// AppendEncodings appends how to decode those of some columns that are delivered encoded, reusing
// the list's memory.
func (as Delivery) AppendEncodings(list []blocks.Encoding, columns []*graph.Column, wanted func(*graph.Column) bool) []blocks.Encoding {
	for _, c := range columns {
		if !as.keepsEncoded(c) || !wanted(c) {
			continue
		}
		list = rawslice.Extend(list, len(list)+1)
		e := &list[len(list)-1]
		if e.Column, e.Name = c.Name, c.Encoding.Name; len(c.Encoding.Scales) == 0 {
			e.Scales = blocks.Tensor{}
		} else {
			e.Scales.Reset(blocks.Float32, codec.ScaleRows, c.Shape...)
			copy(e.Scales.Data, rawslice.Bytes(c.Encoding.Scales))
		}
	}
	return list
}

// Put delivers row indexes[i] of stored as row positions[i] of the result. Calls for different
// positions may run at once.
func (d *Destination) Put(positions []uint32, stored []byte, indexes []uint64) {
	switch column, as := d.ask.Column, d.ask.As; {
	case as.halves(column):
		formOf(column).DecodeToFloat16(d.data, positions, stored, indexes)
	case d.decodes():
		formOf(column).Decode(d.data, positions, stored, indexes)
	default:
		codec.Copy(d.data, positions, stored, indexes, d.ask.RowBytes())
	}
}

// decodes reports whether rows arrive encoded and are not delivered so.
func (d *Destination) decodes() bool { return d.ask.Column.Encoding != nil && !d.ask.As.Raw }

// putInTransit is Put for rows in the form that inTransit gives.
func (d *Destination) putInTransit(positions []uint32, from []byte, indexes []uint64) {
	if d.decodes() {
		d.Put(positions, from, indexes)
	} else {
		codec.Copy(d.data, positions, from, indexes, d.ask.RowBytes())
	}
}

// receive delivers a stream of rows in transit, one for each of positions.
func (d *Destination) receive(from io.Reader, positions []uint32) error {
	if d.decodes() {
		return rowcopy.ReadThrough(from, positions, d.ask.Column.StoredRowBytes(), d.Put)
	}
	return rowcopy.Read(from, d.data, positions, d.ask.RowBytes())
}

func (d *Destination) putZeros(position uint32) error {
	if c := d.ask.Column; d.ask.As.keepsEncoded(c) && len(c.Encoding.Scales) > 0 {
		return fault.Invalidf("raw: unknown id %s would get zeros, which %s column %q has no code for; leave raw out", d.ask.IDs.Quote(int(position)), c.Encoding.Name, c)
	}
	if size := d.ask.RowBytes(); d.Turn == nil {
		clear(d.data[int(position)*size:][:size])
	}
	return nil
}

// PutPlain serves a reader that writes rows of the column's own type, each at its position in a
// matrix. write returns the positions that stay pending.
func (d *Destination) PutPlain(write func(matrix []byte) ([]uint32, error)) (err error) {
	column := d.ask.Column
	switch {
	case d.ask.As.keepsEncoded(column):
		return fault.Invalidf("raw: its rows are not encoded as those of column %q are; leave raw out", column)
	case !d.ask.As.halves(column):
		d.Pending, err = write(d.data)
		return err
	}
	written := &d.scratch
	written.Positions = append(written.Positions[:0], d.Pending...)
	d.plain = rawslice.Resize(d.plain, d.ask.Count()*column.RowBytes())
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
	codec.Form{Width: column.RowBytes() / 4}.DecodeToFloat16(d.data, written.Positions, d.plain, written.Indexes)
	return nil
}
