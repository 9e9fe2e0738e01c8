//go:build unix

package live_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/export"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/internal/dataset/live"
	"example.com/hopfeed/internal/net/peer"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
	"example.com/hopfeed/test/harness"
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

type fixture struct {
	testing.TB
	*live.Store
	dir     string
	options live.Options
	owner   peer.Owner
}

func open(t testing.TB, dir string, options live.Options, sourceOptions source.Options) *fixture {
	options.Dir = t.TempDir()
	f := &fixture{TB: t, Store: must(live.Open(dir, nil, options))(t), dir: dir, options: options}
	src, owner, err := source.NewInCluster(harness.Open(t, dir), sourceOptions, peer.Role{})
	f.owner = must(owner, err)(t)
	t.Cleanup(func() { _, _ = src.Close(), f.Close() })
	return f
}

func (f *fixture) reopen() {
	must(0, f.Close())(f)
	f.Store = must(live.Open(f.dir, nil, f.options))(f)
}

func (f *fixture) try(u graph.Update) (graph.Receipt, error) {
	receipt, err := f.Apply(&u, live.Stamp{Time: time.Now()}, nil)
	f.Publish(receipt.Version)
	return receipt, err
}

func (f *fixture) apply(u graph.Update) graph.Receipt {
	f.Helper()
	return must(f.try(u))(f)
}

func (f *fixture) compact() { must(0, f.Compact(f.Context()))(f) }

func (f *fixture) read(version int64, use func(*source.Source)) {
	snapshot := must(f.Acquire(version))(f)
	defer snapshot.Release()
	src, _ := source.ViewOf(f.owner, snapshot.Graph)
	use(src)
}

type texts []string

func (t texts) Append(dst []byte, entry int64) ([]byte, error) { return append(dst, t[entry]...), nil }

// people has a column of each kind, and the edges ann→bob and bob→eve.
func people(t testing.TB) string {
	ids := build.NewIDs(true)
	for _, id := range []string{"ann", "bob", "eve@secret"} {
		ids.AddText([]byte(id))
	}
	column := func(name string, values blocks.Tensor, adjust func(*build.Column)) build.Column {
		c := build.ColumnOf(name, values)
		adjust(&c)
		return c
	}
	dir := t.TempDir()
	must(build.Save(t.Context(), dir, &build.Input{
		Encode: map[string]string{"feat": "int8"},
		Nodes: []build.Nodes{{Count: 3, IDs: ids, Splits: []build.NodeSplit{{Name: "train", Rows: []uint32{2, 0}}}, Columns: []build.Column{
			build.ColumnOf("age", blocks.TensorOf([]int8{30, 40, 50})),
			build.ColumnOf("feat", blocks.TensorOf([]float32{0.1, -1, 0.37, 0.5, 0.9, 1}, 3, 2)),
			column("city", blocks.TensorOf([]int64{0, 1, 0}), func(c *build.Column) { c.Classes = []string{"Oslo", "Rome"} }),
			column("time", blocks.TensorOf([]int64{1, 2, 3}), func(c *build.Column) { c.Kind = format.Dates }),
			column("tags", blocks.TensorOf([]float64{1, 2, 3, 4, 5, 6}, 3, 2), func(c *build.Column) { c.Kind = format.Padded }),
			column("note", blocks.TensorOf([]int64{0, -1, 1}), func(c *build.Column) { c.Texts = texts{"hello", "secret note"} }),
		}}},
		Edges: []build.Edges{{Count: 2, Ends: build.EndsOf([]uint32{0, 1}, []uint32{1, 2}), Splits: []build.EdgeSplit{{Name: "held", IDs: []int64{1, 0}}},
			Columns: []build.Column{build.ColumnOf("w", blocks.TensorOf([]float64{1, rawslice.Cast[float64]([]byte("secret:0"))[0]}))}}},
	}, build.Options{}))(t)
	return dir
}

func words(ids ...string) blocks.IDs { return blocks.IDs{Text: ids} }

// person is a valid update, with some of its values replaced. A nil one is left out.
func person(id string, changed map[string]any) graph.Update {
	values := map[string]any{
		"age": []float64{7}, "feat": []float64{0.37, 0.5}, "city": []string{"Lima"}, "time": []string{"1970-01-02"}, "tags": []float64{9}, "note": []string{"hi"},
	}
	nodes := graph.NodeUpdate{IDs: words(id), NewRows: graph.NewRows{Text: map[string][]string{}}}
	for name, value := range changed {
		values[name] = value
	}
	for name, value := range values {
		switch value := value.(type) {
		case []string:
			nodes.Text[name] = value
		case []float64:
			nodes.Columns = append(nodes.Columns, blocks.Column{Name: name, Tensor: blocks.TensorOf(value, 1, len(value))})
		}
	}
	return graph.Update{Nodes: []graph.NodeUpdate{nodes}}
}

