package tabular

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// head is the start of a text file, as UTF-8, and a reader of the rest.
type head struct {
	name     string
	data     []byte
	line     int64 // the number of the first line of data
	ended    bool
	rest     io.Reader
	encoding string // "" for plain UTF-8
}

// row is a record of the head.
type row struct {
	cells           []string
	offset          int // in the head
	line            int64
	comment, quoted bool
}

func (r row) blank() bool { return !r.comment && r.filled() == 0 }

func (r row) filled() int { return count(r.cells, func(cell string) bool { return cell != "" }) }

// marked reports whether the row may be a comment.
func (r row) marked() bool {
	return r.comment || !r.quoted && r.cells[0] != "" && isMarker(r.cells[0][0]) && !isMissing([]byte(r.cells[0]))
}

func (r row) hasText() bool {
	return slices.ContainsFunc(r.cells, func(cell string) bool { return !isValue(cell) })
}

func detectEncoding(start []byte) (encoding.Encoding, string) {
	starts := func(mark string) bool { return bytes.HasPrefix(start, []byte(mark)) }
	switch {
	case starts("\xff\xfe\x00\x00"), starts("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), "UTF-32"
	case starts("\xff\xfe"), starts("\xfe\xff"), len(start) == 4 && start[0] != 0 && start[1] == 0 && start[2] != 0 && start[3] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "UTF-16"
	case len(start) == 4 && start[0] == 0 && start[1] != 0 && start[2] == 0 && start[3] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM), "UTF-16"
	}
	return nil, ""
}

// returnsAsNewlines reads text whose lines end in a lone carriage return.
type returnsAsNewlines struct{ io.Reader }

func (r returnsAsNewlines) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	for i, b := range p[:n] {
		if b == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}

func (t *Table) readHead(c *content) (h *head, err error) {
	h = &head{name: c.name, line: 1, rest: c.stream}
	start, _ := c.stream.Peek(4)
	decoding, name := detectEncoding(start)
	if asked := t.hints.Encoding; asked != "" && decoding == nil {
		if decoding, err = htmlindex.Get(asked); err != nil {
			return nil, fmt.Errorf("--encoding %q is not known; use a name such as shift_jis or windows-1251", asked)
		}
		name = asked
	}
	if h.encoding = name; decoding != nil {
		h.rest = decoding.NewDecoder().Reader(h.rest)
	}
	if err := h.readMore(4 << 10); err != nil {
		return nil, err
	}
	if controls := count(h.data, func(b byte) bool { return b < '\t' }); controls > 2 && controls > len(h.data)/50 {
		return nil, fmt.Errorf("%s is neither text, Parquet nor a NumPy file", c.name)
	}
	h.data = bytes.TrimPrefix(h.data, []byte("\ufeff"))
	for !h.ended && (len(h.data) < chunkSize || countLines(h.data) < int64(4+t.hints.SkipRows)) {
		if len(h.data)-bytes.LastIndexAny(h.data, "\r\n") > MaxLine {
			return nil, in(atLine(h.name, 1+countLines(h.data)), errLongLine)
		}
		if err := h.readMore(min(chunkSize, len(h.data))); err != nil {
			return nil, err
		}
		h.fixReturns()
	}
	h.fixReturns()
	for ; h.line <= int64(t.hints.SkipRows) && len(h.data) > 0; h.line++ {
		_, h.data, _ = bytes.Cut(h.data, []byte("\n"))
	}
	return h, nil
}

func (h *head) readMore(n int) (err error) {
	if h.data, h.ended, err = readMore(h.rest, h.data, n); err != nil {
		return in(atLine(h.name, 1+countLines(h.data)), err)
	}
	return nil
}

