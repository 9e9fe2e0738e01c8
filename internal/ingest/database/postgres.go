package database

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"example.com/hopfeed/internal/ingest/schema"
)

const connectTimeout = 30 * time.Second

// postgresSession starts the snapshot, and fixes how values are spelled. The server's own limits
// are lifted, as pg_dump lifts them, and its scans are kept in one order.
const postgresSession = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
SET LOCAL client_encoding = 'UTF8'; SET LOCAL DateStyle = 'ISO'; SET LOCAL TimeZone = 'UTC';
SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = 'hex';
SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;
SET LOCAL synchronize_seqscans = off; SET LOCAL enable_indexonlyscan = off; SET LOCAL cursor_tuple_fraction = 1`

// fetchRows is how many rows are asked for at a time. They are streamed, not held.
const fetchRows = 20_000

// postgres is one connection to a PostgreSQL server.
type postgres struct {
	conn     *pgconn.PgConn
	patience time.Duration
	unwatch  func() bool
	cursors  int
	reading  *postgresCursor // the open one
}

// patientConn fails a read or write after a time without progress.
type patientConn struct {
	net.Conn
	patience time.Duration
}

func (c *patientConn) Read(p []byte) (int, error) {
	if c.patience > 0 {
		_ = c.SetReadDeadline(time.Now().Add(c.patience)) // fails only if the read will
	}
	return c.Conn.Read(p)
}

func (c *patientConn) Write(p []byte) (int, error) {
	if c.patience > 0 {
		_ = c.SetWriteDeadline(time.Now().Add(c.patience)) // fails only if the write will
	}
	return c.Conn.Write(p)
}

// openPostgres connects to an address, of which shown is the form without a password.
func openPostgres(ctx context.Context, address, shown string, patience time.Duration) (*postgres, error) {
	if _, err := pgconn.ParseConfig(shown); err != nil {
		return nil, err
	}
	config, err := pgconn.ParseConfig(address)
	if err != nil { // whose text may hold the password
		return nil, errors.New("the password in the URL cannot be read; set it in PGPASSWORD")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, min(connectTimeout, patience))
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "hopfeed")
	var socket *patientConn
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		patient := &patientConn{Conn: conn}
		if socket == nil || socket.patience == 0 { // later calls are the driver's attempts to cancel
			socket = patient
		}
		return patient, nil
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, connectError(err, config)
	}
	socket.patience = patience
	p := &postgres{conn: conn, patience: patience, unwatch: context.AfterFunc(ctx, func() { _ = socket.Close() })}
	if err := conn.Exec(context.Background(), postgresSession).Close(); err != nil {
		p.close()
		return nil, p.explain(err)
	}
	return p, nil
}

// connectError gives the last of the driver's attempts, as the others repeat it with TLS.
func connectError(err error, config *pgconn.Config) error {
	const invalidPassword = "28P01"
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == invalidPassword {
		return fmt.Errorf("the server refused the password of the user %q; set it in PGPASSWORD or ~/.pgpass", config.User)
	} else if ok {
		return errors.New(refusal.Message)
	}
	attempts := strings.Split(cmp.Or(errors.Unwrap(err), err).Error(), "\n")
	return fmt.Errorf("cannot connect: %s", attempts[len(attempts)-1])
}

func (p *postgres) explain(err error) error {
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("the server was silent for %v; if it is only slow, or the table is locked, raise --database-timeout", p.patience)
	case refused && !p.conn.IsClosed():
		return errors.New(refusal.Message)
	default:
		return fmt.Errorf("the connection was lost: %w", err)
	}
}

// exec runs a statement. The context that opened the connection ends it, by closing the socket.
func (p *postgres) exec(sql string) *pgconn.ResultReader {
	return p.conn.ExecParams(context.Background(), sql, nil, nil, nil, nil)
}

// query declares a cursor, so that a reader can stop early without losing the snapshot.
func (p *postgres) query(sql string) (cursor, error) {
	if p.reading != nil {
		return nil, errors.New("another table is still being read")
	}
	p.cursors++
	c := &postgresCursor{postgres: p, name: fmt.Sprintf("hopfeed_%d", p.cursors)}
	if _, err := p.exec("DECLARE " + c.name + " NO SCROLL CURSOR FOR " + sql).Close(); err != nil {
		return nil, p.explain(err)
	}
	p.reading = c
	return c, nil
}

type postgresCursor struct {
	*postgres
	name   string
	result *pgconn.ResultReader // of the current fetch, if any
	err    error                // io.EOF after the last row
}

func (c *postgresCursor) Next() ([][]byte, error) {
	for c.err == nil {
		if c.result == nil {
			c.result = c.exec(fmt.Sprintf("FETCH %d FROM %s", fetchRows, c.name))
		}
		if c.result.NextRow() {
			return c.result.Values(), nil
		}
		c.endFetch()
	}
	return nil, c.err
}

func (c *postgresCursor) endFetch() {
	tag, err := c.result.Close()
	if c.result = nil; err != nil {
		c.err = c.explain(err)
	} else if tag.RowsAffected() < fetchRows {
		c.err = io.EOF
	}
}

func (c *postgresCursor) Close() error {
	if c.reading = nil; c.result != nil {
		c.endFetch()
	}
	if c.err != nil && !errors.Is(c.err, io.EOF) {
		return c.err
	}
	if _, err := c.exec("CLOSE " + c.name).Close(); err != nil {
		return c.explain(err)
	}
	return nil
}

func (p *postgres) close() {
	p.unwatch()
	_ = p.conn.Close(context.Background()) // nothing was written
}

// postgresColumns lists every column that the user may read. A table is an ordinary one if it is
// on the search path, and is no view, no partition and no part of an extension.
const postgresColumns = `
SELECT c.oid, CASE WHEN pg_table_is_visible(c.oid) THEN c.relname ELSE n.nspname || '.' || c.relname END,
  format('%I.%I', n.nspname, c.relname),
  CASE WHEN c.relkind NOT IN ('r', 'p') THEN 'view'
    WHEN EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid) THEN 'part'
    WHEN EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e') THEN 'part'
    WHEN pg_table_is_visible(c.oid) THEN 'table' ELSE 'elsewhere' END,
  a.attname, base.typname, base.typcategory, a.attcollation <> 0, n.nspname || '.' || c.relname
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped,
  LATERAL (WITH RECURSIVE types AS (SELECT * FROM pg_type WHERE oid = a.atttypid
      UNION ALL SELECT t.* FROM pg_type t JOIN types ON t.oid = types.typbasetype)
    SELECT typname, typcategory FROM types WHERE typbasetype = 0) base
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
  AND has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT')
