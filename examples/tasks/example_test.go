package tasks_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/dataset/npy"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

func Example_nodeClassification() {
	src := small()
	defer src.Close()

	l, err := loader.New(src, loader.Options{
		Seeds:     sampler.Split("train"),
		Layers:    []sampler.Layer{sampler.Fixed(15), sampler.Fixed(10)},
		BatchSize: 1024, Shuffle: true,
		Features: []string{"feat"}, Labels: []string{"label"},
	})
	check(err)
	defer l.Close()
	for batch, err := range l.Batches(ctx, 0) {
		check(err)
		x, y := batch.Feature("feat"), batch.Label("label")
		first, last := batch.Block(0), batch.Block(1)
		fmt.Println(x.Rows(), "→", first.NumDst, "→", last.NumDst, "rows for", y.Rows(), "labels")
		batch.Release()
	}
	// Output: 6 → 6 → 3 rows for 3 labels
}

func Example_weights() {
	src := small()
	defer src.Close()

	for _, layer := range []sampler.Layer{
		sampler.Fanout{K: 3, Weight: "weight"},
		sampler.Fanout{K: 1, Weight: "weight", Sampler: sampler.Top},
	} {
		batch, err := src.Sample(ctx, &source.Request{
			Seeds: sampler.Nodes(0), Layers: []sampler.Layer{layer}, EdgeFeatures: []string{"weight"},
		})
		check(err)
		block := batch.Block(0)
		fmt.Println(arrows(batch, block), block.Features.Get("weight").Float32s())
	}
	// Output:
	// [1→0 3→0] [1 3]
	// [3→0] [3]
}

func Example_labor() {
	src := small()
	defer src.Close()

	// Nodes 0 and 1 can both draw node 2.
	for _, name := range []string{sampler.Uniform, sampler.Labor} {
		shared := 0
		for seed := range uint64(10_000) {
			batch, err := src.Sample(ctx, &source.Request{
				Seeds: sampler.Nodes(0, 1), RNGSeed: seed,
				Layers: []sampler.Layer{sampler.Fanout{K: 1, Sampler: name}},
			})
			check(err)
			if drawn := batch.Block(0).Indices; drawn[0] == drawn[1] {
				shared++
			}
			batch.Release()
		}
		fmt.Printf("%s: both do 1 time in %.0f\n", name, 10_000/float64(shared))
	}
	// Output:
	// uniform: both do 1 time in 6
	// labor: both do 1 time in 4
}

func Example_links() {
	src := small()
	defer src.Close()

	l, err := loader.New(src, loader.Options{
		Seeds:  sampler.Split("train_links"),
		Layers: []sampler.Layer{sampler.Fixed(10)},
		Sampling: sampler.Options{
			Negatives: sampler.Negatives{Count: 1, NeverTrue: true},
			Hide:      []string{"test_links"},
		},
		BatchSize: 256,
	})
	check(err)
	defer l.Close()
	for batch, err := range l.Batches(ctx, 0) {
		check(err)
		nodes := batch.Nodes().IDs.Ints
		for pair := range slices.Chunk(slices.Concat(batch.Pairs.Positive, batch.Pairs.Negative), 2) {
			fmt.Printf("(%d, %d) ", nodes[pair[0]], nodes[pair[1]])
		}
		fmt.Println(arrows(batch, batch.Block(0)))
		batch.Release()
	}
	// Output: (1, 0) (4, 1) (1, 5) (4, 5) [2→1 2→0 0→5]
}

func Example_candidates() {
	src := small()
	defer src.Close()

	batch, err := src.Sample(ctx, &source.Request{
		Seeds: sampler.Seeds{Pairs: &sampler.Pairs{
			Src: blocks.IDs{Ints: []int64{3}}, Dst: blocks.IDs{Ints: []int64{0}},
			Candidates: blocks.IDs{Ints: []int64{4, 5}},
		}},
		Layers: []sampler.Layer{sampler.Full()},
	})
	check(err)
	fmt.Println(batch.Nodes().IDs.Ints, batch.Pairs.Positive, batch.Pairs.Negative)
	// Output: [3 0 4 5 1 2] [0 1] [0 2 0 3]
}

