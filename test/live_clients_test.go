package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/client"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/internal/dataset/npy"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
	"example.com/hopfeed/test/harness"
)

func serveLive(t *testing.T, dir string, args ...string) string {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no --live")
	}
	return harness.Serve(t, dir, harness.Options{State: true, Args: append(args, "--live")}).URL()
}

func ints(ids ...int64) blocks.IDs { return blocks.IDs{Ints: ids} }

// filled gives n rows of each column the value 1.
func filled(columns []*graph.Column, n int) (rows graph.NewRows) {
	for _, c := range columns {
		ones := slices.Repeat([]int64{1}, n*c.RowBytes()/c.DType.Size())
		rows.Columns = append(rows.Columns, blocks.Column{Name: c.Name, Tensor: blocks.TensorOf(ones, append([]int{n}, c.Shape...)...)})
	}
	return rows
}

// grow adds a node with edges from and to the first 100, and removes a node of the split train.
func grow(t *testing.T, src *source.Source, id int64) graph.Receipt {
	t.Helper()
	g, err := src.Graph().At(t.Context(), nil)
	check(t, err)
	nodes, edges := g.NodeTypes[0], g.EdgeTypes[0]
	train, _ := g.Splits("train")
	gone := nodes.ID(train[0].Rows[0])
	added := graph.EdgeUpdate{}
	for other := range uint32(100) {
		if !nodes.Removed(other) && nodes.ID(other) != gone {
			added.Src.Ints, added.Dst.Ints = append(added.Src.Ints, id, nodes.ID(other)), append(added.Dst.Ints, nodes.ID(other), id)
		}
	}
	added.NewRows = filled(edges.Columns, added.Src.Len())
	receipt, err := src.Update(t.Context(), &graph.Update{
		Nodes: []graph.NodeUpdate{{IDs: ints(id), NewRows: filled(nodes.Columns, 1), Remove: ints(gone)}},
		Edges: []graph.EdgeUpdate{added},
	})
	check(t, err)
	if receipt.Version != g.Version()+1 || receipt.FirstEdgeIDs[""] != edges.Count {
		t.Fatalf("version %d, with %d edges, has become %+v", g.Version(), edges.Count, receipt)
	}
	return receipt
}

func TestALiveClientGivesTheBatchesOfASnapshot(t *testing.T) {
	t.Parallel()
	url := serveLive(t, harness.Partition(t, harness.Open(t, richGraph(t, generate.Options{})), 3, partition.WriteOptions{}))
	src, snapshot := connect(t, url, client.Options{}), filepath.Join(t.TempDir(), "v2")
	grow(t, src, 7000)
	version := grow(t, src, 600).Version
	harness.Hopfeed(t, "compact", url)
	grow(t, src, 9000)
	harness.Hopfeed(t, "snapshot", url, snapshot, "--version=2")
	harness.Hopfeed(t, "verify", snapshot)
	folder := open(t, snapshot)

	all := workloads(folder.Graph())
	for name, sampling := range map[string]sampler.Options{
		"ranked": {Choose: sampler.Chooser{Method: sampler.PPR}},
		"padded": {Pad: sampler.Padding{Seeds: sampler.Each(200), Nodes: sampler.Each(800, 900), Edges: sampler.Each(900, 2400)}, EdgeIDs: true},
	} {
		o := all["uniform"]
		o.Sampling = sampling
		all[name] = o
	}
	for name, o := range all {
		want := epochs(t, folder, o, 1)[0]
		o.Version = &version
		var from loader.Source = src
		if name == "custom" || name == "links" { // a source of the program's own
			from = struct{ loader.Source }{src}
		}
		if got := epochs(t, from, o, 1)[0]; !slices.Equal(got, want) {
			t.Errorf("%s: the epoch differs from the snapshot's", name)
		}
		request := &source.Request{
			Seeds: o.Seeds, Layers: o.Layers, Sampling: o.Sampling, Features: o.Features, Labels: o.Labels, EdgeFeatures: o.EdgeFeatures, Version: &version,
		}
		if got, want := sampled(t, src, request), sampled(t, folder, request); got.Version != 2 || digest(got) != digest(want) {
			t.Errorf("%s: the batch, of version %d, differs from the snapshot's", name, got.Version)
		}
	}

	walk := &sampler.Walk{Starts: ints(7000, 600), Length: 5, Repeats: 3, Backward: true, P: 2, Version: &version}
	got, err := src.Walk(t.Context(), walk)
	check(t, err)
	want, err := folder.Walk(t.Context(), walk)
	check(t, err)
	if digest(got) != digest(want) {
		t.Errorf("the walks are %v, and the snapshot's %v", got, want)
	}
	if _, err := src.Pull(t.Context(), table.Pull{Table: "feat", IDs: ints(9000), Version: &version}); source.CodeOf(err) != source.CodeInvalid {
		t.Errorf("a pull of a later node: %v", err)
	}
	own := &source.Request{Seeds: sampler.Nodes(9000), Layers: []sampler.Layer{chunkFunc(heavyOrLucky)}}
	if _, err := src.Sample(t.Context(), own); err == nil || !strings.Contains(err.Error(), "set Version") {
		t.Errorf("a layer of the program's own, without a version: %v", err)
	}
}

