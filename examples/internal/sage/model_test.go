package sage_test

import (
	"math"
	"slices"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/examples/internal/sage"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/test/harness"
)

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	dir := harness.Generate(t, generate.Options{Nodes: 60, Degree: 2, Features: 3, Classes: 4, Directed: true})
	src, err := source.Open(dir, source.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer src.Close()
	pairs := &sampler.Pairs{Src: blocks.IDs{Ints: []int64{1, 2, 3, 3}}, Dst: blocks.IDs{Ints: []int64{2, 5, 3, 7}}}
	batch, err := src.Sample(t.Context(), &source.Request{
		Seeds: sampler.Seeds{Pairs: pairs}, Sampling: sampler.Options{Negatives: sampler.Negatives{Count: 2}},
		Layers:   []sampler.Layer{sampler.Fixed(3), sampler.Fanout{K: 2, Replace: true}, sampler.Full()},
		Features: []string{"feat"}, Labels: []string{"label"},
	})
	if err != nil {
		t.Fatal(err)
	}
	for name, lossOf := range map[string]func(sage.Matrix) (float64, sage.Matrix){
		"classes": func(out sage.Matrix) (float64, sage.Matrix) { return sage.CrossEntropy(out, batch.Label("label")) },
		"links":   func(out sage.Matrix) (float64, sage.Matrix) { return sage.LinkLoss(out, &batch.Pairs) },
	} {
		t.Run(name, func(t *testing.T) {
			const dropout = 0.25
			model, x := sage.New(1, 3, 6, 5, 4), sage.MatrixOf(batch.Feature("feat"))
			pass := model.Forward(batch, x, dropout)
			pass.InputGradient = sage.Zeros(x.Rows, x.Cols)
			_, dy := lossOf(pass.Output)
			gradient := pass.Backward(dy)
			loss := func() float64 {
				value, _ := lossOf(model.Forward(batch, x, dropout).Output)
				return value
			}
			checkGradient(t, "parameter", model.Params, gradient, loss)
			checkGradient(t, "input", x.Data, pass.InputGradient.Data, loss)
		})
	}
}

func checkGradient(t *testing.T, what string, values, gradient []float32, loss func() float64) {
	t.Helper()
	const step, rounding = 1e-3, 5e-4 // a few float32 roundings of the loss, over the step
	if slices.Max(gradient) < 1e-3 {
		t.Fatalf("the gradient by each %s is too small to check", what)
	}
	for i, value := range values {
		here := loss()
		values[i] = value + step
		above := (loss() - here) / step
		values[i] = value - step
		below := (here - loss()) / step
		values[i] = value
		// The two slopes differ where a ReLU switches, and the gradient then lies between them.
		if got := float64(gradient[i]); got < min(above, below)-rounding || got > max(above, below)+rounding {
			t.Errorf("%s %d: gradient %g, but the loss has slopes %g and %g", what, i, got, below, above)
		}
	}
}

func TestAdamMatchesPyTorch(t *testing.T) {
	params, adam := []float32{1, -2}, sage.Adam{LR: 0.1, WeightDecay: 0.5}
	for _, gradient := range [][]float32{{0.5, 0}, {-3, 2}, {1, 1}} {
		adam.Step(params, gradient)
	}
	for i, want := range []float64{0.9450880, -1.9156824} { // torch.optim.Adam
		if math.Abs(float64(params[i])-want) > 1e-6 {
			t.Errorf("parameter %d is %v, want %v", i, params[i], want)
		}
	}
}
