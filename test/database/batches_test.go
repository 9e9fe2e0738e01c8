//go:build unix

package database_test

import (
	"bytes"
	"database/sql"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/internal/ingest/schema"
	"example.com/hopfeed/test/harness"
)

// writeFiles makes a folder of files, each name followed by its text.
func writeFiles(t *testing.T, pairs ...string) string {
	dir := t.TempDir()
	for pair := range slices.Chunk(pairs, 2) {
		check(os.WriteFile(filepath.Join(dir, pair[0]), []byte(pair[1]), 0o666))
	}
	return dir
}

// importSchema returns the data set of a schema's text.
func importSchema(t *testing.T, text string) string {
	dir := writeFiles(t, "schema.yaml", text)
	harness.Hopfeed(t, "import", dir+"/set", dir)
	return dir + "/set"
}

// madeUpRaces has the shape of f1, in shuffled order and with some references and times missing.
func madeUpRaces(t *testing.T) string {
	random := rand.New(rand.NewPCG(1, 2))
	rarely := func(gap, value string) string { return []string{gap, value}[min(1, random.IntN(20))] }
	rows := func(header string, count int, rest func() string) string {
		for _, id := range random.Perm(count) {
			header += fmt.Sprintf("\n%d,%s", id+1, rest())
		}
		return header + "\n"
	}
	return writeFiles(t,
		"drivers.csv", rows("driverId,code", 40, func() string { return rarely(`\N`, fmt.Sprint("D", random.IntN(9))) }),
		"races.csv", rows("raceId,date", 60, func() string { return rarely(`\N`, fmt.Sprintf("%d-06-01", 2000+random.IntN(20))) }),
		"results.csv", rows("resultId,raceId,driverId,points", 900, func() string {
			return fmt.Sprint(1+random.IntN(60), ",", rarely(`\N`, fmt.Sprint(1+random.IntN(42))), ",", random.Float64())
		}))
}

// columnTypes are tried in turn on all of a column's values.
var columnTypes = [][2]string{{"bigint", `^(0|-?[1-9]\d*)$`}, {"double precision", `^-?\d+(\.\d+)?(e-\d+)?$`}, {"date", `^\d{4}-\d\d-\d\d$`}, {"text", ""}}

// asSQL returns the statements that create a CSV file's table, with its rows in reverse.
func asSQL(table *schema.Table) string {
	reader := csv.NewReader(bytes.NewReader(must(os.ReadFile(table.File[0]))))
	reader.FieldsPerRecord = -1
	records := must(reader.ReadAll())
	header, rows := records[0], make([][]string, len(records)-1)
	var columns, tuples []string
	for i, name := range header {
		kind, pattern := 0, regexp.MustCompile(columnTypes[0][1])
		for row, record := range records[1:] {
			value := "NULL"
			if i < len(record) && record[i] != `\N` {
				for value = "'" + strings.ReplaceAll(record[i], "'", "''") + "'"; !pattern.MatchString(record[i]); pattern = regexp.MustCompile(columnTypes[kind][1]) {
					kind++
				}
			}
			rows[row] = append(rows[row], value)
		}
		columns = append(columns, fmt.Sprintf("%q %s", name, columnTypes[kind][0]))
	}
	for _, row := range slices.Backward(rows) {
		tuples = append(tuples, "("+strings.Join(row, ",")+")")
	}
	return fmt.Sprintf("CREATE TABLE %[1]s (%[2]s, PRIMARY KEY (%[3]q)); INSERT INTO %[1]s VALUES %[4]s", table.Name, strings.Join(columns, ","), table.Key[0], strings.Join(tuples, ","))
}

// reply is some fields of a typed subgraph, as JSON has them.
type reply struct {
	Nodes, Trees map[string][]int64
	EdgeIndex    map[string][2][]int `json:"edge_index"`
	Features     map[string]map[string]struct{ Data []float64 }
	SeedLabels   map[string]map[string]struct{ Data []float64 } `json:"seed_labels"`
	NegIndex     map[string][][2]int                            `json:"neg_index"`
}

func decode(body []byte) (r reply) {
	check(json.Unmarshal(body, &r))
	return r
}

// serveTwice returns a function that asks one server, and a cluster of three that must agree.
func serveTwice(t *testing.T, dir string) func(path, body string) []byte {
	whole := harness.Serve(t, dir, harness.Options{})
	parts := harness.Serve(t, harness.Partition(t, harness.Open(t, dir), 3, partition.WriteOptions{}), harness.Options{Parts: 3})
	return func(path, body string) []byte {
		want := whole.Servers[0].Post(path, body)
		if got := parts.Servers[1].Post(path, body); !bytes.Equal(got, want) {
			t.Errorf("%.500s\none server gives %.500s\na cluster gives  %.500s", body, want, got)
		}
		return want
	}
}

