package schema

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/codec"
)

// MaxSkippedRows bounds Reading.SkipRows.
const MaxSkippedRows = 100_000

// Check returns the first mistake that shows without reading any rows.
func (s *Schema) Check() error {
	for _, t := range s.Tables {
		if err := s.checkTable(t); err != nil {
			return fmt.Errorf("table %q: %w", t.Name, err)
		}
	}
	for _, split := range s.Splits {
		if err := s.checkSplit(split); err != nil {
			return fmt.Errorf("split %q: %w", split.Name, err)
		}
	}
	for _, source := range s.Sources() {
		if err := source.Check(); err != nil {
			return fmt.Errorf("%s: %w", strings.Join(source.File, " + "), err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Encode)) {
		if err := codec.Encoding(s.Encode[name]).Check(); err != nil {
			return fmt.Errorf("encode %q: %w", name, err)
		}
	}
	return s.checkTypes()
}

func (s *Schema) checkTable(t *Table) error {
	if t.Name == "" || strings.Contains(t.Name, ":") {
		return errors.New("a table's name cannot be empty or have a colon; rename it, and give the database's name as from")
	}
	for _, r := range t.Refs {
		target := s.Table(r.Table)
		switch {
		case r.Name == "" || strings.Contains(r.Name, ":"):
			return fmt.Errorf("reference %q: the name cannot be empty or have a colon; rename it, and give the column as columns", r.Name)
		case target == nil:
			return fmt.Errorf("column %q refers to the table %q, which the schema does not have", r.Name, r.Table)
		case len(s.Target(r)) == 0:
			return fmt.Errorf("column %q refers to the table %q, which has no key", r.Name, r.Table)
		case len(r.From()) != len(s.Target(r)):
			return fmt.Errorf("reference %q has the columns %q, but matches %q of the table %q", r.Name, r.From(), s.Target(r), r.Table)
		}
	}
	return cmp.Or(s.checkOrigin(t.Origin), t.Check())
}

// Target returns the columns that a reference matches.
func (s *Schema) Target(r *Ref) []string {
	if len(r.To) > 0 {
		return r.To
	}
	return s.Table(r.Table).Key
}

func (s *Schema) checkSplit(split *Split) error {
	switch t := s.Table(split.Table); {
	case t == nil:
		return fmt.Errorf("it lists rows of the table %q, which the schema does not have", split.Table)
	case len(t.Key) == 0 && len(split.ID) == 0:
		return fmt.Errorf("the table %q has no key, so give the column with its row numbers as id", t.Name)
	case len(split.ID) > 1 && len(split.ID) != len(t.Key):
		return fmt.Errorf("its id is %q, but the key of the table %q is %q", split.ID, t.Name, t.Key)
	}
	return cmp.Or(s.checkOrigin(split.Origin), split.Check())
}

func (s *Schema) checkOrigin(o Origin) error {
	switch {
	case len(o.File) > 0 && o.From != "":
		return errors.New("give file or from, not both")
	case len(o.File) == 0 && s.Database == "":
		return errors.New("it has no file, and the schema no database")
	}
	return nil
}

// Check refuses a value that has no meaning.
func (r *Reading) Check() error {
	for _, choice := range [][]string{
		{"header", r.Header, "yes", "no"}, {"decimal", r.Decimal, "point", "comma"},
		{"date_order", r.DateOrder, "dmy", "mdy"}, {"edge_layout", r.EdgeLayout, "rows", "columns", "matrix"},
	} {
		if value := choice[1]; value != "" && !slices.Contains(choice[2:], value) {
			return fmt.Errorf("%s takes %s, not %q", choice[0], strings.Join(choice[2:], " or "), value)
		}
	}
	if r.SkipRows < 0 || r.SkipRows > MaxSkippedRows {
		return fmt.Errorf("skip_rows takes a number from 0 to %d, not %d", MaxSkippedRows, r.SkipRows)
	}
	return r.checkTypes()
}

func (c *Choices) checkTypes() error {
	for _, name := range slices.Sorted(maps.Keys(c.Types)) {
		if err := CheckType(c.Types[name]); err != nil {
			return fmt.Errorf("column %q: %w", name, err)
		}
	}
	return nil
}

// CheckType refuses what is no type of a column.
func CheckType(name string) error {
	types := []string{Category, Text, String, Date, Seconds, List}
	if err := new(blocks.DType).UnmarshalText([]byte(name)); err != nil && !slices.Contains(types, name) {
		return fmt.Errorf("%w, or one of %s", err, strings.Join(types, ", "))
	}
	return nil
}
