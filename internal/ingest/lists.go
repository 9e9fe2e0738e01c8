package ingest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/ingest/tabular"
)

// Lists that nobody asked for stay text if they have more than maxListClasses different words, or
// if the longest is above shortList and padding to it would multiply their size by maxPadding.
const maxListClasses, shortList, maxPadding = 1 << 16, 64, 16

const numpyNaN = int64(0x7ff8 << 48)

var errNoLists = errors.New("the column does not hold lists")

// lists turns a column of text such as [1, 2] or {a,b} into a matrix as wide as its longest list:
// of numbers, padded with NaN, or of class numbers, padded with -1. Unless the user asked for
// that, it returns errNoLists for anything else.
func (im *importer) lists(s *sheet, c *tabular.Column, asked bool) (build.Column, error) {
	column := build.Column{Name: c.Name, DType: blocks.Float64, Rows: s.Rows, Kind: format.Padded}
	parser := &listParser{lenient: asked}
	width, total := 1, int64(0)
	err := im.eachText(c, s.Rows, func(row int64, text []byte) error {
		if ok := parser.parse(text); !ok && asked {
			return fmt.Errorf("%s, column %q: %.60q is not a flat list", s.Where(row), c.Name, text)
		} else if !ok {
			return errNoLists
		}
		width, total = max(width, len(parser.elements)), total+int64(len(parser.elements))
		return nil
	})
	mayStayText := !asked && s.hints.KeepsText
	switch {
	case err != nil:
		return column, err
	case mayStayText && width > shortList && int64(width)*s.Rows > maxPadding*total:
		im.note("%s: column %q stays text, as one of its lists has %d values; the type list pads all to that", s.title(), c.Name, width)
		return column, errNoLists
	case width > format.MaxRowBytes/8:
		return column, fmt.Errorf("column %q has a list of %d values; the most is %d", c.Name, width, format.MaxRowBytes/8)
	}
	var words *build.IDs
	padding := numpyNaN
	if parser.sawWord {
		words, padding, column.DType = build.NewIDs(true), -1, blocks.Int64
	}
	matrix, values := im.folder.Scratch.New(), make([]int64, 0, max(width, blockRows))
	err = im.eachText(c, s.Rows, func(row int64, text []byte) (err error) {
		parser.parse(text)
		for i := range width {
			values = append(values, padding)
			if i < len(parser.elements) && parser.elements[i] != nil {
				values[len(values)-1] = listElement(parser.elements[i], words)
			}
		}
		if mayStayText && words != nil && words.Len() > maxListClasses {
			return errNoLists
		} else if len(values)+width > cap(values) || row == s.Rows-1 {
			_, err = matrix.Write(rawslice.Bytes(values))
			values = values[:0]
		}
		return err
	})
	if column.Shape, column.Data = []int{width}, matrix; words != nil && err == nil {
		for entry := range uint32(words.Len()) {
			column.Classes = append(column.Classes, string(words.TextOf(entry)))
		}
		renumberClasses(&column, slices.Sorted(slices.Values(column.Classes)))
	}
	return column, err
}

// listElement returns a word's entry, or without words the bits of a number.
func listElement(text []byte, words *build.IDs) int64 {
	if words != nil {
		entry, _ := words.AddText(text)
		return int64(entry)
	}
	number, _ := strconv.ParseFloat(string(text), 64) // the first pass has checked it
	return int64(math.Float64bits(number))
}

// listParser splits lists as JSON, Python, NumPy and PostgreSQL write them.
type listParser struct {
	// lenient also takes [a, b] without quotes, and a|b or a,b without brackets.
	lenient  bool
	elements [][]byte // of the last list; nil for a null
	sawWord  bool     // in any list so far
}

// parse reports whether the text is a list. A gap is an empty one.
func (p *listParser) parse(text []byte) bool {
	text, p.elements = bytes.TrimSpace(text), p.elements[:0]
	last := len(text) - 1
	braces := last > 0 && text[0] == '{' && text[last] == '}'
	if !braces && (last < 1 || text[0] != '[' || text[last] != ']') {
		return last < 0 || p.lenient && p.parseBare(text)
	}
	ends := ","
	if !braces && !bytes.Contains(text, []byte(",")) {
		ends = " \n" // NumPy's
	}
	for rest := bytes.TrimSpace(text[1:last]); len(rest) > 0; {
		if rest[0] == '"' || rest[0] == '\'' && !braces {
			word, n := unquote(rest)
			if rest = bytes.TrimSpace(rest[n:]); n == 0 || len(rest) > 0 && rest[0] != ',' && (braces || rest[0] != '"' && rest[0] != '\'') {
				return false
			}
			p.elements, p.sawWord = append(p.elements, word), true
		} else {
			n := bytes.IndexAny(rest, ends)
			if n < 0 {
				n = len(rest)
			}
			bare := bytes.TrimSpace(rest[:n])
			isWord := p.add(bare)
			if rest = rest[n:]; bytes.ContainsAny(bare, "[]{}") || isWord && !p.lenient && (!braces || bytes.ContainsAny(bare, ": ")) {
				return false
			}
		}
		rest = bytes.TrimSpace(bytes.TrimPrefix(rest, []byte(",")))
	}
	return true
}

func (p *listParser) parseBare(text []byte) bool {
	separator := []byte(",")
	if i := slices.IndexFunc([]byte("|;"), func(mark byte) bool { return bytes.IndexByte(text, mark) >= 0 }); i >= 0 {
		separator = []byte("|;")[i : i+1]
	}
	for element := range bytes.SplitSeq(text, separator) {
		p.add(bytes.TrimSpace(element))
	}
	return true
}

// add adds an element that has no quotes, and reports whether it is a word.
func (p *listParser) add(bare []byte) (isWord bool) {
	switch string(bare) {
	case "", "null", "NULL", "None", "nan", "NaN":
		bare = nil
	case "true", "false", "True", "False":
		p.sawWord = true
	default:
		isWord = !isNumber(bare)
	}
	p.elements, p.sawWord = append(p.elements, bare), p.sawWord || isWord
	return isWord
}

// unquote returns the quoted word that text starts with and its length there, or 0 if it has no end.
func unquote(text []byte) (word []byte, n int) {
	word = []byte{}
	for i := 1; i < len(text); i++ {
		if text[i] == text[0] {
			var decoded string
			if len(word) < i-1 && json.Unmarshal(text[:i+1], &decoded) == nil { // it has JSON's escapes
				word = []byte(decoded)
			}
			return word, i + 1
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		word = append(word, text[i])
	}
	return nil, 0
}
