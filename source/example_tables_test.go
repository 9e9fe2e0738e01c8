package source_test

import (
	"context"
	"fmt"
	"log"

	"golang.org/x/sync/errgroup"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
)

func work(ctx context.Context, src *source.Source, worker int, steps int64) error {
	pull := table.Pull{Table: "w", IDs: blocks.IDs{Ints: []int64{0}}}
	for {
		weights, err := src.Pull(ctx, pull) // waits for MinStep, and may get a later step
		if err != nil {
			return err
		}
		if weights.Step >= steps {
			_, err := src.Push(ctx, table.Push{Table: "w", Op: table.Leave, Worker: worker})
			return err
		}
		pull.MinStep = weights.Step + 1
		closed := src.AwaitStep(ctx, "w", pull.MinStep)
		gradient := compute(weights.Float32s())
		if !closed.Ready() { // long work polls this as it goes, and gives up early
			push := table.Push{Table: "w", Op: table.Gradient, IDs: pull.IDs, Rows: blocks.TensorOf(gradient), Worker: worker, Step: weights.Step}
			_, err = src.Push(ctx, push) // the receipt says whether it counted
		}
		if closed.Cancel(); err != nil {
			return err
		}
	}
}

// compute returns the gradient of a loss that is least at 8.
func compute(weights []float32) []float32 { return []float32{weights[0] - 8} }

// Four workers take three steps, each of which waits for only three of them.
func ExampleSource_AwaitStep() {
	ctx, loop := context.Background(), blocks.IDs{Ints: []int64{0}}
	g, err := graph.Build(graph.Data{Edges: []graph.EdgeData{{Src: loop, Dst: loop}}})
	if err != nil {
		log.Fatal(err)
	}
	src, err := source.New(g, source.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer src.Close()
	_, err = src.CreateTable(ctx, "w", table.Spec{
		DType: blocks.Float32, Rows: 1,
		Optimizer: &table.Optimizer{Name: "sgd", LR: 0.5}, Sync: &table.Sync{Workers: 4, Backup: 1},
	})
	if err != nil {
		log.Fatal(err)
	}
	var workers errgroup.Group
	for worker := range 4 {
		workers.Go(func() error { return work(ctx, src, worker, 3) })
	}
	if err := workers.Wait(); err != nil {
		log.Fatal(err)
	}
	weights, err := src.Pull(ctx, table.Pull{Table: "w", IDs: loop})
	fmt.Println(weights.Step, weights.Float32s(), err)
	// Output: 3 [7] <nil>
}