func edge(src, dst string, weight float64) graph.Update {
	return graph.Update{Edges: []graph.EdgeUpdate{{
		Src: words(src), Dst: words(dst), NewRows: graph.NewRows{Columns: blocks.Columns{{Name: "w", Tensor: blocks.TensorOf([]float64{weight})}}},
	}}}
}

func describe(t testing.TB, src *source.Source, id string) string {
	var all []string
	for _, c := range src.Graph().NodeTypes[0].Columns {
		rows := must(src.Pull(t.Context(), table.Pull{Table: c.Name, IDs: words(id)}))(t)
		if all = append(all, fmt.Sprintf("%.2g", rows.Float32s())); c.Kind == graph.Text {
			all = append(all, must(c.Text(int64(must(c.Nodes.AppendRows(nil, words(id)))(t)[0])))(t))
		}
	}
	return strings.Join(all, " ")
}

func TestValuesTakeTheFormOfTheirColumns(t *testing.T) {
	f := open(t, people(t), live.Options{Keep: time.Hour}, source.Options{})
	f.apply(person("dan", nil))
	f.apply(person("gap", map[string]any{"city": []string{""}, "time": []float64{math.NaN()}, "note": []string{""}}))
	created := edge("dan", "new", 1)
	created.CreateNodes = true
	f.apply(created)
	again := person("dan", map[string]any{"city": []string{"Bonn"}})
	again.KeepExisting = true
	f.apply(again)
	for range 2 {
		f.read(live.Latest, func(src *source.Source) {
			for id, want := range map[string]string{
				"bob": "[40] [0.37 0.5] [1] [2] [3 4] [-1] ", "dan": "[7] [0.37 0.5] [2] [8.6e+04] [9 NaN] [2] hi",
				"gap": "[7] [0.37 0.5] [-1] [9.2e+18] [9 NaN] [-1] ", "new": "[0] [NaN 0] [-1] [9.2e+18] [NaN NaN] [-1] ",
			} {
				if got := describe(t, src, id); got != want {
					t.Errorf("%s has %s, want %s", id, got, want)
				}
			}
			nodes := src.Graph().NodeTypes[0]
			if stored := nodes.Column("feat").Part(0); !bytes.Equal(stored[2:4], stored[6:8]) {
				t.Errorf("the same values have the codes %v at import and %v in an update", stored[2:4], stored[6:8])
			}
			if got := nodes.Column("city").Classes; !slices.Equal(got, []string{"Oslo", "Rome", "Lima"}) {
				t.Errorf("the classes are %q", got)
			}
		})
		f.read(0, func(src *source.Source) {
			if got := src.Graph().NodeTypes[0].Column("city").Classes; len(got) != 2 {
				t.Errorf("the import has the classes %q", got)
			}
		})
		f.compact()
		f.reopen()
	}
}

