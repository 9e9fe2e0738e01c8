package tables

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/future"
	"example.com/hopfeed/internal/dataset/npy"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
)

func TestEverySourceBehavesAlike(t *testing.T) {
	everywhere(t, ring(), map[string]func(*testing.T, user){
		"operations": testOperations, "order and copies": testOrderAndCopies, "refusals": testRefusals,
		"optimizers": testOptimizers, "checkpoint": testCheckpoint,
		"mutable column": testMutableColumn, "overlay": testOverlay, "subscription": testSubscription,
		"whole rows": testWholeRows, "steps": testSteps, "owned ids": testOwnedIDs,
	})
}

func testOperations(t *testing.T, u user) {
	u.create("t", floats(1))
	ids := ints(node(0), node(1), node(0), math.MaxInt64, node(2), math.MinInt64)
	u.push("t", table.Assign, ids, 1, 2, 3, 4, 5, 6)
	u.expect(u.pull("t", ids), 3, 2, 3, 4, 5, 6)
	u.push("t", table.Add, ids, 1, 1, 1, 1, 1, 1)
	u.push("t", table.Delete, ints(node(1), 77))
	u.expect(u.pull("t", ids), 5, 0, 5, 5, 6, 7)

	u.push("t", table.Add, ints())
	u.push("t", table.Add, ints(node(2)), 1) // no rows for the other parts
	if rows := must(u.Pull(u.ctx, table.Pull{Table: "t"}))(t); !slices.Equal(rows.Shape, []int{0, 1}) {
		t.Errorf("a pull of no rows has shape %v", rows.Shape)
	}
	if infos := must(u.Tables(u.ctx))(t); len(infos) != 2 || infos[0].Kind != table.Column || infos[1].Stored != 4 || infos[1].Durable {
		t.Errorf("the tables are %+v", infos)
	}
	request := source.Request{Seeds: sampler.Nodes(node(1)), Layers: []sampler.Layer{sampler.Full()}, Features: []string{"t"}, Labels: []string{"t"}}
	for _, request.Half = range []bool{false, true} {
		batch := must(u.Sample(u.ctx, &request))(t)
		u.expect(slices.Concat(batch.Feature("t").Float32s(), batch.Label("t").Float32s()), 0, 7, 0)
	}
	check(t, u.DropTable(u.ctx, "t"))
	refused(t, u.DropTable(u.ctx, "t"), `unknown table "t"`)
	refused(t, u.Check(&request), `"t"`)
}

func testOrderAndCopies(t *testing.T, u user) {
	u.create("t", floats())
	ids, values := allNodes(), make([]float32, numNodes)
	for i := range 50 { // back to back, each from the same memory
		for k := range values {
			values[k] = float32(100*i + k)
		}
		u.PushAsync(u.ctx, change("t", table.Assign, ids, values...))
	}
	pull := u.PullAsync(u.ctx, table.Pull{Table: "t", IDs: ids.Slice(1, 3)})
	sample := u.SampleAsync(u.ctx, &source.Request{Seeds: sampler.Nodes(ids.Ints[4:5]...), Layers: []sampler.Layer{sampler.Full()}, Features: []string{"t"}})
	clear(ids.Ints)
	clear(values)
	must(future.First[future.Pending](u.ctx, 2, pull, sample))(t)
	u.expect(must(pull.Wait(u.ctx))(t).Float32s(), 4901, 4902)
	u.expect(must(sample.Wait(u.ctx))(t).Feature("t").Float32s(), 4904, 4905)
	check(t, u.Flush(u.ctx))

	u.PushAsync(u.ctx, change("t", table.Add, ints(1), 1, 2))
	refused(t, u.Flush(u.ctx), "1 of the asynchronous pushes failed", "shape")
	check(t, u.Flush(u.ctx))
	u.PushAsync(u.ctx, change("nowhere", table.Add, ints(1), 1))
	refused(t, u.Close(), `"nowhere"`)
	if _, err := u.PushAsync(u.ctx, change("t", table.Add, ints(1), 1)).Wait(u.ctx); !errors.Is(err, source.ErrClosed) {
		t.Errorf("a push after Close got %v", err)
	}
}

