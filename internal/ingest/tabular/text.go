package tabular

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.com/hopfeed/blocks"

	"example.com/hopfeed/internal/base/inorder"
)

// textLayout is what the first shard showed.
type textLayout struct {
	separator byte
	header    []string
	head      *head // from its first data row on

	headerInComment bool
	titleLines      int
}

func (t *Table) openText(c *content) error {
	h, err := t.readHead(c)
	if err != nil {
		return err
	}
	if read, err := t.recordFormat(h); err != nil {
		return err
	} else if read != nil {
		return t.openRecords(c, h, read)
	}
	separator, err := t.chooseSeparator(h)
	if err = cmp.Or(err, h.prepare(separator)); err != nil {
		return err
	}
	rows := h.rows(separator, previewRows)
	if t.isEdgeIndex(h, rows) {
		h.data, separator = transpose(rows), '\t'
		rows = h.rows(separator, previewRows)
		t.note("two long rows, read as sources and destinations")
	}
	t.text, t.hasLines = &textLayout{separator: separator, head: h}, true
	header, data, err := t.findTable(h, rows, separator)
	switch {
	case err != nil:
		return err
	case len(t.shards) > 0 && h.ended && (len(data) == 0 && (header != nil || !bytes.Contains(h.data, []byte(`"`))) || header == nil && t.headsNextShard(data, separator)):
		c.close()
		t.first, t.text = nil, nil // Spark writes empty shards
		return nil
	case len(data) == 0 && header == nil && bytes.Contains(h.data, []byte(`"`)):
		return in(h.name, errOpenQuote)
	case len(data) == 0 && header == nil && t.role != Members:
		return fmt.Errorf("%s has no rows", h.name)
	}
	t.text.header, t.load = header, t.loadText
	if err := cmp.Or(checkUTF8([]byte(strings.Join(header, " "))), t.refuseOtherReadings(header, data)); err != nil {
		return in(h.name, err)
	}
	if err := t.nameTextFields(rows, header, data); err != nil {
		return err
	}
	if len(data) > 0 {
		h.skipTo(data[0])
	} else if len(rows) > 0 {
		h.skipPast(rows[len(rows)-1], separator)
	}
	return t.typeTextFields(data)
}

// headsNextShard reports whether a shard's only row is words that the next one starts with too.
func (t *Table) headsNextShard(data []row, separator byte) bool {
	if len(data) != 1 || !data[0].hasText() || t.hints.Header == "no" || t.shards[0].size < 0 {
		return false
	}
	next, err := t.reader.open(t.shards[0])
	if err != nil {
		return false // and it fails again in its turn
	}
	defer next.close()
	h, err := t.readHead(next)
	return err == nil && slices.ContainsFunc(h.rows(separator, 1), func(r row) bool { return slices.Equal(r.cells, data[0].cells) })
}

func (h *head) skipTo(r row) { h.data, h.line = h.data[r.offset:], r.line }

func (h *head) skipPast(r row, separator byte) {
	h.skipTo(r)
	n := new(record).split(h.data, separator)
	h.data, h.line = h.data[n:], h.line+countLines(h.data[:n])
}

// isEdgeIndex reports whether the file is an array of shape [2, E], saved as text.
func (t *Table) isEdgeIndex(h *head, rows []row) bool {
	if t.role != EdgeList || !h.ended || len(rows) != 2 || len(rows[0].cells) != len(rows[1].cells) {
		return false
	}
	wide := len(rows[0].cells) > 4 && count(rows[0].cells, isAnyNumber) == len(rows[0].cells)
	return t.hints.EdgeLayout == "columns" || t.hints.EdgeLayout == "" && wide
}

func transpose(rows []row) (text []byte) {
	for i, src := range rows[0].cells {
		text = fmt.Appendf(text, "%s\t%s\n", src, rows[1].cells[i])
	}
	return text
}

