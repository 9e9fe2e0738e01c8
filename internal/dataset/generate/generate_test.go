package generate_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/test/harness"
)

func TestShape(t *testing.T) {
	const nodes, width, classes = 4000, 32, 8
	g := harness.Open(t, harness.Generate(t, generate.Options{Nodes: nodes, Times: true}))
	columns, lists := g.NodeTypes[0].Columns, g.EdgeTypes[0].Lists(graph.In, 0)
	features, labels := rawslice.Cast[float32](columns[0].Part(0)), rawslice.Cast[int64](columns[1].Part(0))
	created := rawslice.Cast[int64](columns[2].Part(0))

	var alike, most uint64
	for node := range nodes {
		most = max(most, lists.Offsets[node+1]-lists.Offsets[node])
		for i := lists.Offsets[node]; i < lists.Offsets[node+1]; i++ {
			if labels[lists.Neighbors[i]] == labels[node] {
				alike++
			}
			if int(lists.Neighbors[i]) == node || lists.Columns[0].Int(int(i)) < created[node] {
				t.Fatalf("node %d has a self-loop, or an edge older than itself", node)
			}
		}
	}
	if len(lists.Neighbors) != 20*nodes || most < 400 || alike < 17*nodes {
		t.Errorf("%d edges, %d of them within a class, and a highest degree of %d", len(lists.Neighbors), alike, most)
	}

	// Features alone should tell the class often, but leave something for the edges to add.
	var sums [classes][width]float32
	for i, value := range features {
		sums[labels[i/width]][i%width] += value
	}
	right := 0
	for node, label := range labels {
		var scores [classes]float32
		for i := range classes * width {
			scores[i/width] += sums[i/width][i%width] * features[node*width+i%width]
		}
		if scores[label] == slices.Max(scores[:]) {
			right++
		}
	}
	if right < nodes*45/100 || right > nodes*80/100 {
		t.Errorf("the nearest class mean is right for %d of %d nodes", right, nodes)
	}

	splits := g.NodeTypes[0].Splits
	all := slices.Concat(splits[0].Rows, splits[1].Rows, splits[2].Rows)
	slices.Sort(all)
	if len(splits[0].Rows) != 400 || len(splits[2].Rows) != 200 || len(slices.Compact(all)) != 800 {
		t.Error("the splits overlap, or have the wrong sizes")
	}
}

func TestSeedDecides(t *testing.T) {
	fingerprint := func(seed uint64) string {
		options := generate.Options{Nodes: 4, Seed: seed, Types: true, Weights: true, Times: true, Links: true}
		return harness.Open(t, harness.Generate(t, options)).Fingerprint()
	}
	if first, again, other := fingerprint(1), fingerprint(1), fingerprint(2); first != again || first == other {
		t.Errorf("seeds 1, 1 and 2 give %s, %s and %s", first, again, other)
	}
}

func TestRefusals(t *testing.T) {
	for flag, options := range map[string]generate.Options{
		"--nodes": {Nodes: 1 << 33}, "--degree": {Nodes: 9, Degree: math.NaN()}, "--features": {Nodes: 9, Features: -1},
		"--classes": {Nodes: 9, Classes: -1}, "--community-size": {Nodes: 9, CommunitySize: -1}, "--train": {Nodes: 9, Train: 2},
	} {
		if _, err := generate.Input(options); err == nil || !strings.HasPrefix(err.Error(), flag) {
			t.Errorf("%s: %v", flag, err)
		}
	}
}