func testRefusals(t *testing.T, u user) {
	u.create("t", embeddings("adam"))
	ids, good := allNodes(), make([]float32, 2*numNodes)
	for want, push := range map[string]table.Push{
		"need shape [24 2]":  change("t", table.Add, ids, good[1:]...),
		"shape [2 24]":       {Table: "t", Op: table.Add, IDs: ids, Rows: blocks.TensorOf(good, 2, numNodes)},
		"dtype float64":      {Table: "t", Op: table.Add, IDs: ids, Rows: blocks.TensorOf(make([]float64, len(good)), numNodes, 2)},
		"id 18000 holds NaN": change("t", table.Gradient, ids, append(good[1:], float32(math.NaN()))...),
		`unknown table "u"`:  change("u", table.Add, ids, good...),
		`"../t"`:             change("../t", table.Add, ids, good...),
		`"a" is text`:        change("t", table.Add, blocks.IDs{Text: []string{"a"}}, 1, 1),
		"--mutable fixed":    change("fixed", table.Add, ints(node(0)), 1),
		"unknown id 1":       change("feat", table.Add, ints(node(0), 1), 1, 1, 1, 1),
		"no optimizer":       change("feat", table.Gradient, ints(node(0)), 1, 1),
	} {
		_, err := u.Push(u.ctx, push)
		refused(t, err, want)
	}
	for _, info := range must(u.Tables(u.ctx))(t) {
		if info.Stored != 0 || info.Step != 0 {
			t.Errorf("something was applied: %+v", info)
		}
	}
	for name, want := range map[string]string{"../t": "no table name", "": "no table name", "fixed": "is a column", "t": "another spec"} {
		_, err := u.CreateTable(u.ctx, name, floats(2))
		refused(t, err, want)
	}
	for want, pull := range map[string]table.Pull{
		"unknown id 1":      {Table: "fixed", IDs: ints(1)},
		"not a synchronous": {Table: "t", MinStep: 1},
		"name is missing":   {},
	} {
		_, err := u.Pull(u.ctx, pull)
		refused(t, err, want)
	}
	refused(t, u.DropTable(u.ctx, "feat"), "cannot be dropped")
}

// descend takes steps that often name rows of only one part, or none.
func descend(u user, name string, from, to int) {
	for step := from; step < to; step++ {
		var ids blocks.IDs
		var gradient []float32
		for k := range step % 4 {
			ids.Ints = append(ids.Ints, node((step*7+k/2)%(numNodes+6)))
			gradient = append(gradient, float32(step-k), 0.5)
		}
		if step == 9 {
			check(u.t, u.SetLearningRate(u.ctx, name, 0.02))
		}
		u.PushAsync(u.ctx, change(name, table.Gradient, ids, gradient...))
	}
}

func nodesAndStrangers() blocks.IDs {
	return ints(append(allNodes().Ints, node(numNodes), node(numNodes+1), node(numNodes+4), 1)...)
}

func testOptimizers(t *testing.T, u user) {
	alone := open(t, save(t, ring(), 1), table.Options{})
	for _, optimizer := range []string{"sgd", "adagrad", "adam"} {
		for _, u := range []user{u, alone} {
			u.create(optimizer, embeddings(optimizer))
			descend(u, optimizer, 0, 20)
			u.create(optimizer, embeddings(optimizer)) // harmless, though the rate has changed
		}
		u.expect(u.pull(optimizer, nodesAndStrangers()), alone.pull(optimizer, nodesAndStrangers())...)
		if info := must(u.Table(u.ctx, optimizer))(t); info.Step != 20 || info.Optimizer.LR != 0.02 {
			t.Errorf("step %d at rate %v", info.Step, info.Optimizer.LR)
		}
	}
}