func (t *Table) nameTextFields(rows []row, header []string, data []row) error {
	names := slices.Clone(header)
	if header == nil {
		width, agreeing := usualWidth(data)
		if t.role != EdgeList && 2*agreeing <= len(data) {
			width = 1
		}
		names = make([]string, width)
	}
	// Spreadsheets end rows with empty columns.
	for last := len(names) - 1; last > 0 && names[last] == "" && len(t.hints.Columns) != len(names); last-- {
		if slices.ContainsFunc(data, func(r row) bool { return last < len(r.cells) && r.cells[last] != "" }) {
			break
		}
		names = names[:last]
	}
	if len(names) > 1 {
		t.note("separated by %s", cmp.Or(separatorNames[t.text.separator], strconv.QuoteRune(rune(t.text.separator))))
	}
	t.note("%s", map[bool]string{true: "a header", false: "no header"}[header != nil])
	positional, err := t.readClaims(rows)
	if err != nil {
		return in(t.Name, err)
	} else if header == nil && t.role == EdgeList {
		if len(t.hints.Unheaded) == len(names) {
			positional = t.hints.Unheaded
		}
		copy(names, positional)
	}
	if err := t.setFields(names, header != nil); err != nil {
		return err
	}
	if width, agreeing := usualWidth(data); header != nil && width > len(names) && agreeing == len(data) && listName.MatchString(names[len(names)-1]) {
		last := t.fields[len(names)-1]
		last.spans, last.Shape, last.declared = width-len(names)+1, []int{width - len(names) + 1}, blocks.Float32
		t.note("%s stands for the last %d columns", last.title(), last.spans)
	}
	return nil
}

// listName is a last heading that may stand for all further columns, as in the JODIE data sets.
var listName = regexp.MustCompile(`(?i)list|feat|embedding|vector`)

// typeTextFields settles what each column holds, from the first rows.
func (t *Table) typeTextFields(data []row) error {
	data = slices.DeleteFunc(slices.Clone(data), func(r row) bool { return slices.Equal(r.cells, t.text.header) })
	samples := map[*Column][]string{}
	for i, c := range t.fields {
		for _, r := range data {
			if i < len(r.cells) {
				samples[c] = append(samples[c], r.cells[i])
			}
		}
		c.guessKind(samples[c])
		c.samples = samples[c]
		c.counts, c.distinct = lookAtIntegers(samples[c])
	}
	if err := t.chooseKeys(); err != nil {
		return err
	}
	var decimal byte
	for _, key := range t.Keys {
		if len(samples[key]) == 0 || key.kind == booleanKind && t.role == Members {
			continue
		}
		key.kind, key.notation, key.isVector, key.Shape = numberKind, notation{}, false, nil
		first := samples[key][max(0, slices.IndexFunc(samples[key], func(s string) bool { return !isMissing([]byte(s)) }))]
		isWord := func(s string) bool { return !isAnyNumber(s) && !isMissing([]byte(s)) || hasLeadingZero(s) }
		word := slices.IndexFunc(samples[key], func(s string) bool { return !isValue(s) })
		if n := len(samples[key]); t.text.separator != 0 && word >= 0 && (!isValue(first) || t.hints.MixedIsText) && n >= 4 && count(samples[key], isAnyNumber) >= n-1-n/100 {
			t.warn("%s has %.40q, so its ids are read as text, though nearly all are numbers; if that row is no data, remove it or give --skip-rows", key.title(), samples[key][word])
		}
		if isWord(first) || key.wantsText() || t.hints.MixedIsText && slices.ContainsFunc(samples[key], isWord) {
			key.kind = textKind
			t.Samples = append(t.Samples, samples[key]...)
		} else {
			key.guessDecimal(samples[key])
		}
	}
	for _, c := range slices.Concat(t.Columns, t.Keys) {
		decimal = cmp.Or(decimal, c.decimal)
		if plain(c.Name) == "type" && len(data) > 0 && count(samples[c], func(s string) bool { return s == "Undirected" }) == len(data) {
			t.SaysUndirected = true // Gephi
		}
		if name := plain(c.Name); (name == "time" || name == "date" || name == "day") && !slices.Contains(t.hints.Needed, c.Name) && len(data) > 0 && count(samples[c], isSerialDay) == len(data) {
			t.warn("%s may hold a spreadsheet's day numbers; they are kept as they are, not turned into seconds", c.title())
		}
	}
	for _, c := range t.Columns {
		if err := c.settleNotation(decimal, t.text.separator); err != nil {
			return err
		}
	}
	for _, key := range t.Keys { // which may yet turn out to be text, and so wait for Load
		key.decimal = cmp.Or(key.decimal, decimal)
	}
	if decimal == ',' {
		t.note("decimal commas")
	}
	if t.role == EdgeList && t.Keys[0].unnamed && t.Keys[0].counts && len(t.Columns) > 0 && len(data) >= 10 && t.hints.Src == "" {
		t.warn("the sources count up row by row; if column 1 is an index, give --src 2 --dst 3 --skip-column column1")
	}
	return nil
}

