package source_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/zeebo/xxh3"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/sampler"
)

// writeBatch writes every field that a batch of version 0.1 has.
func writeBatch(w io.Writer, batch *blocks.Batch) {
	if batch == nil {
		fmt.Fprint(w, "refused")
		return
	}
	tensor := func(t blocks.Tensor) {
		if !t.Absent() {
			fmt.Fprint(w, t.DType, t.Shape, t.Data) //nolint:staticcheck // the digests are of the bytes as numbers
		}
	}
	columns := func(list blocks.Columns) {
		for _, column := range list {
			fmt.Fprint(w, column.Name)
			tensor(column.Tensor)
		}
	}
	for _, set := range batch.NodeSets {
		fmt.Fprint(w, set.Type, set.IDs.Ints, set.IDs.Text, set.Rows, set.NumSeeds, set.SeedIndex, set.Unknown, set.Trees, set.NumSampled)
		tensor(set.Times)
		columns(set.Features)
		columns(set.Labels)
	}
	for _, edges := range slices.Concat(batch.Blocks...) {
		fmt.Fprint(w, edges.Relation, edges.NumSrc, edges.NumDst, edges.Indptr, edges.Indices, edges.EdgeIDs)
		columns(edges.Features)
	}
	for _, list := range batch.Subgraph {
		fmt.Fprint(w, list.Relation, list.Sources, list.Targets, list.NumSampled, list.EdgeIDs)
		columns(list.Features)
	}
	fmt.Fprint(w, batch.Pairs.Positive, batch.Pairs.Negative)
	tensor(batch.Pairs.Labels)
}

// The batches of a seed are part of the promise: on every CPU, and in every later release. Version
// 0.1.0 gave these hashes.
func TestGoldenBatches(t *testing.T) {
	hash := xxh3.New()
	for seed := range uint64(10) {
		r := rand.New(rand.NewPCG(seed, 3))
		world := randomWorld(r)
		src := world.open(t)
		for range 30 {
			writeBatch(hash, sampleOrSkip(t, src, world.randomRequest(r, src.Graph())))
		}
		if first := src.Graph().EdgeTypes[0]; first.Src == first.Dst {
			walks, err := src.Walk(t.Context(), &sampler.Walk{
				Starts: world.someIDs(r, first.Src, 20, false), Metapath: []string{first.Name}, Length: 8, Weight: "w", P: 3, Q: 0.7, Restart: 0.1,
			})
			if err != nil {
				t.Fatal(err)
			}
			fmt.Fprint(hash, walks.Indptr, walks.Nodes.Ints, walks.Nodes.Text)
		}
	}
	if got := fmt.Sprintf("%016x", hash.Sum64()); got != "d74bfe12a32921ca" {
		t.Errorf("the batches hash to %s", got)
	}
}

func TestGoldenBatchesOfHubs(t *testing.T) {
	hash := xxh3.New()
	for seed := range uint64(12) {
		r := rand.New(rand.NewPCG(seed, 4))
		world := worldWithHubs(r)
		src := world.open(t)
		for range 60 {
			writeBatch(hash, sampleOrSkip(t, src, world.hubRequest(r, src.Graph())))
		}
	}
	if got := fmt.Sprintf("%016x", hash.Sum64()); got != "065bc9baedbd66bc" {
		t.Errorf("the batches hash to %s", got)
	}
}
