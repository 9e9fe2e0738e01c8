package tabular

import "example.com/hopfeed/internal/ingest/schema"

// HintsOf returns what a schema says of how to read some files.
func HintsOf(s *schema.Source) Hints {
	return Hints{
		Separator: s.Separator, Header: s.Header, SkipRows: s.SkipRows, Encoding: s.Encoding, Decimal: s.Decimal, DateOrder: s.DateOrder,
		EdgeLayout: s.EdgeLayout, Src: s.Src, Dst: s.Dst, ID: s.ID, Columns: s.Names, SkipColumn: s.Skip, ColumnType: s.Types,
	}
}
