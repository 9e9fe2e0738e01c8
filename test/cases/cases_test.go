// Package cases holds Go to the files of cases in this folder. python/tests/test_cases.py holds
// Python to the same files.
package cases

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/test/harness"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, file string, into any) {
	t.Helper()
	data, err := os.ReadFile(file)
	check(t, err)
	check(t, json.Unmarshal(data, into))
}

func imported(t *testing.T, flags ...string) string {
	here, dir := filepath.Join(harness.Root(t), "test", "cases"), filepath.Join(t.TempDir(), "graph")
	harness.Hopfeed(t, append([]string{
		"import", dir, "--edges", filepath.Join(here, "edges.csv"), "--nodes", filepath.Join(here, "nodes.csv"), "--column-type", "joined=float32",
	}, flags...)...)
	return dir
}

func open(t *testing.T, dir string) *source.Source {
	src, err := source.Open(dir, source.Options{})
	check(t, err)
	t.Cleanup(func() { check(t, src.Close()) })
	return src
}

type settings struct {
	Data, Time    string
	Seeds         []int64
	Fanouts       []int
	Features      []string
	Shuffle       bool
	Seed          uint64
	Rank, Workers int
	BatchSize     int   `json:"batch_size"`
	BatchEdges    int64 `json:"batch_edges"`
	DropLast      bool  `json:"drop_last"`
	WorldSize     int   `json:"world_size"`
	OwnPart       bool  `json:"own_part"`
	EdgeIDs       bool  `json:"edge_ids"`
}

// newLoader lays each object of settings over those before it.
func newLoader(t *testing.T, sources map[string]*source.Source, objects ...json.RawMessage) *loader.Loader {
	var s settings
	for _, object := range objects {
		if object != nil {
			check(t, json.Unmarshal(object, &s))
		}
	}
	o := loader.Options{
		Seeds: sampler.Nodes(s.Seeds...), Sampling: sampler.Options{Time: s.Time, EdgeIDs: s.EdgeIDs}, Features: s.Features,
		BatchSize: s.BatchSize, BatchEdges: s.BatchEdges, Shuffle: s.Shuffle, DropLast: s.DropLast, Seed: s.Seed,
		Rank: s.Rank, WorldSize: s.WorldSize, OwnPart: s.OwnPart, Workers: s.Workers,
	}
	for _, k := range s.Fanouts {
		o.Layers = append(o.Layers, sampler.Fixed(k))
	}
	l, err := loader.New(sources[s.Data], o)
	check(t, err)
	t.Cleanup(func() { check(t, l.Close()) })
	return l
}

// drain returns each batch's nodes, and the position after it as it comes back from a file.
func drain(t *testing.T, e *loader.Epoch) (nodes [][]int64, positions []blocks.Position) {
	for batch := range e.C {
		saved, err := json.Marshal(batch.Next)
		check(t, err)
		nodes, positions = append(nodes, batch.Nodes().IDs.Ints), append(positions, blocks.Position{})
		check(t, json.Unmarshal(saved, &positions[len(positions)-1]))
	}
	return nodes, positions
}

func TestPositions(t *testing.T) {
	var file struct {
		Settings         json.RawMessage
		Epoch, Delivered int
		Rest             [][]int64
		Release          struct{ Go blocks.Position } `json:"written_by_0.1.0"`
		Cases            []struct {
			Name, Refused  string
			Saved, Resumed json.RawMessage
			AtStart        bool `json:"at_start"`
		}
	}
	read(t, "positions.json", &file)
	whole := open(t, imported(t))
	sources := map[string]*source.Source{
		"": whole, "other": open(t, imported(t, "--undirected")),
		"parts": open(t, harness.Partition(t, whole.Graph(), 2, partition.WriteOptions{})),
	}
	if rest, _ := drain(t, newLoader(t, sources, file.Settings).Resume(t.Context(), file.Release.Go)); !reflect.DeepEqual(rest, file.Rest) {
		t.Errorf("the position of 0.1.0 goes on with %v, and there it went on with %v", rest, file.Rest)
	}
	for _, c := range file.Cases {
		t.Run(c.Name, func(t *testing.T) {
			_, positions := drain(t, newLoader(t, sources, file.Settings, c.Saved).Epoch(t.Context(), file.Epoch))
			from := positions[file.Delivered-1]
			if c.AtStart {
				from = positions[len(positions)-1]
			}
			second := newLoader(t, sources, file.Settings, c.Resumed)
			want, _ := drain(t, second.Epoch(t.Context(), from.Epoch))
			resumed := second.Resume(t.Context(), from)
			got, _ := drain(t, resumed)
			switch err := resumed.Err(); {
			case c.Refused != "":
				if source.CodeOf(err) != source.CodeInvalid || !strings.Contains(err.Error(), c.Refused) || got != nil {
					t.Errorf("got %d batches and the error %v; want one that says %q", len(got), err, c.Refused)
				}
			case err != nil || !reflect.DeepEqual(got, want[from.Batch:]):
				t.Errorf("got %v and the error %v; want %v", got, err, want[from.Batch:])
			}
		})
	}

	// These two have no twin: Python takes the saved seed, and always delivers in order.
	_, positions := drain(t, newLoader(t, sources, file.Settings, []byte(`{"world_size": 2}`)).Epoch(t.Context(), 0))
	early := blocks.Position{Batch: 1, Done: []int{2}, Settings: positions[0].Settings}
	for change, want := range map[string]string{`{"seed": 8}`: "seed was 7 and is now 8", `{"rank": 1}`: "rank was not set and is now 1"} {
		e := newLoader(t, sources, file.Settings, []byte(`{"world_size": 2}`), []byte(change)).Resume(t.Context(), early)
		if drain(t, e); e.Err() == nil || !strings.Contains(e.Err().Error(), want) {
			t.Errorf("with %s the error is %v, and should say %q", change, e.Err(), want)
		}
	}
}

func TestNegatives(t *testing.T) {
	var cases []struct {
		Name, Time string
		At         float64
		Inclusive  bool
		Drawn      []int64
	}
	read(t, "negatives.json", &cases)
	src := open(t, imported(t))
	for _, c := range cases {
		one := blocks.IDs{Ints: []int64{3}}
		request := &source.Request{
			Seeds:    sampler.Seeds{Pairs: &sampler.Pairs{Src: one, Dst: one}},
			Sampling: sampler.Options{Time: c.Time, TimeInclusive: c.Inclusive, Negatives: sampler.Negatives{Count: 500}},
		}
		if c.Time != "" {
			request.Seeds.Times = blocks.TensorOf([]float64{c.At}, 1)
		}
		batch, err := src.Sample(t.Context(), request)
		if len(c.Drawn) == 0 {
			if source.CodeOf(err) != source.CodeInvalid {
				t.Errorf("%s: the error is %v", c.Name, err)
			}
			continue
		}
		check(t, err)
		drawn := map[int64]bool{}
		for ends := range slices.Chunk(batch.Pairs.Negative, 2) {
			drawn[batch.Nodes().IDs.Ints[ends[1]]] = true
		}
		if got := slices.Sorted(maps.Keys(drawn)); !slices.Equal(got, c.Drawn) {
			t.Errorf("%s: drew %v, want %v", c.Name, got, c.Drawn)
		}
	}
}
