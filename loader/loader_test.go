package loader_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/test/harness"
)

func coinFlips(node sampler.Node) error {
	for i := range min(node.Degree(), 6) {
		if node.Rand().Uint64()%2 == 0 {
			node.Pick(i)
		}
	}
	return nil
}

func TestSameBatchesForAnyWorkersAndParts(t *testing.T) {
	whole := small(t)
	sources := []*source.Source{whole}
	for _, parts := range []int{2, 5} {
		sources = append(sources, open(t, harness.Partition(t, whole.Graph(), parts, partition.WriteOptions{})))
	}
	for name, change := range map[string]func(*loader.Options){
		"plain":  func(*loader.Options) {},
		"custom": func(o *loader.Options) { o.Layers[1] = sampler.Func(coinFlips) },
		"timed subgraph": func(o *loader.Options) {
			o.Sampling, o.EdgeFeatures = sampler.Options{Layout: blocks.LayoutSubgraph, Time: "created"}, []string{"weight"}
		},
		"links": func(o *loader.Options) {
			o.Seeds, o.Labels, o.Sampling.Negatives.Count = sampler.Split("valid_links"), nil, 2
		},
	} {
		o := training()
		change(&o)
		var want []uint64
		for i, workers := range []int{1, 2, 16, 2, 16} {
			o.Workers = workers
			l := newLoader(t, sources[max(0, i-2)], o)
			got := digests(t, l.Epoch(t.Context(), 4))
			if want == nil {
				want = got
			}
			if !slices.Equal(got, want) || len(got) != l.Len() || len(got) < 5 {
				t.Errorf("%s: run %d gives %d batches, which differ from the %d of the first", name, i, len(got), len(want))
			}
		}
	}
}

func TestBatchIsWhatTheSourceSamples(t *testing.T) {
	src, o := small(t), training()
	train := must(o.Seeds.Resolve(src.Graph())).Nodes[0].IDs.Ints
	var inputs []int64
	for batch := range newLoader(t, src, o).Epoch(t.Context(), 0).C {
		var ids []int64
		for _, input := range batch.InputIndex {
			ids, inputs = append(ids, train[input]), append(inputs, input)
		}
		want := must(src.Sample(t.Context(), &source.Request{
			Seeds: sampler.Nodes(ids...), Layers: o.Layers, RNGSeed: batch.RNGSeed, Features: o.Features, Labels: o.Labels,
		}))
		if want.InputIndex = batch.InputIndex; digest(batch) != digest(want) {
			t.Fatalf("got %+v, want %+v", batch, want)
		}
	}
	if slices.IsSorted(inputs) || len(inputs) != len(train) || len(slices.Compact(slices.Sorted(slices.Values(inputs)))) != len(train) {
		t.Errorf("the epoch is not a shuffle of its %d seeds: %v", len(train), inputs)
	}
}

func TestRanksTakeEqualStepsWithoutPadding(t *testing.T) {
	src, o := small(t), training()
	o.Seeds, o.BatchSize, o.WorldSize = sampler.Nodes(1, 2, 3, 4, 5, 6, 7, 8, 9), 4, 2
	var sizes []int
	var seen []int64
	for o.Rank = range 2 {
		for batch := range newLoader(t, src, o).Epoch(t.Context(), 0).C {
			nodes := batch.Nodes()
			sizes, seen = append(sizes, nodes.NumSeeds), append(seen, nodes.IDs.Ints[:nodes.NumSeeds]...)
		}
	}
	if slices.Sort(seen); !slices.Equal(sizes, []int{4, 1, 2, 2}) || !slices.Equal(seen, o.Seeds.Nodes[0].IDs.Ints) {
		t.Errorf("batches of %v deliver %v", sizes, seen)
	}
}

func TestOwnPartGivesEachRankItsPartsSeeds(t *testing.T) {
	src := open(t, harness.Partition(t, small(t).Graph(), 4, partition.WriteOptions{}))
	o := training()
	o.Layers, o.OwnPart = nil, true
	for _, o.WorldSize = range []int{2, 4, 8} {
		seen, steps := map[uint32]int{}, map[int]bool{}
		for o.Rank = range o.WorldSize {
			taken := 0
			for batch := range newLoader(t, src, o).Epoch(t.Context(), 0).C {
				taken++
				for _, row := range batch.Nodes().Rows {
					seen[row]++
					part, _ := src.Graph().NodeTypes[0].Locate(row)
					if teams := min(4, o.WorldSize); part*teams/4 != o.Rank*teams/o.WorldSize || seen[row] > 1 {
						t.Fatalf("rank %d of %d gets row %d of part %d, seen %d times", o.Rank, o.WorldSize, row, part, seen[row])
					}
				}
			}
			steps[taken] = true
		}
		if want := must(o.Seeds.Resolve(src.Graph())).Len(); len(seen) != want || len(steps) != 1 {
			t.Errorf("%d ranks deliver %d of %d seeds in steps %v", o.WorldSize, len(seen), want, steps)
		}
	}
	o.Rank, o.WorldSize = 0, 3
	if _, err := loader.New(src, o); err == nil || !strings.Contains(err.Error(), "3 ranks") {
		t.Errorf("3 ranks on 4 parts give %v", err)
	}
}

