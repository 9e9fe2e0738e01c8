package schema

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
