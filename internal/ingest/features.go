package ingest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/ingest/schema"
	"example.com/hopfeed/internal/ingest/tabular"
)

// Text whose values mostly differ is kept as text, and not as classes, if there are more of them
// than manyTexts or if they are longer than longText bytes on average.
const manyTexts, longText = 1000, 24

// makeFeatures makes a node column of each column that is no key, reference or time.
func (im *importer) makeFeatures(t *table) error {
	for _, c := range t.Columns {
		if t.time != nil && len(t.time.refs) == 0 && c.Name == t.time.column {
			continue
		}
		column, err := im.feature(&t.sheet, c)
		if err != nil {
			return err
		}
		if c.Name == timeName { // which sampling would otherwise take for the table's time
			for column.Name == timeName || t.column(column.Name) != nil {
				column.Name += "_"
			}
			im.note("%s: column %q is not its time, and becomes %q", t.title(), c.Name, column.Name)
		}
		if column.Data, err = im.inKeyOrder(t, column.Data, column.RowBytes()); err != nil {
			return err
		}
		t.columns = append(t.columns, column)
	}
	t.ReleaseKeys()
	if t.indexes = nil; t.places != nil { // every column has been copied
		t.Release()
	}
	return nil
}

// feature returns a sheet's column in the form that suits what it holds.
func (im *importer) feature(s *sheet, c *tabular.Column) (column build.Column, err error) {
	column = build.Column{Name: c.Name, DType: c.DType, Shape: c.Shape, Rows: s.Rows, Data: c}
	if !c.IsText() {
		if column.Measure = len(c.Shape) == 0; c.IsDate() {
			column.Kind = format.Dates
		}
		return column, nil
	}
	wanted := s.hints.ColumnType[c.Name]
	if wanted == "" || wanted == schema.List || wanted == schema.String && !s.hints.KeepsText {
		if lists, err := im.lists(s, c, wanted == schema.List); !errors.Is(err, errNoLists) {
			s.decideType(c.Name, schema.List)
			return lists, err
		}
	}
	if wanted == "" {
		if err := im.warnOfStrayWords(s, c); err != nil {
			return column, err
		}
	}
	if !s.hints.KeepsText && wanted == schema.Text {
		return column, fmt.Errorf("column %q is a label, which cannot be kept as text; give it the type category, or skip it", c.Name)
	}
	if s.hints.KeepsText && (wanted == schema.Text || wanted != schema.Category && isFreeText(c)) {
		s.decideType(c.Name, schema.Text)
		column.Texts = c.Texts()
		return column, nil
	}
	s.decideType(c.Name, schema.Category)
	column.Classes, err = im.classes(s.Name, c, c.Name)
	return column, err
}

func isFreeText(c *tabular.Column) bool {
	if c.Text == nil { // too many to hold in memory
		return true
	}
	distinct := c.Text.Len()
	return 2*distinct > c.Rows-c.Missing && (distinct > manyTexts || int64(len(c.Text.Text)) > longText*distinct)
}

// eachText calls visit with each row's text, or nil for a gap. The bytes are reused.
func (im *importer) eachText(c *tabular.Column, rows int64, visit func(row int64, text []byte) error) error {
	texts, entries := c.Texts(), make([]int64, min(blockRows, rows))
	var buffer []byte
	return im.eachBlock(rows, blockRows, func(first int64, n int) error {
		err := c.Ints(first, entries[:n])
		for i := 0; i < n && err == nil; i++ {
			if entries[i] < 0 {
				err = visit(first+int64(i), nil)
			} else if buffer, err = texts.Append(buffer[:0], entries[i]); err == nil {
				err = visit(first+int64(i), buffer)
			}
		}
		return err
	})
}

var (
	errSeenEnough = errors.New("seen enough")
	isoDate       = regexp.MustCompile(`^\d{4}-(0\d|1[0-2])-([0-2]\d|3[01])`)
	amount        = regexp.MustCompile(`^-?(\p{Sc} ?-?[\d.,]+|[\d.,]+ ?[%\p{Sc}]|\d*[.,]\d+ ?\pL{1,3})$`)
)

// warnOfStrayWords reports a column of numbers or dates that a few words, or their units, have
// turned into text.
func (im *importer) warnOfStrayWords(s *sheet, c *tabular.Column) error {
	const fewWords, manyRows = 3, 1000
	var found []string
	var values, amounts, others, first int64
	err := im.eachText(c, s.Rows, func(row int64, text []byte) error {
		if text == nil {
			return nil
		} else if isNumber(text) || isoDate.Match(text) {
			values++
			return nil
		}
		if others++; others == 1 {
			first = row
		}
		if amount.Match(text) {
			amounts++
		}
		if !slices.Contains(found, string(text)) {
			found = append(found, string(text))
		}
		if len(found) > fewWords || others > values+manyRows {
			return errSeenEnough
		}
		return nil
	})
	stray := err == nil && values > others
	if errors.Is(err, errSeenEnough) {
		err = nil
	}
	if others > 0 && (stray || amounts == others) {
		im.warn("%s: column %q holds numbers or dates, but is read as text because of %.40q (%s); correct that, or give it the type category",
			s.title(), c.Name, found[0], s.Where(first))
	}
	return err
}
