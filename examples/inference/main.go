// Command inference runs a trained model on every node, layer by layer and without sampling.
//
//	graphsage cora --save model.json
//	inference cora model.json scores.npy
package main

import (
	"context"
	"fmt"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/examples/internal/program"
	"example.com/hopfeed/examples/internal/sage"
	"example.com/hopfeed/loader"
)

type inference struct {
	Data       string   `arg:"" help:"A data set's folder, or the URL of a server."`
	Model      string   `arg:"" help:"What the graphsage or links example wrote with --save."`
	Output     string   `arg:"" help:"The .npy file to write. Row i belongs to the node of row i at import."`
	Feature    string   `default:"feat" help:"The node column to read."`
	Hide       []string `help:"Splits of edges to treat as absent."`
	BatchEdges int64    `default:"250000" help:"Edges per batch, which bounds memory."`
}

func main() { program.Main("Write a model's output for every node.", new(inference)) }

func (run *inference) Run(ctx context.Context) error {
	model, err := sage.Load(run.Model)
	if err != nil {
		return err
	}
	src, err := program.Open(ctx, run.Data)
	if err != nil {
		return err
	}
	defer src.Close()
	if width, err := sage.Width(src.Graph(), run.Feature); err != nil {
		return err
	} else if width != model.Widths[0] {
		return fmt.Errorf("%s reads %d features, but column %q has %d", run.Model, model.Widths[0], run.Feature, width)
	}

	err = loader.Infer(ctx, src, loader.Inference{
		Feature: run.Feature, Layers: model.Depth(), Output: run.Output,
		Hide: run.Hide, BatchEdges: run.BatchEdges,
		Apply: func(layer int, batch *blocks.Batch) (blocks.Tensor, error) {
			input := sage.MatrixOf(batch.Feature(run.Feature)) // past layer 0, the previous layer's output
			return model.Layer(layer, batch.Block(0), input).Tensor(), nil
		},
	})
	if err != nil {
		return err
	}
	fmt.Printf("wrote %s: float32 of shape [%d, %d]\n", run.Output, src.Graph().NodeTypes[0].Count, model.Widths[model.Depth()])
	return nil
}
