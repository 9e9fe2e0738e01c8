package main

import (
	"math"
	"testing"
)

func TestMetricsOfWorkedScores(t *testing.T) {
	for _, c := range []struct {
		name               string
		positive, negative []float32
		auc, mrr           float64
	}{
		{"perfect", []float32{5, 6}, []float32{1, 2, 3, 4}, 1, 1},
		{"backwards", []float32{0, 0}, []float32{1, 2, 3, 4}, 0, 1.0 / 3},
		{"a model that scores all alike", []float32{1, 1}, []float32{1, 1, 1, 1}, 0.5, 0.5},
		{"each is ranked among its own", []float32{2.5, 3.5}, []float32{2, 1, 4, 3}, 5.0 / 8, 0.75},
	} {
		if a, m := auc(c.positive, c.negative), mrr(c.positive, c.negative); math.Abs(a-c.auc)+math.Abs(m-c.mrr) > 1e-12 {
			t.Errorf("%s: AUC %v and MRR %v, want %v and %v", c.name, a, m, c.auc, c.mrr)
		}
	}
}