func TestTreesEqualJoins(t *testing.T) {
	t.Run("made up", func(t *testing.T) { checkSources(t, madeUpRaces(t)) })
	t.Run("f1", func(t *testing.T) {
		f1 := filepath.Join(harness.Root(t), "../shared/data/f1")
		if _, err := os.Stat(f1); err != nil {
			t.Skip("../shared/data/f1 is absent")
		}
		checkSources(t, f1)
	})
}

// checkSources holds the trees from some CSV files to SQL's joins, and to those from databases.
func checkSources(t *testing.T, folder string) {
	proposed := harness.Hopfeed(t, "schema", folder)
	described, fromFiles := must(schema.Parse([]byte(proposed))), importSchema(t, proposed)
	drivers, days := []int{1, 1, 4, 8, 20, 30, 30}, []string{"2007-03-18", "2009-06-01", "2010-06-01", "2004-07-04", "2012-01-01", "1995-06-01", "2011-06-01"}
	request := func(fanouts, more string) string {
		return fmt.Sprintf(`{"seeds": {"drivers": %s}, "seed_times": %s, "fanouts": %s, "time": "time", "disjoint": true, "layout": "subgraph", "rng_seed": 1%s}`,
			must(json.Marshal(drivers)), must(json.Marshal(days)), fanouts, more)
	}
	post, drawn := serveTwice(t, fromFiles), request("[5, 5, 5]", `, "features": ["time", "points", "code"], "edge_ids": true`)
	sameBatches := func(t *testing.T, s store) {
		inDatabase := must(schema.Parse([]byte(proposed)))
		for _, table := range inDatabase.Tables {
			s.run(asSQL(table))
			table.File = nil
		}
		inDatabase.Database = s.address
		dir := importSchema(t, string(must(inDatabase.Marshal())))
		if got := harness.Serve(t, dir, harness.Options{}).Servers[0].Post("/sample", drawn); !bytes.Equal(got, post("/sample", drawn)) {
			t.Error("the batch is not that from the files")
		}
		if got, want := harness.Hopfeed(t, "info", dir), harness.Hopfeed(t, "info", fromFiles); got != want {
			t.Errorf("the database gives\n%s\nand the files\n%s", got, want)
		}
	}
	lite := createSQLite(t)
	sameBatches(t, lite)
	t.Run("PostgreSQL", func(t *testing.T) { sameBatches(t, startPostgres(t).create(t)) })

	db := openSQLite(t, lite.address)
	for _, window := range []int{0, 400} {
		more := ""
		if window > 0 {
			more = fmt.Sprintf(`, "time_window": "%dd"`, window)
		}
		batch := decode(post("/sample", request("[-1, -1]", more)))
		got, total := make([][]string, len(drivers)), 0
		for name, index := range batch.EdgeIndex {
			ends := strings.Split(name, ":")
			for i, src := range index[0] {
				tree := batch.Trees[ends[0]][src]
				got[tree] = append(got[tree], fmt.Sprint(name, " ", batch.Nodes[ends[0]][src], batch.Nodes[ends[2]][index[1][i]]))
			}
		}
		for tree, driver := range drivers {
			since := "0000"
			if window > 0 {
				since = must(time.Parse(time.DateOnly, days[tree])).AddDate(0, 0, -window).Format(time.DateOnly)
			}
			want := joinTree(db, described, driver, since, days[tree])
			if total += len(want); !slices.Equal(slices.Sorted(slices.Values(got[tree])), want) {
				t.Errorf("driver %d from %s up to %s: %d edges, and SQL gives %d", driver, since, days[tree], len(got[tree]), len(want))
			}
		}
		if total < 10 {
			t.Errorf("the trees have only %d edges", total)
		}
	}
}

// joinTree returns the edges of two hops from a driver. Only races have a time of their own.
func joinTree(db *sql.DB, s *schema.Schema, driver int, since, before string) (edges []string) {
	seen, frontier := map[string]bool{fmt.Sprint("drivers", driver): true}, map[string][]int{"drivers": {driver}}
	for range 2 {
		next := map[string][]int{}
		join := func(src *schema.Table, relation string, dst *schema.Table, on string) {
			query := fmt.Sprintf("SELECT a.%s, b.%s FROM %s a JOIN %s b ON %s WHERE b.%[2]s IN (SELECT value FROM json_each(?1))", src.Key[0], dst.Key[0], src.Name, dst.Name, on)
			if src.Time != "" {
				query += " AND EXISTS (SELECT 1 FROM races WHERE raceId = a.raceId AND date >= ?2 AND date < ?3)"
			}
			rows := must(db.Query(query, string(must(json.Marshal(frontier[dst.Name]))), since, before))
			for rows.Next() {
				var a, b int
				check(rows.Scan(&a, &b))
				edges = append(edges, fmt.Sprint(src.Name, ":", relation, ":", dst.Name, " ", a, b))
				if node := fmt.Sprint(src.Name, a); !seen[node] {
					seen[node], next[src.Name] = true, append(next[src.Name], a)
				}
			}
			check(rows.Err())
		}
		for _, table := range s.Tables {
			for _, r := range table.Refs {
				target := s.Table(r.Table)
				join(table, r.Name, target, "a."+r.Name+" = b."+target.Key[0])
				join(target, "rev_"+r.Name, table, "b."+r.Name+" = a."+target.Key[0])
			}
		}
		frontier = next
	}
	slices.Sort(edges)
	return edges
}

