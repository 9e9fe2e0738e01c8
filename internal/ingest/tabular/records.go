package tabular

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"example.com/hopfeed/internal/base/rawslice"
)

const (
	// MaxLine bounds a line of text, or a row whose quotes span lines.
	MaxLine = 16 << 20

	chunkSize = 1 << 20
	spaces    = ' ' // as a separator: any run of spaces and tabs
)

var (
	errLongLine  = fmt.Errorf("the line is longer than %d MiB, or a quote in it is never closed", MaxLine>>20)
	errOpenQuote = errors.New("a quote is never closed")
)

// record is one row of text. Its cells alias the input, or its own buffer.
type record struct {
	cells     [][]byte
	comment   bool // the line is a comment whatever the columns are, and cells has its text
	quoted    bool // the first cell was in quotes
	unescaped []byte
}

func isMarker(b byte) bool { return b == '#' || b == '%' }

func isPadding(b, separator byte) bool {
	return b == ' ' || b == '\r' || b == '\t' && separator != '\t'
}

func skipPadding(data []byte, i int, separator byte) int {
	for i < len(data) && isPadding(data[i], separator) {
		i++
	}
	return i
}

// split reads the first record of data and returns its length, or 0 if data ends within quotes.
func (r *record) split(data []byte, separator byte) int {
	r.cells, r.unescaped, r.quoted = r.cells[:0], r.unescaped[:0], false
	i := skipPadding(data, 0, separator)
	// "#tag" may be an id, but "# tag", "##" and a code fence are not.
	r.comment = i < len(data) && isMarker(data[i]) && (i+1 == len(data) || data[i+1] <= ' ' || isMarker(data[i+1])) || bytes.HasPrefix(data, []byte("```"))
	if r.comment {
		line, _, _ := bytes.Cut(data, []byte("\n"))
		r.cells = append(r.cells, line[i:])
		return min(len(line)+1, len(data))
	}
	for {
		cell, end := []byte(nil), -1
		if i < len(data) && data[i] == '"' {
			if cell, end = r.unquote(data, i, separator); end == 0 {
				return 0
			}
			r.quoted = r.quoted || len(r.cells) == 0
		}
		if end < 0 {
			for end = i; end < len(data) && !endsCell(data[end], separator); {
				end++
			}
			for cell = data[i:end]; len(cell) > 0 && isPadding(cell[len(cell)-1], separator); {
				cell = cell[:len(cell)-1]
			}
		}
		r.cells = append(r.cells, cell)
		if i = skipPadding(data, end, separator); i == len(data) || data[i] == '\n' {
			return min(i+1, len(data))
		}
		if separator != spaces {
			i = skipPadding(data, i+1, separator)
		}
	}
}

func endsCell(b, separator byte) bool {
	return b == separator || b == '\n' || b == '\t' && separator == spaces
}

func atCellEnd(data []byte, i int, separator byte) bool {
	next := skipPadding(data, i, separator)
	return next == len(data) || endsCell(data[next], separator) || separator == spaces && next > i
}

// unquote reads the quoted cell at data[open]. It returns where the cell ends: 0 if it never
// does, and -1 if text follows the closing quote, so that the quotes were part of the cell.
// A quote inside is doubled, or has a backslash before it, as Spark writes it.
func (r *record) unquote(data []byte, open int, separator byte) (cell []byte, end int) {
	kept, from := len(r.unescaped), open+1
	for i := from; ; {
		n := bytes.IndexByte(data[i:], '"')
		if n < 0 {
			return nil, 0
		}
		i += n
		doubled, slashed := i+1 < len(data) && data[i+1] == '"', i > from && data[i-1] == '\\'
		switch {
		case slashed && (doubled && atCellEnd(data, i+2, separator) || !doubled && !atCellEnd(data, i+1, separator)):
			r.unescaped = append(append(r.unescaped, data[from:i-1]...), '"')
			i++
		case doubled:
			r.unescaped = append(r.unescaped, data[from:i+1]...)
			i += 2
		case !atCellEnd(data, i+1, separator):
			return nil, -1
		case len(r.unescaped) == kept:
			return data[from:i], i + 1
		default:
			r.unescaped = append(r.unescaped, data[from:i]...)
			return r.unescaped[kept:], i + 1
		}
		from = i
	}
}

// blank reports whether the record has only empty cells. A lone "" is a missing value.
func (r *record) blank() bool {
	return !slices.ContainsFunc(r.cells, func(cell []byte) bool { return len(cell) > 0 })
}

// readMore appends up to n bytes to data, and reports whether the input has ended.
func readMore(in io.Reader, data []byte, n int) (_ []byte, ended bool, err error) {
	filled := len(data)
	data = rawslice.Extend(data, filled+n)
	for filled < len(data) && err == nil {
		n, err = in.Read(data[filled:])
		filled += n
	}
	if err == io.EOF {
		return data[:filled], true, nil
	}
	return data[:filled], false, explainRead(err)
}

// chunker cuts text into chunks of whole records.
type chunker struct {
	in        io.Reader
	name      string
	separator byte
	line      int64 // the number of the next chunk's first line
	rest      []byte
	ended     bool
	record    record
}

// next returns the next chunk in the memory of data; an empty one is the end.
func (c *chunker) next(data []byte) (_ []byte, err error) {
	data = append(data[:0], c.rest...)
	whole := 0
	for whole == 0 && !c.ended {
		if len(data) > MaxLine {
			return nil, in(atLine(c.name, c.line), errLongLine)
		}
		if data, c.ended, err = readMore(c.in, data, chunkSize); err != nil {
			return nil, in(atLine(c.name, c.line+countLines(data)), err)
		}
		whole = c.wholeRecords(data[:bytes.LastIndexByte(data, '\n')+1])
	}
	if c.ended {
		whole = len(data)
	}
	c.rest = append(c.rest[:0], data[whole:]...)
	c.line += countLines(data[:whole])
	return data[:whole], nil
}

func countLines(data []byte) int64 { return int64(bytes.Count(data, []byte("\n"))) }

// wholeRecords returns how much of some whole lines lies before a quote that stays open.
func (c *chunker) wholeRecords(lines []byte) int {
	for at := 0; ; {
		quote := bytes.IndexByte(lines[at:], '"')
		if quote < 0 {
			return len(lines)
		}
		at += bytes.LastIndexByte(lines[at:at+quote], '\n') + 1
		n := c.record.split(lines[at:], c.separator)
		if n == 0 {
			return at
		}
		at += n
	}
}