func TestARefusedUpdateChangesNothing(t *testing.T) {
	f := open(t, people(t), live.Options{Keep: time.Hour}, source.Options{})
	f.apply(graph.Update{Nodes: []graph.NodeUpdate{{Remove: words("eve@secret")}}})
	halfGood := person("dan", nil)
	halfGood.Edges = edge("dan", "nobody", 1).Edges
	removeAndLink := edge("ann", "bob", 1)
	removeAndLink.Nodes = []graph.NodeUpdate{{Remove: words("bob")}}
	for want, u := range map[string]graph.Update{
		`node "ann" exists already`:           person("ann", nil),
		`"eve@secret" has been removed, and`:  person("eve@secret", nil),
		`column "age" is missing`:             person("dan", map[string]any{"age": nil}),
		`unknown column "Age"`:                person("dan", map[string]any{"Age": []float64{1}}),
		`int8 cannot hold 300`:                person("dan", map[string]any{"age": []float64{300}}),
		`int8 cannot hold 1.5`:                person("dan", map[string]any{"age": []float64{1.5}}),
		`int8 has no value for a gap`:         person("dan", map[string]any{"age": []float64{math.NaN()}}),
		`"old" is text`:                       person("dan", map[string]any{"age": []string{"old"}}),
		`shape [2], but was given 1`:          person("dan", map[string]any{"feat": []float64{0.5}}),
		`holds 5 at place 1, outside`:         person("dan", map[string]any{"feat": []float64{0.5, 5}}),
		`2 is none of the 2 classes`:          person("dan", map[string]any{"city": []float64{2}}),
		`"soon" is not a date`:                person("dan", map[string]any{"time": []string{"soon"}}),
		`an id is UTF-8 and not empty`:        person("", nil),
		`pair 0: unknown node "nobody"`:       halfGood,
		`pair 0: node "bob" has been removed`: removeAndLink,
		`remove_edges: unknown edge id 2`:     {Edges: []graph.EdgeUpdate{{Remove: []int64{0, 2}}}},
		`edge 1 has been removed already`:     {Edges: []graph.EdgeUpdate{{Remove: []int64{1}}}},
		`no edge leads from "bob" to "ann"`:   {Edges: []graph.EdgeUpdate{{RemoveSrc: words("bob"), RemoveDst: words("ann")}}},
		`remove_nodes: unknown node "nobody"`: {Nodes: []graph.NodeUpdate{{Remove: words("ann", "nobody")}}},
		`up to 4194304 nodes and edges`:       {Edges: []graph.EdgeUpdate{{Remove: make([]int64, live.MaxUpdateRows+1)}}},
		`seq needs a client`:                  {Seq: 1},
	} {
		if _, err := f.try(u); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that says %s", err, want)
		}
	}
	if _, err := f.Apply(new(person("dan", nil)), live.Stamp{}, func() error { return os.ErrClosed }); err == nil {
		t.Error("an update that could not be logged was applied")
	}
	good := person("dan", map[string]any{"city": []string{"Bonn"}})
	good.Edges = edge("dan", "ann", 1).Edges
	if got := f.apply(good); got.Version != 2 || got.FirstEdgeIDs[""] != 2 {
		t.Errorf("the next update has become %+v", got)
	}
	f.read(2, func(src *source.Source) {
		if got := describe(t, src, "dan"); !strings.Contains(got, " [2] [8.6") || src.Graph().NodeTypes[0].Count != 4 {
			t.Errorf("dan has %s", got)
		}
	})
}

func TestAnUpdateIsAppliedOnceAcrossCompactions(t *testing.T) {
	f := open(t, people(t), live.Options{}, source.Options{})
	numbered := func(seq int64, weight float64) graph.Update {
		u := edge("ann", "bob", weight)
		u.Client, u.Seq = "me", seq
		return u
	}
	f.apply(numbered(2, 1))
	f.apply(numbered(3, 1))
	f.compact()
	f.reopen()
	if got := f.apply(numbered(2, 1)); got.Version != 1 || got.FirstEdgeIDs[""] != 2 || f.Stats().Version != 2 {
		t.Errorf("a repeat has become %+v", got)
	}
	for _, u := range []graph.Update{numbered(1, 1), numbered(3, 2)} {
		if _, err := f.try(u); fault.CodeOf(err) != fault.Conflict {
			t.Errorf("seq %d gives %v", u.Seq, err)
		}
	}
}

func filesWith(t *testing.T, dir, text string) (paths []string) {
	must(0, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && bytes.Contains(must(os.ReadFile(path))(t), []byte(text)) {
			paths = append(paths, path)
		}
		return err
	}))(t)
	return paths
}

func TestARemovedNodeIsErasedOnceItsLastVersionHasExpired(t *testing.T) {
	f := open(t, people(t), live.Options{Keep: time.Hour}, source.Options{})
	f.apply(edge("ann", "bob", 2))
	f.apply(graph.Update{Nodes: []graph.NodeUpdate{{Remove: words("eve@secret")}}})
	f.compact()
	f.read(1, func(src *source.Source) {
		if got := describe(t, src, "eve@secret"); !strings.HasSuffix(got, "secret note") || f.Due() {
			t.Errorf("a kept version has %s", got)
		}
	})
	f.options.Keep = 0
	if f.reopen(); !f.Due() || len(filesWith(t, f.options.Dir, "secret")) < 4 {
		t.Fatal("nothing is due to be erased")
	}
	if f.compact(); filesWith(t, f.options.Dir, "secret") != nil || f.Due() {
		t.Errorf("these still have the node: %q", filesWith(t, f.options.Dir, "secret"))
	}
	if _, err := f.try(person("eve@secret", nil)); err == nil {
		t.Error("an erased id was used again")
	}
	folder := must(build.Create(t.Context(), filepath.Join(t.TempDir(), "snapshot"), build.Options{}))(t)
	defer folder.Close()
	must(0, f.Export(t.Context(), folder, live.Latest))(t)
	files := filepath.Join(t.TempDir(), "files")
	must(0, export.Write(t.Context(), harness.Open(t, folder.Dir), files, build.Options{}))(t)
	if weights := must(os.ReadFile(filepath.Join(files, "edges-w.npy")))(t); !bytes.HasSuffix(weights, append([]byte("\n"), rawslice.Bytes([]float64{1, 2})...)) ||
		filesWith(t, files, "removed:") != nil {
		t.Errorf("the export has the weights %q", weights)
	}
}