func Example_time() {
	src := small()
	defer src.Close()

	seeds := sampler.Nodes(0, 0)
	seeds.Times = blocks.TensorOf([]int64{20, 99})
	batch, err := src.Sample(ctx, &source.Request{
		Seeds:    seeds,
		Layers:   []sampler.Layer{sampler.Fanout{K: 2, Sampler: sampler.Recent}},
		Sampling: sampler.Options{Time: "time"},
	})
	check(err)
	nodes := batch.Nodes()
	times, err := blocks.View[int64](nodes.Times)
	check(err)
	fmt.Println(nodes.IDs.Ints, times, arrows(batch, batch.Block(0)))
	// Output: [0 0 1 2 3] [20 99 20 99 99] [1→0 2→0 3→0]
}

func Example_types() {
	src := shop()
	defer src.Close()

	batch, err := src.Sample(ctx, &source.Request{
		Seeds: sampler.Seeds{Nodes: []sampler.NodeSeeds{{Type: "user", IDs: blocks.IDs{Ints: []int64{7}}}}},
		Layers: []sampler.Layer{sampler.ByType{
			Types:   map[string]sampler.Layer{"item:rev_buys:user": sampler.Fixed(10)},
			Default: sampler.Fixed(5),
		}},
		Features: []string{"item:feat"},
	})
	check(err)
	for _, edges := range batch.Blocks[0] {
		fmt.Println(edges.Type, arrows(batch, &edges))
	}
	items := batch.NodesOf("item")
	fmt.Println(items.IDs.Ints, items.Features.Get("feat").Float32s())
	// Output:
	// user:buys:item []
	// item:rev_buys:user [100→7 102→7]
	// user:follows:user [9→7]
	// [100 102] [0.5 2.5]
}

func Example_subgraph() {
	src := small()
	defer src.Close()

	batch, err := src.Sample(ctx, &source.Request{
		Seeds:    sampler.Nodes(0),
		Layers:   []sampler.Layer{sampler.Fixed(15), sampler.Fixed(10)},
		Sampling: sampler.Options{Layout: blocks.LayoutSubgraph},
	})
	check(err)
	nodes, edges := batch.Nodes(), batch.Subgraph[0]
	fmt.Println(nodes.IDs.Ints, nodes.NumSampled)
	fmt.Println(edges.Sources, edges.Targets, edges.NumSampled)
	// Output:
	// [0 1 2 3 4 5] [1 3 2]
	// [1 2 3 2 4 5] [0 0 0 1 1 2] [3 3]
}

func Example_walks() {
	src := small()
	defer src.Close()

	walks, err := src.Walk(ctx, &sampler.Walk{
		Starts: blocks.IDs{Ints: []int64{2}}, Length: 4, Repeats: 3, P: 1, Q: 0.5, RNGSeed: 1,
	})
	check(err)
	for i := range len(walks.Indptr) - 1 {
		fmt.Println(walks.Nodes.Ints[walks.Indptr[i]:walks.Indptr[i+1]])
	}
	// Output:
	// [2 1 0 5 2]
	// [2 1 0 5 2]
	// [2 0 5 2 0]
}

func Example_metapath() {
	src := shop()
	defer src.Close()

	walks, err := src.Walk(ctx, &sampler.Walk{
		Starts: blocks.IDs{Ints: []int64{9}}, Length: 3,
		Metapath: []string{"user:buys:item", "item:rev_buys:user"},
	})
	check(err)
	fmt.Println(walks.Nodes.Ints, walks.Types)
	// Output: [9 101 9 101] [0 1 0 1]
}

func Example_inference() {
	src := small()
	defer src.Close()
	dir, err := os.MkdirTemp("", "inference")
	check(err)
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "sums.npy")

	err = loader.Infer(ctx, src, loader.Inference{
		Feature: "feat", Layers: 2, Output: path,
		Apply: func(_ int, batch *blocks.Batch) (blocks.Tensor, error) {
			x, block := batch.Feature("feat").Float32s(), batch.Block(0)
			sums := make([]float32, block.NumDst)
			for d := range sums {
				for _, s := range block.Sources(d) {
					sums[d] += x[s]
				}
			}
			return blocks.TensorOf(sums), nil
		},
	})
	check(err)

	sums, err := npy.Read(path)
	check(err)
	fmt.Println(sums.Float32s())
	// Output: [11 5 0 0 0 6]
}

func Example_customSampler() {
	src := small()
	defer src.Close()

	odd := sampler.Func(func(node sampler.Node) error {
		for i := range node.Degree() {
			if node.Neighbor(i)%2 != 0 {
				node.Pick(i)
			}
		}
		return nil
	})
	batch, err := src.Sample(ctx, &source.Request{Seeds: sampler.Nodes(0), Layers: []sampler.Layer{odd}})
	check(err)
	fmt.Println(arrows(batch, batch.Block(0)))
	// Output: [1→0 3→0]
}
