package sampler_test

import (
	"context"
	"fmt"
	"log"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

// A sampler of your own is a function of one node. This one keeps the neighbours with even ids,
// and leaves hubs to a built-in sampler.
func ExampleFunc() {
	even := sampler.Func(func(node sampler.Node) error {
		if node.Degree() > 100 {
			return sampler.Fixed(10).Sample(node.Chunk())
		}
		for i := range node.Degree() {
			if node.Neighbor(i)%2 == 0 {
				node.Pick(i)
			}
		}
		return nil
	})

	g, err := graph.Build(graph.Data{Edges: []graph.EdgeData{{
		Src: blocks.IDs{Ints: []int64{1, 2, 3, 4}},
		Dst: blocks.IDs{Ints: []int64{0, 0, 0, 0}},
	}}})
	if err != nil {
		log.Fatal(err)
	}
	src, err := source.New(g, source.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer src.Close()
	batch, err := src.Sample(context.Background(), &source.Request{Seeds: sampler.Nodes(0), Layers: []sampler.Layer{even}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(batch.Nodes().IDs.Ints)
	// Output: [0 2 4]
}
