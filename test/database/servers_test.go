//go:build unix

// Package database_test imports from SQLite and from a real PostgreSQL server, and holds the
// batches to what SQL gives.
package database_test

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	_ "modernc.org/sqlite"

	"example.com/hopfeed/test/harness"
)

const password = "hunter2-secret"

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// postgres is a server on loopback, which asks for a password.
type postgres struct {
	address   string
	databases int
}

func startPostgres(t *testing.T) *postgres {
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	initdb, err := exec.LookPath("initdb")
	if err != nil && len(debian) == 0 {
		t.Skip("PostgreSQL is not installed: initdb is neither on the PATH nor under /usr/lib/postgresql")
	} else if err != nil {
		initdb = debian[0]
	}
	dir := must(os.MkdirTemp("", "hopfeed-postgres-")) // t.TempDir is closed to other users
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	var owner *syscall.Credential
	if os.Getuid() == 0 { // as which PostgreSQL does not run
		nobody := must(user.Lookup("nobody"))
		uid, gid := must(strconv.Atoi(nobody.Uid)), must(strconv.Atoi(nobody.Gid))
		owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		check(os.Chown(dir, uid, gid))
	}
	start := func(command ...string) *harness.Process {
		p := harness.NewProcess(t, command...)
		p.Prepare = func(c *exec.Cmd) {
			c.SysProcAttr = cmp.Or(c.SysProcAttr, new(syscall.SysProcAttr))
			c.SysProcAttr.Credential, c.Dir = owner, dir
		}
		p.Start()
		return p
	}
	check(os.WriteFile(filepath.Join(dir, "password"), []byte(password), 0o644))
	if start(initdb, "-D", "data", "-U", "ann", "--pwfile=password", "--auth=scram-sha-256", "--no-sync", "--locale=C", "-E", "UTF8").Wait() != 0 {
		t.Fatal("initdb failed")
	}
	s := &postgres{address: harness.FreeAddress(t)}
	host, port, _ := net.SplitHostPort(s.address)
	// Its defaults are unlike those that hopfeed needs.
	server := start(filepath.Join(filepath.Dir(initdb), "postgres"), "-D", "data", "-h", host, "-p", port, "-k", "", "-F",
		"-c", "TimeZone=Asia/Tokyo", "-c", "DateStyle=SQL,DMY", "-c", "extra_float_digits=-3")
	t.Cleanup(func() { server.Terminate() })
	harness.Eventually(t, func() error {
		conn, err := pgconn.Connect(t.Context(), s.url(s.address, "postgres"))
		if err == nil {
			err = conn.Close(t.Context())
		}
		return err
	})
	return s
}

func (s *postgres) url(address, name string) string {
	return fmt.Sprintf("postgres://ann:%s@%s/%s", password, address, name)
}

// store is a database of either kind that a test fills.
type store struct {
	address string
	run     func(statements string)
}

// create makes an empty database.
func (s *postgres) create(t *testing.T) store {
	connect := func(name string) store {
		address := s.url(s.address, name)
		conn := must(pgconn.Connect(t.Context(), address))
		t.Cleanup(func() { _ = conn.Close(context.Background()) })
		return store{address, func(statements string) { check(conn.Exec(t.Context(), statements).Close()) }}
	}
	s.databases++
	name := fmt.Sprint("db", s.databases)
	connect("postgres").run("CREATE DATABASE " + name)
	return connect(name)
}

func createSQLite(t *testing.T) store {
	path := filepath.Join(t.TempDir(), "the shop#1.sqlite")
	db := openSQLite(t, path)
	must(db.Exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = off"))
	return store{path, func(statements string) { must(db.Exec(statements)) }}
}

func openSQLite(t *testing.T, path string) *sql.DB {
	db := must(sql.Open("sqlite", path))
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { _ = db.Close() })
	return db
}