func TestAnUnfitWeightSpoilsOnlyTheVersionsThatHaveIt(t *testing.T) {
	f := open(t, people(t), live.Options{Keep: time.Hour}, source.Options{})
	f.apply(edge("ann", "bob", -1))
	request := &source.Request{Seeds: sampler.Seeds{Nodes: []sampler.NodeSeeds{{IDs: words("bob")}}}, Layers: []sampler.Layer{sampler.Fanout{K: 1, Weight: "w"}}}
	for range 2 {
		f.read(1, func(src *source.Source) {
			if err := src.Check(request); err == nil || !strings.Contains(err.Error(), "is -1 for edge 2") {
				t.Errorf("got %v", err)
			}
		})
		f.read(0, func(src *source.Source) { must(src.Sample(t.Context(), request))(t) })
		f.compact()
	}
}

func TestWritersWaitWhileCompactionIsBehind(t *testing.T) {
	f := open(t, people(t), live.Options{Memory: 4096}, source.Options{})
	var err error
	for i := 0; err == nil && i < 1000; i++ {
		_, err = f.try(edge("ann", "bob", 1))
	}
	ended, cancel := context.WithCancel(t.Context())
	if cancel(); fault.CodeOf(err) != fault.Overloaded || fault.BoundOf(f.Room(ended)).Setting != "--live-memory" || !f.Due() {
		t.Fatalf("got %v", err)
	}
	waited := make(chan error)
	go func() { waited <- f.Room(t.Context()) }()
	f.compact()
	must(0, <-waited)(t)
	f.apply(edge("ann", "bob", 1))
}

// The graph is large enough for its files to be mapped again, and its features come from disk.
func TestReadersSeeOneContentOfEachVersionWhileItChanges(t *testing.T) {
	dir := harness.Generate(t, generate.Options{Nodes: 20_000, Weights: true, Times: true})
	f := open(t, dir, live.Options{Keep: time.Hour}, source.Options{FeatureMemory: 1 << 20})
	nodes, edges := harness.Open(t, dir).NodeTypes[0], harness.Open(t, dir).EdgeTypes[0]
	ones := func(columns []*graph.Column, rows int) (all graph.NewRows) {
		for _, c := range columns {
			all.Columns = append(all.Columns, blocks.Column{Name: c.Name, Tensor: blocks.TensorOf(slices.Repeat([]int64{1}, rows*c.Stored().Width()), rows, c.Stored().Width())})
		}
		return all
	}
	var seen sync.Map
	check := func(version int64) {
		f.read(version, func(src *source.Source) {
			request := &source.Request{
				Seeds: sampler.Nodes(0, 1), Layers: []sampler.Layer{sampler.Fanout{K: 40, Weight: "weight"}, sampler.Fixed(3)}, Features: []string{"feat"},
				Sampling: sampler.Options{Time: "time", EdgeIDs: true},
			}
			request.Seeds.Times = blocks.TensorOf([]int64{math.MaxInt32, math.MaxInt32})
			batch, err := src.Sample(t.Context(), request)
			if err != nil {
				t.Error(err)
				return
			}
			got := fmt.Sprint(batch.Blocks[0][0].EdgeIDs, batch.Blocks[1][0].EdgeIDs) + string(batch.Feature("feat").Data)
			if first, again := seen.LoadOrStore(src.Graph().Version(), got); again && first != got {
				t.Errorf("version %d has two contents", src.Graph().Version())
			}
		})
	}
	const updates = 150
	var others sync.WaitGroup
	for reader := range 3 {
		others.Go(func() {
			for step := int64(0); f.Stats().Version < updates; step++ {
				if reader == 0 && step%50 == 0 && f.Compact(t.Context()) != nil {
					t.Error("a compaction has failed")
				}
				check([]int64{live.Latest, step % (1 + f.Stats().Version)}[reader%2])
			}
		})
	}
	for i := range int64(updates) {
		id := int64(nodes.Count) + i
		u := graph.Update{
			Nodes: []graph.NodeUpdate{{IDs: blocks.IDs{Ints: []int64{id}}, NewRows: ones(nodes.Columns, 1)}},
			Edges: []graph.EdgeUpdate{{Src: blocks.IDs{Ints: slices.Repeat([]int64{id}, 9)}, Dst: blocks.IDs{Ints: make([]int64, 9)}, NewRows: ones(edges.Columns, 9)}},
		}
		if i%10 == 9 {
			u.Edges[0].Remove = []int64{edges.Count + i}
		}
		check(f.apply(u).Version)
	}
	others.Wait()
	f.compact()
	f.reopen()
	for version := range int64(updates) {
		check(version)
	}
}
