// Package sage is the model that the examples share: GraphSAGE with mean aggregation, as PyG's
// SAGEConv, with its losses and its optimizer.
//
// It shows all that a model needs of a batch. Layer i reads batch.Block(i), whose destinations
// are the first rows of its input, so each layer's output is the next one's input as it stands.
package sage

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/blas"

	"example.com/hopfeed/blocks"
)

// Model is a stack of layers, with ReLU between them.
type Model struct {
	Widths []int     // of the input, then of each layer's output
	Params []float32 // of all layers, end to end, so that one table row can hold them
}

// New returns a model with random parameters, drawn as PyG draws them.
func New(seed uint64, widths ...int) *Model {
	m, random := &Model{Widths: widths}, rand.New(rand.NewPCG(seed, 0))
	for i := range m.Depth() {
		bound := float32(1 / math.Sqrt(float64(widths[i])))
		for range m.layerSize(i) {
			m.Params = append(m.Params, bound*(2*random.Float32()-1))
		}
	}
	return m
}

// Depth returns the number of layers.
func (m *Model) Depth() int { return len(m.Widths) - 1 }

// layer computes x·self + mean(x of the sources)·neighbors + bias for each destination.
type layer struct {
	self, neighbors Matrix
	bias            []float32
}

func (m *Model) layerSize(i int) int { return (2*m.Widths[i] + 1) * m.Widths[i+1] }

// layerIn views layer i's share of flat, which is the parameters or their gradient.
func (m *Model) layerIn(flat []float32, i int) layer {
	for before := range i {
		flat = flat[m.layerSize(before):]
	}
	in, out := m.Widths[i], m.Widths[i+1]
	return layer{Matrix{in, out, flat[:in*out]}, Matrix{in, out, flat[in*out:][:in*out]}, flat[2*in*out:][:out]}
}

// Predict returns a row for each distinct seed, given a row for each node of the batch.
func (m *Model) Predict(batch *blocks.Batch, x Matrix) Matrix {
	for i := range m.Depth() {
		x = m.Layer(i, batch.Block(i), x)
	}
	return x
}

// Layer returns layer i's output for the destinations of a block, given a row for each source.
func (m *Model) Layer(i int, block *blocks.Edges, x Matrix) Matrix {
	return m.combine(i, x, meanOfSources(block, x))
}

func meanOfSources(block *blocks.Edges, x Matrix) Matrix {
	mean := Zeros(block.NumDst, x.Cols)
	for d := range block.NumDst {
		sources := block.Sources(d)
		for _, s := range sources {
			addScaled(mean.Row(d), 1/float32(len(sources)), x.Row(int(s)))
		}
	}
	return mean
}

func (m *Model) combine(i int, x, mean Matrix) Matrix {
	l := m.layerIn(m.Params, i)
	y := Zeros(mean.Rows, len(l.bias))
	for d := range y.Rows {
		copy(y.Row(d), l.bias)
	}
	addProduct(y, blas.NoTrans, x.top(y.Rows), blas.NoTrans, l.self)
	addProduct(y, blas.NoTrans, mean, blas.NoTrans, l.neighbors)
	if i < m.Depth()-1 {
		for j, v := range y.Data {
			y.Data[j] = max(v, 0)
		}
	}
	return y
}

// Pass is a training step's forward pass. It reads the batch, so release that after Backward.
type Pass struct {
	Output Matrix // a row for each distinct seed
	// InputGradient, if the caller sets it to zeros of the input's shape, is filled by Backward.
	InputGradient Matrix

	model         *Model
	batch         *blocks.Batch
	inputs, means []Matrix
	keep          float32
}

// Forward is Predict for training. It drops that share of the hidden units, chosen by the
// batch's own seed, so that a step repeats exactly in any process.
func (m *Model) Forward(batch *blocks.Batch, x Matrix, dropout float32) *Pass {
	p := &Pass{model: m, batch: batch, keep: 1 - dropout}
	random := rand.New(rand.NewPCG(batch.RNGSeed, 0))
	for i := range m.Depth() {
		if i > 0 {
			for j := range x.Data {
				if x.Data[j] /= p.keep; random.Float32() < dropout {
					x.Data[j] = 0
				}
			}
		}
		mean := meanOfSources(batch.Block(i), x)
		p.inputs, p.means = append(p.inputs, x), append(p.means, mean)
		x = m.combine(i, x, mean)
	}
	p.Output = x
	return p
}

// Backward turns the loss's gradient by the output into its gradient by the model's Params.
func (p *Pass) Backward(dy Matrix) []float32 {
	m := p.model
	gradient := make([]float32, len(m.Params))
	for i := m.Depth() - 1; i >= 0; i-- {
		x, g := p.inputs[i], m.layerIn(gradient, i)
		addProduct(g.self, blas.Trans, x.top(dy.Rows), blas.NoTrans, dy)
		addProduct(g.neighbors, blas.Trans, p.means[i], blas.NoTrans, dy)
		for d := range dy.Rows {
			addScaled(g.bias, 1, dy.Row(d))
		}
		if i > 0 {
			dx := Zeros(x.Rows, x.Cols)
			p.spread(i, dy, dx)
			for j, v := range x.Data {
				if dx.Data[j] /= p.keep; v == 0 { // cut off by ReLU, or dropped
					dx.Data[j] = 0
				}
			}
			dy = dx
		} else if p.InputGradient.Data != nil {
			p.spread(0, dy, p.InputGradient)
		}
	}
	return gradient
}

// spread carries the gradient of layer i's destinations back to its sources.
func (p *Pass) spread(i int, dy, dx Matrix) {
	l, dMean := p.model.layerIn(p.model.Params, i), Zeros(dy.Rows, dx.Cols)
	addProduct(dx.top(dy.Rows), blas.NoTrans, dy, blas.Trans, l.self)
	addProduct(dMean, blas.NoTrans, dy, blas.Trans, l.neighbors)
	for d := range dy.Rows {
		sources := p.batch.Block(i).Sources(d)
		for _, s := range sources {
			addScaled(dx.Row(int(s)), 1/float32(len(sources)), dMean.Row(d))
		}
	}
}