func sampled(t *testing.T, src *source.Source, request *source.Request) *blocks.Batch {
	t.Helper()
	batch, err := src.Sample(t.Context(), request)
	check(t, err)
	return batch
}

func TestAnEpochKeepsItsVersion(t *testing.T) {
	t.Parallel()
	dir := richGraph(t, generate.Options{})
	url := serveLive(t, dir)
	src := connect(t, url, client.Options{})
	o := loader.Options{Seeds: sampler.Split("train"), Layers: twice(sampler.Full()), Features: []string{"feat"}, BatchSize: 10, Prefetch: 1}
	l, next := newLoader(t, src, o), int64(7000)
	rest := func(l *loader.Loader, from blocks.Position) (all []uint64, saved blocks.Position, version int64) {
		for batch, err := range l.Resume(t.Context(), from).All() {
			check(t, err)
			if all, version = append(all, digest(batch)), batch.Version; len(all) == 1 {
				text, _ := json.Marshal(batch.Next)
				check(t, json.Unmarshal(text, &saved))
				grow(t, src, next)
				next++
			}
		}
		return all, saved, version
	}
	first, _, _ := rest(l, blocks.Position{})
	if !slices.Equal(first, epochs(t, open(t, dir), o, 1)[0]) {
		t.Error("an update has changed the epoch that was running")
	}
	second, saved, version := rest(l, blocks.Position{Epoch: 1})
	if resumed, _, _ := rest(newLoader(t, connect(t, url, client.Options{}), o), saved); version != 1 || !slices.Equal(resumed, second[1:]) {
		t.Errorf("the epoch at version %d does not go on from %+v", version, saved)
	}
	_, old, _ := rest(newLoader(t, open(t, dir), o), blocks.Position{})
	if resumed, _, _ := rest(l, old); !slices.Equal(resumed, first[1:]) {
		t.Errorf("a position from the folder, %+v, does not go on at version 0", old)
	}
	o.WorldSize = 2
	if _, err := loader.New(src, o); err == nil || !strings.Contains(err.Error(), "same Version") {
		t.Errorf("ranks without a version: %v", err)
	}
}

func writeFiles(t *testing.T, files map[string]string) (path func(name string) string) {
	dir := t.TempDir()
	for name, text := range files {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666))
	}
	return func(name string) string { return filepath.Join(dir, name) }
}

