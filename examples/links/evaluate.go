package main

import (
	"context"
	"fmt"
	"slices"
	"sort"

	"example.com/hopfeed/examples/internal/sage"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

func pairsOf(src *source.Source, split string) (sampler.Seeds, error) {
	seeds, err := sampler.Split(split).Resolve(src.Graph())
	if err == nil && (seeds.Pairs == nil || seeds.Len() == 0) {
		err = fmt.Errorf("split %q lists no edges; hopfeed import takes them as --edge-split", split)
	}
	return seeds, err
}

// withCandidates returns a split's pairs with destinations that their sources have no edge to,
// the same ones in every run. A benchmark that comes with candidates would read them instead.
func withCandidates(ctx context.Context, src *source.Source, split string, each int) (sampler.Seeds, error) {
	seeds, err := pairsOf(src, split)
	if err != nil {
		return seeds, err
	}
	l, err := loader.New(src, loader.Options{
		Seeds: sampler.Split(split), BatchSize: 1024,
		Sampling: sampler.Options{Negatives: sampler.Negatives{Count: each, NeverTrue: true}},
	})
	if err != nil {
		return seeds, err
	}
	defer l.Close()
	for batch, err := range l.Batches(ctx, 0) {
		if err != nil {
			return seeds, err
		}
		for pair := range slices.Chunk(batch.Pairs.Negative, 2) {
			seeds.Pairs.Candidates.Append(batch.Nodes().IDs, int(pair[1]))
		}
		batch.Release()
	}
	return seeds, nil
}

// score returns the score of each pair, and those of its candidates in turn.
func (t *trainer) score(ctx context.Context, src *source.Source, model *sage.Model, pairs sampler.Seeds) (positive, negative []float32, err error) {
	l, err := loader.New(src, loader.Options{
		Seeds: pairs, Layers: slices.Repeat([]sampler.Layer{sampler.Full()}, model.Depth()),
		Sampling: sampler.Options{Hide: t.Hide}, Features: []string{t.Feature}, BatchSize: 1024, Prefetch: 2,
	})
	if err != nil {
		return nil, nil, err
	}
	defer l.Close()
	for batch, err := range l.Batches(ctx, 0) {
		if err != nil {
			return nil, nil, err
		}
		embeddings := model.Predict(batch, sage.MatrixOf(batch.Feature(t.Feature)))
		positive = append(positive, sage.Scores(embeddings, batch.Pairs.Positive)...)
		negative = append(negative, sage.Scores(embeddings, batch.Pairs.Negative)...)
		batch.Release()
	}
	return positive, negative, nil
}

// auc returns the chance that a positive scores above a negative. A tie counts half.
func auc(positive, negative []float32) float64 {
	sorted, lost := slices.Sorted(slices.Values(negative)), 0.0
	for _, score := range positive {
		lost += beating(sorted, score)
	}
	return 1 - lost/float64(len(positive))/float64(len(negative))
}

// mrr returns the mean reciprocal rank of each positive among its own candidates.
func mrr(positive, negative []float32) float64 {
	each, sum := len(negative)/len(positive), 0.0
	for i, score := range positive {
		candidates := slices.Sorted(slices.Values(negative[i*each:][:each]))
		sum += 1 / (1 + beating(candidates, score))
	}
	return sum / float64(len(positive))
}

// beating counts the sorted rivals above score, and half of those equal to it.
func beating(rivals []float32, score float32) float64 {
	below := sort.Search(len(rivals), func(i int) bool { return rivals[i] >= score })
	notAbove := sort.Search(len(rivals), func(i int) bool { return rivals[i] > score })
	return float64(len(rivals)) - float64(below+notAbove)/2
}