func testCheckpoint(t *testing.T, u user) {
	path, other := filepath.Join(t.TempDir(), "t"), open(t, save(t, ring(), 2), table.Options{Mutable: []string{"feat"}})
	u.create("t", embeddings("adam"))
	descend(u, "t", 0, 12)
	check(t, u.Checkpoint(u.ctx, "t", path))
	check(t, other.Restore(u.ctx, "t", path))
	check(t, u.Restore(u.ctx, "copy", path))
	refused(t, u.Restore(u.ctx, "t", path), "exists")
	other.create("t", embeddings("adam"))
	descend(u, "t", 12, 24)
	descend(u, "copy", 12, 24)
	descend(other, "t", 12, 24)
	u.expect(other.pull("t", nodesAndStrangers()), u.pull("t", nodesAndStrangers())...)
	u.expect(u.pull("copy", nodesAndStrangers()), u.pull("t", nodesAndStrangers())...)

	check(t, u.Export(u.ctx, "t", nil, path+".npy"))
	u.expect(must(npy.Read(path+".npy"))(t).Float32s(), u.pull("t", allNodes())...)
	refused(t, u.Restore(u.ctx, "bad", path+".npy"), "not a table file")
	whole := must(os.ReadFile(path))(t)
	check(t, os.WriteFile(path, whole[:len(whole)-8], 0o600))
	refused(t, u.Restore(u.ctx, "bad", path), "cut short")
	_, err := u.Table(u.ctx, "bad")
	refused(t, err, "unknown table")

	u.push("feat", table.Assign, ints(node(3)), 9, 9)
	other.push("feat", table.Assign, ints(node(4)), 8, 8)
	check(t, u.Checkpoint(u.ctx, "feat", path))
	check(t, other.Restore(u.ctx, "feat", path))
	u.expect(other.pull("feat", ints(node(3), node(4))), 9, 9, 4, -4)
	refused(t, open(t, save(t, shop(), 1), table.Options{Mutable: []string{"feat"}}).Restore(u.ctx, "user:feat", path), `of column "feat"`)

	u.create("dense", parameters(1, 0))
	must(u.Push(u.ctx, vote("dense", 0, 0, 2)))(t)
	check(t, u.Checkpoint(u.ctx, "dense", path))
	check(t, other.Restore(u.ctx, "dense", path))
	must(other.Push(u.ctx, vote("dense", 0, 1, 3)))(t)
	u.expect(other.pull("dense", ints(0)), -5)
}

func testMutableColumn(t *testing.T, u user) {
	l := must(loader.New(u.Source, loader.Options{
		Seeds: sampler.Nodes(node(1), node(5)), Layers: []sampler.Layer{sampler.Full()}, BatchSize: 2, Features: []string{"feat"},
	}))(t)
	defer l.Close()
	epoch := func(want ...float32) {
		t.Helper()
		var got []float32
		for batch, err := range l.Batches(u.ctx, 0) {
			got = append(got, must(batch, err)(t).Feature("feat").Float32s()...)
		}
		u.expect(got, want...)
	}
	epoch(1, -1, 5, -5, 2, -2, 6, -6)
	u.push("feat", table.Assign, ints(node(2)), 20, 21)
	u.PushAsync(u.ctx, change("feat", table.Add, ints(node(5), node(6)), 10, 10, 100, 100))
	epoch(1, -1, 15, 5, 20, 21, 106, 94)
	u.push("feat", table.Delete, ints(node(2)))
	u.expect(u.pull("feat", ints(node(2), node(5))), 2, -2, 15, 5)
	batch := must(u.Sample(u.ctx, &source.Request{
		Seeds: sampler.Nodes(1, node(5)), Layers: []sampler.Layer{sampler.Fixed(0)}, Features: []string{"feat"}, Half: true,
		Sampling: sampler.Options{IsolateUnknown: true},
	}))(t)
	u.expect(batch.Feature("feat").Float32s(), 0, 0, 15, 5)
}

