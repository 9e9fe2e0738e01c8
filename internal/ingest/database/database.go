// Package database reads the tables of SQLite and PostgreSQL, as one snapshot and without holding
// them in memory. It is the only package that links their drivers.
package database

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"example.com/hopfeed/internal/base/s3"
	"example.com/hopfeed/internal/ingest/schema"
)

// DefaultPatience is how long a database may be silent or locked.
const DefaultPatience = 10 * time.Minute

// DB is one snapshot of a database. Its tables are read one at a time, in any order, and each may
// be read again.
type DB struct {
	address string
	driver  driver
	tables  []*table
}

// driver is a reading transaction on one kind of database.
type driver interface {
	catalog() ([]*table, error)
	query(sql string) (cursor, error)
	close()
}

// cursor streams a result as text. Cells are valid until the next call.
type cursor interface {
	Next() ([][]byte, error)
	Close() error
}

// Open starts a snapshot of an SQLite file or of the database at a PostgreSQL URL. When ctx ends,
// so does any read. No error has the URL's password.
func Open(ctx context.Context, address string, patience time.Duration) (_ *DB, err error) {
	db := &DB{address: address}
	if s3.IsAddress(address) {
		db.driver, err = openSQLiteCopy(ctx, address, patience)
	} else if !strings.Contains(address, "://") {
		db.driver, err = openSQLite(ctx, address, patience)
	} else if db.address, err = withoutPassword(address); err != nil {
		return nil, err
	} else {
		db.driver, err = openPostgres(ctx, address, db.address, patience)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", db.address, err)
	}
	if db.tables, err = db.driver.catalog(); err != nil {
		db.driver.close()
		return nil, fmt.Errorf("%s: %w", db.address, err)
	}
	return db, nil
}

// Address returns the path, or the URL without its password.
func (db *DB) Address() string { return db.address }

// Close ends the snapshot.
func (db *DB) Close() { db.driver.close() }

// Rows starts to read a table or view. A table with a key of one column comes in its order, and
// any other as it is stored. The columns in skip are listed, but empty.
func (db *DB) Rows(name string, skip []string) (schema.Rows, error) {
	t, err := db.find(name)
	if err != nil {
		return nil, err
	}
	r := new(rows)
	var values []string
	order := ""
	for _, c := range t.columns {
		if slices.Contains(skip, c.name) {
			c.value = "NULL"
		}
		if slices.Equal(t.key, []string{c.name}) {
			order = " ORDER BY " + c.order
		}
		values, r.fields = append(values, c.value), append(r.fields, schema.Field{Name: c.name, Type: c.holds})
	}
	r.cursor, err = db.driver.query("SELECT " + strings.Join(values, ", ") + " FROM " + t.sql + order)
	return r, err
}

// find looks a name up in the catalog, so that SQL holds only names that the database gave.
func (db *DB) find(name string) (*table, error) {
	var alike []*table
	var names []string
	for _, t := range db.tables {
		if t.name == name || t.alias != "" && t.alias == name {
			return t, t.broken
		} else if strings.EqualFold(t.name, name) {
			alike = append(alike, t)
		}
		names = append(names, t.name)
	}
	if len(alike) == 1 {
		return alike[0], alike[0].broken
	}
	return nil, fmt.Errorf("%s has no table %q that can be read; it has %s", db.address, name, cmp.Or(list(names), "none"))
}

type rows struct {
	cursor
	fields []schema.Field
}

func (r *rows) Columns() []schema.Field { return r.fields }

// eachRow runs a query of the catalog.
func eachRow(d driver, sql string, visit func(row []string)) error {
	c, err := d.query(sql)
	if err != nil {
		return err
	}
	for {
		cells, err := c.Next()
		if errors.Is(err, io.EOF) {
			return c.Close()
		} else if err != nil {
			return cmp.Or(err, c.Close())
		}
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = string(cell)
		}
		visit(row)
	}
}

// quote makes an identifier of any name.
func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func list(names []string) string {
	const most = 20
	text := strings.Trim(fmt.Sprintf("%.60q", names[:min(most, len(names))]), "[]")
	if len(names) > most {
		text += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return text
}
