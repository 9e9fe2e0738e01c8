// Command graphsage trains a node classifier on the split "train" and scores it on "test".
//
//	graphsage cora --batch-size 64 --epochs 30
//	graphsage http://127.0.0.1:7070 --label page_type --save model.json
package main

import (
	"cmp"
	"context"
	"fmt"

	"example.com/hopfeed/examples/internal/program"
	"example.com/hopfeed/examples/internal/sage"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
)

type trainer struct {
	Data      string `arg:"" help:"A data set's folder, or the URL of a server."`
	Feature   string `default:"feat" help:"The node column to read."`
	Label     string `default:"label" help:"The node column to predict."`
	BatchSize int    `default:"512" help:"Seeds per step."`
	Save      string `placeholder:"FILE" help:"Write the model here, for the inference example."`
	sage.Settings
}

func main() { program.Main("Train GraphSAGE to classify nodes.", new(trainer)) }

func (t *trainer) Run(ctx context.Context) error {
	src, err := program.Open(ctx, t.Data)
	if err != nil {
		return err
	}
	defer src.Close()
	width, noFeature := sage.Width(src.Graph(), t.Feature)
	classes, noLabel := sage.Classes(src.Graph(), t.Label)
	_, noTest := src.Graph().Splits("test")
	if err := cmp.Or(noFeature, noLabel, noTest); err != nil {
		return err
	}
	model := t.Model(width, classes)
	optimizer := sage.Adam{LR: t.LR, WeightDecay: sage.WeightDecay}

	l, err := loader.New(src, loader.Options{
		Seeds: sampler.Split("train"), Layers: t.Layers(),
		Features: []string{t.Feature}, Labels: []string{t.Label},
		BatchSize: t.BatchSize, Shuffle: true, Seed: t.Seed,
	})
	if err != nil {
		return err
	}
	defer l.Close()

	for n := range t.Epochs {
		epoch, total := l.Epoch(ctx, n), 0.0
		for batch := range epoch.C {
			pass := model.Forward(batch, sage.MatrixOf(batch.Feature(t.Feature)), sage.Dropout)
			loss, gradient := sage.CrossEntropy(pass.Output, batch.Label(t.Label))
			optimizer.Step(model.Params, pass.Backward(gradient))
			total += loss
			batch.Release()
		}
		if err := epoch.Err(); err != nil {
			return err
		}
		fmt.Printf("epoch %d: loss %.4f\n", n+1, total/float64(l.Len()))
	}
	fmt.Println("loader:", l.Stats())

	accuracy, err := model.Accuracy(ctx, src, "test", t.Feature, t.Label)
	if err != nil {
		return err
	}
	fmt.Printf("test accuracy %.4f\n", accuracy)
	if t.Save != "" {
		return model.Save(t.Save)
	}
	return nil
}
