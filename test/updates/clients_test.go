package updates

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/client"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/test/harness"
)

func TestTheCommandsAndAClientOnACluster(t *testing.T) {
	t.Parallel()
	broker, _ := fakeBroker(t)
	url := harness.Serve(t, importRing(t, "n", 3), following(broker, 3)).URL()
	gateway := harness.Serve(t, url, harness.Options{}).URL()
	dir := t.TempDir()
	path := func(name string) string { return filepath.Join(dir, name) }
	must(t, os.WriteFile(path("nodes.csv"), []byte("id,feat\na,20\nb,21\nc,22\n"), 0o600))
	must(t, os.WriteFile(path("edges.csv"), []byte("src,dst,w\na,n0,30\nb,n0,31\nc,n0,32\n"), 0o600))
	harness.Hopfeed(t, "update", gateway, "--nodes", path("nodes.csv"), "--edges", path("edges.csv"), "--piece-rows=4")
	if said := harness.Hopfeed(t, "compact", url); strings.Count(said, "compacted up to version") != 3 {
		t.Errorf("not every server has compacted: %s", said)
	}
	harness.Hopfeed(t, "snapshot", url, path("v2"), "--version", "2")
	harness.Hopfeed(t, "verify", path("v2"))

	all := sampler.Func(func(node sampler.Node) error { return sampler.Full().Sample(node.Chunk()) })
	for _, target := range []string{path("v2"), url, gateway} {
		src, err := client.Open(t.Context(), target, client.Options{})
		must(t, err)
		defer src.Close()
		if target == url { // which each server must have by the next request
			_, err = src.Update(t.Context(), &graph.Update{Nodes: []graph.NodeUpdate{{Remove: blocks.IDs{Text: []string{"n15"}}}}})
			must(t, err)
		}
		want := []float64{0.5, 20, 21, 22, 30, 31, 32}
		if target == path("v2") {
			want = []float64{0.5, 15.5, 20, 21, 22, 15, 30, 31, 32}
		}
		for _, layer := range []sampler.Layer{sampler.Full(), all} {
			l, err := loader.New(src, loader.Options{
				Seeds: sampler.Seeds{Nodes: []sampler.NodeSeeds{{IDs: blocks.IDs{Text: []string{"n0"}}}}}, Layers: []sampler.Layer{layer},
				Features: []string{"feat"}, EdgeFeatures: []string{"w"}, BatchSize: 1, Version: map[string]*int64{gateway: new(int64(3))}[target],
			})
			must(t, err)
			var got []float64
			for batch, err := range l.Batches(t.Context(), 0) {
				must(t, err)
				for _, rows := range []blocks.Tensor{batch.Feature("feat"), batch.Block(0).Features.Get("w")} {
					for i := range rows.Rows() {
						got = append(got, rows.Float(i))
					}
				}
			}
			if must(t, l.Close()); !slices.Equal(got, want) {
				t.Errorf("%s gives %v, not %v", target, got, want)
			}
		}
	}
}
