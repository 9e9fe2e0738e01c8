package database

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	_ "modernc.org/sqlite" // the driver

	"example.com/hopfeed/internal/base/s3"
)

// sqlite is one reading transaction on an SQLite file.
type sqlite struct {
	db *sql.DB
	tx *sql.Tx
}

func openSQLite(ctx context.Context, path string, patience time.Duration) (*sqlite, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, os.ErrNotExist
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	address := url.URL{
		Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: fmt.Sprintf("mode=ro&_pragma=busy_timeout(%d)", min(patience.Milliseconds(), math.MaxInt32)),
	}
	db, err := sql.Open("sqlite", address.String())
	if err != nil {
		return nil, err
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		_ = db.Close() // nothing was written
		return nil, err
	}
	return &sqlite{db, tx}, nil
}

// sqliteCopy is a file from a bucket, which SQLite can read only from a disk.
type sqliteCopy struct {
	*sqlite
	dir string
}

func openSQLiteCopy(ctx context.Context, address string, patience time.Duration) (c sqliteCopy, err error) {
	if c.dir, err = os.MkdirTemp("", "hopfeed-"); err != nil {
		return c, err
	}
	path := filepath.Join(c.dir, "copy")
	if err = s3.Download(ctx, address, path); err == nil {
		// The latest rows are in the log, if the database was copied while it was open.
		if err = s3.Download(ctx, address+"-wal", path+"-wal"); err == nil || errors.Is(err, os.ErrNotExist) {
			c.sqlite, err = openSQLite(ctx, path, patience)
		}
	}
	if err != nil {
		_ = os.RemoveAll(c.dir)
	}
	return c, err
}

func (c sqliteCopy) close() {
	c.sqlite.close()
	_ = os.RemoveAll(c.dir)
}

func (s *sqlite) close() {
	_ = s.tx.Rollback() // nothing was written
	_ = s.db.Close()
}

func (s *sqlite) query(sql string) (cursor, error) {
	rows, err := s.tx.Query(sql) //nolint:noctx // the transaction's context ends it
	if err != nil {
		return nil, err
	}
	names, err := rows.Columns()
	c := &sqliteCursor{rows: rows, cells: make([][]byte, len(names))}
	for range names {
		c.scanned = append(c.scanned, &sqliteCell{text: []byte{}})
	}
	return c, err
}

type sqliteCursor struct {
	rows    *sql.Rows
	scanned []any // each a *sqliteCell
	cells   [][]byte
}

func (c *sqliteCursor) Close() error { return c.rows.Close() }

func (c *sqliteCursor) Next() ([][]byte, error) {
	if !c.rows.Next() {
		if err := c.rows.Err(); err != nil {
			return nil, err
		}
		return nil, io.EOF
	}
	err := c.rows.Scan(c.scanned...)
	for i, cell := range c.scanned {
		c.cells[i] = cell.(*sqliteCell).text
	}
	return c.cells, err
}

// sqliteCell is a value as PostgreSQL would spell it; empty for NULL.
type sqliteCell struct{ text []byte }

func (c *sqliteCell) Scan(value any) error {
	c.text = c.text[:0]
	switch v := value.(type) {
	case int64:
		c.text = strconv.AppendInt(c.text, v, 10)
	case float64:
		format := byte('g')
		if v == math.Trunc(v) && math.Abs(v) < 1<<53 {
			format = 'f' // it may be a reference
		}
		c.text = strconv.AppendFloat(c.text, v, format, -1, 64)
	case string:
		c.text = append(c.text, v...)
	case []byte:
		c.text = hex.AppendEncode(append(c.text, `\x`...), v)
	}
	return nil
}

// sqliteTables lists tables and views. The shadow tables of full-text indexes are left out.
const sqliteTables = `SELECT name, iif(type = 'table', 'table', 'view') FROM pragma_table_list
WHERE schema = 'main' AND type <> 'shadow' AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name`

// catalog reads the tables' descriptions, which also starts the snapshot.
func (s *sqlite) catalog() (tables []*table, err error) {
	err = eachRow(s, sqliteTables, func(row []string) {
		tables = append(tables, &table{name: row[0], sql: "main." + quote(row[0]), standing: standing(row[1])})
	})
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		// A view may be broken, or a virtual table's module absent: that matters once it is read.
		if t.broken = s.describe(t); t.broken != nil && t.standing == ordinary {
			return nil, fmt.Errorf("table %q: %w", t.name, t.broken)
		}
	}
	for _, t := range tables {
		for i := range t.references {
			resolveSQLiteNames(&t.references[i], tables)
		}
	}
	return tables, nil
}

func (s *sqlite) describe(t *table) error {
	literal := "'" + strings.ReplaceAll(t.name, "'", "''") + "'"
	err := eachRow(s, "SELECT name FROM pragma_table_xinfo("+literal+") WHERE hidden <> 1 ORDER BY cid", func(row []string) {
		// Any column may hold anything. The plus keeps the driver from parsing dates, and the
		// table's name keeps SQLite from taking an unknown column for text.
		qualified := quote(t.name) + "." + quote(row[0])
		t.columns = append(t.columns, column{name: row[0], value: "+" + qualified, order: qualified + " COLLATE BINARY"})
	})
	if err != nil {
		return err
	}
	err = eachRow(s, "SELECT name FROM pragma_table_xinfo("+literal+") WHERE pk > 0 ORDER BY pk", func(row []string) {
		t.key = append(t.key, row[0])
	})
	if err != nil {
		return err
	}
	if t.standing == ordinary && len(t.key) != 1 {
		t.sql += " NOT INDEXED" // which keeps the rows in their order
	}
	return eachRow(s, `SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(`+literal+") ORDER BY id DESC, seq", func(row []string) {
		t.addToReference(row[0], row[1], row[2], row[3])
	})
}

// resolveSQLiteNames spells a reference's target as the target does. SQLite keeps the names as
// they were typed, in any case, and none for the columns of a primary key.
func resolveSQLiteNames(r *reference, tables []*table) {
	i := slices.IndexFunc(tables, func(t *table) bool { return strings.EqualFold(t.name, r.table) })
	if i < 0 {
		return
	}
	target := tables[i]
	if r.table = target.name; r.to[0] == "" {
		r.to = target.key
		return
	}
	for place, name := range r.to {
		if i := slices.IndexFunc(target.columns, func(c column) bool { return strings.EqualFold(c.name, name) }); i >= 0 {
			r.to[place] = target.columns[i].name
		}
	}
}
