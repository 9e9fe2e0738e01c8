package harness

import (
	"testing"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/internal/dataset/partition"
)

// Generate writes a made-up data set, without starting a process, and returns its folder.
func Generate(t testing.TB, options generate.Options) string {
	t.Helper()
	dir := t.TempDir()
	in, err := generate.Input(options)
	if err == nil {
		_, err = build.Save(t.Context(), dir, in, build.Options{})
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// Open maps a data set, or some parts of it, until the test ends.
func Open(t testing.TB, dir string, parts ...int) *graph.Graph {
	t.Helper()
	g, err := graph.Open(dir, parts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = g.Close() })
	return g
}

// Partition cuts a graph by hash, so that most edges cross parts, and returns the new folder.
func Partition(t testing.TB, g *graph.Graph, parts int, options partition.WriteOptions) string {
	t.Helper()
	dir := t.TempDir()
	if err := partition.Write(t.Context(), dir, g, partition.Hash(g, parts, 0), options); err != nil {
		t.Fatal(err)
	}
	return dir
}
