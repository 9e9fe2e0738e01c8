package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/test/harness"
)

var everything = generate.Options{Nodes: 2000, Degree: 10, Features: 8, Weights: true, Times: true, Links: true}

func output(t *testing.T, data, flags string) string {
	t.Helper()
	args := append([]string{data, "--batches=6", "--warmup=0", "--fanouts=4,3"}, strings.Fields(flags)...)
	if !strings.Contains(flags, "--batch-size") {
		args = append(args, "--batch-size=20")
	}
	stdout, stderr, err := harness.Run(t, "cmd/sampler-bench", args...)
	if err != nil {
		t.Fatalf("%s: %v: %s", flags, err, stderr)
	}
	return stdout
}

func results(t *testing.T, data, flags string) (all []result) {
	t.Helper()
	for line := range strings.Lines(output(t, data, flags+" --json")) {
		var r result
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		all = append(all, r)
	}
	return all
}

// TestCountsAreThoseOfTheLoader shows that each flag reaches the option of its name.
func TestCountsAreThoseOfTheLoader(t *testing.T) {
	dir := harness.Generate(t, everything)
	src, err := source.Open(dir, source.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer src.Close()
	for flags, o := range map[string]loader.Options{
		"--features=feat --labels=label --half":   {Features: []string{"feat"}, Labels: []string{"label"}, Half: true},
		"--edge-ids --edge-features=weight":       {EdgeFeatures: []string{"weight"}, Sampling: sampler.Options{EdgeIDs: true}},
		"--fanouts -1 --seed=5 --every-node":      {Layers: []sampler.Layer{sampler.Full()}, Seed: 5, Seeds: sampler.EveryNode(src.Graph())},
		"--fanouts=9 --replace --weight=weight":   {Layers: []sampler.Layer{sampler.Fanout{K: 9, Replace: true, Weight: "weight"}}},
		"--fanouts=5 --sampler=labor":             {Layers: []sampler.Layer{sampler.Fanout{K: 5, Sampler: sampler.Labor}}},
		"--layout=subgraph --induced":             {Sampling: sampler.Options{Layout: 1, Induced: true}},
		"--disjoint --hide=test_links":            {Sampling: sampler.Options{Disjoint: true, Hide: []string{"test_links"}}},
		"--time=created --time-inclusive":         {Sampling: sampler.Options{Time: "created", TimeInclusive: true}},
		"--time=created --seed-times=created":     {Sampling: sampler.Options{Time: "created"}},
		"--time=created --time-window=50000":      {Sampling: sampler.Options{Time: "created", TimeWindow: 50000}},
		"--split=test_links --time=time --causal": {Seeds: sampler.Split("test_links"), Sampling: sampler.Options{Time: "time", Causal: true}},
		"--split=test_links --time=time --negatives=2 --historical": {
			Seeds: sampler.Split("test_links"), Sampling: sampler.Options{Time: "time", Negatives: sampler.Negatives{Count: 2, Historical: true}},
		},
		"--split=test_links --exclude=never":           {Seeds: sampler.Split("test_links"), Sampling: sampler.Options{Exclude: sampler.ExcludeNever}},
		"--split=test_links --negatives=2 --by-degree": {Seeds: sampler.Split("test_links"), Sampling: sampler.Options{Negatives: sampler.Negatives{Count: 2, ByDegree: true}}},
	} {
		if o.BatchSize, o.Shuffle = 20, true; o.Layers == nil {
			o.Layers = []sampler.Layer{sampler.Fixed(4), sampler.Fixed(3)}
		}
		if o.Seeds.Split == "" && o.Seeds.Nodes == nil {
			o.Seeds = sampler.Split("train")
		}
		l, err := loader.New(src, o)
		if err != nil {
			t.Fatal(err)
		}
		var want [3]float64
		for e, n := l.Epoch(t.Context(), 0), 0; n < 6; n++ {
			batch := <-e.C
			want = [3]float64{want[0] + float64(batch.NumNodes()), want[1] + float64(batch.NumEdges()), want[2] + float64(batch.Bytes())}
		}
		l.Close()
		r := results(t, dir, flags)[0]
		if got := [3]float64{r.NodesPerBatch, r.EdgesPerBatch, r.BytesPerBatch}; got != [3]float64{want[0] / 6, want[1] / 6, want[2] / 6} {
			t.Errorf("%s: got %v per batch, want a sixth of %v", flags, got, want)
		}
	}
}

func TestSweepsAndTable(t *testing.T) {
	dir := harness.Generate(t, everything)
	var got []string
	for _, r := range results(t, dir, "--workers=1,3 --trainers=1,2 --prefetch=5 --batches=25") {
		got = append(got, fmt.Sprint(r.Trainers, r.Workers, r.Prefetch, r.Batches, r.BatchesPerSecond > 0, r.PeakMemoryBytes > 0))
	}
	if want := []string{"1 1 5 25 true true", "1 3 5 25 true true", "2 1 5 50 true true", "2 3 5 50 true true"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	table := strings.Join(strings.Fields(output(t, dir, "--batch-size=10,20 --fanouts=0 --config=../../configs/bench.yaml --workers=1")), " ")
	for _, want := range []string{"batch size 10 20", "nodes per batch 10.0 20.0", "limited by", "delivers the most"} {
		if !strings.Contains(table, want) {
			t.Errorf("%q is not in: %s", want, table)
		}
	}
}

func TestTheDiskIsReported(t *testing.T) {
	dir := harness.Generate(t, generate.Options{Nodes: 10_000, Features: 256})
	if r := results(t, dir, "--features=feat")[0]; r.DiskBytesPerBatch != 0 {
		t.Errorf("features that fit were read from disk: %+v", r)
	}
	r := results(t, dir, "--features=feat --feature-memory=4MiB")[0]
	if r.DiskBytesPerBatch < 1024*r.DiskRowsPerBatch || r.DiskRowsPerBatch < r.NodesPerBatch/4 || r.DiskRowsPerBatch > r.NodesPerBatch {
		t.Errorf("got %+v", r)
	}
}

func TestWalksAndTypes(t *testing.T) {
	dir := harness.Generate(t, generate.Options{Nodes: 2000, Types: true})
	r := results(t, dir, "--walk-length=4 --walk-repeats=3 --metapath=user:buys:item,item:rev_buys:user")[0]
	if r.NodesPerBatch-r.EdgesPerBatch != 60 || r.EdgesPerBatch < 200 || r.EdgesPerBatch > 240 {
		t.Errorf("60 walks of 4 steps have %v nodes and %v steps", r.NodesPerBatch, r.EdgesPerBatch)
	}
	if r := results(t, dir, "--fanouts=0 --fanouts-for=item:rev_buys:user=2")[0]; r.EdgesPerBatch < 20 || r.EdgesPerBatch > 40 {
		t.Errorf("20 seeds with a fan-out of 2 on one type have %v edges", r.EdgesPerBatch)
	}
}

func TestClusterTrafficAndTrace(t *testing.T) {
	cut := harness.Partition(t, harness.Open(t, harness.Generate(t, everything)), 2, partition.WriteOptions{})
	url := harness.Serve(t, cut, harness.Options{Parts: 2}).URL()
	trace, profile := filepath.Join(t.TempDir(), "trace.json"), filepath.Join(t.TempDir(), "cpu.pprof")
	const job = "--features=feat --trainers=2 --own-part --batches=20 "
	mapped, cached := results(t, url, job)[0], results(t, url, job+"--map-own --cache=16kB")[0]
	own := results(t, url, job+"--map-own --compute=1ms --trace="+trace+" --cpuprofile="+profile)[0]
	if mapped.RemoteRowsPerBatch != 0 || own.RemoteRowsPerBatch < own.NodesPerBatch/4 || own.RoundsPerBatch < 1 || own.CacheHitRate != 0 || own.NodesPerBatch != mapped.NodesPerBatch {
		t.Errorf("with all parts mapped: %+v\nwith its own: %+v", mapped, own)
	}
	if cached.CacheHitRate < 0.3 || cached.CacheHitRate > 0.99 {
		t.Errorf("with half the remote rows cached: %+v", cached)
	}

	text, _ := os.ReadFile(trace)
	var file struct{ TraceEvents []event }
	if err := json.Unmarshal(text, &file); err != nil {
		t.Fatal(err)
	}
	counts, ends := map[string]int{}, map[int]int64{}
	for _, e := range file.TraceEvents {
		if counts[e.Name]++; e.Phase == "X" && e.Name != "network" {
			// Perfetto drops the spans of a row that overlap without nesting.
			if e.Start < ends[e.Thread] {
				t.Errorf("%+v overlaps the span before it", e)
			}
			ends[e.Thread] = e.Start + e.Duration
		}
	}
	if counts["compute"] != 40 || counts["sampling"] < 30 || counts["features"] != counts["sampling"] || counts["network"] < counts["sampling"] {
		t.Errorf("the trace has %v", counts)
	}
	if info, err := os.Stat(profile); err != nil || info.Size() == 0 {
		t.Errorf("there is no profile: %v", err)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	dir := harness.Generate(t, everything)
	for flags, want := range map[string]string{
		"--fanouts -2":                     "-2 is below -1",
		"--features colour":                `"colour"`,
		"--split trian":                    `"trian"`,
		"--batches 0":                      "--batches is 0",
		"--walk-q 2":                       "needs --walk-length",
		"--map-own --no-map":               "leave out --no-map",
		"--sampler mine":                   `"mine"`,
		"--cache 1GB":                      "is no URL",
		"--fanouts-for a:b:c=1":            "1 hops, but --fanouts has 3",
		"--walk-length 3 --walk-p 0.00001": "0.001",
	} {
		stdout, stderr, err := harness.Run(t, "cmd/sampler-bench", append([]string{dir}, strings.Fields(flags)...)...)
		if err == nil || stdout != "" || !strings.Contains(stderr, want) || strings.Count(stderr, "sampler-bench:") != 1 {
			t.Errorf("%s: got %v, %q and %q; want %s", flags, err, stdout, stderr, want)
		}
	}
}