func hostWith(t testing.TB, name, field string, ids blocks.IDs, width int, values ...float32) {
	h := must(table.CreateHost(name, table.Field{Name: field, DType: blocks.Float32, Shape: []int{width}}))(t)
	check(t, errors.Join(h.Put(ids.Ints, blocks.Columns{{Name: field, Tensor: blocks.TensorOf(values)}}), h.Close()))
	t.Cleanup(func() { _ = table.RemoveHost(name) })
}

func testOverlay(t *testing.T, u user) {
	const extra = 1 << 60
	hostWith(t, "top", "fixed", ints(extra, node(2)), 1, 50, 52)
	hostWith(t, "under", "fixed", ints(node(2), node(3)), 1, 62, 63)
	hostWith(t, "wide", "fixed", ints(), 3)
	hostWith(t, "rows", "t", ints(5), 1, 55)
	u.expect(u.pull("fixed", ints(node(3), extra, node(2)), "top", "under"), 63, 50, 52)
	if rounds := u.Stats().Rounds; rounds != 0 {
		t.Errorf("a pull from the overlay alone asked the servers %d times", rounds)
	}
	u.expect(u.pull("fixed", ints(node(7), node(2), node(8), extra), "under", "top"), 7, 62, 8, 50)
	u.create("t", floats(1))
	u.push("t", table.Assign, ints(5, 6), 1, 2)
	u.expect(u.pull("t", ints(6, 5), "rows"), 2, 55)

	options := loader.Options{
		Seeds: sampler.Nodes(extra, node(1)), Layers: []sampler.Layer{sampler.Full()}, BatchSize: 2,
		Features: []string{"fixed"}, Labels: []string{"fixed"}, Overlay: []string{"top"},
	}
	for _, options.Half = range []bool{false, true} {
		l := must(loader.New(u.Source, options))(t)
		var got []float32
		for batch, err := range l.Batches(u.ctx, 0) {
			check(t, err)
			got = slices.Concat(batch.Feature("fixed").Float32s(), batch.Label("fixed").Float32s(), []float32{float32(len(batch.Block(0).Sources(0)))})
		}
		u.expect(got, 50, 1, 52, 50, 1, 0)
		l.Close()
	}

	for overlay, want := range map[string]string{"under": "unknown seed", "wide": "unknown seed", "rows": "no field", "none": "unknown host table", "../top": "no table name"} {
		_, err := u.Sample(u.ctx, &source.Request{Seeds: options.Seeds, Layers: options.Layers, Features: options.Features, Overlay: []string{overlay}})
		refused(t, err, want)
	}
	_, err := u.Pull(u.ctx, table.Pull{Table: "fixed", IDs: ints(node(0)), Overlay: []string{"wide"}})
	refused(t, err, `overlay "wide"`, "shape [3]")
	check(t, table.RemoveHost("top"))
	hostWith(t, "top", "fixed", ints(extra), 1, 70)
	u.expect(u.pull("fixed", ints(extra, node(2)), "top"), 70, 2)
}

func testSubscription(t *testing.T, u user) {
	u.create("t", floats())
	u.push("t", table.Add, ints(1), 1)
	for name, width := range map[string]int{"t": 1, "feat": 2} {
		subscription := must(u.Subscribe(u.ctx, name))(t)
		defer subscription.Close()
		u.PushAsync(u.ctx, change(name, table.Add, allNodes(), make([]float32, width*numNodes)...))
		u.PushAsync(u.ctx, change(name, table.Delete, allNodes()))
		seen := map[int64]string{}
		for count := 0; count < 2*numNodes; {
			c, open := <-subscription.C
			if !open || c.Lost || c.Client != u.ClientID() {
				t.Fatalf("got %+v (%v)", c, subscription.Err())
			}
			for _, id := range c.IDs.Ints {
				seen[id], count = seen[id]+string(c.Op)+" ", count+1
			}
		}
		for _, id := range allNodes().Ints {
			if seen[id] != "add delete " {
				t.Errorf("id %d of %s had the changes %q", id, name, seen[id])
			}
		}
		want := `"t"`
		if name == "t" {
			check(t, u.DropTable(u.ctx, name))
		} else {
			want = "canceled"
			subscription.Close()
		}
		for range subscription.C {
			t.Error("a change too many")
		}
		refused(t, subscription.Err(), want)
	}
	_, _, err := u.Changes(u.ctx, "feat", "nonsense", 0)
	refused(t, err, "cursor")
}

