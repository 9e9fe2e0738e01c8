package blocks_test

import (
	"context"
	"fmt"
	"log"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

// Each layer of this model sets a node to the sum of the nodes that send to it.
func Example() {
	batch := sampleTwoHops() // around node 0, with the edges 1→0, 2→0 and 3→1
	defer batch.Release()

	values := batch.Feature("feat").Float32s() // one for each of batch.Nodes()
	for layer := range batch.Blocks {
		block := batch.Block(layer)
		sums := make([]float32, block.NumDst)
		for d := range sums {
			for _, position := range block.Sources(d) {
				sums[d] += values[position]
			}
		}
		values = sums
		fmt.Println("nodes", batch.Nodes().IDs.Ints[:block.NumDst], "are", values)
	}
	// Output:
	// nodes [0 1 2] are [110 1000 0]
	// nodes [0] are [1000]
}

func sampleTwoHops() *blocks.Batch {
	g, err := graph.Build(graph.Data{
		Nodes: []graph.NodeData{{Columns: blocks.Columns{{Name: "feat", Tensor: blocks.TensorOf([]float32{1, 10, 100, 1000})}}}},
		Edges: []graph.EdgeData{{Src: blocks.IDs{Ints: []int64{1, 2, 3}}, Dst: blocks.IDs{Ints: []int64{0, 0, 1}}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	src, err := source.New(g, source.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer src.Close()
	batch, err := src.Sample(context.Background(), &source.Request{
		Seeds: sampler.Nodes(0), Layers: []sampler.Layer{sampler.Full(), sampler.Full()}, Features: []string{"feat"},
	})
	if err != nil {
		log.Fatal(err)
	}
	return batch
}

func ExampleView() {
	labels := blocks.TensorOf([]int16{3, 1, 4, 1, 5, 9}, 3, 2)
	values, err := blocks.View[int16](labels)
	fmt.Println(labels.Rows(), labels.Width(), values, err)

	_, err = blocks.View[int64](labels)
	fmt.Println(err)
	fmt.Println(labels.Int(5), labels.Float32s()) // these convert any dtype
	// Output:
	// 3 2 [3 1 4 1 5 9] <nil>
	// the tensor holds int16, not int64
	// 9 [3 1 4 1 5 9]
}
