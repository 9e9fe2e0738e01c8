package sage

import (
	"math"

	"example.com/hopfeed/blocks"
)

// Scores returns the dot product of each pair's rows. The pairs are flat, as a batch has them.
func Scores(embeddings Matrix, pairs []int32) []float32 {
	scores := make([]float32, len(pairs)/2)
	for i := range scores {
		scores[i] = dot(embeddings.Row(int(pairs[2*i])), embeddings.Row(int(pairs[2*i+1])))
	}
	return scores
}

// LinkLoss returns the mean logistic loss of the positive pairs plus that of the negative ones,
// and its gradient.
func LinkLoss(embeddings Matrix, pairs *blocks.Pairs) (loss float64, gradient Matrix) {
	gradient = Zeros(embeddings.Rows, embeddings.Cols)
	add := func(ends []int32, sign float64) {
		n := float64(len(ends) / 2)
		for i, score := range Scores(embeddings, ends) {
			margin := sign * float64(score)
			loss += (max(-margin, 0) + math.Log1p(math.Exp(-math.Abs(margin)))) / n
			slope := float32(-sign / (1 + math.Exp(margin)) / n)
			src, dst := int(ends[2*i]), int(ends[2*i+1])
			addScaled(gradient.Row(src), slope, embeddings.Row(dst))
			addScaled(gradient.Row(dst), slope, embeddings.Row(src))
		}
	}
	add(pairs.Positive, 1)
	add(pairs.Negative, -1)
	return loss, gradient
}
