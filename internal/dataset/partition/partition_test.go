package partition_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/internal/dataset/npy"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/internal/dataset/partition/multilevel"
	"example.com/hopfeed/test/harness"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// content lists all that a graph holds, in an order that does not depend on its parts.
func content(g *graph.Graph) (lines []string) {
	add := func(values ...any) { lines = append(lines, fmt.Sprint(values...)) }
	add(g.Fingerprint())
	for _, t := range g.NodeTypes {
		for row := range uint32(t.Count) {
			part, index := t.Locate(row)
			add(t, t.Quote(row))
			for _, c := range t.Columns {
				add(c, c.Part(part)[int(index)*c.RowBytes():][:c.RowBytes()])
				if whole, err := c.Whole(); err == nil {
					add(whole.Row(int(row)))
				}
			}
		}
		for _, s := range t.Splits {
			add(s, s.Rows)
		}
	}
	for _, t := range g.EdgeTypes {
		for _, direction := range []graph.Direction{graph.In, graph.Out} {
			owners, _ := t.Ends(direction)
			add(t, t.Reverse != nil, must(t.Degrees(direction)))
			for row := range uint32(owners.Count) {
				part, index := owners.Locate(row)
				l := t.Lists(direction, part)
				for i := int(l.Offsets[index]); i < int(l.Offsets[index+1]); i++ {
					add(row, l.Neighbors[i], l.EdgeIDs.Int(i))
					for _, c := range l.Columns {
						add(c.Name, c.Row(i))
					}
				}
			}
		}
		for _, c := range t.Columns {
			for id := range t.Count {
				part, index := c.LocateEdge(id)
				add(c, c.Part(part)[int(index)*c.RowBytes():][:c.RowBytes()])
			}
		}
		for _, s := range t.Splits {
			add(s, s.EdgeIDs, s.Src, s.Dst)
		}
	}
	return lines
}

func tiny() *graph.Graph {
	return must(graph.Build(graph.Data{Edges: []graph.EdgeData{{
		Src: blocks.IDs{Text: []string{"a", "b", "b"}}, Dst: blocks.IDs{Text: []string{"b", "b", "c"}},
		Columns: blocks.Columns{{Name: "wide", Tensor: blocks.TensorOf(slices.Repeat([]int64{1, 2, 3, 4, 5}, 6), 3, 10)}},
	}}}))
}

func typed(t *testing.T) *graph.Graph {
	return harness.Open(t, harness.Generate(t, generate.Options{Nodes: 60, Degree: 4, Features: 2, Types: true, Weights: true, Links: true}))
}

func TestPartsHoldTheSameGraph(t *testing.T) {
	for name, c := range map[string]struct {
		whole *graph.Graph
		parts []int
	}{"typed": {typed(t), []int{3, 2, 1}}, "more parts than nodes": {tiny(), []int{5, 66, 1}}} {
		want, g := content(c.whole), c.whole
		for i, parts := range c.parts { // each is cut from the one before
			previous := g.Assignment()
			g = harness.Open(t, harness.Partition(t, g, parts, partition.WriteOptions{ReplicateTopology: i == 1}))
			if err := g.Verify(t.Context(), nil); err != nil {
				t.Fatal(err)
			}
			if !slices.Equal(content(g), want) || g.Parts() != parts || g.Assignment() == previous {
				t.Errorf("%s in %d parts: the content changed, or the assignment did not", name, parts)
			}
		}
		if g.Assignment() != c.whole.Assignment() {
			t.Errorf("%s: joined again, the assignment differs from the import's", name)
		}
	}
}

func TestAPartNeedsNoOther(t *testing.T) {
	whole := typed(t)
	for _, replicated := range []bool{false, true} {
		dir := harness.Partition(t, whole, 2, partition.WriteOptions{ReplicateTopology: replicated})
		if err := os.RemoveAll(filepath.Join(dir, "part-0")); err != nil {
			t.Fatal(err)
		}
		g := harness.Open(t, dir, 1)
		if err := g.Verify(t.Context(), nil); err != nil || g.HoldsLists(0) != replicated {
			t.Errorf("replicated %v: holds the other lists %v, error %v", replicated, g.HoldsLists(0), err)
		}
		if err := partition.Write(t.Context(), t.TempDir(), g, partition.Hash(g, 2, 0), partition.WriteOptions{}); err == nil {
			t.Error("a graph with a part missing was written")
		}
	}
}

func TestInterruptedWriteLeavesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	g, parent := tiny(), t.TempDir()
	err := partition.Write(ctx, filepath.Join(parent, "out"), g, partition.Hash(g, 2, 0), partition.WriteOptions{})
	if left := must(os.ReadDir(parent)); err == nil || len(left) > 0 {
		t.Errorf("error %v, left %v", err, left)
	}
}

func TestMultilevelFindsCommunities(t *testing.T) {
	for _, options := range []generate.Options{{}, {Directed: true}, {Types: true}} {
		options.Nodes, options.Degree, options.Classes, options.Train = 300, 8, 4, 0.4
		g := harness.Open(t, harness.Generate(t, options))
		seeds := must(g.Splits("train"))
		a := must(partition.Multilevel(t.Context(), g, partition.Options{Options: multilevel.Options{Parts: 2}, Seeds: seeds}))
		s, hashed := partition.Summarize(g, a, seeds), partition.Summarize(g, partition.Hash(g, 2, 0), seeds)
		if s.Cut > 0.12 || hashed.Cut < 0.4 || hashed.Parts[0].Nodes != 150 {
			t.Errorf("%+v: multilevel gives %+v and hash %+v", options, s, hashed)
		}
		p, q := s.Parts[0], s.Parts[1]
		for _, pair := range [][2]int64{{p.Nodes, q.Nodes}, {p.Edges, q.Edges}, {p.Seeds, q.Seeds}} {
			if pair[0] == 0 || 200*max(pair[0], pair[1]) > 105*(pair[0]+pair[1]) {
				t.Errorf("%+v: the parts are %+v", options, s.Parts)
			}
		}
	}
}

func TestSummary(t *testing.T) {
	var out bytes.Buffer
	err := partition.Summarize(tiny(), partition.Assignment{Parts: 2, Owners: []uint16{0, 1, 1}}, nil).Print(&out)
	want := "33.33% of edges are cut (1 of 3) part nodes edges seeds 0 1 0 0 1 2 3 0 largest/mean 1.33 2.00 0.00"
	if got := strings.Join(strings.Fields(out.String()), " "); err != nil || got != want {
		t.Errorf("got %q, error %v", got, err)
	}
}

func TestAssignmentFiles(t *testing.T) {
	g := typed(t) // 45 users, 15 items
	t.Chdir(t.TempDir())
	a := partition.Hash(g, 3, 1)
	for name, err := range map[string]error{
		"all":   a.Save("all.npy"),
		"users": partition.Assignment{Owners: a.Owners[:45]}.Save("users.npy"),
		"items": partition.Assignment{Owners: a.Owners[45:]}.Save("items.npy"),
		"minus": npy.Write("minus.npy", blocks.TensorOf(slices.Repeat([]int8{0, 0, -1}, 20))),
		"one":   npy.Write("one.npy", blocks.TensorOf(slices.Repeat([]int8{1, 2}, 30))),
		"text":  os.WriteFile("graph.part.3", []byte(strings.Repeat("1\n", 60)), 0o600),
		"named": a.Save("parts=3.npy"),
		"half":  npy.Write("half.npy", blocks.TensorOf(slices.Repeat([]float32{0, 0.5}, 30))),
	} {
		if err != nil {
			t.Fatal(name, err)
		}
	}
	for _, files := range [][]string{{"all.npy"}, {"parts=3.npy"}, {"item=items.npy", "user=users.npy"}} {
		if got, err := partition.Load(g, files, 0); err != nil || got.Parts != 3 || !slices.Equal(got.Owners, a.Owners) {
			t.Errorf("%v: got %v, error %v", files, got, err)
		}
	}
	for files, want := range map[string]string{
		"users.npy":              "users.npy has the shape [45], but needs one part for each of 60 nodes",
		"user=users.npy":         `node type "item"`,
		"shop=users.npy":         `unknown node type "shop"`,
		"all.npy item=items.npy": "an earlier file",
		"minus.npy":              "minus.npy gives row 2 the part -1",
		"half.npy":               "row 1 the part 0.5",
		"graph.part.3":           "numpy.loadtxt",
		"absent.npy":             "absent.npy",
	} {
		if _, err := partition.Load(g, strings.Fields(files), 3); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want %q", files, err, want)
		}
	}
	if _, err := partition.Load(g, []string{"all.npy"}, 2); err == nil || !strings.Contains(err.Error(), "the parts are 0 to 1") {
		t.Errorf("a part beyond --parts: %v", err)
	}
	if _, err := partition.Load(g, []string{"one.npy"}, 0); err == nil || !strings.Contains(err.Error(), "parts count from 0") {
		t.Errorf("parts numbered from 1: %v", err)
	}
}
