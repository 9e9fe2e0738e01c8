// Command sparserows learns an embedding per node by row-sparse pull and push: each step draws a
// batch, and pulls linked nodes together and the others apart. Adam runs where the rows live.
//
//	hopfeed generate demo --nodes 2000
//	go run ./examples/tables/sparserows demo    # or a server's URL
package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/examples/internal/program"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
)

const name, width, steps, batchSize = "sparserows", 16, 200, 256

type command struct {
	Data string `arg:"" help:"A data set's folder, or the URL of a server."`
}

func main() { program.Main("Learn embeddings by row-sparse pull and push.", new(command)) }

func (c *command) Run(ctx context.Context) error {
	src, err := program.Open(ctx, c.Data)
	if err != nil {
		return err
	}
	// Close delivers the pushes still on their way, and reports any that failed.
	return errors.Join(run(ctx, src), src.Close())
}

func run(ctx context.Context, src *source.Source) error {
	_, err := src.CreateTable(ctx, name, table.Spec{
		DType: blocks.Float32, Shape: []int{width},
		Init:      &table.Init{Name: "normal", Std: 0.1, Seed: 1},
		Optimizer: &table.Optimizer{Name: "adam", LR: 0.03},
	})
	if err != nil {
		return err
	}
	random, everyNode := rand.New(rand.NewPCG(1, 1)), sampler.EveryNode(src.Graph())
	request := source.Request{Layers: []sampler.Layer{sampler.Fixed(5)}, Features: []string{name}}
	chosen := make([]int64, batchSize)
	for step := range steps + 1 {
		for i := range chosen {
			chosen[i] = random.Int64N(int64(everyNode.Len()))
		}
		everyNode.Take(chosen, &request.Seeds)
		request.RNGSeed = uint64(step)
		batch, err := src.Sample(ctx, &request) // pulls the rows, after the push of the step before
		if err != nil {
			return err
		}
		loss, gradient := contrast(batch, random)
		src.PushAsync(ctx, table.Push{Table: name, Op: table.Gradient, IDs: batch.Nodes().IDs, Rows: blocks.TensorOf(gradient)})
		batch.Release() // the push has copied the ids
		if step%50 == 0 {
			fmt.Printf("step %3d  loss %.3f\n", step, loss)
		}
	}
	return nil
}

// contrast returns the logistic loss of telling each edge from a random pair, and its gradient.
func contrast(batch *blocks.Batch, random *rand.Rand) (loss float64, gradient []float32) {
	rows, edges := batch.Feature(name).Float32s(), batch.Block(0)
	gradient = make([]float32, len(rows))
	pair := func(u, v int, sign float64) {
		score := 0.0
		for k := range width {
			score += float64(rows[u*width+k] * rows[v*width+k])
		}
		loss += math.Log1p(math.Exp(-sign*score)) / float64(2*len(edges.Indices))
		slope := float32(-sign / (1 + math.Exp(sign*score)))
		for k := range width {
			gradient[u*width+k] += slope * rows[v*width+k]
			gradient[v*width+k] += slope * rows[u*width+k]
		}
	}
	for dst := range edges.NumDst {
		for _, neighbour := range edges.Sources(dst) {
			pair(dst, int(neighbour), 1)
			pair(dst, random.IntN(edges.NumSrc), -1)
		}
	}
	return loss, gradient
}
