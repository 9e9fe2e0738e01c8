// Package harness runs hopfeed's real binaries for tests: single commands, and clusters of
// servers on loopback that can be killed, frozen, cut off and restarted.
//
//	dir := filepath.Join(t.TempDir(), "graph")
//	harness.Hopfeed(t, "generate", dir, "--nodes", "2000")
//	harness.Hopfeed(t, "partition", dir, dir+"2", "--parts", "2")
//	cluster := harness.Serve(t, dir+"2", harness.Options{Parts: 2})
//	cluster.Servers[1].Kill()
//	cluster.Servers[1].Start()
//
// Everything that it starts ends with the test.
package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

// Patience bounds every wait of the harness. It is long, since machines that run tests are busy.
const Patience = 2 * time.Minute

// Root returns the repository's folder.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	for err == nil && dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		dir = filepath.Dir(dir)
	}
	t.Fatalf("no go.mod above the working directory (%v)", err)
	return ""
}

var builds sync.Map // by package: func() (string, error)

// Binary builds a main package, such as "cmd/hopfeed", and returns the program's path. Programs
// are kept in bin/test, where the go command relinks them only after a change.
func Binary(t testing.TB, pkg string) string {
	t.Helper()
	root := Root(t)
	once, _ := builds.LoadOrStore(pkg, sync.OnceValues(func() (string, error) { return compile(root, pkg) }))
	path, err := once.(func() (string, error))()
	if err != nil {
		t.Fatalf("build %s: %v", pkg, err)
	}
	return path
}

func compile(root, pkg string) (string, error) {
	path := filepath.Join(root, "bin", "test", strings.ReplaceAll(pkg, "/", "-"))
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), dependOnSources(root)); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*Patience)
	defer cancel()
	lock := flock.New(path + ".lock") // the tests of several packages run at once
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()
	command := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-w", "-o", path, "./"+pkg)
	command.Dir = root
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
}

// dependOnSources looks at every Go file, which makes go test drop a cached result when one changes.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && path != root && (entry.Name()[0] == '.' || entry.Name() == "bin"):
			return fs.SkipDir
		case filepath.Ext(path) == ".go":
			_, err = os.Stat(path)
		}
		return err
	})
}

// Hopfeed runs a hopfeed command that must succeed, and returns its standard output.
func Hopfeed(t testing.TB, args ...string) string {
	t.Helper()
	stdout, stderr, err := Run(t, "cmd/hopfeed", args...)
	if err != nil {
		t.Fatalf("hopfeed %s: %v\n%s", strings.Join(args, " "), err, stderr)
	}
	return stdout
}

// Run runs the program of a main package to its end.
func Run(t testing.TB, pkg string, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	program := Binary(t, pkg)
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	var out, errs bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	command.Stdout, command.Stderr = &out, &errs
	err = command.Run()
	return out.String(), errs.String(), err
}

// Eventually waits until check returns nil, and fails the test with its last error otherwise.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", Patience, err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}
