// Command trainer is a user's program, which the tests of a release build outside the repository.
// It fits a linear classifier to the mean of each seed's own and its neighbours' features.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/client"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
)

func main() {
	ctx := context.Background()
	src, err := client.Open(ctx, os.Args[1], client.Options{})
	check(err)
	defer src.Close()
	l, err := loader.New(src, loader.Options{
		Seeds: sampler.Split("train"), Layers: []sampler.Layer{sampler.Fixed(15)},
		BatchSize: 64, Shuffle: true, Features: []string{"feat"}, Labels: []string{"label"},
	})
	check(err)
	defer l.Close()

	var model perceptron
	for n := range 3 {
		epoch, right, seen := l.Epoch(ctx, n), 0, 0
		for batch := range epoch.C {
			edges := batch.Block(0)
			for seed := range edges.NumDst {
				input := mean(batch.Feature("feat"), append([]int32{int32(seed)}, edges.Sources(seed)...))
				if seen++; model.learn(input, int(batch.Label("label").Int(seed))) {
					right++
				}
			}
			batch.Release()
		}
		check(epoch.Err())
		fmt.Printf("epoch %d: accuracy %.3f\n", n, float64(right)/float64(seen))
	}
}

func mean(features blocks.Tensor, nodes []int32) []float64 {
	row := make([]float64, features.Width())
	for _, node := range nodes {
		for i := range row {
			row[i] += features.Float(int(node)*len(row)+i) / float64(len(nodes))
		}
	}
	return row
}

// perceptron has the weights of each class seen so far.
type perceptron [][]float64

// learn reports whether it had the label right before the update.
func (p *perceptron) learn(input []float64, label int) bool {
	for len(*p) <= label {
		*p = append(*p, make([]float64, len(input)))
	}
	scores := make([]float64, len(*p))
	for class, weights := range *p {
		for i, x := range input {
			scores[class] += weights[i] * x
		}
	}
	guess := slices.Index(scores, slices.Max(scores))
	for i, x := range input {
		(*p)[label][i] += x
		(*p)[guess][i] -= x
	}
	return guess == label
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
