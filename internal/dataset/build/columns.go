package build

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/format"
)

// eachPiece calls visit with all of a column's bytes in turn. A piece has whole elements.
func (b *builder) eachPiece(c Column, visit func(piece []byte) error) {
	size := c.Rows * int64(c.RowBytes())
	task := b.folder.Progress.Start("writing "+c.Name, size)
	defer task.End()
	buffer := rawslice.Resize([]byte(nil), int(min(size, format.WriteUnit)))
	for at := int64(0); at < size && b.err == nil; at += format.WriteUnit {
		piece := buffer[:min(format.WriteUnit, size-at)]
		if err := ReadAt(c.Data, piece, at); err != nil {
			b.fail(fmt.Errorf("column %q: %w", c.Name, err))
			return
		}
		b.fail(cmp.Or(visit(piece), context.Cause(b.ctx)))
		task.Add(int64(len(piece)))
	}
}

func (b *builder) column(path string, c Column) format.Column {
	stored := format.Column{Name: c.Name, DType: c.DType, Shape: append([]int{}, c.Shape...), Classes: c.Classes, Kind: c.Kind, TextOffsets: c.textOffsets, Text: c.text}
	var seen moments
	measure := func(piece []byte) {
		if c.Measure {
			seen.add(blocks.Tensor{DType: c.DType, Data: piece})
		}
	}
	if c.Encoding == "" {
		w := b.folder.NewFile(path)
		b.eachPiece(c, func(piece []byte) error {
			measure(piece)
			_, err := w.Write(piece)
			return err
		})
		stored.Parts = []format.File{b.finish(w)}
	} else if b.err == nil {
		b.err = b.encode(path, c, &stored, measure)
	}
	stored.Stats = seen.stats()
	if c.Texts != nil {
		stored.Kind = format.Text
	}
	return stored
}

// encode writes an encoded column, and notes the checksum that it would have had otherwise.
func (b *builder) encode(path string, c Column, stored *format.Column, visit func(piece []byte)) error {
	hash := xxh3.New()
	encoder, err := b.folder.NewEncoder(b.ctx, c, func(piece []byte) {
		visit(piece)
		_, _ = hash.Write(piece)
	})
	if err != nil {
		return err
	}
	stored.Parts = []format.File{{Checksum: format.Checksum(hash.Sum64())}}
	b.plain[path] = *stored
	file, err := encoder.Write(b.ctx, path, c.Data, c.Rows)
	if err != nil {
		return err
	}
	stored.Parts = []format.File{file}
	return encoder.Finish(strings.Replace(path, "part-0", "shared", 1)+".scales", stored)
}

// withTexts writes the text of the columns that have any, and returns them as columns of lengths.
func (b *builder) withTexts(prefix string, columns []Column) []Column {
	columns = slices.Clone(columns)
	for i, c := range columns {
		if c.Texts != nil {
			columns[i] = b.text(fmt.Sprintf("%scolumn-%d.text", prefix, i), c)
		}
	}
	return columns
}

func (b *builder) text(path string, c Column) Column {
	text, offsets, lengths := b.folder.NewFile(path), b.folder.NewFile(path+"-offsets"), b.folder.Scratch.New()
	_, _ = offsets.Write(make([]byte, 8))
	var value []byte
	var sizes []int32
	b.eachPiece(c, func(piece []byte) (err error) {
		entries := rawslice.Cast[int64](piece)
		sizes = rawslice.Resize(sizes, len(entries))
		for i, entry := range entries {
			if sizes[i] = -1; entry >= 0 {
				if value, err = c.Texts.Append(value[:0], entry); err != nil {
					return err
				} else if len(value) > format.MaxRowBytes {
					return fmt.Errorf("column %q has a text of %d bytes; the most is %d", c.Name, len(value), format.MaxRowBytes)
				}
				sizes[i] = int32(len(value))
				_, _ = text.Write(value)
			}
			entries[i] = text.size
		}
		_, _ = offsets.Write(piece)
		_, err = lengths.Write(rawslice.Bytes(sizes))
		return cmp.Or(err, text.err)
	})
	c.DType, c.Data, c.textOffsets, c.text = blocks.Int32, lengths, b.finish(offsets), b.finish(text)
	return c
}

// moments sums differences from the first number, which keeps the digits of dates.
type moments struct {
	count, first, sum, squares, low, high float64
}

func (m *moments) add(values blocks.Tensor) {
	switch values.DType {
	case blocks.Int64:
		addMoments(m, rawslice.Cast[int64](values.Data))
	case blocks.Float32:
		addMoments(m, rawslice.Cast[float32](values.Data))
	default:
		floats := make([]float64, len(values.Data)/values.DType.Size())
		for i := range floats {
			floats[i] = values.Float(i)
		}
		addMoments(m, floats)
	}
}

func addMoments[T int64 | float32 | float64](into *moments, values []T) {
	m := *into
	for _, value := range values {
		x := float64(value)
		if x-x != 0 || x == math.MaxInt64 { // a gap, an infinity, or a row without a time
			continue
		}
		switch {
		case m.count == 0:
			m.first, m.low, m.high = x, x, x
		case x < m.low:
			m.low = x
		case x > m.high:
			m.high = x
		}
		x -= m.first
		m.count, m.sum, m.squares = m.count+1, m.sum+x, m.squares+float64(x*x)
	}
	*into = m
}

// stats returns nil without numbers, and where JSON could not hold the result.
func (m *moments) stats() *format.Stats {
	if m.count == 0 || math.IsInf(m.squares, 0) {
		return nil
	}
	mean := m.sum / m.count
	return &format.Stats{Mean: m.first + mean, Std: math.Sqrt(max(0, m.squares/m.count-float64(mean*mean))), Min: m.low, Max: m.high}
}