func testWholeRows(t *testing.T, u user) {
	const width, writers, each = 2048, 4, 10
	u.create("t", floats(width))
	var running sync.WaitGroup
	for range writers {
		running.Go(func() {
			for range each {
				u.PushAsync(u.ctx, change("t", table.Add, ints(1), slices.Repeat([]float32{1}, width)...))
				rows, err := u.Pull(u.ctx, table.Pull{Table: "t", IDs: ints(1)})
				if err != nil || slices.Min(rows.Float32s()) != slices.Max(rows.Float32s()) {
					t.Errorf("half a row, or %v", err)
				}
			}
		})
	}
	running.Wait()
	u.expect(u.pull("t", ints(1))[:1], writers*each)
}

func testSteps(t *testing.T, u user) {
	u.create("w", parameters(3, 1))
	u.push("w", table.Assign, ints(0), 10)
	closed := u.AwaitStep(u.ctx, "w", 1)
	expect := func(push table.Push, want table.Receipt) {
		t.Helper()
		if got := must(u.Push(u.ctx, push))(t); got != want {
			t.Errorf("worker %d at step %d got %+v, want %+v", push.Worker, push.Step, got, want)
		}
	}
	expect(vote("w", 0, 0, 2), table.Receipt{Accepted: true})
	expect(vote("w", 0, 0, 2), table.Receipt{Accepted: true, Repeated: true})
	_, err := u.Pull(u.ctx, table.Pull{Table: "w", MinStep: 1, Timeout: 20 * time.Millisecond})
	if refused(t, err, "step 0 has no gradient from workers [1 2]"); closed.Ready() {
		t.Error("the step closed on one gradient")
	}
	expect(vote("w", 2, 0, 4), table.Receipt{Accepted: true, Step: 1})
	expect(vote("w", 1, 0, 100), table.Receipt{Step: 1})
	rows := must(u.Pull(u.ctx, table.Pull{Table: "w", IDs: ints(0), MinStep: 1}))(t)
	u.expect([]float32{rows.Float32s()[0], float32(rows.Step), float32(must(closed.Wait(u.ctx))(t))}, 7, 1, 1)
	if late := must(u.Table(u.ctx, "w"))(t).Workers[1]; late.Dropped != 1 || late.LateSteps != 1 || late.LateSeconds <= 0 {
		t.Errorf("the late worker has %+v", late)
	}
	for want, push := range map[string]table.Push{
		"unknown worker 3": vote("w", 3, 1, 1), "step 2 is in the future": vote("w", 0, 2, 1),
		"need shape [1]": change("w", table.Gradient, ints(0), 1, 1), "rows 0 to 0": change("w", table.Gradient, ints(1), 1),
	} {
		_, err := u.Push(u.ctx, push)
		refused(t, err, want)
	}
	_, err = u.CreateTable(u.ctx, "x", parameters(2, 2))
	refused(t, err, "sync.backup is 2")

	cancelled, atClose := u.AwaitStep(u.ctx, "w", 9), u.AwaitStep(u.ctx, "w", 9)
	cancelled.Cancel()
	if _, err := cancelled.Wait(u.ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled wait got %v", err)
	}
	check(t, u.Close())
	_, err = atClose.Wait(u.ctx)
	refused(t, err, "closed")
}

