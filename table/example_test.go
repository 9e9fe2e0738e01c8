package table_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
)

func ExampleHost() {
	name := fmt.Sprint("example-", os.Getpid())
	extra, err := table.CreateHost(name, table.Field{Name: "feat", DType: blocks.Float32, Shape: []int{2}})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _, _ = extra.Close(), table.RemoveHost(name) }()
	feat := blocks.Column{Name: "feat", Tensor: blocks.TensorOf([]float32{1, 2, 3, 4}, 2, 2)}
	if err := extra.Put([]int64{-7, 1 << 60}, blocks.Columns{feat}); err != nil {
		log.Fatal(err)
	}

	// Any process on this machine can do the same after table.OpenHost(name).
	view, err := extra.View()
	if err != nil {
		log.Fatal(err)
	}
	defer view.Release()
	entry, found := view.Find(1 << 60)
	fmt.Println(entry.Field("feat").Float32s(), found)
	// Output: [3 4] true
}

// A sharded table applies each gradient with its own optimizer.
func Example() {
	ctx, ids := context.Background(), blocks.IDs{Ints: []int64{8, 3}}
	g, err := graph.Build(graph.Data{Edges: []graph.EdgeData{{Src: ids, Dst: ids}}})
	if err != nil {
		log.Fatal(err)
	}
	src, err := source.New(g, source.Options{}) // or client.Connect
	if err != nil {
		log.Fatal(err)
	}
	defer src.Close()

	spec := table.Spec{DType: blocks.Float32, Shape: []int{2}, Optimizer: &table.Optimizer{Name: "sgd", LR: 0.5}}
	if _, err := src.CreateTable(ctx, "emb", spec); err != nil {
		log.Fatal(err)
	}
	gradient := table.Push{Table: "emb", Op: table.Gradient, IDs: ids.Slice(0, 1), Rows: blocks.TensorOf([]float32{2, -4})}
	if _, err := src.Push(ctx, gradient); err != nil {
		log.Fatal(err)
	}
	rows, err := src.Pull(ctx, table.Pull{Table: "emb", IDs: ids})
	fmt.Println(rows.Shape, rows.Float32s(), err)
	// Output: [2 2] [-1 2 0 0] <nil>
}
