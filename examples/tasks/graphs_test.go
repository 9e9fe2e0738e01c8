package tasks_test

import (
	"context"
	"fmt"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/source"
)

var ctx = context.Background()

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func ids(ints ...int64) blocks.IDs { return blocks.IDs{Ints: ints} }

func open(data graph.Data) *source.Source {
	g, err := graph.Build(data)
	check(err)
	src, err := source.New(g, source.Options{})
	check(err)
	return src
}

// small returns the graph that docs/tasks/README.md lists.
func small() *source.Source {
	return open(graph.Data{
		Nodes: []graph.NodeData{{
			Columns: blocks.Columns{
				{Name: "feat", Tensor: blocks.TensorOf([]float32{0, 1, 2, 3, 4, 5}, 6, 1)},
				{Name: "label", Tensor: blocks.TensorOf([]int64{1, 0, 1, 0, 1, 0})},
			},
			Splits: map[string]blocks.IDs{"train": ids(0, 1, 2)},
		}},
		Edges: []graph.EdgeData{{
			Src: ids(1, 2, 3, 2, 4, 5, 0),
			Dst: ids(0, 0, 0, 1, 1, 2, 5),
			Columns: blocks.Columns{
				{Name: "weight", Tensor: blocks.TensorOf([]float32{1, 0, 3, 2, 1, 1, 1})},
				{Name: "time", Tensor: blocks.TensorOf([]int64{10, 20, 30, 5, 25, 15, 40})},
			},
			Splits: map[string][]int64{"train_links": {0, 4}, "test_links": {2}},
		}},
	})
}

// shop returns users 7 and 9, who buy items 100 to 102.
func shop() *source.Source {
	return open(graph.Data{
		Nodes: []graph.NodeData{
			{Type: "user", IDs: ids(7, 9)},
			{Type: "item", IDs: ids(100, 101, 102), Columns: blocks.Columns{{Name: "feat", Tensor: blocks.TensorOf([]float32{0.5, 1.5, 2.5}, 3, 1)}}},
		},
		Edges: []graph.EdgeData{
			{Type: "user:buys:item", Src: ids(7, 7, 9), Dst: ids(100, 102, 101), Undirected: true},
			{Type: "user:follows:user", Src: ids(9), Dst: ids(7)},
		},
	})
}

// arrows lists a block's edges by the ids of their ends.
func arrows(batch *blocks.Batch, block *blocks.Edges) (list []string) {
	from, to := batch.NodeSets[block.Src].IDs, batch.NodeSets[block.Dst].IDs
	for d := range block.NumDst {
		for _, s := range block.Sources(d) {
			list = append(list, fmt.Sprintf("%d→%d", from.Ints[s], to.Ints[d]))
		}
	}
	return list
}
