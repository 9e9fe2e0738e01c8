package graph_test

import (
	"fmt"
	"log"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
)

func ExampleBuild() {
	g, err := graph.Build(graph.Data{Edges: []graph.EdgeData{{
		Type:       "user:buys:item",
		Src:        blocks.IDs{Text: []string{"bo", "al", "bo"}},
		Dst:        blocks.IDs{Ints: []int64{70, 70, 12}},
		Undirected: true,
	}}})
	if err != nil {
		log.Fatal(err)
	}
	defer g.Close()
	fmt.Println(g.EdgeTypes, g.NodeTypes[0].Count, g.NodeTypes[0].Quote(0), g.NodeTypes[1].Quote(0))
	// Output: [user:buys:item item:rev_buys:user] 2 "al" 12
}