func TestAnOldConnectionKnowsNewNodes(t *testing.T) {
	t.Parallel()
	at := writeFiles(t, map[string]string{"nodes.csv": "id,x\nann,1.5\nbob,2.5\ncy,3.5\n", "edges.csv": "src,dst\nann,bob\nbob,cy\n"})
	harness.Hopfeed(t, "import", at("g"), "--nodes", at("nodes.csv"), "--edges", at("edges.csv"), "--column-type=x=float32")
	src, ctx := connect(t, serveLive(t, at("g"), "--mutable=x"), client.Options{}), t.Context()
	names := func(ids ...string) blocks.IDs { return blocks.IDs{Text: ids} }
	x := func(values ...float32) blocks.Tensor { return blocks.TensorOf(values) }
	_, err := src.CreateTable(ctx, "learnt", table.Spec{DType: blocks.Float32})
	check(t, err)

	update := &graph.Update{
		Nodes: []graph.NodeUpdate{{IDs: names("dee"), NewRows: graph.NewRows{Columns: blocks.Columns{{Name: "x", Tensor: x(4.5)}}}}},
		Edges: []graph.EdgeUpdate{{Src: names("cy"), Dst: names("dee")}},
	}
	request := &source.Request{Seeds: sampler.Seeds{Nodes: []sampler.NodeSeeds{{IDs: names("dee")}}}, Layers: twice(sampler.Full()), Features: []string{"x"}}
	withExtra := *request
	withExtra.Extra = update
	before := sampled(t, src, &withExtra)
	_, err = src.Update(ctx, update)
	check(t, err)
	after := sampled(t, src, request)
	if before.Version++; digest(before) != digest(after) || !slices.Equal(after.Nodes().IDs.Text, []string{"dee", "cy", "bob"}) {
		t.Errorf("with Extra the nodes are %+v, and after the update %+v", before.Nodes(), after.Nodes())
	}

	_, err = src.Update(ctx, &graph.Update{Nodes: []graph.NodeUpdate{{Remove: names("ann")}}})
	check(t, err)
	for name, want := range map[string]float32{"learnt": 2, "x": 6.5} {
		src.PushAsync(ctx, table.Push{Table: name, Op: table.Add, IDs: names("dee"), Rows: x(2)})
		rows, err := src.Pull(ctx, table.Pull{Table: name, IDs: names("dee")})
		check(t, err)
		written, err := src.WrittenIDs(ctx, name)
		check(t, err)
		if rows.Float(0) != float64(want) || !slices.Equal(written.Text, []string{"dee"}) {
			t.Errorf("%s: the new node has %v, and %v were written", name, rows.Float(0), written)
		}
	}
	check(t, src.Checkpoint(ctx, "learnt", at("saved")))
	check(t, src.Restore(ctx, "again", at("saved")))
	check(t, src.Export(ctx, "again", nil, at("again.npy")))
	check(t, loader.Infer(ctx, src, loader.Inference{
		Feature: "x", Layers: 2, Output: at("out.npy"), BatchEdges: 2,
		Apply: func(_ int, batch *blocks.Batch) (blocks.Tensor, error) { // the sum over the neighbours, plus 1
			sums := slices.Repeat([]float32{1}, batch.Block(0).NumDst)
			for d := range sums {
				for _, from := range batch.Block(0).Sources(d) {
					sums[d] += float32(batch.Feature("x").Float(int(from)))
				}
			}
			return x(sums...), nil
		},
	}))
	for file, want := range map[string]blocks.Tensor{"again.npy": x(0, 0, 0, 2), "out.npy": x(0, 1, 2, 4.5)} {
		got, err := npy.Read(at(file))
		check(t, err)
		if digest(got) != digest(want) {
			t.Errorf("%s has %v, not %v", file, got, want)
		}
	}
}

// sampleOf returns a batch as the command prints it, without its version.
func sampleOf(t *testing.T, args ...string) (batch map[string]any) {
	check(t, json.Unmarshal([]byte(harness.Hopfeed(t, append([]string{"sample", "--rng-seed=1", "--fanouts=-1,-1"}, args...)...)), &batch))
	delete(batch, "version")
	return batch
}