func testOwnedIDs(t *testing.T, u user) {
	var all []int64
	for part := range u.Graph().Parts() {
		all = append(all, must(u.OwnedIDs("", part))(t).Ints...)
	}
	if slices.Sort(all); !slices.Equal(all, allNodes().Ints) {
		t.Errorf("the parts own %v", all)
	}
	_, err := u.OwnedIDs("", 3)
	refused(t, err, "unknown part 3")
}

func TestTypesAndTextIDs(t *testing.T) {
	everywhere(t, shop(), map[string]func(*testing.T, user){"": func(t *testing.T, u user) {
		spec := floats(1)
		u.create("plain", spec)
		spec.NodeType = "user"
		u.create("taste", spec)
		subscription := must(u.Subscribe(u.ctx, "taste"))(t)
		defer subscription.Close()
		u.push("taste", table.Assign, blocks.IDs{Text: []string{"u3"}}, 33)
		if c := <-subscription.C; !slices.Equal(c.IDs.Text, []string{"u3"}) {
			t.Errorf("got change %+v", c)
		}
		u.push("taste", table.Assign, ints(3), 4) // no user, and not the one in row 3
		u.push("user:feat", table.Add, blocks.IDs{Text: []string{"u3"}}, 100, 100)
		hostWith(t, "h", "item:fixed", ints(node(3), 1), 1, 70, 71)
		batch := must(u.Sample(u.ctx, &source.Request{
			Seeds: sampler.Seeds{Nodes: []sampler.NodeSeeds{{Type: "item", IDs: ints(node(3), 1)}}}, Layers: []sampler.Layer{sampler.Full()},
			Features: []string{"feat", "fixed", "user:taste"}, Overlay: []string{"h"},
		}))(t)
		var got []float32
		for _, set := range batch.NodeSets {
			for _, column := range set.Features {
				got = append(got, column.Float32s()...)
			}
		}
		u.expect(got, 103, 97, 3, 33, 3, -3, 0, 0, 70, 71)

		path := filepath.Join(t.TempDir(), "taste")
		check(t, errors.Join(u.Checkpoint(u.ctx, "taste", path), u.Restore(u.ctx, "again", path)))
		written := must(u.WrittenIDs(u.ctx, "again"))(t)
		if u.expect(u.pull("again", written), 33, 4); fmt.Sprint(written.Text) != "[u3 3]" {
			t.Errorf("the written ids are %v", written)
		}
		_, err := u.Push(u.ctx, change("taste", table.Add, blocks.IDs{Text: []string{"stranger"}}, 1))
		refused(t, err, `unknown id "stranger"`)
		_, err = u.Push(u.ctx, change("feat", table.Add, ints(), 1))
		refused(t, err, "several types")
		refused(t, u.Check(&source.Request{Seeds: sampler.Seeds{Nodes: []sampler.NodeSeeds{{Type: "item"}}}, Layers: []sampler.Layer{sampler.Full()}, Features: []string{"plain"}}), "node_type")
		spec.NodeType = "shop"
		_, err = u.CreateTable(u.ctx, "x", spec)
		refused(t, err, `"shop"`)
	}})
}

func TestStateOutlivesTheSourceAndLeavesTheDataSetAlone(t *testing.T) {
	dir := save(t, ring(), 2)
	options := table.Options{State: filepath.Join(t.TempDir(), "new"), Mutable: []string{"feat"}}
	u := open(t, dir, options)
	u.PushAsync(u.ctx, change("feat", table.Add, ints(node(1)), 10, 10))
	check(t, errors.Join(u.Graph().Verify(u.ctx, nil), u.Close()))

	u = open(t, dir, table.Options{State: options.State})
	u.expect(u.pull("feat", ints(node(1))), 1, -1)
	check(t, errors.Join(u.Graph().Verify(u.ctx, nil), u.Close()))
	u = open(t, dir, options)
	u.expect(u.pull("feat", ints(node(1))), 11, 9)
	check(t, u.Close())
	_, err := source.Open(save(t, ring(), 3), source.Options{Tables: options})
	refused(t, err, "part 0 of 2", "part 0 of 3", "checkpoint")
}
