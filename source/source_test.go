package source_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/internal/net/peer"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/internal/sample/rows"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/test/harness"
)

func twoHops(seed uint64) *source.Request {
	return &source.Request{
		Seeds: sampler.Nodes(1, 50, 300, int64(seed)), Layers: []sampler.Layer{sampler.Fixed(10), sampler.Fixed(5)},
		RNGSeed: seed, Features: []string{"feat"}, Labels: []string{"label"},
	}
}

func TestAWarmBatchAllocatesNothing(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector empties pools at random")
	}
	src := open(t, harness.Open(t, harness.Generate(t, generate.Options{Nodes: 2000})), source.Options{})
	request, batch := twoHops(1), new(blocks.Batch)
	var err error
	if request.Call().Request, err = src.Compile(t.Context(), request); err != nil { // as a loader does for an epoch
		t.Fatal(err)
	}
	allocations := testing.AllocsPerRun(50, func() {
		if err := errors.Join(src.Expand(t.Context(), request, batch), src.Attach(t.Context(), request, batch)); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations per batch", allocations)
	}
}

func TestTheCacheKeepsItsBudgetAndChangesNoBatch(t *testing.T) {
	whole := open(t, harness.Open(t, harness.Generate(t, generate.Options{Nodes: 2000, Features: 4})), source.Options{})
	const rows = 200
	src, _ := beside(t, whole.Graph(), 2, source.Options{CacheBytes: rows * 16})
	err := src.WarmCache(t.Context(), func(yield func(*source.Request) bool) {
		for seed := range uint64(30) {
			if !yield(twoHops(seed)) {
				return
			}
		}
	})
	warm := src.Stats()
	if err != nil || warm.RemoteRows != rows {
		t.Fatalf("the cache fetched %d rows: %v", warm.RemoteRows, err)
	}
	for seed := uint64(30); seed < 60; seed++ {
		if dump(sampleOrSkip(t, src, twoHops(seed))) != dump(sampleOrSkip(t, whole, twoHops(seed))) {
			t.Fatal("the cache changed a batch")
		}
	}
	// It holds a fifth of the remote rows, so chance alone would give a fifth of the hits.
	if stats := src.Stats(); 2*stats.CacheHits < stats.RemoteRows-rows {
		t.Errorf("the cache hit rarely: %+v", stats)
	}
}

// A hub that is in each of 1,024 trees for 64 rehearsals is needed exactly 2¹⁶ times.
func TestTheCacheKeepsAHubThatEveryTreeNeeds(t *testing.T) {
	const nodes = 1024
	every := make([]int64, nodes)
	for id := range every {
		every[id] = int64(id)
	}
	for hub := range int64(4) { // one of these is remote
		g, err := graph.Build(graph.Data{
			Nodes: []graph.NodeData{{IDs: blocks.IDs{Ints: every}, Columns: blocks.Columns{{Name: "feat", Tensor: blocks.TensorOf(make([]float32, nodes))}}}},
			Edges: []graph.EdgeData{{Src: blocks.IDs{Ints: slices.Repeat([]int64{hub}, nodes)}, Dst: blocks.IDs{Ints: every}}},
		})
		if err != nil {
			t.Fatal(err)
		}
		src, _ := beside(t, open(t, g, source.Options{}).Graph(), 2, source.Options{CacheBytes: 4})
		if part, _ := src.Graph().NodeTypes[0].Locate(uint32(hub)); src.Graph().HoldsRows(part) {
			continue
		}
		request := &source.Request{
			Seeds: sampler.Nodes(every...), Layers: []sampler.Layer{sampler.Full()}, Sampling: sampler.Options{Disjoint: true}, Features: []string{"feat"},
		}
		if err := src.WarmCache(t.Context(), slices.Values(slices.Repeat([]*source.Request{request}, 64))); err != nil {
			t.Fatal(err)
		}
		if sampleOrSkip(t, src, request); src.Stats().CacheHits != nodes {
			t.Errorf("the cache holds another row than the hub's: %+v", src.Stats())
		}
		return
	}
	t.Fatal("no hub was remote")
}

func TestAColumnLargerThanMemoryGivesTheSameRows(t *testing.T) {
	dir := harness.Generate(t, generate.Options{Nodes: 5000, Features: 1000, Degree: 2})
	warm := open(t, harness.Open(t, dir), source.Options{})
	limit := debug.SetMemoryLimit(16 << 20)
	g := harness.Open(t, dir)
	debug.SetMemoryLimit(limit)
	cold := func(g *graph.Graph, name string) bool {
		_, cold := g.NodeTypes[0].Column(name).PartAtRandom(0)
		return cold
	}
	if !cold(g, "feat") || cold(g, "label") || cold(warm.Graph(), "feat") {
		t.Fatal("only the features, and only under the limit, should be cold")
	}
	request := &source.Request{Seeds: sampler.EveryNode(g), Features: []string{"feat"}}
	if !bytes.Equal(sampleOrSkip(t, open(t, g, source.Options{}), request).Feature("feat").Data, sampleOrSkip(t, warm, request).Feature("feat").Data) {
		t.Error("the rows differ")
	}
}

