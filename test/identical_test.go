package test

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"testing"

	"example.com/hopfeed/client"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/test/harness"
)

type layout struct {
	parts, replicas    int
	replicatedTopology bool
	client             client.Options
}

var layouts = map[string]layout{
	"1 part":                      {parts: 1, client: client.Options{NoMap: true}},
	"2 parts with replicas":       {parts: 2, replicas: 1, client: client.Options{NoMap: true}},
	"2 parts, one mapped":         {parts: 2, client: client.Options{MapParts: []int{1}, CacheBytes: 1 << 10}},
	"3 parts, topology shared":    {parts: 3, replicatedTopology: true, client: client.Options{MapParts: []int{0}, CacheBytes: 2 << 10}},
	"3 parts, sampled by trainer": {parts: 3, client: client.Options{NoMap: true, SampleHere: true}},
	"5 parts with a cache":        {parts: 5, client: client.Options{NoMap: true, CacheBytes: 2 << 10}},
}

func TestEveryLayoutGivesTheSameBytes(t *testing.T) {
	for kind, options := range map[string]generate.Options{"directed": {Directed: true}, "typed": {Types: true}} {
		dir := richGraph(t, options)
		whole := open(t, dir)
		g, want := whole.Graph(), map[string][][]uint64{}
		for name, o := range workloads(g) {
			t.Run(kind+"/in process/"+name, func(t *testing.T) { want[name] = epochs(t, whole, o, 1) })
		}
		alone := harness.Serve(t, dir, harness.Options{}).Servers[0]

		for name, l := range layouts {
			t.Run(kind+"/"+name, func(t *testing.T) {
				cut := harness.Partition(t, g, l.parts, partition.WriteOptions{ReplicateTopology: l.replicatedTopology})
				cluster := harness.Serve(t, cut, harness.Options{Parts: l.parts, Replicas: l.replicas})
				for _, r := range requests(g) {
					reply := alone.Post(r[0], r[1])
					for _, server := range cluster.Servers {
						if !bytes.Equal(server.Post(r[0], r[1]), reply) {
							t.Errorf("the server of part %d answers %s differently", server.Part, r)
						}
					}
				}
				for i, name := range slices.Sorted(maps.Keys(want)) {
					t.Run(name, func(t *testing.T) {
						src := connect(t, cluster.Servers[i%len(cluster.Servers)].URL, l.client)
						if got := epochs(t, src, workloads(g)[name], 1); !reflect.DeepEqual(got, want[name]) {
							t.Errorf("the batches are %x, and in process %x", got, want[name])
						}
						stats := src.Stats()
						if name == "uniform" && (stats.RemoteRows == 0 || (stats.CacheHits > 0) != (l.client.CacheBytes > 0)) {
							t.Errorf("the rows did not take the way that this layout tests: %+v", stats)
						}
					})
				}
			})
		}
	}
}
