package loader_test

import (
	"strings"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

func TestALoaderWarnsOnceOfLeaksAndEmptyBatches(t *testing.T) {
	ids := func(ids ...int64) blocks.IDs { return blocks.IDs{Ints: ids} }
	times := blocks.Columns{{Name: "time", Tensor: blocks.TensorOf([]int64{5, 6, 7})}}
	g, err := graph.Build(graph.Data{
		Nodes: []graph.NodeData{{Type: "pay", Columns: times}},
		Edges: []graph.EdgeData{
			{Type: "pay:by:card", Src: ids(0, 1, 2), Dst: ids(0, 0, 1), Undirected: true, Columns: times},
			{Type: "note:on:card", Src: ids(0, 1), Dst: ids(0, 0)},
			{Type: "card:like:card", Src: ids(0), Dst: ids(1), Undirected: true, Splits: map[string][]int64{"links": {0}}},
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	src, err := source.New(g, source.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer src.Close()
	payments, links := sampler.Seeds{Nodes: []sampler.NodeSeeds{{Type: "pay", IDs: ids(0, 1, 2)}}}, sampler.Split("links")
	for _, c := range []struct {
		seeds    sampler.Seeds
		hops     int
		sampling sampler.Options
		want     string
	}{
		{payments, 1, sampler.Options{Time: "time"}, "set time_inclusive"},
		{payments, 1, sampler.Options{Time: "time", TimeInclusive: true}, ""},
		{payments, 2, sampler.Options{Time: "time", TimeInclusive: true}, `"note:on:card"`},
		{payments, 2, sampler.Options{}, ""},
		{links, 1, sampler.Options{Exclude: sampler.ExcludeNever}, "set exclude"},
		{links, 1, sampler.Options{Exclude: sampler.ExcludeNever, Hide: []string{"links"}}, ""},
		{links, 1, sampler.Options{}, ""},
	} {
		var warnings []string
		l, err := loader.New(src, loader.Options{
			Seeds: c.seeds, Layers: []sampler.Layer{sampler.Full(), sampler.Full()}[:c.hops], Sampling: c.sampling, BatchSize: 2,
			Warn: func(warning string) { warnings = append(warnings, warning) },
		})
		if err != nil {
			t.Fatal(err)
		}
		for epoch := range 2 {
			for _, err := range l.Batches(t.Context(), epoch) {
				if err != nil {
					t.Fatal(err)
				}
			}
		}
		if err := l.Close(); err != nil || len(warnings) != min(len(c.want), 1) || !strings.Contains(strings.Join(warnings, ""), c.want) {
			t.Errorf("%+v: got %q and %v, want %q", c.sampling, warnings, err, c.want)
		}
	}
}
