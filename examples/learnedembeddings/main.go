// Command learnedembeddings classifies nodes that have no features. Each gets a row of a sharded
// table instead, which the loader attaches like a column and the row's owner trains.
//
//	learnedembeddings http://127.0.0.1:7070 --label page_type
package main

import (
	"context"
	"fmt"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/examples/internal/program"
	"example.com/hopfeed/examples/internal/sage"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/table"
)

type trainer struct {
	Data      string `arg:"" help:"A data set's folder, or the URL of a server."`
	Label     string `default:"label" help:"The node column to predict."`
	Table     string `default:"emb" help:"The table of the embeddings. One that exists is trained further."`
	Width     int    `default:"64" help:"Elements per embedding."`
	BatchSize int    `default:"512" help:"Seeds per step."`
	sage.Settings
}

func main() { program.Main("Train GraphSAGE on learned embeddings.", new(trainer)) }

func (t *trainer) Run(ctx context.Context) error {
	src, err := program.Open(ctx, t.Data)
	if err != nil {
		return err
	}
	defer src.Close()
	classes, err := sage.Classes(src.Graph(), t.Label)
	if err != nil {
		return err
	}
	_, err = src.CreateTable(ctx, t.Table, table.Spec{
		DType: blocks.Float32, Shape: []int{t.Width},
		Init:      &table.Init{Name: "normal", Std: 0.1, Seed: t.Seed},
		Optimizer: &table.Optimizer{Name: "adam", LR: t.LR},
	})
	if err != nil {
		return err
	}
	model := t.Model(t.Width, classes)
	optimizer := sage.Adam{LR: t.LR, WeightDecay: sage.WeightDecay}

	// A prefetched batch has rows that are up to Prefetch steps old, which is the price of never
	// waiting for them. To have the newest, leave Features out and Pull the batch's nodes.
	l, err := loader.New(src, loader.Options{
		Seeds: sampler.Split("train"), Layers: t.Layers(), Features: []string{t.Table}, Labels: []string{t.Label},
		BatchSize: t.BatchSize, Shuffle: true, Seed: t.Seed, Prefetch: 2,
	})
	if err != nil {
		return err
	}
	defer l.Close()

	for n := range t.Epochs {
		total := 0.0
		for batch, err := range l.Batches(ctx, n) {
			if err != nil {
				return err
			}
			rows := sage.MatrixOf(batch.Feature(t.Table))
			pass := model.Forward(batch, rows, sage.Dropout)
			pass.InputGradient = sage.Zeros(rows.Rows, rows.Cols)
			loss, gradient := sage.CrossEntropy(pass.Output, batch.Label(t.Label))
			optimizer.Step(model.Params, pass.Backward(gradient))
			total += loss

			// The push copies its ids and rows, and goes on while the next step computes.
			src.PushAsync(ctx, table.Push{Table: t.Table, Op: table.Gradient, IDs: batch.Nodes().IDs, Rows: pass.InputGradient.Tensor()})
			batch.Release()
		}
		if err := src.Flush(ctx); err != nil {
			return err
		}
		fmt.Printf("epoch %d: loss %.4f\n", n+1, total/float64(l.Len()))
	}

	accuracy, err := model.Accuracy(ctx, src, "test", t.Table, t.Label)
	if err != nil {
		return err
	}
	fmt.Printf("test accuracy %.4f\n", accuracy)
	return nil
}
