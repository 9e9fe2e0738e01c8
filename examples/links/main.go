// Command links trains GraphSAGE to predict edges. The held-out edges are hidden from the model,
// and each is then ranked against fixed candidates.
//
//	hopfeed generate toy --links
//	links toy --hide valid_links --epochs 1
package main

import (
	"context"
	"fmt"

	"example.com/hopfeed/examples/internal/program"
	"example.com/hopfeed/examples/internal/sage"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

type trainer struct {
	Data       string   `arg:"" help:"A data set's folder, or the URL of a server."`
	Feature    string   `default:"feat" help:"The node column to read."`
	Train      string   `default:"train_links" help:"The split of edges to train on."`
	Test       string   `default:"test_links" help:"The split of edges to score. It is always hidden."`
	Hide       []string `help:"Further splits of edges to hide, such as valid_links."`
	BatchSize  int      `default:"256" help:"Pairs per step."`
	Negatives  int      `default:"1" help:"Negatives per training pair."`
	Candidates int      `default:"100" help:"Negatives that each test pair is ranked against."`
	Save       string   `placeholder:"FILE" help:"Write the model here, for the inference example."`

	sage.Settings `set:"lr=0.001"`
}

func main() { program.Main("Train GraphSAGE to predict links.", new(trainer)) }

func (t *trainer) Run(ctx context.Context) error {
	if t.Negatives < 1 || t.Candidates < 1 {
		return fmt.Errorf("--negatives (%d) and --candidates (%d) must be above 0", t.Negatives, t.Candidates)
	}
	src, err := program.Open(ctx, t.Data)
	if err != nil {
		return err
	}
	defer src.Close()
	width, err := sage.Width(src.Graph(), t.Feature)
	if err != nil {
		return err
	}
	test, err := withCandidates(ctx, src, t.Test, t.Candidates)
	if err != nil {
		return err
	}
	t.Hide = append(t.Hide, t.Test)
	model := t.Model(width, t.Hidden)
	if err := t.train(ctx, src, model); err != nil {
		return err
	}
	positive, negative, err := t.score(ctx, src, model, test)
	if err != nil {
		return err
	}
	fmt.Printf("test AUC %.4f\ntest MRR %.4f among %d candidates\n", auc(positive, negative), mrr(positive, negative), t.Candidates)
	if t.Save != "" {
		return model.Save(t.Save)
	}
	return nil
}

func (t *trainer) train(ctx context.Context, src *source.Source, model *sage.Model) error {
	pairs, err := pairsOf(src, t.Train)
	if err != nil {
		return err
	}
	// A batch's own pairs are kept out of its blocks, or the model would learn to look them up.
	l, err := loader.New(src, loader.Options{
		Seeds: pairs, Layers: t.Layers(), Features: []string{t.Feature},
		Sampling:  sampler.Options{Hide: t.Hide, Negatives: sampler.Negatives{Count: t.Negatives}},
		BatchSize: t.BatchSize, Shuffle: true, Seed: t.Seed,
	})
	if err != nil {
		return err
	}
	defer l.Close()
	optimizer := sage.Adam{LR: t.LR}
	for n := range t.Epochs {
		total := 0.0
		for batch, err := range l.Batches(ctx, n) {
			if err != nil {
				return err
			}
			pass := model.Forward(batch, sage.MatrixOf(batch.Feature(t.Feature)), sage.Dropout)
			loss, gradient := sage.LinkLoss(pass.Output, &batch.Pairs)
			optimizer.Step(model.Params, pass.Backward(gradient))
			total += loss
			batch.Release()
		}
		fmt.Printf("epoch %d: loss %.4f\n", n+1, total/float64(l.Len()))
	}
	return nil
}
