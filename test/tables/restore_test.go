package tables

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/client"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/table"
	"example.com/hopfeed/test/harness"
)

// people is a graph of the given ids, each with the ring's first columns and a loop.
func people(ids blocks.IDs) graph.Data {
	feat := blocks.TensorOf(make([]float32, ids.Len()), ids.Len(), 1)
	return graph.Data{
		Nodes: []graph.NodeData{{IDs: ids, Columns: blocks.Columns{{Name: "feat", Tensor: feat}}}},
		Edges: []graph.EdgeData{{Src: ids, Dst: ids}},
	}
}

func text(ids ...string) blocks.IDs { return blocks.IDs{Text: ids} }

func TestATableFollowsTheNextImport(t *testing.T) {
	for name, c := range map[string]struct {
		today, tomorrow blocks.IDs // the first of today's is dropped, and the first of tomorrow's is new
		kept            int64
	}{
		"text":             {text("gone", "ann", "bob", "idle"), text("new", "idle", "bob", "ann"), 0},
		"integers":         {ints(1, 2, 3, 4), ints(5, 4, 3, 2), 1},
		"text to integers": {text("gone", "2", "3", "4"), ints(0, 4, 3, 2), 0},
	} {
		t.Run(name, func(t *testing.T) {
			path, mutable := filepath.Join(t.TempDir(), "t"), table.Options{Mutable: []string{"feat"}}
			old, next := open(t, save(t, people(c.today), 2), mutable), open(t, save(t, people(c.tomorrow), 3), mutable)
			old.create("t", embeddings("adam"))
			old.push("t", table.Gradient, c.today.Slice(0, 3), 1, 2, 3, 4, 5, 6)
			check(t, old.Checkpoint(old.ctx, "t", path))
			if got := must(next.RestoreAndCount(next.ctx, "t", path))(t); got != (table.Restored{Rows: 2 + c.kept, Dropped: 1, Kept: c.kept}) {
				t.Errorf("got %+v", got)
			}
			old.push("t", table.Gradient, c.today.Slice(1, 2), -9, 9) // the result depends on the optimizer's state
			next.push("t", table.Gradient, c.tomorrow.Slice(3, 4), -9, 9)
			for i := 1; i < 4; i++ {
				next.expect(next.pull("t", c.tomorrow.Slice(4-i, 5-i)), old.pull("t", c.today.Slice(i, i+1))...)
			}
			next.create("fresh", embeddings("adam"))
			next.expect(next.pull("t", c.tomorrow.Slice(0, 1)), next.pull("fresh", c.tomorrow.Slice(0, 1))...)

			old.push("feat", table.Assign, c.today.Slice(0, 3), 1, 2, 3)
			next.push("feat", table.Assign, c.tomorrow.Slice(1, 2), 8)
			check(t, old.Checkpoint(old.ctx, "feat", path))
			if got := must(next.RestoreAndCount(next.ctx, "feat", path))(t); got != (table.Restored{Rows: 2, Dropped: 1}) {
				t.Errorf("for the column, got %+v", got)
			}
			next.expect(next.pull("feat", c.tomorrow), 0, 0, 3, 2)
		})
	}
}

func TestAColumnOfClassesIsRestoredOnlyOntoTheSameNumbers(t *testing.T) {
	imported := func(nodes string, flags ...string) (string, user) {
		dir := t.TempDir()
		set, file := filepath.Join(dir, "set"), filepath.Join(dir, "nodes.csv")
		check(t, os.WriteFile(file, []byte("id,friend,pet\n"+nodes), 0o600))
		harness.Hopfeed(t, append([]string{"import", set, "--nodes", file, "--edges", file, "--src", "id", "--dst", "friend"}, flags...)...)
		return set, open(t, set, table.Options{Mutable: []string{"pet"}})
	}
	path := filepath.Join(t.TempDir(), "pet")
	today, old := imported("0,1,cat\n1,0,dog\n")
	check(t, old.Checkpoint(old.ctx, "pet", path))
	const tomorrow = "2,0,ant\n0,1,cat\n1,0,dog\n"
	_, shifted := imported(tomorrow)
	if _, err := shifted.RestoreAndCount(shifted.ctx, "pet", path); err == nil || !strings.Contains(err.Error(), "--like") {
		t.Errorf("onto other numbers, got %v", err)
	}
	_, alike := imported(tomorrow, "--like", today)
	must(alike.RestoreAndCount(alike.ctx, "pet", path))(t)
}

// cutOffAfter returns the URL of a proxy that passes on that many calls about tables, and then
// none, as if its client had been killed.
func cutOffAfter(t *testing.T, calls int64, target string) string {
	proxy, seen := httputil.NewSingleHostReverseProxy(must(url.Parse(target))(t)), new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/peer/table" && seen.Add(1) > calls {
			http.Error(w, "cut off", http.StatusBadRequest)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestARestoreThatIsCutOffLeavesAllOrNothing(t *testing.T) {
	dir, path := save(t, ring(), 2), filepath.Join(t.TempDir(), "t")
	cluster := harness.Serve(t, dir, harness.Options{State: true})
	u := connect(t, cluster.URL(), client.Options{})
	u.create("saved", floats())
	want := slices.Repeat([]float32{7}, numNodes)
	u.push("saved", table.Assign, allNodes(), want...)
	check(t, os.WriteFile(path+".123.partial", nil, 0o600))
	check(t, u.Checkpoint(u.ctx, "saved", path))
	if left, _ := filepath.Glob(path + ".*"); left != nil {
		t.Errorf("a checkpoint has left %s", left)
	}
	for requests, done := int64(1), false; !done; requests++ {
		for _, then := range []string{"restore", "create"} {
			name := fmt.Sprint(then, requests)
			err := connect(t, cutOffAfter(t, requests, cluster.URL()), client.Options{}).Restore(u.ctx, name, path)
			if done = err == nil; done {
				u.expect(u.pull(name, allNodes()), want...)
				continue
			}
			_, err = u.Table(u.ctx, name)
			if refused(t, err, "unknown table"); then == "restore" {
				check(t, u.Restore(u.ctx, name, path))
				u.expect(u.pull(name, allNodes()), want...)
			} else {
				u.create(name, floats())
				u.expect(u.pull(name, allNodes()), make([]float32, numNodes)...)
			}
		}
		if done && requests < 7 {
			t.Errorf("the restore was not cut off after %d requests", requests)
		}
	}
}

func TestTablesNeedNoDescriptors(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no ulimit")
	}
	cluster := harness.NewCluster(t, save(t, ring(), 1), harness.Options{State: true, Args: []string{"--max-tables=150", "--no-sync"}})
	server := cluster.Servers[0]
	server.Command = append([]string{"sh", "-c", `ulimit -n 100 && exec "$@"`, "sh"}, server.Command...)
	cluster.Start()
	u := connect(t, cluster.URL(), client.Options{})
	for i := range 150 {
		u.create(fmt.Sprint("t", i), floats())
		u.push(fmt.Sprint("t", i), table.Assign, ints(0), float32(i))
	}
	_, err := u.CreateTable(u.ctx, "more", floats())
	refused(t, err, "--max-tables")
	server.Kill()
	server.Command = append(server.Command, "--mutable=feat")
	cluster.Start()
	u.expect(u.pull("t149", ints(0)), 149)
}
