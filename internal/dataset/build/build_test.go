package build_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/format"
)

func open(folder *build.Folder) (*graph.Graph, error) {
	return graph.OpenAt(format.Location{
		Manifest: folder.Contents(format.ManifestName), Parts: map[int]string{0: ""},
		Fetch: func(path string, _ int64, _ string) ([]byte, error) { return folder.Contents(path), nil },
	})
}

// Tiny memory bounds force many buckets, and hubs that span several windows.
func TestListsAndCountsEqualPlainTwin(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := rapid.SampledFrom([]uint32{1, 3, 40, 40, 40, 40, 40, 40, 70000}).Draw(t, "nodes")
		row := rapid.OneOf(rapid.Just(nodes/2), rapid.Uint32Range(0, nodes-1))
		count := rapid.IntRange(0, 150).Draw(t, "edges")
		src, dst := rapid.SliceOfN(row, count, count).Draw(t, "src"), rapid.SliceOfN(row, count, count).Draw(t, "dst")
		undirected := rapid.Bool().Draw(t, "undirected")
		tags := make([]int16, 3*count)
		for i := range tags {
			tags[i] = int16(i / 3)
		}
		in := &build.Input{Nodes: []build.Nodes{{Count: int64(nodes)}}, Edges: []build.Edges{{
			Count: int64(count), Ends: build.EndsOf(src, dst), Undirected: undirected,
			Columns: []build.Column{build.ColumnOf("tag", blocks.TensorOf(tags, count, 3))},
		}}}
		folder := build.InMemory(build.Options{Memory: rapid.SampledFrom([]int64{1, 9000, 0}).Draw(t, "memory"), Workers: 3})
		result, err := build.Write(context.Background(), folder, in)
		if err != nil {
			t.Fatal(err)
		}
		g, err := open(folder)
		if err != nil {
			t.Fatal(err)
		}

		want := [2]map[uint32][][3]int64{{}, {}}
		var stats build.EdgeStats
		pairs, linked := map[[2]uint32]bool{}, map[uint32]bool{}
		for id, u := range src {
			v := dst[id]
			add := func(u, v uint32) {
				want[graph.In][v] = append(want[graph.In][v], [3]int64{int64(u), int64(id), int64(id)})
				want[graph.Out][u] = append(want[graph.Out][u], [3]int64{int64(v), int64(id), int64(id)})
				pairs[[2]uint32{u, v}], linked[u], linked[v] = true, true, true
			}
			if pairs[[2]uint32{u, v}] {
				stats.Repeats++
			}
			if add(u, v); u == v {
				stats.SelfLoops++
			} else if undirected {
				add(v, u)
			}
		}
		if result.Edges[0] != stats || result.Isolated[0] != int64(nodes)-int64(len(linked)) {
			t.Fatalf("counted %+v and %v isolated, want %+v and %d linked", result.Edges, result.Isolated, stats, len(linked))
		}
		for direction, lists := range want {
			a := g.EdgeTypes[0].Lists(graph.Direction(direction), 0)
			for node := range nodes {
				var got [][3]int64
				for i := int(a.Offsets[node]); i < int(a.Offsets[node+1]); i++ {
					got = append(got, [3]int64{int64(a.Neighbors[i]), a.EdgeIDs.Int(i), a.Columns[0].Int(3*i + 2)})
				}
				if !slices.Equal(got, lists[node]) {
					t.Fatalf("direction %d, node %d: got %v, want %v", direction, node, got, lists[node])
				}
			}
		}
	})
}

func chain(edges int) *build.Input {
	return &build.Input{Nodes: []build.Nodes{{Count: int64(edges) + 1}}, Edges: []build.Edges{{
		Count: int64(edges),
		Ends: func(first int64, src, dst []uint32) error {
			for i := range src {
				src[i], dst[i] = uint32(edges-int(first)-i), uint32(first)+uint32(i)
			}
			return nil
		},
	}}}
}

func entries(t *testing.T, dir string) (names []string) {
	t.Helper()
	found, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range found {
		names = append(names, entry.Name())
	}
	return names
}

func TestSpillingChangesNoByte(t *testing.T) {
	var files [][]format.File
	for _, memory := range []int64{2 << 20, 0} {
		dir := filepath.Join(t.TempDir(), "set")
		result, err := build.Save(t.Context(), dir, chain(600_000), build.Options{Memory: memory})
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, result.Manifest.Files())
		g, err := graph.Open(dir)
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(g.Verify(t.Context(), nil), g.Close()); err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(files[0], files[1]) {
		t.Errorf("spilled: %v\nin memory: %v", files[0], files[1])
	}
}

func TestFailureLeavesWhatWasThere(t *testing.T) {
	parent := t.TempDir()
	dir := filepath.Join(parent, "set")
	broken, cause := chain(10), errors.New("unreadable")
	broken.Edges[0].Ends = func(int64, []uint32, []uint32) error { return cause }
	if _, err := build.Save(t.Context(), dir, broken, build.Options{}); !errors.Is(err, cause) || entries(t, parent) != nil {
		t.Fatalf("got %v, and left %v", err, entries(t, parent))
	}
	first, err := build.Save(t.Context(), dir, chain(5), build.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := build.Save(t.Context(), dir, chain(6), build.Options{}); !errors.Is(err, build.ErrExists) {
		t.Errorf("without Replace: %v", err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := build.Save(cancelled, dir, chain(6), build.Options{Replace: true}); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
	g, err := graph.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer g.Close()
	if g.Fingerprint() != first.Manifest.Fingerprint || len(entries(t, parent)) != 1 {
		t.Errorf("the data set changed, or has company: %v", entries(t, parent))
	}
}

func TestReplacingKeepsMappingsAndUsersFiles(t *testing.T) {
	dir := t.TempDir()
	if _, err := build.Save(t.Context(), dir, chain(3), build.Options{}); err != nil {
		t.Fatal(err)
	}
	g, err := graph.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer g.Close()
	if _, err := build.Save(t.Context(), dir, chain(9), build.Options{Replace: true}); err != nil {
		t.Fatal(err)
	}
	if got := g.EdgeTypes[0].Lists(graph.In, 0).Neighbors; !slices.Equal(got, []uint32{3, 2, 1}) || g.Verify(t.Context(), nil) != nil {
		t.Errorf("the open graph now reads %v", got)
	}
	if err := os.WriteFile(filepath.Join(dir, "notes.txt"), nil, 0o666); err != nil {
		t.Fatal(err)
	}
	if _, err := build.Save(t.Context(), dir, chain(9), build.Options{Replace: true}); err == nil {
		t.Error("a folder with a user's file was replaced")
	}
}

func TestOneWriterAtATimeAndNoLeftovers(t *testing.T) {
	parent := t.TempDir()
	dir := filepath.Join(parent, "set")
	if err := os.MkdirAll(filepath.Join(parent, ".set.partial", "new", "left-by-a-killed-writer"), 0o777); err != nil {
		t.Fatal(err)
	}
	folder, err := build.Create(t.Context(), dir, build.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := build.Create(t.Context(), dir, build.Options{}); err == nil {
		t.Error("two writers share a destination")
	}
	if _, err := build.Write(t.Context(), folder, chain(3)); err != nil {
		t.Fatal(err)
	}
	folder.Close()
	if got := append(entries(t, parent), entries(t, dir)...); !slices.Equal(got, []string{"set", "manifest.json", "part-0", "shared"}) {
		t.Errorf("found %v", got)
	}
}
