package build_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/machine"
	"example.com/hopfeed/internal/dataset/build"
)

// saveChain replaces the data set in dir, and opens it.
func saveChain(t *testing.T, dir string, edges int) *graph.Graph {
	t.Helper()
	if _, err := build.Save(t.Context(), dir, chain(edges), build.Options{Replace: true}); err != nil {
		t.Fatal(err)
	}
	return openChain(t, dir, edges)
}

func openChain(t *testing.T, dir string, edges int) *graph.Graph {
	t.Helper()
	g, err := graph.Open(dir)
	if err != nil || g.EdgeTypes[0].Count != int64(edges) || g.Verify(t.Context(), nil) != nil {
		t.Fatalf("%s is not the chain of %d edges (%v)", dir, edges, err)
	}
	t.Cleanup(func() { _ = g.Close() })
	return g
}

func TestAMountPointIsFilledFromWithin(t *testing.T) {
	for kind, flags := range map[string]uintptr{"tmpfs": 0, "bind": unix.MS_BIND} {
		t.Run(kind, func(t *testing.T) {
			dir := t.TempDir()
			if err := unix.Mount(t.TempDir(), dir, kind, flags, ""); err != nil {
				t.Skip("cannot mount:", err)
			}
			t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
			_ = os.Mkdir(filepath.Join(dir, "lost+found"), 0o700)
			old := saveChain(t, dir, 3)
			saveChain(t, dir, 9)
			if got := entries(t, dir); old.Verify(t.Context(), nil) != nil || !slices.Equal(got, []string{"lost+found", "manifest.json", "part-0", "shared"}) {
				t.Errorf("the old mapping changed, or the folder has %v", got)
			}
		})
	}
}

func TestASwapThatWasKilledIsFinished(t *testing.T) {
	moves := [][2]string{
		{"manifest.json", ".partial/leaving/manifest.json"}, {"part-0", ".partial/leaving/part-0"}, {"shared", ".partial/leaving/shared"},
		{".partial/leaving", ".partial/old"},
		{".partial/ready/shared", "shared"}, {".partial/ready/part-0", "part-0"}, {".partial/ready/manifest.json", "manifest.json"},
	}
	for done := range len(moves) + 1 {
		dir := t.TempDir()
		saveChain(t, dir, 3)
		saveChain(t, dir+"/.partial/ready", 9)
		_ = os.Mkdir(dir+"/.partial/leaving", 0o777)
		for _, move := range moves[:done] {
			if err := os.Rename(filepath.Join(dir, move[0]), filepath.Join(dir, move[1])); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := build.Create(t.Context(), dir, build.Options{}); !errors.Is(err, build.ErrExists) {
			t.Errorf("after %d moves: %v", done, err)
		}
		openChain(t, dir, 9)
	}
}

func TestOnANetworkAReplacedDataSetOutlivesItsReaders(t *testing.T) {
	defer func(old func(string) bool) { machine.OnNetwork = old }(machine.OnNetwork)
	machine.OnNetwork = func(string) bool { return true }
	parent := t.TempDir()
	dir, replaced := filepath.Join(parent, "set"), filepath.Join(parent, ".set.replaced")
	kept := func(chains ...int) {
		t.Helper()
		found := entries(t, replaced)
		if len(found) != len(chains) {
			t.Fatalf("kept %v, want the chains %v", found, chains)
		}
		for i, name := range found {
			_ = openChain(t, filepath.Join(replaced, name), chains[i]).Close()
		}
	}
	reader := saveChain(t, dir, 1)
	for edges := 2; edges <= 4; edges++ {
		_ = saveChain(t, dir, edges).Close()
	}
	kept(1, 3) // the one in use, and the last
	_ = reader.Close()
	saveChain(t, dir, 5)
	kept(4)
}
