package tabular

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// head is the start of a text file, as UTF-8, and a reader of the rest.
type head struct {
	name  string
	data  []byte
	line  int64 // the number of the first line of data
	ended bool
	rest  io.Reader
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

// decode returns a file's text as UTF-8. A byte order mark, or else --encoding, says what it is in.
func (t *Table) decode(c *content) (io.Reader, error) {
	decoder := unicode.BOMOverride(transform.Nop)
	if asked := t.hints.Encoding; strings.EqualFold(asked, "utf-32") {
		decoder = utf32.UTF32(utf32.LittleEndian, utf32.UseBOM).NewDecoder()
	} else if asked != "" {
		known, err := htmlindex.Get(asked)
		if err != nil {
			return nil, fmt.Errorf("--encoding %q is not known; use a name such as windows-1252 or shift_jis", asked)
		}
		decoder = unicode.BOMOverride(known.NewDecoder())
	}
	return transform.NewReader(bufio.NewReaderSize(c.stream, 256<<10), decoder), nil
}

func checkUTF8(text []byte) error {
	if utf8.Valid(text) {
		return nil
	}
	return fmt.Errorf("%.60q is not UTF-8; name the file's encoding, as in --encoding windows-1252", text)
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
	h = &head{name: c.name, line: 1}
	if h.rest, err = t.decode(c); err != nil {
		return nil, err
	}
	if err := h.readMore(4 << 10); err != nil {
		return nil, err
	}
	if controls := count(h.data, func(b byte) bool { return b < '\t' }); controls > 2 && controls > len(h.data)/50 {
		return nil, fmt.Errorf("%s is neither text, Parquet nor a NumPy file; if it is text, name its encoding, as in --encoding utf-16be or utf-32", c.name)
	}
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
			next.cells = append(next.cells, strings.Trim(string(cell), " \r\x00\u00a0"))
		}
		if rows = append(rows, next); !next.comment && !next.blank() {
			most--
		}
		at, line = at+n, line+countLines(data[at:at+n])
	}
	return rows
}

// doubleColon stands in for "::", as the parser's separators are single bytes.
const doubleColon = 0x1f

var separatorNames = map[byte]string{'\t': "tab", ';': "semicolon", '|': "bar", ',': "comma", spaces: "space", doubleColon: "::"}

// numberAndColons matches the start of a file such as MovieLens's, with or without a header.
var numberAndColons = regexp.MustCompile(`^(.*::.*\n)?\d+::[^:\n]*(::|\r?\n|$)`)

var ipv6Pair = regexp.MustCompile(`^\d+::[[:xdigit:]]{1,4}[,;\t |][[:xdigit:]:]+:[[:xdigit:]]`)

// joinColons turns each "::" into a doubleColon.
type joinColons struct{ transform.NopResetter }

func (joinColons) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	if read = min(len(dst), len(src)); read < len(src) {
		err = transform.ErrShortDst
	}
	joined := bytes.ReplaceAll(src[:read], []byte("::"), []byte{doubleColon})
	if last := len(joined) - 1; last >= 0 && joined[last] == ':' && (!atEOF || err != nil) {
		joined, read, err = joined[:last], read-1, cmp.Or(err, transform.ErrShortSrc)
	}
	return copy(dst, joined), read, err
}

// prepare readies a head to be split by a separator.
func (h *head) prepare(separator byte) (err error) {
	if separator == doubleColon {
		size := len(h.data)
		h.data, h.rest = nil, transform.NewReader(io.MultiReader(bytes.NewReader(h.data), h.rest), joinColons{})
		err = h.readMore(size + 1)
	}
	return err
}

func parseSeparator(text string) (byte, error) {
	for separator, name := range separatorNames {
		if text == name || text == name+"s" || text == `\t` && separator == '\t' {
			return separator, nil
		}
	}
	if len(text) != 1 || strings.ContainsAny(text, "\"\r\n.-+0123456789") {
		return 0, errors.New("--separator takes comma, semicolon, tab, bar, space, :: or one other character")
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
	if start := h.data[:min(len(h.data), 4<<10)]; numberAndColons.Match(start) && !ipv6Pair.Match(start) {
		return doubleColon, nil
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
