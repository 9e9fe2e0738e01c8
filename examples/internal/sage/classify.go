package sage

import (
	"context"
	"fmt"
	"math"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

// CrossEntropy returns the mean loss of a row of class scores per label, and its gradient.
func CrossEntropy(scores Matrix, labels blocks.Tensor) (loss float64, gradient Matrix) {
	gradient, n := Zeros(scores.Rows, scores.Cols), float64(scores.Rows)
	for i := range scores.Rows {
		row, label := scores.Row(i), labels.Int(i)
		top, sum := slices.Max(row), 0.0
		for _, score := range row {
			sum += math.Exp(float64(score - top))
		}
		loss += (math.Log(sum) - float64(row[label]-top)) / n
		for class, score := range row {
			gradient.Row(i)[class] = float32(math.Exp(float64(score-top)) / sum / n)
		}
		gradient.Row(i)[label] -= float32(1 / n)
	}
	return loss, gradient
}

// Accuracy returns the share of a split's nodes that the model classifies rightly, from their
// full neighbourhoods.
func (m *Model) Accuracy(ctx context.Context, src *source.Source, split, feature, label string) (float64, error) {
	l, err := loader.New(src, loader.Options{
		Seeds: sampler.Split(split), Layers: slices.Repeat([]sampler.Layer{sampler.Full()}, m.Depth()),
		Features: []string{feature}, Labels: []string{label}, BatchSize: 8192, Prefetch: 2,
	})
	if err != nil {
		return 0, err
	}
	defer l.Close()
	right, total := 0, 0
	for batch, err := range l.Batches(ctx, 0) {
		if err != nil {
			return 0, err
		}
		scores := m.Predict(batch, MatrixOf(batch.Feature(feature)))
		for i := range scores.Rows {
			if row := scores.Row(i); int64(slices.Index(row, slices.Max(row))) == batch.Label(label).Int(i) {
				right++
			}
		}
		total += scores.Rows
		batch.Release()
	}
	if total == 0 {
		return 0, fmt.Errorf("split %q has no nodes", split)
	}
	return float64(right) / float64(total), nil
}

// Width returns the number of elements in a row of a node column.
func Width(g *graph.Graph, feature string) (int, error) {
	column, err := nodeColumn(g, feature)
	if err != nil {
		return 0, err
	}
	return column.RowBytes() / column.DType.Size(), nil
}

// Classes returns the number of classes in a column of labels, and checks that the nodes of the
// split "train" have one. The others may have a negative label, for none.
func Classes(g *graph.Graph, label string) (int, error) {
	const most = 1 << 16
	column, err := nodeColumn(g, label)
	if err != nil {
		return 0, err
	}
	labels, err := column.Whole()
	if err != nil {
		return 0, err
	}
	train, err := g.Splits("train")
	if err != nil {
		return 0, err
	}
	classes := len(column.Classes)
	for _, row := range train[0].Rows {
		class := labels.Float(int(row))
		if class != math.Floor(class) || class < 0 || class >= most {
			return 0, fmt.Errorf("column %q gives training node %s the label %v; classes are whole numbers from 0 to %d",
				label, column.Nodes.Quote(row), class, most-1)
		}
		classes = max(classes, int(class)+1)
	}
	if len(train[0].Rows) == 0 {
		return 0, fmt.Errorf("split %q has no nodes", "train")
	}
	return classes, nil
}

func nodeColumn(g *graph.Graph, name string) (*graph.Column, error) {
	if len(g.NodeTypes) > 1 || len(g.EdgeTypes) > 1 {
		return nil, fmt.Errorf("the example model takes one type of node and of edge; the data set has %d and %d", len(g.NodeTypes), len(g.EdgeTypes))
	}
	columns, err := g.NodeColumns(name)
	if err != nil {
		return nil, err
	}
	return columns[0], nil
}