func (h *head) fixReturns() {
	if first := bytes.IndexByte(h.data, '\r'); first >= 0 && first+1 < len(h.data) && !bytes.Contains(bytes.TrimRight(h.data, "\n"), []byte("\n")) && h.data[first+1] != '\n' {
		h.data, h.rest = bytes.ReplaceAll(h.data, []byte("\r"), []byte("\n")), returnsAsNewlines{h.rest}
	}
}

// rows splits the head, up to most rows that are neither blank nor comments.
func (h *head) rows(separator byte, most int) (rows []row) {
	data, line := h.data, h.line
	if !h.ended {
		data = data[:bytes.LastIndexByte(data, '\n')+1]
	}
	var r record
	for at := 0; at < len(data) && most > 0; {
		n := r.split(data[at:], separator)
		if n == 0 {
			break
		}
		next := row{offset: at, line: line, comment: r.comment, quoted: r.quoted}
		for _, cell := range r.cells {
			next.cells = append(next.cells, strings.Trim(string(toUTF8(cell)), " \r\x00\u00a0"))
		}
		if rows = append(rows, next); !next.comment && !next.blank() {
			most--
		}
		at, line = at+n, line+countLines(data[at:at+n])
	}
	return rows
}

var separatorNames = map[byte]string{'\t': "tab", ';': "semicolon", '|': "bar", ',': "comma", spaces: "space"}

func parseSeparator(text string) (byte, error) {
	for separator, name := range separatorNames {
		if text == name || text == name+"s" || text == `\t` && separator == '\t' {
			return separator, nil
		}
	}
	if len(text) != 1 || strings.ContainsAny(text, "\"\r\n.-+0123456789") {
		return 0, errors.New("--separator takes comma, semicolon, tab, bar, space or one other character")
	}
	return text[0], nil
}

// usualWidth returns the commonest number of cells above one, and how many rows have it.
func usualWidth(rows []row) (width, agreeing int) {
	counts := map[int]int{}
	for _, r := range rows {
		if n := len(r.cells); n > 1 && !r.comment && !r.blank() {
			if counts[n]++; counts[n] > agreeing {
				width, agreeing = n, counts[n]
			}
		}
	}
	return max(1, width), agreeing
}

// chooseSeparator takes the one that splits the most rows alike. Between equals it takes one
// that leaves only numbers, and else the rarer character.
func (t *Table) chooseSeparator(h *head) (byte, error) {
	if first, rest, _ := bytes.Cut(h.data, []byte("\n")); len(bytes.Trim(first, "\"\r")) == 5 && bytes.HasPrefix(bytes.TrimLeft(first, `"`), []byte("sep=")) {
		h.data, h.line = rest, h.line+1 // Excel's way of saying it
		return parseSeparator(string(bytes.Trim(first, "\"\r")[4:]))
	}
	if t.hints.Separator != "" {
		return parseSeparator(t.hints.Separator)
	}
	best, bestScore := byte(','), 0
	for _, separator := range []byte{'\t', ';', '|', ',', spaces} {
		rows := slices.DeleteFunc(h.rows(separator, 100), func(r row) bool { return r.comment || r.blank() })
		if unmarked := slices.DeleteFunc(slices.Clone(rows), row.marked); len(unmarked) > 1 {
			rows = unmarked
		}
		width, agreeing := usualWidth(rows)
		if agreeing == 0 || t.role != EdgeList && (2*agreeing <= len(rows) && (!t.hints.ShortRows || len(rows[0].cells) == 1) || len(rows[0].cells) == 1 && t.isUsualName(rows[0].cells[0])) {
			continue
		}
		score := 2 * agreeing
		if last := rows[len(rows)-1]; len(last.cells) == width && count(last.cells, isAnyNumber) == width {
			score++
		}
		if separator == spaces && slices.ContainsFunc(rows, func(r row) bool { return strings.ContainsAny(r.cells[0][max(0, len(r.cells[0])-1):], ",;|") }) {
			score /= 2 // "1, 2"
		}
		if score > bestScore {
			best, bestScore = separator, score
		}
	}
	return best, nil
}