func TestUpdateReadsFilesAsImportDoes(t *testing.T) {
	t.Parallel()
	const users, orders = "id,city,bio\n", "id,user,at,tags,amount\n"
	old := [...]string{"u1,Bern,\nu2,Oslo,x\n", "10,u1,2021-03-01,\"[1, 2]\",2.5\n11,u2,2021-03-02,[3],1.5\n"}
	added := [...]string{"u3,Rome,y\nu4,,z\n", "12,u3,2021-04-01,[4],\n13,,2021-04-02,,7.5\n14,u1,2021-04-03,[5],8.5\n"}
	const schema = "tables:\n  users: {file: users.csv, key: id, skip: bio}\n  orders: {file: orders.csv, key: id, time: at, refs: {user: users}}\n"
	at := writeFiles(t, map[string]string{
		"schema.yaml": schema, "users.csv": users + old[0], "orders.csv": orders + old[1],
		"new-users.csv": strings.ReplaceAll(users+added[0], ",", ";"), "new-orders.csv": orders + added[1],
		"gone.csv": "id\nu2\n", "pairs.csv": "src,dst\n14,u1\n", "edges.csv": "0\n", "bad.csv": orders + "20,u1,2021-05-01,,1\n21,u9,2021-05-01,,1\n",
	})
	whole := writeFiles(t, map[string]string{"schema.yaml": schema, "users.csv": users + old[0] + added[0], "orders.csv": orders + old[1] + added[1]})
	harness.Hopfeed(t, "import", at("g"), at("schema.yaml"))
	harness.Hopfeed(t, "import", whole("g"), whole("schema.yaml"))
	url := serveLive(t, at("g"))

	update := []string{"update", url, "--nodes=users=" + at("new-users.csv"), "--nodes=orders=" + at("new-orders.csv"), "--client=once", "--json"}
	for range 2 {
		if reply := harness.Hopfeed(t, update...); !strings.HasPrefix(reply, `{"version":1,`) {
			t.Errorf("the reply is %s", reply)
		}
	}
	all := []string{"--seeds=users:u1,u2,u3,u4,orders:13", "--features=city,time,tags,amount", "--edge-ids"}
	want := sampleOf(t, append(all, whole("g"))...)
	harness.Hopfeed(t, "update", url, "--remove-nodes=users="+at("gone.csv"), "--remove-pairs=orders:user:users="+at("pairs.csv"), "--remove-edges=orders:user:users="+at("edges.csv"))
	if got := sampleOf(t, append(all, url, "--version=1")...); !reflect.DeepEqual(got, want) {
		t.Errorf("after the update:\n%v\nafter an import of all rows:\n%v", got, want)
	}
	if got := fmt.Sprint(sampleOf(t, url, "--seeds=users:u1,u3")["nodes"]); got != "map[orders:[12] users:[u1 u3]]" {
		t.Errorf("after the removals, the nodes are %s", got)
	}

	for _, refusal := range []struct {
		want string
		args []string
	}{
		{"nothing was applied", []string{"update", url, "--nodes=orders=" + at("bad.csv")}},
		{"the first 1 rows were applied, and no others; to go on, add --skip-to 1", []string{"update", url, "--nodes=orders=" + at("bad.csv"), "--piece-rows=1"}},
		{"u2", []string{"sample", url, "--seeds=users:u2", "--fanouts=1"}},
		{"is a folder", []string{"update", at("g"), "--nodes=users=" + at("gone.csv")}},
		{"no version 1", []string{"info", at("g"), "--version=1"}},
	} {
		if _, stderr, err := harness.Run(t, "cmd/hopfeed", refusal.args...); err == nil || !strings.Contains(stderr, refusal.want) {
			t.Errorf("%s: want %q, got %v: %s", refusal.args, refusal.want, err, stderr)
		}
	}
	for version, nodes := range map[string]string{"0": `"nodes": 4,`, "3": `"nodes": 10,`} {
		if info := harness.Hopfeed(t, "info", url, "--json", "--version="+version); !strings.Contains(info, nodes) {
			t.Errorf("version %s lacks %s: %s", version, nodes, info)
		}
	}
}

func TestSamplerBenchSendsUpdates(t *testing.T) {
	t.Parallel()
	url := serveLive(t, richGraph(t, generate.Options{}))
	stdout, stderr, err := harness.Run(t, "cmd/sampler-bench", url, "--updates=1000", "--update-edges=10", "--latest", "--batches=20", "--batch-size=4", "--features=feat")
	if err != nil || !strings.Contains(stdout, "edges added/s") {
		t.Errorf("%v: %s%s", err, stdout, stderr)
	}
}