func isSerialDay(cell string) bool {
	day, err := strconv.ParseFloat(cell, 64)
	return err == nil && day > 30_000 && day < 55_000 // 1982 to 2050
}

func lookAtIntegers(samples []string) (counts, distinct bool) {
	seen := map[int64]bool{}
	counts = true
	for i, s := range samples {
		v, err := strconv.ParseInt(s, 10, 64)
		if err != nil || seen[v] {
			return false, false
		}
		seen[v] = true
		counts = counts && (samples[0] == "0" && v == int64(i) || samples[0] == "1" && v == int64(i)+1)
	}
	return counts, len(samples) > 2
}

// openShard skips a later shard's header, and returns the column of each of its cells.
func (t *Table) openShard(c *content) (*head, []*Column, error) {
	h, err := t.readHead(c)
	if err == nil {
		err = h.prepare(t.text.separator)
	}
	if err != nil {
		return nil, nil, err
	}
	header := t.text.header
	for _, r := range h.rows(t.text.separator, preambleRows) {
		if r.comment || r.blank() {
			continue
		}
		if header == nil || !r.hasText() && r.cells[0] != "" && !slices.Equal(r.cells, header) { // pandas' is numbers
			break
		}
		var fields []*Column
		for _, cell := range r.cells[:min(len(r.cells), len(t.fields))] {
			i := slices.IndexFunc(header[:len(t.fields)], func(name string) bool { return strings.EqualFold(name, cell) })
			if i >= 0 && !slices.Contains(fields, t.fields[i]) {
				fields = append(fields, t.fields[i])
			}
		}
		if len(fields) == len(t.fields) {
			h.skipPast(r, t.text.separator)
			return h, fields, nil
		}
		if count(r.cells, t.isUsualName) >= 2 && r.line == 1 {
			return nil, nil, fmt.Errorf("%s has the columns %s, but %s has %s; choose the shards with a glob", c.name, listNames(r.cells), t.first.name, listNames(header))
		}
	}
	return h, t.fields, nil
}

// settleKeys applies what Load was told of the keys.
func (t *Table) settleKeys() error {
	for _, key := range t.Keys {
		if key.inFolders {
			continue
		} else if key.wantsText() {
			key.kind = textKind
		} else if err := key.settleNotation(0, t.text.separator); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) loadText(c *content) (err error) {
	defer c.close()
	h, fields := t.text.head, t.fields
	if c != t.first {
		if h, fields, err = t.openShard(c); err != nil {
			return err
		}
	}
	if err := t.settleKeys(); err != nil {
		return err
	}
	source := &chunker{in: io.MultiReader(bytes.NewReader(h.data), h.rest), name: h.name, separator: t.text.separator, line: h.line}
	if h.ended {
		source.rest, source.ended = h.data, true
	}
	h.data = nil
	p := &parser{textLayout: t.text, hints: &t.hints, name: h.name, fields: fields, keepsGaps: len(fields) == 1 && len(t.Keys) == 0}
	return inorder.Run(t.reader.Context, t.reader.Workers, inorder.Stages[chunk]{
		Take: func(ch *chunk, i int64) (_ bool, err error) {
			if t.reader.Preview && i > 0 {
				t.Partial = !source.ended
				return false, nil
			}
			ch.line = source.line
			ch.data, err = source.next(ch.data)
			return len(ch.data) > 0, err
		},
		Work: p.parse,
		Emit: func(ch *chunk) error { return t.addChunk(ch, fields) },
	})
}

// addChunk appends parsed rows to the table.
func (t *Table) addChunk(ch *chunk, fields []*Column) error {
	for _, m := range ch.marks {
		m.row += t.Rows
		t.marks = append(t.marks, m)
	}
	t.Rows, t.ShortRows = t.Rows+ch.rows, t.ShortRows+ch.shortRows
	for i, field := range fields {
		if err := field.add(&ch.values[i]); err != nil {
			return err
		}
	}
	return nil
}