func TestDamagedFilesAreErrorsNotCrashes(t *testing.T) {
	damages := map[string]func(path string, size int) error{
		"overwritten": func(path string, size int) error {
			file, err := os.OpenFile(path, os.O_WRONLY, 0)
			if err == nil {
				_, err = file.WriteString(strings.Repeat("\x7f", size))
			}
			return errors.Join(err, file.Close())
		},
	}
	if runtime.GOOS != "windows" { // which refuses to shorten a mapped file
		damages["truncated"] = func(path string, _ int) error { return os.Truncate(path, 0) }
	}
	for name, damage := range damages {
		for _, pattern := range []string{"*in.offsets", "*in.neighbors"} {
			dir := harness.Generate(t, generate.Options{Nodes: 2000})
			src := open(t, harness.Open(t, dir), source.Options{})
			paths, _ := filepath.Glob(filepath.Join(dir, "part-0", pattern))
			info, _ := os.Stat(paths[0])
			if err := damage(paths[0], int(info.Size())); err != nil {
				t.Fatal(err)
			}
			if _, err := src.Sample(t.Context(), twoHops(1)); fault.CodeOf(err) != fault.Corrupt ||
				name == "truncated" && !strings.Contains(err.Error(), paths[0]) {
				t.Errorf("%s %s: %v", name, pattern, err)
			}
		}
	}
}

func TestCloseWaitsForCallsInProgress(t *testing.T) {
	src, err := source.Open(harness.Generate(t, generate.Options{Nodes: 2000}), source.Options{})
	if err != nil {
		t.Fatal(err)
	}
	kept := sampleOrSkip(t, src, twoHops(1))
	before := fmt.Sprint(kept.NodeSets)
	var started, ended sync.WaitGroup
	for range 4 {
		started.Add(1)
		ended.Go(func() {
			_, err := src.Sample(t.Context(), twoHops(2))
			for started.Done(); err == nil; {
				_, err = src.Sample(t.Context(), twoHops(2))
			}
			if !errors.Is(err, source.ErrClosed) {
				t.Error(err)
			}
		})
	}
	started.Wait()
	if err := src.Close(); err != nil || fmt.Sprint(kept.NodeSets) != before {
		t.Errorf("Close gave %v, or changed a batch", err)
	}
	ended.Wait()
}

func TestABadWeightInAFetchedListIsRefused(t *testing.T) {
	g, err := graph.Build(graph.Data{Edges: []graph.EdgeData{{
		Src: blocks.IDs{Ints: []int64{0, 1, 2, 3}}, Dst: blocks.IDs{Ints: []int64{0, 1, 2, 3}},
		Columns: blocks.Columns{{Name: "w", Tensor: blocks.TensorOf([]float32{-1, -1, -1, -1})}},
	}}})
	if err != nil {
		t.Fatal(err)
	}
	dir := harness.Partition(t, g, 2, partition.WriteOptions{})
	whole := ownerOf(t, harness.Open(t, dir))
	partless, err := graph.OpenAt(format.Location{Shared: dir})
	if err != nil {
		t.Fatal(err)
	}
	src, _ := openInCluster(t, partless, source.Options{}, owners{parts: []peer.Owner{whole, whole}})
	_, err = src.Sample(t.Context(), &source.Request{Seeds: sampler.Nodes(2), Layers: []sampler.Layer{wrapped(sampler.Fanout{K: 1, Weight: "w"})}})
	if err == nil || !strings.Contains(err.Error(), `"w" is -1 for edge 2`) {
		t.Errorf("got %v", err)
	}
}

func TestAsksFromAPeerAreChecked(t *testing.T) {
	dir := harness.Partition(t, harness.Open(t, harness.Generate(t, generate.Options{Nodes: 100})), 2, partition.WriteOptions{})
	owner := ownerOf(t, harness.Open(t, dir, 0))
	every := make([]uint32, 100)
	for row := range every {
		every[row] = uint32(row)
	}
	for want, ask := range map[string]draw.Ask{
		"no edge type 7":     {Rule: draw.Rule{EdgeType: 7}},
		"no node of row 100": {Rows: []uint32{100}},
		"belongs to part 1":  {Rows: every},
		"1 contexts":         {Contexts: []uint64{1}},
	} {
		if err := owner.Pick(t.Context(), 0, []draw.Ask{ask}, make([]draw.Answer, 1), 1<<20); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := owner.Rows(t.Context(), nil, &rows.PartAsk{Part: 1, Column: "feat"}, nil, new(blocks.Tensor)); !errors.Is(err, graph.ErrNotAtHand) {
		t.Errorf("rows of another part: %v", err)
	}
	if err := owner.Rows(t.Context(), nil, &rows.PartAsk{Column: "feat", Indexes: []uint64{100}}, nil, new(blocks.Tensor)); fault.CodeOf(err) != fault.Invalid {
		t.Errorf("a row past the end: %v", err)
	}
}
