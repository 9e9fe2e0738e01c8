// Package tables tests tables as users meet them: through sources in process and on real
// servers, over plain HTTP, and from the command line.
package tables

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/client"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
	"example.com/hopfeed/test/harness"
)

const numNodes = 24

// node returns the id of the ring's i-th node, whose feat is {i, -i} and whose fixed is {i}.
func node(i int) int64 { return int64(i)*1000 - 5000 }

func ints(ids ...int64) blocks.IDs { return blocks.IDs{Ints: ids} }

func allNodes() (ids blocks.IDs) {
	for i := range numNodes {
		ids.Ints = append(ids.Ints, node(i))
	}
	return ids
}

func nodeColumns() blocks.Columns {
	var feat, fixed []float32
	for i := range numNodes {
		feat, fixed = append(feat, float32(i), -float32(i)), append(fixed, float32(i))
	}
	return blocks.Columns{{Name: "feat", Tensor: blocks.TensorOf(feat, numNodes, 2)}, {Name: "fixed", Tensor: blocks.TensorOf(fixed, numNodes, 1)}}
}

// ring has an edge to each node from the next.
func ring() graph.Data {
	ids := allNodes()
	return graph.Data{
		Nodes: []graph.NodeData{{IDs: ids, Columns: nodeColumns()}},
		Edges: []graph.EdgeData{{Src: ints(append(slices.Clone(ids.Ints[1:]), node(0))...), Dst: ids}},
	}
}

// shop has users u0, u1 and so on, each of whom buys one item. Both types have the ring's columns.
func shop() graph.Data {
	var users blocks.IDs
	for i := range numNodes {
		users.Text = append(users.Text, fmt.Sprint("u", i))
	}
	return graph.Data{
		Nodes: []graph.NodeData{{Type: "user", IDs: users, Columns: nodeColumns()}, {Type: "item", IDs: allNodes(), Columns: nodeColumns()}},
		Edges: []graph.EdgeData{{Type: "user:buys:item", Src: users, Dst: allNodes()}},
	}
}

// must returns a function that ends the test on err, and otherwise returns value.
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t testing.TB, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got error %v, want one that says %q", err, word)
		}
	}
}

func save(t testing.TB, data graph.Data, parts int) string {
	g := must(graph.Build(data))(t)
	defer g.Close()
	return harness.Partition(t, g, parts, partition.WriteOptions{})
}

// user is a source with shorthands that must succeed.
type user struct {
	*source.Source
	t   testing.TB
	ctx context.Context
}

func using(t testing.TB, src *source.Source) user {
	t.Cleanup(func() { _ = src.Close() })
	return user{src, t, t.Context()}
}

func open(t testing.TB, dir string, options table.Options) user {
	return using(t, must(source.Open(dir, source.Options{Tables: options}))(t))
}

func connect(t testing.TB, url string, options client.Options) user {
	return using(t, must(client.Connect(t.Context(), url, options))(t))
}

func (u user) create(name string, spec table.Spec) {
	u.t.Helper()
	must(u.CreateTable(u.ctx, name, spec))(u.t)
}

func change(name string, op table.Op, ids blocks.IDs, values ...float32) table.Push {
	push := table.Push{Table: name, Op: op, IDs: ids}
	if len(values) > 0 {
		push.Rows = blocks.TensorOf(values)
	}
	return push
}

func (u user) push(name string, op table.Op, ids blocks.IDs, values ...float32) {
	u.t.Helper()
	must(u.Push(u.ctx, change(name, op, ids, values...)))(u.t)
}

func (u user) pull(name string, ids blocks.IDs, overlay ...string) []float32 {
	u.t.Helper()
	return must(u.Pull(u.ctx, table.Pull{Table: name, IDs: ids, Overlay: overlay}))(u.t).Float32s()
}

func (u user) expect(got []float32, want ...float32) {
	u.t.Helper()
	if !slices.Equal(got, want) {
		u.t.Errorf("got rows %v, want %v", got, want)
	}
}

func floats(shape ...int) table.Spec { return table.Spec{DType: blocks.Float32, Shape: shape} }

func embeddings(optimizer string) table.Spec {
	spec := floats(2)
	spec.Init, spec.Optimizer = &table.Init{Name: "normal", Seed: 5}, &table.Optimizer{Name: optimizer, LR: 0.1}
	return spec
}

func parameters(workers, backup int) table.Spec {
	spec := floats()
	spec.Rows, spec.Optimizer, spec.Sync = 1, &table.Optimizer{Name: "sgd", LR: 1}, &table.Sync{Workers: workers, Backup: backup}
	return spec
}

func vote(name string, worker int, step int64, value float32) table.Push {
	push := change(name, table.Gradient, ints(0), value)
	push.Worker, push.Step = worker, step
	return push
}

// everywhere runs each test on every kind of source, with feat mutable.
func everywhere(t *testing.T, data graph.Data, tests map[string]func(*testing.T, user)) {
	t.Setenv("HOPFEED_SHM_DIR", t.TempDir())
	one, three := save(t, data, 1), save(t, data, 3)
	mutable := table.Options{Mutable: []string{"feat"}}
	cluster := harness.Serve(t, three, harness.Options{Parts: 3, Args: []string{"--mutable", "feat"}})
	remote := func(options client.Options) func(*testing.T) user {
		return func(t *testing.T) user {
			u := connect(t, cluster.URL(), options)
			for _, info := range must(u.Tables(u.ctx))(t) { // what earlier tests left
				if info.Kind == table.Column {
					u.push(info.Name, table.Delete, must(u.WrittenIDs(u.ctx, info.Name))(t))
				} else {
					check(t, u.DropTable(u.ctx, info.Name))
				}
			}
			return u
		}
	}
	for kind, start := range map[string]func(*testing.T) user{
		"one part":       func(t *testing.T) user { return open(t, one, mutable) },
		"three parts":    func(t *testing.T) user { return open(t, three, mutable) },
		"servers":        remote(client.Options{NoMap: true}),
		"mapped servers": remote(client.Options{SampleHere: true}),
	} {
		for name, test := range tests {
			t.Run(kind+"/"+name, func(t *testing.T) { test(t, start(t)) })
		}
	}
}
