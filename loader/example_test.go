package loader_test

import (
	"context"
	"fmt"
	"log"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

// ring returns the graph 0→1→2→3→4→0. A real program calls source.Open or client.Connect.
func ring() *source.Source {
	g, err := graph.Build(graph.Data{
		Nodes: []graph.NodeData{{Columns: blocks.Columns{{Name: "feat", Tensor: blocks.TensorOf([]float32{0, 10, 20, 30, 40})}}}},
		Edges: []graph.EdgeData{{Src: blocks.IDs{Ints: []int64{0, 1, 2, 3, 4}}, Dst: blocks.IDs{Ints: []int64{1, 2, 3, 4, 0}}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	src, err := source.New(g, source.Options{})
	if err != nil {
		log.Fatal(err)
	}
	return src
}

func Example() {
	src := ring()
	defer src.Close()
	l, err := loader.New(src, loader.Options{
		Seeds:     sampler.Nodes(1, 2, 4),
		Layers:    []sampler.Layer{sampler.Fixed(5)},
		BatchSize: 2,
		Features:  []string{"feat"},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	epoch := l.Epoch(context.Background(), 0)
	for batch := range epoch.C {
		fmt.Println(batch.Nodes().IDs.Ints, batch.Feature("feat").Float32s())
		batch.Release()
	}
	if err := epoch.Err(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// [1 2 0] [10 20 0]
	// [4 3] [40 30]
}

func ExampleLoader_Resume() {
	src, ctx := ring(), context.Background()
	defer src.Close()
	l, err := loader.New(src, loader.Options{Seeds: sampler.EveryNode(src.Graph()), BatchSize: 2})
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	position := blocks.Position{Epoch: 8, Batch: 2} // from a checkpoint; zero for a new run
	for position.Epoch < 10 {
		for batch, err := range l.Resume(ctx, position).All() {
			if err != nil {
				log.Fatal(err)
			}
			fmt.Println(position.Epoch, batch.Nodes().IDs.Ints)
			position = batch.Next // save it with the model
			batch.Release()
		}
	}
	// Output:
	// 8 [4]
	// 9 [0 1]
	// 9 [2 3]
	// 9 [4]
}
