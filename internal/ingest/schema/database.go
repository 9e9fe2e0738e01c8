package schema

import "context"

// Database is one consistent snapshot of a database. Its tables are read one at a time, in any
// order, and each may be read again.
type Database interface {
	// Rows starts to read a table, in an order that is the same every time. It may leave out the
	// values of the columns in skip, but still lists them.
	Rows(ctx context.Context, table string, skip []string) (Rows, error)
	Close() error
}

// Rows streams a table. Its values are text, so that they are read by the same rules as a CSV
// file's: dates in ISO 8601, and lists as [1, 2] or {a,b}.
type Rows interface {
	Columns() []Field
	// Next returns a cell per column, nil for NULL, valid until the next call; or io.EOF.
	Next() ([][]byte, error)
	Close() error
}

// Field is a column of a database's table.
type Field struct {
	Name string
	// Type is as in Reading.Types, which overrules it. If it is empty, the values decide.
	Type string
}
