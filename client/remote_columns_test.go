package client_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/client"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/test/harness"
)

// star serves a graph in which node 0 has an edge from each of the next thousand, of so many.
// Column "rank" holds each node's id. Requests for whole arrays get no answer.
func star(t *testing.T, nodes int) *source.Source {
	rank, leaves := make([]int64, nodes), make([]int64, 1000)
	for i := range rank {
		rank[i] = int64(i)
	}
	copy(leaves, rank[1:])
	g, err := graph.Build(graph.Data{
		Nodes: []graph.NodeData{{Count: nodes, Columns: blocks.Columns{{Name: "rank", Tensor: blocks.TensorOf(rank)}}}},
		Edges: []graph.EdgeData{{Src: blocks.IDs{Ints: leaves}, Dst: blocks.IDs{Ints: make([]int64, 1000)}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer g.Close()
	address := proxy(t, harness.Partition(t, g, 1, partition.WriteOptions{}), func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if strings.HasPrefix(r.URL.Path, "/files/") && !strings.HasSuffix(r.URL.Path, ".json") {
			<-r.Context().Done()
			return
		}
		pass.ServeHTTP(w, r)
	})
	return connect(t, address, client.Options{NoMap: true, Limits: sampler.Limits{Edges: 5000}})
}

// seventh picks the neighbour whose rank is 7, for each of ten trees of the hub.
type seventh struct{}

func (seventh) Sample(chunk sampler.Chunk) error {
	ranks, err := chunk.NeighborColumn("rank")
	for node := range chunk.Nodes() {
		for i := 0; err == nil && i < node.Degree(); i++ {
			if ranks.Int(node, i) == 7 {
				node.Pick(i)
			}
		}
	}
	return err
}

func tenTrees() *source.Request {
	return &source.Request{Seeds: sampler.Nodes(make([]int64, 10)...), Layers: []sampler.Layer{seventh{}}, Sampling: sampler.Options{Disjoint: true}}
}

func TestACustomSamplerFetchesEachListOnceAndNoLargeColumn(t *testing.T) {
	batch, err := star(t, 3_000_000).Sample(t.Context(), tenTrees())
	if err != nil || !slices.Equal(batch.Nodes().IDs.Ints[10:], slices.Repeat([]int64{7}, 10)) {
		t.Fatal(batch, err)
	}
}

func TestTheFetchOfAColumnKeepsToTheDeadline(t *testing.T) {
	src := star(t, 2000)
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	if _, err := src.Sample(ctx, tenTrees()); !errors.Is(err, context.DeadlineExceeded) || !containsAll(err, "on its way") {
		t.Error(err)
	}
}
