package tabular

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// preambleRows bounds how far down a header is looked for.
const preambleRows = 30

// findTable returns the header, if there is one, and the rows from the first data row on.
func (t *Table) findTable(h *head, rows []row, separator byte) (header []string, data []row, err error) {
	width, agreeing := usualWidth(rows)
	body := slices.DeleteFunc(slices.Clone(rows), func(r row) bool {
		return r.comment || r.blank() && (!r.quoted || len(r.cells) > 1 || t.role < NodeData)
	})
	if t.role != EdgeList && 2*agreeing <= count(body, func(r row) bool { return !r.marked() }) {
		width = 1
	}
	// A row such as "#tag,7" is data only in a column of text.
	unmarked := slices.DeleteFunc(slices.Clone(body), row.marked)
	numeric := len(unmarked) > 0 && isValue(unmarked[len(unmarked)-1].cells[0])
	body = slices.DeleteFunc(body, func(r row) bool { return r.marked() && (numeric || len(r.cells) != width) })
	if len(body) > 0 && isMatrixMarket(rows) {
		body = body[1:] // the matrix's size
	}
	if len(body) == 0 {
		return nil, nil, nil
	}
	first := t.skipTitle(body, width, separator)
	if t.hints.describesTable() && t.hints.Header != "no" {
		first = t.namedHeader(body)
	}
	if first > 0 {
		t.text.titleLines = int(body[first].line) - 1
		t.note("the text above line %d is skipped as a title", body[first].line)
	}
	body = body[first:]
	isHeader, err := t.isHeader(h, body)
	switch {
	case err != nil:
		return nil, nil, err
	case isHeader:
		header, data = slices.Clone(body[0].cells), body[1:]
		if body[0].marked() {
			header[0] = strings.TrimLeft(header[0], "#% ")
		}
		if len(data) > 0 && width == len(header)+1 && data[0].quoted && data[0].cells[0] == "1" {
			header = append([]string{""}, header...) // R gives its row names no heading
		}
		return header, data, nil
	case t.hints.Header != "no":
		header = t.headerInComment(rows, body[0], separator)
		t.text.headerInComment = header != nil
	}
	return header, body, nil
}

// namedHeader returns the index of the header of a schema's table: the first row that has all its
// keys and references or, if it has none, that fills most of the columns.
func (t *Table) namedHeader(body []row) int {
	names := t.hints.Keys
	top := body[:min(len(body), preambleRows)]
	width, _ := usualWidth(body)
	return max(0, slices.IndexFunc(top, func(r row) bool {
		lacks := func(name string) bool {
			return !slices.ContainsFunc(r.cells, func(cell string) bool { return plain(cell) == plain(name) })
		}
		return t.hints.SkipRows > 0 || !slices.ContainsFunc(names, lacks) && (len(names) > 0 || 2*r.filled() > width)
	}))
}

// skipTitle returns the index of the table's first row. A row of numbers is never a title.
func (t *Table) skipTitle(body []row, width int, separator byte) int {
	if t.hints.SkipRows > 0 {
		return 0
	}
	for i, r := range body[:min(len(body), preambleRows)] {
		if r.blank() && t.role == Members { // a spreadsheet's empty row, in a file of one column
			continue
		}
		if !r.hasText() {
			break
		}
		if i+1 < len(body) && len(r.cells) < width && separator != spaces && count(r.cells, t.isUsualName) >= 2 && !body[i+1].hasText() {
			return i // a header that lacks names
		}
		if len(r.cells) < width && (i+1 == len(body) || !body[i+1].quoted) || t.hints.Header == "no" {
			continue
		}
		usual, afterGap := count(r.cells, t.isUsualName), i > 0 && r.line > body[i-1].line+1
		sure := usual >= 2 || t.role != EdgeList && slices.ContainsFunc(r.cells, func(cell string) bool { return slices.Contains(idNames, plain(cell)) })
		if sure && (i == 0 || !recurs(body[i:], width)) && (len(r.cells) == width || separator != spaces || len(r.cells) == width-1) ||
			i > 0 && contrasts(body[i:]) && (afterGap || body[i-1].filled() < r.filled()) {
			return i
		}
	}
	first := 0
	for first < min(len(body)-1, preambleRows) && body[first].hasText() {
		r := body[first]
		if n := len(r.cells); n == width || n > width && separator != spaces || r.quoted && n == width-1 && body[first+1].cells[0] == "1" {
			break
		}
		first++
	}
	return first
}

