package source_test

import (
	"context"
	"fmt"
	"log"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
)

// smallSource has the edges 1→0, 2→0 and 3→1. For a folder, use source.Open.
func smallSource() *source.Source {
	g, err := graph.Build(graph.Data{Edges: []graph.EdgeData{{
		Src: blocks.IDs{Ints: []int64{1, 2, 3}}, Dst: blocks.IDs{Ints: []int64{0, 0, 1}},
	}}})
	if err != nil {
		log.Fatal(err)
	}
	src, err := source.New(g, source.Options{})
	if err != nil {
		log.Fatal(err)
	}
	return src
}

// A batch takes its features from a table, as it would from a column.
func Example() {
	ctx, src := context.Background(), smallSource()
	defer src.Close()
	if _, err := src.CreateTable(ctx, "emb", table.Spec{DType: blocks.Float32}); err != nil {
		log.Fatal(err)
	}
	push := table.Push{Table: "emb", Op: table.Add, IDs: blocks.IDs{Ints: []int64{3}}, Rows: blocks.TensorOf([]float32{0.5})}
	if _, err := src.Push(ctx, push); err != nil {
		log.Fatal(err)
	}
	batch, err := src.Sample(ctx, &source.Request{
		Seeds:    sampler.Nodes(0),
		Layers:   []sampler.Layer{sampler.Fixed(10), sampler.Fixed(5)},
		Features: []string{"emb"},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer batch.Release()
	fmt.Println(batch.Nodes().IDs.Ints, batch.Feature("emb").Float32s())
	// Output: [0 1 2 3] [0 0 0 0.5]
}

func ExampleCodeOf() {
	ctx, src := context.Background(), smallSource()
	defer src.Close()
	_, err := src.Table(ctx, "emb")
	if source.CodeOf(err) == source.CodeNotFound {
		fmt.Println("create it first")
	}
	_, err = src.Sample(ctx, &source.Request{Seeds: sampler.Nodes(99)})
	fmt.Println(source.CodeOf(err), "-", err)
	// Output:
	// create it first
	// invalid_request - unknown seed 99: the data set has no such node
}