ORDER BY c.relname COLLATE "C", c.oid, a.attnum`

// postgresConstraints has a row for each column of a primary or foreign key.
const postgresConstraints = `
SELECT k.conrelid, k.oid, k.contype, k.confrelid, k.confrelid::regclass, here.attname, there.attname
FROM pg_constraint k CROSS JOIN unnest(k.conkey, k.confkey) WITH ORDINALITY AS pair(here, there, place)
  JOIN pg_attribute here ON here.attrelid = k.conrelid AND here.attnum = pair.here
  LEFT JOIN pg_attribute there ON there.attrelid = k.confrelid AND there.attnum = pair.there
WHERE k.contype IN ('p', 'f') AND NOT EXISTS (SELECT FROM pg_constraint WHERE oid = k.conparentid AND conrelid = k.conrelid)
ORDER BY k.conrelid, k.conkey, k.conname, pair.place`

func (p *postgres) catalog() (tables []*table, err error) {
	byOID := map[string]*table{}
	err = eachRow(p, postgresColumns, func(row []string) {
		oid, name := row[0], row[1]
		if byOID[oid] == nil {
			byOID[oid] = &table{name: name, alias: row[8], sql: row[2] + " AS t", standing: standing(row[3])}
			tables = append(tables, byOID[oid])
		}
		byOID[oid].columns = append(byOID[oid].columns, postgresColumn(row[4], row[5], row[6], row[7] == "t"))
	})
	if err != nil {
		return nil, err
	}
	return tables, eachRow(p, postgresConstraints, func(row []string) {
		t, constraint, target := byOID[row[0]], row[1], row[4]
		if known := byOID[row[3]]; known != nil {
			target = known.name
		}
		if t != nil && row[2] == "p" {
			t.key = append(t.key, row[5])
		} else if t != nil {
			t.addToReference(constraint, target, row[5], row[6])
		}
	})
}

// postgresColumn says how to select a column so that its text is what a CSV file would have.
func postgresColumn(name, typeName, category string, collated bool) column {
	const byValues = ""          // numbers, booleans and lists get their types as a file's do
	quoted := "t." + quote(name) // or ORDER BY would take the name for that of a result
	c := column{name: name, value: quoted, order: quoted, holds: schema.String}
	if collated {
		c.order += ` COLLATE "C"` // by bytes, as in SQLite and under any locale
	}
	switch {
	case typeName == "money":
		c.value, c.holds = quoted+"::numeric", byValues
	case typeName == "interval":
		c.value, c.holds = "extract(epoch FROM "+quoted+")", byValues
	case typeName == "date", typeName == "timestamp", typeName == "timestamptz":
		c.value, c.holds = "CASE WHEN isfinite("+quoted+") THEN "+quoted+" END", schema.Date
	case typeName == "vector", typeName == "halfvec":
		c.holds = byValues
	case category == "A":
		c.value, c.holds = "array_to_json("+quoted+")", byValues
	case category == "B":
		c.value, c.holds = quoted+"::text", byValues
	case category == "N" && !strings.HasPrefix(typeName, "reg"):
		c.holds = byValues
	case typeName == "bpchar":
		c.value = quoted + "::text" // without the padding
	}
	return c
}
