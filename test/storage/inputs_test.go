package storage

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"example.com/hopfeed/test/harness"
)

// inputs writes files of every kind of source, and returns their folder.
func inputs(t *testing.T) string {
	var packed, archive bytes.Buffer
	packer, archiver := gzip.NewWriter(&packed), zip.NewWriter(&archive)
	member, err := archiver.Create("in/edges.csv")
	check(t, err)
	fmt.Fprint(io.MultiWriter(packer, member), "src,dst\n0,1\n1,2\n")
	check(t, errors.Join(packer.Close(), archiver.Close()))
	files := map[string]string{
		"a b+c@d%20é.csv": "src,dst\n5,6\n", "edges.csv.gz": packed.String(), "all.zip": archive.String(),
		"spark/day=1/part-10.csv": "src,dst\n2,3\n", "spark/day=1/part-2.csv": "src,dst\n0,1\n", "spark/day=2/part-0.csv": "src,dst\n3,0\n",
		"spark/_SUCCESS": "", "spark/_temporary/0/part-0.csv": "src,dst\n9,9\n", "spark-old/part-0.csv": "src,dst\n8,8\n",
		"tables/users.csv": "userId,age\n1,30\n2,40\n", "tables/orders.csv": "orderId,userId\n7,1\n8,2\n9,2\n",
		"specs/shop.yaml": "tables:\n  users: {file: ../tables/users.csv, key: userId}\n" +
			"  orders: {file: ./../tables/orders.csv, key: orderId, refs: {userId: users}}\n",
		"delta/a.csv": "src,dst\n0,1\n", "delta/b.csv": "src,dst\n1,2\n",
		"delta/_delta_log/00000000000000000000.json": `{"add": {"path": "b.csv"}}`,
		"specs/db.yaml": "database: ../shop.sqlite\ntables:\n  users: {key: id}\n",
	}
	for i := range 1100 { // more than a page of a listing
		files[fmt.Sprintf("shards/part-%d.csv", i)] = fmt.Sprintf("src,dst\n%d,%d\n", i, i/2)
	}
	dir := t.TempDir()
	for name, text := range files {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666))
	}
	db, err := sql.Open("sqlite", filepath.Join(dir, "shop.sqlite"))
	check(t, err)
	t.Cleanup(func() { _ = db.Close() }) // so its rows are still in the log
	_, err = db.Exec("pragma journal_mode=wal; create table users(id integer primary key, age int); insert into users values (1, 30), (2, 40)")
	check(t, err)
	return dir
}

func TestInputsReadAsFromADisk(t *testing.T) {
	store, dir := harness.StartS3(t, ""), inputs(t)
	store.PutFolder("in", dir)
	store.Put("in/spark/day=3/", nil) // as a console marks a folder
	importing := func(flags, place string) []string {
		return append([]string{"import", t.TempDir()}, strings.Split(strings.ReplaceAll(flags, "~", place), "|")...)
	}
	for _, flags := range []string{
		"--edges|~/a b+c@d%20é.csv", "--edges|~/edges.csv.gz", "--edges|~/all.zip", "--edges|~/all.zip/in/edges.csv",
		"--edges|~/spark", "--edges|u:to:u=~/spark/", "--edges|~/spark/day=1", "--edges|~/spark/day=?/*.csv", "--edges|~/spark-*",
		"--edges|~/shards", "--edges|~/shards/part-1?.csv|--skip-rows|~/shards/part-1?.csv=0",
		"--edges|~/delta", "--edges|~/delta/*.csv", "~/specs/shop.yaml", "~/specs/db.yaml", "~/shop.sqlite",
	} {
		var prints [2]string
		for i, place := range []string{dir, at + "in"} {
			command := importing(flags, place)
			harness.Hopfeed(t, command...)
			prints[i] = harness.Open(t, command[1]).Fingerprint()
		}
		if prints[0] != prints[1] {
			t.Errorf("%s gives another graph from a bucket", flags)
		}
	}
	want := strings.ReplaceAll(harness.Hopfeed(t, "schema", dir+"/tables"), dir, at+"in")
	if got := harness.Hopfeed(t, "schema", at+"in/tables"); got != want {
		t.Errorf("the proposal is\n%s\nwant\n%s", got, want)
	}
	for _, absent := range []string{"in/spa", "in/*.tsv", "in/spark/absent.csv"} {
		refused(t, importing("--edges|~", at+absent), at+absent, "does not exist")
	}

	store.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.Contains(r.URL.RequestURI(), "_delta_log") {
			w.WriteHeader(http.StatusForbidden)
		} else {
			server.ServeHTTP(w, r)
		}
	})
	refused(t, importing("--edges|~/delta", at+"in"), at+"in/delta/_delta_log")

	before(store, http.MethodGet, "part-0.csv", func() { store.Put("in/spark/day=2/part-0.csv", []byte("src,dst\n3,1\n")) })
	refused(t, importing("--edges|~/spark", at+"in"), at+"in/spark/day=2/part-0.csv", "has been changed")
}