// contrasts reports whether the first row has a word above a column of values.
func contrasts(body []row) bool {
	below := body[1:min(len(body), 21)]
	for i, cell := range body[0].cells[:min(len(body[0].cells), 64)] {
		filled := count(below, func(r row) bool { return i < len(r.cells) && r.cells[i] != "" })
		values := count(below, func(r row) bool { return i < len(r.cells) && r.cells[i] != "" && isValue(r.cells[i]) })
		if !isValue(cell) && values > 0 && (values == filled || 4*values >= 3*filled) {
			return true
		}
	}
	return false
}

// recurs reports whether a word of the first row comes again further down, as ids and classes do.
func recurs(body []row, width int) bool {
	words := map[string]bool{}
	for _, cell := range body[0].cells[:min(width, len(body[0].cells))] {
		words[cell] = !isValue(cell)
	}
	return slices.ContainsFunc(body[1:], func(r row) bool {
		return !slices.Equal(r.cells, body[0].cells) && slices.ContainsFunc(r.cells, func(cell string) bool { return words[cell] })
	})
}

func (t *Table) isHeader(h *head, body []row) (bool, error) {
	first := body[0]
	usual := count(first.cells, t.isUsualName)
	hasDigit := func(cell string) bool { return strings.ContainsFunc(cell, unicode.IsDigit) }
	switch {
	case t.hints.Header != "":
		return t.hints.Header == "yes", nil
	case t.hints.describesTable():
		return true, nil
	case first.cells[0] == "" && first.filled() == len(first.cells)-1 && first.hasText():
		return true, nil // above the index that pandas writes
	case countsFromZero(first.cells[1:]) && (first.cells[0] == "" || contrasts(body)) && (t.role != EdgeList || len(first.cells) > 2):
		return true, nil // pandas numbers the columns that have no names
	case !first.hasText() && t.role != EdgeList && countsFromZero(first.cells):
		// pandas' names for the columns of an array, unless they are the first of many integers.
		fractions := len(first.cells) > 1 && len(body) > 1 && count(body[1].cells, func(cell string) bool { return strings.Contains(cell, ".") }) == len(first.cells)
		t.MayHaveHeader = !fractions
		return fractions, nil
	case !first.hasText():
		t.MayHaveHeader = first.line == 1 && countsFromZero(first.cells)
		return false, nil
	case usual >= 2 && usual == first.filled() && len(first.cells[0]) > 1 && !hasDigit(first.cells[0]):
		return true, nil
	case slices.Contains(t.hints.Samples, first.cells[0]) && usual == 0, recurs(body, len(first.cells)) && usual < 2 && !slices.Contains(idNames, plain(first.cells[0])):
		return false, nil
	case contrasts(body) && !slices.ContainsFunc(first.cells[:min(2, len(first.cells))], isAnyNumber):
		return true, nil
	case slices.Contains(idNames, plain(first.cells[0])):
		return true, nil
	case slices.ContainsFunc(first.cells, isAnyNumber), recurs(body, len(first.cells)):
		return false, nil
	case len(body) > 1 && hasDigit(first.cells[0]) && shape(first.cells[0]) == shape(body[1].cells[0]):
		return false, nil
	case usual > 0:
		return true, nil
	case len(body) > 1 && hasDigit(body[1].cells[0]) && !hasDigit(first.cells[0]) && shape(body[1].cells[0]) == shape(body[len(body)-1].cells[0]):
		return true, nil
	case t.role >= NodeData || len(body) == 1:
		t.MayHaveHeader = true
		return false, nil
	}
	return false, fmt.Errorf("%s: cannot tell whether %s are column names or data; give --header yes or --header no", atLine(h.name, first.line), listNames(first.cells))
}

func countsFromZero(cells []string) bool {
	counts, _ := lookAtIntegers(cells)
	return counts && len(cells) > 0 && cells[0] == "0"
}

// shape is what ids of one scheme, such as u17 and u204 or two UUIDs, have in common.
func shape(cell string) string {
	if len(cell) >= 16 {
		return fmt.Sprint(len(cell))
	}
	return digitRun.ReplaceAllString(cell, "0")
}

// headerInComment finds the names that SNAP and numpy.savetxt put in the last comment.
func (t *Table) headerInComment(rows []row, first row, separator byte) []string {
	at := slices.IndexFunc(rows, func(r row) bool { return r.line == first.line })
	if at == 0 || !rows[at-1].marked() {
		return nil
	}
	text := strings.TrimLeft(strings.Join(rows[at-1].cells, string(separator)), "#% \t")
	for _, separator := range []byte{separator, spaces, ','} {
		split := (&head{data: []byte(text), ended: true}).rows(separator, 1)
		if len(split) == 1 && len(split[0].cells) == len(first.cells) && 2*count(split[0].cells, t.isUsualName) >= min(4, len(first.cells)+1) {
			return split[0].cells
		}
	}
	return nil
}