// Each seed's label is planted in rows at its time, after it and without a time, and in rows that
// take their time from those. All are within three hops of the seed.
func TestPlantedFutureIsNeverSampled(t *testing.T) {
	users, orders, lines, train := "id\n", "id,user,at,secret\n", "order,secret\n", "user,at,label\n"
	for user := range 50 {
		day, label := 10+user%15, 1+user%2
		users, train = users+fmt.Sprintln(user), train+fmt.Sprintf("%d,2024-01-%d,%d\n", user, day, label)
		for i, at := range []string{"2024-01-01", fmt.Sprintf("2024-01-%d 23:59:59", day-1), fmt.Sprint("2024-01-", day), fmt.Sprintf("2024-01-%d 00:00:01", day), "2025-01-01", ""} {
			secret := label * min(1, i/2)
			orders, lines = orders+fmt.Sprintf("%d,%d,%s,%d\n", 10*user+i, user, at, secret), lines+fmt.Sprintf("%d,%d\n", 10*user+i, secret)
		}
	}
	dir := writeFiles(t, "users.csv", users, "orders.csv", orders, "lines.csv", lines, "train.csv", train)
	post := serveTwice(t, importSchema(t, harness.Hopfeed(t, "schema", dir)))
	for _, options := range []string{
		`"disjoint": true`, `"layout": "subgraph"`, `"layout": "subgraph", "induced": true, "disjoint": true`, `"replace": true`, `"sampler": "labor"`,
		`"sampler": "recent"`, `"causal": true`, `"time_window": "2d"`, `"epoch": {"seed": 1, "batch_size": 20, "batch": 1, "shuffle": true}`, `"time_inclusive": true`,
	} {
		if !strings.Contains(options, "epoch") {
			options += `, "rng_seed": 1`
		}
		batch := decode(post("/sample", `{"split": "train", "fanouts": [4, 4, 4], "time": "time", "features": ["secret"], "labels": ["label"], `+options+`}`))
		secrets := slices.Concat(batch.Features["orders"]["secret"].Data, batch.Features["lines"]["secret"].Data)
		if len(secrets) < 20 || slices.Max(secrets) > 0 != strings.Contains(options, "inclusive") {
			t.Errorf("%s: the secrets are %v", options, secrets)
		}
		labels := batch.SeedLabels["users"]["label"].Data
		for i := range max(20, len(labels)) {
			if user := batch.Nodes["users"][i]; labels[i] != float64(1+user%2) {
				t.Errorf("%s: user %d has the label %v", options, user, labels[i])
			}
		}
	}
}

func TestHistoryAndText(t *testing.T) {
	dir := writeFiles(t, "users.csv", "id,bio\n1,\"a\nb\"\n2,\n3,<é>\n4,d\n", "pays.csv", "src,dst,time\n1,2,2021-01-08\n3,1,2021-01-03\n3,1,2021-01-09\n1,4,2021-01-01\n1,3,2021-02-01\n")
	post := serveTwice(t, importSchema(t, fmt.Sprintf(
		"tables: {u: {file: %s/users.csv, key: id, types: {bio: text}}}\nedges: [{type: 'u:pays:u', file: %[1]s/pays.csv}]", dir)))
	const timed = `, "time": "time", "seed_times": ["2021-01-10"], "layout": "subgraph", "rng_seed": 1}`
	for causal, edges := range map[bool]int{false: 3, true: 2} {
		if got := decode(post("/sample", fmt.Sprint(`{"seeds": {"u": [2]}, "fanouts": [-1, -1], "causal": `, causal, timed))).EdgeIndex["u:pays:u"][0]; len(got) != edges {
			t.Errorf("causal %t: the sources are %v", causal, got)
		}
	}
	batch := decode(post("/sample", `{"pairs": {"u:pays:u": [[1, 2]]}, "fanouts": [], "negatives": 9, "negative_sampling": "historical"`+timed))
	for i := range 9 {
		if got := batch.Nodes["u"][batch.NegIndex["u:pays:u"][i][1]]; got != 4 {
			t.Errorf("the negative %d is not the source's other earlier destination", got)
		}
	}
	var fetched struct{ Text []string }
	if check(json.Unmarshal(post("/text", `{"column": "bio", "ids": [3, 2, 1]}`), &fetched)); !slices.Equal(fetched.Text, []string{"<é>", "", "a\nb"}) {
		t.Errorf("the texts are %q", fetched.Text)
	}
}
