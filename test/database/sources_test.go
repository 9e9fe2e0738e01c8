//go:build unix

package database_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"example.com/hopfeed/internal/ingest/database"
	"example.com/hopfeed/test/harness"
)

// TestSources runs the same checks on both kinds of database.
func TestSources(t *testing.T) {
	both := func(t *testing.T, create func(*testing.T) store) {
		t.Run("one snapshot", func(t *testing.T) { checkSnapshot(t, create(t)) })
		t.Run("catalog", func(t *testing.T) { checkCatalog(t, create(t)) })
		t.Run("import", func(t *testing.T) { checkImport(t, create(t)) })
	}
	t.Run("SQLite", func(t *testing.T) { both(t, createSQLite) })
	t.Run("PostgreSQL", func(t *testing.T) {
		server := startPostgres(t)
		both(t, server.create)
		t.Run("types", func(t *testing.T) { checkTypes(t, server.create(t)) })
		t.Run("lost connection", func(t *testing.T) { checkLoss(t, server) })
	})
}

func open(t *testing.T, address string) *database.DB {
	db := must(database.Open(t.Context(), address, time.Minute))
	t.Cleanup(db.Close)
	return db
}

// read returns up to limit rows of a table, with bars between the cells.
func read(db *database.DB, table string, limit int) (lines []string) {
	rows := must(db.Rows(table, nil))
	for len(lines) < limit {
		cells, err := rows.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		check(err)
		var texts []string
		for _, cell := range cells {
			texts = append(texts, string(cell))
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	check(rows.Close())
	return lines
}

const manyOrders = `CREATE TABLE orders (id integer PRIMARY KEY, note text);
INSERT INTO orders WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 40000) SELECT i, 'as it was' FROM n;`

func checkSnapshot(t *testing.T, s store) {
	s.run(manyOrders + "CREATE TABLE later (id integer); INSERT INTO later VALUES (1)")
	db := open(t, s.address)
	read(db, "orders", 10)
	s.run("UPDATE orders SET note = 'changed' WHERE id > 39000; DELETE FROM orders WHERE id = 1; INSERT INTO later VALUES (2)")
	if got := read(db, "orders", 50000); len(got) != 40000 || got[0] != "1|as it was" || got[39999] != "40000|as it was" {
		t.Errorf("%d rows, from %s to %s", len(got), got[0], got[len(got)-1])
	}
	if got := read(db, "later", 10); len(got) != 1 {
		t.Errorf("a table that was first read after the change has %q", got)
	}
}

const oddNames = `
CREATE TABLE "a""; DROP TABLE items; --" ("the 'key'" integer PRIMARY KEY, "select" text UNIQUE, boss integer REFERENCES "a""; DROP TABLE items; --");
CREATE TABLE "ns:slots" (day integer, seat integer, PRIMARY KEY (seat, day));
CREATE TABLE items (id integer PRIMARY KEY, code text REFERENCES "a""; DROP TABLE items; --" ("select"),
  s integer, d integer, FOREIGN KEY (s, d) REFERENCES "ns:slots");
CREATE VIEW codes AS SELECT code FROM items;
INSERT INTO "a""; DROP TABLE items; --" VALUES (1, 'x', NULL), (2, 'y', 1);
INSERT INTO "ns:slots" VALUES (1, 2), (2, 1);
INSERT INTO items VALUES (7, 'y', 1, 2), (8, NULL, NULL, NULL)`

func checkCatalog(t *testing.T, s store) {
	s.run(oddNames)
	db := open(t, s.address)
	described := must(db.Schema())
	described.Database = ""
	want := `# Views and tables outside the search path are read only if a schema names them: "codes"
tables:
  a"; DROP TABLE items; --:
    key: the 'key'
    refs:
      boss: a"; DROP TABLE items; --
  items:
    key: id
    refs:
      code:
        table: a"; DROP TABLE items; --
        columns: code
        to: select
      s_d:
        table: ns_slots
        columns: [s, d]
  ns_slots:
    from: ns:slots
    key: [seat, day]
`
	if got := string(must(described.Marshal())); got != want {
		t.Errorf("the catalog gives\n%s", got)
	}
	if got := strings.Join(append(read(db, described.Tables[0].Name, 9), read(db, "codes", 9)...), " "); got != "1|x| 2|y|1 y " {
		t.Errorf("the rows are %q", got)
	}
	if _, err := db.Rows("items; DROP TABLE items", nil); err == nil || !strings.Contains(err.Error(), `"ns:slots"`) {
		t.Errorf("a table that is not there: %v", err)
	}
}

func checkImport(t *testing.T, s store) {
	s.run(oddNames)
	dir := filepath.Join(t.TempDir(), "set")
	said := harness.Hopfeed(t, "import", dir, s.address) + harness.Hopfeed(t, "schema", s.address) + harness.Hopfeed(t, "schema", dir)
	for _, want := range []string{"no table has a time", "edges items:s_d:ns_slots: 1", `edges items:code:a"; DROP TABLE items; --: 1`, "Declared."} {
		if !strings.Contains(said, want) {
			t.Errorf("nothing says %q:\n%s", want, said)
		}
	}
	if said += string(must(os.ReadFile(dir + "/manifest.json"))); strings.Contains(said, password) {
		t.Errorf("the password shows:\n%s", said)
	}
}

func checkTypes(t *testing.T, s store) {
	s.run(`CREATE TABLE t (id uuid PRIMARY KEY, at timestamptz, zip text, price money, ok boolean, v real[], tags text[], wait interval);
INSERT INTO t VALUES ('00000000-0000-0000-0000-000000000002', '2021-03-01 09:00+09', '007', 1.5, true, '{0.1,2}', '{"a b",c}', '1 day'),
  ('00000000-0000-0000-0000-000000000001', 'infinity', '7', NULL, false, '{3,4}', '{c}', NULL)`)
	files := writeFiles(t, "t.csv", `id,at,zip,price,ok,v,tags,wait
00000000-0000-0000-0000-000000000001,,7,,false,"[3, 4]","[""c""]",
00000000-0000-0000-0000-000000000002,2021-03-01,007,1.5,true,"[0.1, 2]","[""a b"", ""c""]",86400
`)
	got := harness.Hopfeed(t, "info", importSchema(t, "database: "+s.address+"\ntables: {t: {key: id, time: at}}"))
	if want := harness.Hopfeed(t, "info", importSchema(t, "tables: {t: {file: "+files+"/t.csv, key: id, time: at, types: {zip: category}}}")); got != want {
		t.Errorf("the database gives\n%s\nand the file\n%s", got, want)
	}
}

// checkLoss has the server end the connection at a row that only the second pass reaches.
func checkLoss(t *testing.T, server *postgres) {
	s := server.create(t)
	s.run(manyOrders + `CREATE VIEW cut AS SELECT id, CASE WHEN id = 39000 THEN pg_terminate_backend(pg_backend_pid()) END AS gone FROM orders;
CREATE VIEW stuck AS SELECT pg_sleep(3)::text AS never`)
	for _, c := range [][3]string{
		{s.address, "cut", `table "cut": .* the connection was lost`},
		{s.address, "stuck", `table "stuck": .* silent for 1s`},
		{strings.Replace(s.address, password, "wrong-"+password, 1), "orders", "refused the password"},
	} {
		dir := writeFiles(t, "schema.yaml", fmt.Sprintf("database: %s\ntables: {%s: {}}", c[0], c[1]))
		_, said, err := harness.Run(t, "cmd/hopfeed", "import", dir+"/set", dir, "--database-timeout=1s")
		if left := must(os.ReadDir(dir)); err == nil || len(left) > 1 || !regexp.MustCompile(c[2]).MatchString(said) || strings.Contains(said, password) {
			t.Errorf("%s: %v, leaving %v: %s", c[1], err, left, said)
		}
	}
}
