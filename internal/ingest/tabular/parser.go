package tabular

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"strconv"

	"example.com/hopfeed/internal/base/rawslice"
)

// chunk is some whole records and what they hold.
type chunk struct {
	data   []byte
	line   int64
	rows   int64
	values []cells // by field
	marks  []mark
	record record

	shortRows int64
	batch     []int64 // of the fast path, row after row
}

// parser turns chunks into values.
type parser struct {
	*textLayout
	hints     *Hints
	name      string
	fields    []*Column
	keepsGaps bool // whether a lone "" is a row
}

// start empties the chunk's values.
func (ch *chunk) start(fields int) {
	if ch.values == nil {
		ch.values = make([]cells, fields)
	}
	for i := range ch.values {
		ch.values[i].reset()
	}
	ch.rows, ch.shortRows, ch.marks = 0, 0, ch.marks[:0]
}

func (p *parser) parse(ch *chunk) error {
	ch.start(len(p.fields))
	integers := !slices.ContainsFunc(p.fields, func(c *Column) bool { return (c.kind != numberKind || c.isVector || c.spans > 0) && !c.skipped })
	for data, line := ch.data, ch.line; len(data) > 0; {
		if integers {
			if n, rows := p.integerRows(ch, data); rows > 0 {
				ch.mark(p.name, line, rows)
				data, line = data[n:], line+rows
				continue
			}
		}
		n := ch.record.split(data, p.separator)
		if n == 0 {
			return in(atLine(p.name, line), errOpenQuote)
		}
		if !p.ignores(&ch.record) {
			if err := p.padShortRow(ch, data[:n]); err != nil {
				return in(atLine(p.name, line), err)
			}
			if err := p.row(ch, line); err != nil {
				return err
			}
			ch.mark(p.name, line, 1)
		}
		data, line = data[n:], line+countLines(data[:n])
	}
	for i := range ch.values {
		ch.values[i].pack()
	}
	return nil
}

// mark records that the next rows came from consecutive lines.
func (ch *chunk) mark(name string, line, rows int64) {
	first := ch.rows
	ch.rows += rows
	if len(ch.marks) > 0 && ch.marks[len(ch.marks)-1].file == name {
		last := &ch.marks[len(ch.marks)-1]
		if first == last.row+1 && rows == 1 {
			last.step = line - last.line
		}
		if line == last.line+(first-last.row)*last.step && (rows == 1 || last.step == 1) {
			return
		}
	}
	ch.marks = append(ch.marks, mark{row: first, line: line, step: 1, file: name})
}

// ignores reports whether a record is blank, a comment, or the header again.
func (p *parser) ignores(r *record) bool {
	first := r.cells[0]
	switch {
	case r.comment:
		return true
	case len(first) == 0 && r.blank():
		return !r.quoted || !p.keepsGaps
	case len(first) > 0 && isMarker(first[0]) && !r.quoted && !isMissing(first):
		return p.fields[0].kind != textKind || len(r.cells) < len(p.fields) && (!p.hints.ShortRows || len(r.cells) == 1)
	case len(first) == 1 && first[0] == 0x1a: // the end of a file, as DOS marks it
		return len(r.cells) == 1
	}
	repeats := len(r.cells) > 1 && slices.EqualFunc(r.cells, p.header, func(cell []byte, name string) bool {
		return string(bytes.TrimPrefix(cell, []byte("\ufeff"))) == name
	})
	return repeats && !isAnyNumber(p.header[0])
}

// padShortRow gives the record gaps for the cells that it lacks, if the hints allow that.
func (p *parser) padShortRow(ch *chunk, text []byte) error {
	r := &ch.record
	if !p.hints.ShortRows || len(r.cells) >= len(p.fields) {
		return nil
	}
	if text[len(text)-1] != '\n' {
		return fmt.Errorf("the file ends within a row, after %d of its %d columns; it may be truncated", len(r.cells), len(p.fields))
	}
	for _, c := range p.fields[len(r.cells):] {
		if c.isKey && !c.mayLack || slices.Contains(p.hints.Needed, c.Name) {
			return fmt.Errorf("the row stops short of its %s", c.title())
		}
		r.cells = append(r.cells, nil)
	}
	ch.shortRows++
	return nil
}

func (p *parser) row(ch *chunk, line int64) error {
	cells, last := ch.record.cells, len(p.fields)-1
	n := last + max(1, p.fields[last].spans)
	for len(cells) > n && len(cells[len(cells)-1]) == 0 {
		cells = cells[:len(cells)-1]
	}
	if len(cells) > n && p.separator == spaces && string(cells[n]) == "#" {
		cells = cells[:n]
	}
	if len(cells) != n {
		remedy := ""
		if line == p.head.line && len(cells) < n {
			remedy = "; if it is no data, give --skip-rows " + strconv.FormatInt(line, 10)
		} else if line == p.head.line && p.header != nil {
			remedy = "; if the header lacks names, give --skip-rows 1 and name them all with --columns, and if commas mark decimals, save with another separator"
		}
		return fmt.Errorf("%s: expected %d columns and found %d: %.80q%s", atLine(p.name, line), n, len(cells), bytes.Join(cells, []byte{p.separator}), remedy)
	}
	for i, cell := range cells {
		field := p.fields[min(i, last)]
		if field.skipped {
			continue
		}
		if err := field.parse(&ch.values[min(i, last)], bytes.TrimRight(cell, "\x00")); err != nil {
			return fmt.Errorf("%s, %s: %w", atLine(p.name, line), field.title(), err)
		}
	}
	return nil
}

// integerRows is the fast path: it takes a batch of rows that hold only plain integers.
func (p *parser) integerRows(ch *chunk, data []byte) (taken int, rows int64) {
	width := len(p.fields)
	ch.batch = rawslice.Resize(ch.batch, max(1, 2048/width)*width)
	taken, filled := scanIntegers(data, p.separator, width, ch.batch)
	for i := 0; i < width && filled > 0; i++ {
		switch out := &ch.values[i]; {
		case p.fields[i].skipped:
		case out.isFloat:
			for at := i; at < filled; at += width {
				out.addInt(ch.batch[at])
			}
		default:
			ints := out.ints
			for at := i; at < filled; at += width {
				ints = append(ints, ch.batch[at])
			}
			out.ints = ints
		}
	}
	return taken, int64(filled / width)
}

// scanIntegers returns the bytes and the values of the whole rows that it read. A number of up
// to seven digits is read as one word, without a branch for each digit.
func scanIntegers(data []byte, separator byte, width int, values []int64) (taken, filled int) {
	const each = 0x0101010101010101
	at, left := 0, width
	for i := 0; i < len(values) && at+8 < len(data); i++ {
		word := binary.LittleEndian.Uint64(data[at:]) ^ '0'*each
		n := bits.TrailingZeros64((word+0x76*each|word)&(0x80*each)) / 8 // the bytes before one above 9
		if n == 8 || n == 0 || byte(word) == 0 && n > 1 {
			if values[i], n = parseDigits(data[at:]); n == 0 || at+n+1 >= len(data) {
				break
			}
		} else {
			word <<= (64 - 8*n) & 63
			word = (word*10 + word>>8) & 0x00ff00ff00ff00ff
			word = (word*100 + word>>16) & 0x0000ffff0000ffff
			values[i] = int64(uint32(word*10000 + word>>32))
		}
		at += n + 1
		if left--; left > 0 {
			if data[at-1] != separator {
				break
			}
			continue
		}
		if data[at-1] == '\r' {
			at++
		}
		if data[at-1] != '\n' {
			break
		}
		taken, filled, left = at, i+1, width
	}
	return taken, filled
}
