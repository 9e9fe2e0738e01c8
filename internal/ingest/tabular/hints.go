package tabular

import (
	"math"
	"slices"

	"example.com/hopfeed/internal/ingest/schema"
)

// NoID is what a gap reads as in a key of integers. In a key of text it reads as -1.
const NoID = math.MinInt64

// Hints overrule what would be detected. Those of the first group have the name of their flag.
type Hints struct {
	Separator  string
	Header     string // "yes" or "no"
	SkipRows   int
	Encoding   string
	Decimal    string // "point" or "comma"
	DateOrder  string // "dmy" or "mdy"
	EdgeLayout string // "rows" or "columns"
	Src, Dst   string // a column's name, or its number from 1
	ID         string // the same, or "none"
	Columns    []string
	SkipColumn []string
	ColumnType map[string]string // a dtype or one of package schema's types, by column name

	Words    []string // the types of the keys, then the relation: id columns may be named after them
	Headings []string // further words that a header may have
	// Unheaded names the columns of a text file that has no header, and as many columns.
	Unheaded []string
	Samples  []string // some ids from other files, which tell data from a header

	// Keys are the columns of a Plain table that become its keys, in this order. Those that are
	// also in MayLack may have gaps, which Column.Missing counts.
	Keys, MayLack []string
	// ShortRows gives a row that stops short of its header gaps for the rest. Such a row is still
	// refused if it lacks a key or a column in Needed, or if the file ends within it.
	ShortRows bool
	Needed    []string
	// MixedIsText makes text of a column without a type that has words among its numbers or dates,
	// or lists of several lengths. Otherwise the first such value is an error.
	MixedIsText bool
	// KeepsText lets a text column that is no category leave memory; see Column.Texts.
	KeepsText bool
}

// describesTable reports whether the hints come from a schema's table, which has a header.
func (h *Hints) describesTable() bool { return h.ShortRows || len(h.Keys) > 0 }

// Record writes what was detected into the schema's description of the files, which then reads
// them the same way.
func (t *Table) Record(h *schema.Source) {
	if t.text != nil && t.text.separator != 0 {
		if len(t.fields) > 1 && h.Separator == "" {
			if h.Separator = separatorNames[t.text.separator]; h.Separator == "" {
				h.Separator = string(t.text.separator)
			}
		}
		if t.text.header == nil && !t.MayHaveHeader {
			h.Header = "no"
		} else if t.text.header != nil && !t.text.headerInComment {
			h.Header = "yes"
		}
		if !t.sharded {
			h.SkipRows = max(h.SkipRows, t.text.titleLines)
		} else if t.text.titleLines > 0 {
			h.Header = t.hints.Header // each shard's title is found anew
		}
	}
	shown := func(mark byte, order string) bool {
		return slices.ContainsFunc(t.fields, func(c *Column) bool { return !c.skipped && (c.decimal == mark || c.order == order) })
	}
	if shown(',', "-") && !shown('.', "-") {
		h.Decimal = "comma"
	}
	if dayFirst, monthFirst := shown('-', "dmy"), shown('-', "mdy"); dayFirst && !monthFirst {
		h.DateOrder = "dmy"
	} else if monthFirst && !dayFirst {
		h.DateOrder = "mdy"
	}
	switch {
	case t.role == Plain || len(t.all()) == 1:
	case len(t.Keys) == 2:
		h.Src, h.Dst = t.Keys[0].Name, t.Keys[1].Name
	case len(t.Keys) == 1:
		h.ID = t.Keys[0].Name
	default:
		h.ID = "none"
	}
}

// HintsOf returns what a schema says of how to read some files.
func HintsOf(s *schema.Source) Hints {
	return Hints{
		Separator: s.Separator, Header: s.Header, SkipRows: s.SkipRows, Encoding: s.Encoding, Decimal: s.Decimal, DateOrder: s.DateOrder,
		EdgeLayout: s.EdgeLayout, Src: s.Src, Dst: s.Dst, ID: s.ID, Columns: s.Names, SkipColumn: s.Skip, ColumnType: s.Types,
	}
}
