package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/hopfeed/internal/ingest/database"
	"example.com/hopfeed/internal/ingest/schema"
	"example.com/hopfeed/internal/ingest/tabular"
)

// sheet is the rows of one of the schema's tables or splits, from files or from the database.
type sheet struct {
	*tabular.Table
	kind, name string // "table" or "split", and which
	origin     schema.Origin
	reading    *schema.Reading // in the schema, where decisions are written back
	hints      tabular.Hints
}

func (s *sheet) title() string { return fmt.Sprintf("%s %q", s.kind, s.name) }

// within says which table or split an error is about.
func (s *sheet) within(err error) error {
	if err == nil || errors.As(err, new(sheetError)) {
		return err
	}
	return sheetError{fmt.Errorf("%s: %w", s.title(), err)}
}

// sheetError is an error that already names its table or split.
type sheetError struct{ error }

func (e sheetError) Unwrap() error { return e.error }

// openSheet looks at the first rows. A column in keys may have no gaps, and one in optional may.
func (im *importer) openSheet(s *sheet, keys, optional []string, time string, types map[string]string) (err error) {
	s.hints = im.hints(&schema.Source{Reading: *s.reading}, types)
	for _, name := range slices.Concat(keys, optional) {
		if slices.Contains(s.hints.Keys, name) {
			continue
		}
		if s.hints.Keys = append(s.hints.Keys, name); !slices.Contains(keys, name) {
			s.hints.MayLack = append(s.hints.MayLack, name)
		}
	}
	if time != "" {
		s.hints.Needed = []string{time}
	}
	s.hints.ShortRows, s.hints.MixedIsText, s.hints.KeepsText = true, true, s.kind == "table"
	if s.Table, err = im.openRows(s, s.hints); err != nil {
		return err
	}
	if name, found := unknownColumn(s.reading.Choices, s.Names()); found {
		return fmt.Errorf("%s has no column %q to skip or give a type; it has %.40q", s.Name, name, s.Names())
	}
	return nil
}

func (im *importer) openRows(s *sheet, hints tabular.Hints) (_ *tabular.Table, err error) {
	if len(s.origin.File) > 0 {
		return im.reader.Open(s.origin.File, tabular.Plain, hints)
	}
	if err := im.connect(im.schema.Database); err != nil {
		return nil, err
	}
	unread := slices.DeleteFunc(slices.Clone(hints.SkipColumn), func(name string) bool {
		return slices.ContainsFunc(hints.Keys, func(key string) bool { return strings.EqualFold(key, name) })
	})
	return im.reader.OpenRows(im.database.Address(), func() (schema.Rows, error) {
		return im.database.Rows(cmp.Or(s.origin.From, s.name), unread)
	}, tabular.Plain, hints)
}

// connect starts the import's one snapshot of a database, unless it has it.
func (im *importer) connect(address string) (err error) {
	if im.database == nil {
		im.database, err = database.Open(im.ctx, address, cmp.Or(im.Patience, database.DefaultPatience))
	}
	return err
}

func (im *importer) disconnect() {
	if im.database != nil {
		im.database.Close()
		im.database = nil
	}
}

// keyColumns returns some of the columns that openSheet was given as keys.
func (s *sheet) keyColumns(names []string) (columns []*tabular.Column) {
	for _, name := range names {
		columns = append(columns, s.Keys[slices.Index(s.hints.Keys, name)])
	}
	return columns
}

// heading returns a column's name as the sheet spells it, or "". Letter case counts only if it must.
func (s *sheet) heading(name string) string {
	names := s.Names()
	if slices.Contains(names, name) {
		return name
	}
	if i := slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(name, other) }); i >= 0 {
		return names[i]
	}
	return ""
}

// column returns the loaded column of that name, unless it is a key or skipped.
func (s *sheet) column(name string) *tabular.Column {
	if i := slices.IndexFunc(s.Columns, func(c *tabular.Column) bool { return c.Name == name }); i >= 0 {
		return s.Columns[i]
	}
	return nil
}

// readAgain reads one column of a loaded sheet once more, as a type or else as its values suggest.
func (im *importer) readAgain(s *sheet, name, wanted string) (*tabular.Column, error) {
	hints := s.hints
	hints.Keys, hints.MayLack, hints.ColumnType = nil, nil, map[string]string{}
	hints.SkipColumn = slices.DeleteFunc(s.Names(), func(other string) bool { return other == name })
	if wanted != "" {
		hints.ColumnType[name] = wanted
	}
	again, err := im.openRows(s, hints)
	if err == nil {
		err = again.Load()
	}
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(again.Columns, func(c *tabular.Column) bool { return c.Name == name })
	if i < 0 || again.Rows < s.Rows || again.Rows > s.Rows && !s.Partial {
		return nil, fmt.Errorf("%s cannot be read a second time, which column %q needs", s.Name, name)
	}
	return again.Columns[i], nil
}

// decideType writes a column's type into the schema that is kept.
func (s *sheet) decideType(name, decided string) {
	if s.reading.Types == nil {
		s.reading.Types = map[string]string{}
	}
	s.reading.Types[name] = decided
}