func TestResumeGoesOnWithTheNextBatch(t *testing.T) {
	dir, o := harness.Generate(t, smallGraph), training()
	o.Prefetch = 4
	first := newLoader(t, open(t, dir), o)
	want := digests(t, first.Epoch(t.Context(), 2))
	var saved []string
	for batch := range first.Epoch(t.Context(), 2).C {
		saved = append(saved, string(must(json.Marshal(batch.Next))))
	}
	if !strings.HasPrefix(saved[7], `{"epoch":2,"batch":8,`) || !strings.HasPrefix(saved[len(saved)-1], `{"epoch":3,"batch":0,`) {
		t.Fatalf("the positions are %v", saved)
	}
	var from blocks.Position
	if err := json.Unmarshal([]byte(saved[7]), &from); err != nil {
		t.Fatal(err)
	}
	second := newLoader(t, open(t, dir), o)
	if got := digests(t, second.Resume(t.Context(), from)); !slices.Equal(got, want[8:]) {
		t.Errorf("got %v, want %v", got, want[8:])
	}
	for _, bad := range []blocks.Position{{Batch: 1000}, {Batch: -1}, {Batch: 3, Done: []int{3}}, {Done: []int{1000}}} {
		failure(t, second.Resume(t.Context(), bad), "other options")
	}
	failure(t, second.Epoch(t.Context(), -1), "epoch is -1")
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAThousandBreaksLeaveNothingBehind(t *testing.T) {
	o := training()
	o.Workers, o.Prefetch = 2, 4
	l := newLoader(t, small(t), o)
	want := digests(t, l.Epoch(t.Context(), 0))
	goroutines, heap := runtime.NumGoroutine(), liveHeap()
	for n := range 1000 {
		if n%2 == 0 {
			(<-l.Epoch(t.Context(), n).C).Release()
			continue
		}
		for _, err := range l.Batches(t.Context(), n) {
			if err != nil {
				t.Fatal(err)
			}
			break
		}
	}
	if got := digests(t, l.Epoch(t.Context(), 0)); !slices.Equal(got, want) {
		t.Error("the epoch has changed")
	}
	if more, grown := runtime.NumGoroutine()-goroutines, liveHeap()-heap; more > 50 || grown > 500<<10 {
		t.Errorf("there are %d more goroutines and %d more bytes", more, grown)
	}
}

func TestKeptBatchesNeverChange(t *testing.T) {
	l := newLoader(t, small(t), training())
	kept := <-l.Epoch(t.Context(), 0).C
	want, later := digest(kept), 0
	for n := 1; later < 100; n++ {
		later += len(digests(t, l.Epoch(t.Context(), n)))
	}
	if err := l.Close(); err != nil || digest(kept) != want {
		t.Errorf("the batch has changed, or closing failed: %v", err)
	}
}

func TestWarmBatchesAllocateOnlyHeaders(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector makes sync.Pool drop buffers")
	}
	o := training()
	o.BatchSize, o.Layers, o.Workers, o.Prefetch = 30, []sampler.Layer{sampler.Full(), sampler.Full(), sampler.Full()}, 1, 1
	l := newLoader(t, small(t), o)
	var allocated []uint64
	var before, after runtime.MemStats
	for range 20 { // by epochs, since the worker may make several batches between two deliveries
		epoch, batches := l.Epoch(t.Context(), 0), uint64(0)
		runtime.ReadMemStats(&before)
		for batch := range epoch.C {
			batch.Release()
			batches++
		}
		runtime.ReadMemStats(&after)
		allocated = append(allocated, (after.TotalAlloc-before.TotalAlloc)/batches)
	}
	// The median, since a buffer grows when it meets a larger batch.
	slices.Sort(allocated)
	if s, median := l.Stats(), allocated[len(allocated)/2]; median > 1500 || s.Bytes/s.Batches < 30_000 {
		t.Errorf("a batch of %d bytes allocates %d", s.Bytes/s.Batches, median)
	}
}

func TestFaultySamplersBecomeErrors(t *testing.T) {
	src := small(t)
	for word, fault := range map[string]sampler.Func{
		"out of luck": func(sampler.Node) error { panic("out of luck") },
		"9999":        func(node sampler.Node) error { node.Pick(9999); return nil },
	} {
		o := training()
		o.Layers[1] = fault
		l := newLoader(t, src, o)
		failure(t, l.Epoch(t.Context(), 3), "epoch 3, batch 0", "sampler.Func", "hop", "node", word)
		for batch, err := range l.Batches(t.Context(), 0) {
			if batch != nil || err == nil {
				t.Errorf("the iterator yields %v, %v", batch, err)
			}
		}
	}
}

func TestEveryWayToCutAnEpochShortSaysSo(t *testing.T) {
	l := newLoader(t, small(t), training())
	ctx, cancel := context.WithCancelCause(t.Context())
	bored := errors.New("bored")
	for _, c := range []struct {
		ctx  context.Context
		cut  func(*loader.Epoch)
		want error
	}{
		{ctx, func(*loader.Epoch) { cancel(bored) }, bored},
		{t.Context(), (*loader.Epoch).Stop, loader.ErrStopped},
		{t.Context(), func(*loader.Epoch) { l.Epoch(t.Context(), 1) }, loader.ErrStopped},
		{t.Context(), func(*loader.Epoch) { l.Close() }, loader.ErrClosed},
		{t.Context(), func(*loader.Epoch) {}, loader.ErrClosed},
	} {
		e := l.Epoch(c.ctx, 0)
		<-e.C
		c.cut(e)
		if delivered := failure(t, e); delivered > 1 || !errors.Is(e.Err(), c.want) {
			t.Errorf("got %d more batches and %v, want %v", delivered, e.Err(), c.want)
		}
	}
}

func TestNewRefusesBadOptions(t *testing.T) {
	src := small(t)
	for want, change := range map[string]func(*loader.Options){
		"Seeds is not set":    func(o *loader.Options) { o.Seeds = sampler.Seeds{} },
		`"trian"`:             func(o *loader.Options) { o.Seeds = sampler.Split("trian") },
		`"colour"`:            func(o *loader.Options) { o.Features = []string{"colour"} },
		"-2":                  func(o *loader.Options) { o.Layers[0] = sampler.Fixed(-2) },
		"batch size is 0":     func(o *loader.Options) { o.BatchSize = 0 },
		"workers is -1":       func(o *loader.Options) { o.Workers = -1 },
		"Prefetch is -1":      func(o *loader.Options) { o.Prefetch = -1 },
		"PrefetchBytes is -1": func(o *loader.Options) { o.PrefetchBytes = -1 },
		"exactly one layer":   func(o *loader.Options) { o.Shuffle, o.BatchEdges = false, 100 },
	} {
		o := training()
		change(&o)
		if _, err := loader.New(src, o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestNoSeedsMakeAnEmptyEpoch(t *testing.T) {
	g := must(graph.Build(graph.Data{Nodes: []graph.NodeData{{Count: 1}}, Edges: []graph.EdgeData{{}}}))
	src := must(source.New(g, source.Options{}))
	defer src.Close()
	l := newLoader(t, src, loader.Options{Seeds: sampler.Nodes(), BatchSize: 8})
	if got := digests(t, l.Epoch(t.Context(), 0)); len(got) > 0 || l.Len() > 0 {
		t.Errorf("got %d batches of %d", len(got), l.Len())
	}
}

func TestAClosedSourceIsAnError(t *testing.T) {
	src := must(source.Open(harness.Generate(t, generate.Options{Nodes: 1000, Features: 2}), source.Options{}))
	o := loader.Options{Seeds: sampler.Split("train"), Layers: []sampler.Layer{sampler.Fixed(2)}, BatchSize: 8, OwnPart: true}
	early := newLoader(t, src, o)
	if err := src.Close(); err != nil {
		t.Fatal(err)
	}
	epoch := early.Epoch(t.Context(), 0)
	for range epoch.C {
		t.Error("a batch came from a closed source")
	}
	_, late := loader.New(src, o)
	inferred := loader.Infer(t.Context(), src, loader.Inference{
		Feature: "feat", Layers: 1, Output: filepath.Join(t.TempDir(), "out.npy"),
		Apply: func(int, *blocks.Batch) (blocks.Tensor, error) { return blocks.Tensor{}, nil },
	})
	for i, err := range []error{epoch.Err(), late, inferred} {
		if !errors.Is(err, source.ErrClosed) {
			t.Errorf("call %d: %v", i, err)
		}
	}
}

func TestADamagedSplitIsAnError(t *testing.T) {
	ids, dir := blocks.IDs{Ints: []int64{5, 7}}, t.TempDir()
	if err := graph.Save(dir, graph.Data{Nodes: []graph.NodeData{{IDs: ids, Splits: map[string]blocks.IDs{"train": ids}}}, Edges: []graph.EdgeData{{}}}); err != nil {
		t.Fatal(err)
	}
	manifest := must(format.Parse(must(os.ReadFile(filepath.Join(dir, format.ManifestName)))))
	if err := os.WriteFile(filepath.Join(dir, manifest.NodeTypes[0].Splits[0].Rows.Path), []byte("damaged!"), 0o644); err != nil {
		t.Fatal(err)
	}
	src := must(source.Open(dir, source.Options{}))
	defer src.Close()
	if _, err := loader.New(src, loader.Options{Seeds: sampler.Split("train"), BatchSize: 1}); source.CodeOf(err) != source.CodeInternal {
		t.Errorf("got %v", err)
	}
}
