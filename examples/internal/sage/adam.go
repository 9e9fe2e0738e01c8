package sage

import "math"

// Adam has PyTorch's default betas and epsilon. Like a table's, and unlike PyTorch's dense one, it
// adds epsilon before the bias correction, which shows only in gradients near 0.
type Adam struct {
	LR, WeightDecay float64

	steps         int
	mean, squares []float64
}

// Step updates params in place.
func (a *Adam) Step(params, gradient []float32) {
	const beta1, beta2, epsilon = 0.9, 0.999, 1e-8
	if a.steps++; a.steps == 1 {
		a.mean, a.squares = make([]float64, len(params)), make([]float64, len(params))
	}
	rate := a.LR * math.Sqrt(1-math.Pow(beta2, float64(a.steps))) / (1 - math.Pow(beta1, float64(a.steps)))
	for i, p := range params {
		g := float64(gradient[i]) + a.WeightDecay*float64(p)
		a.mean[i] = beta1*a.mean[i] + (1-beta1)*g
		a.squares[i] = beta2*a.squares[i] + (1-beta2)*g*g
		params[i] -= float32(rate * a.mean[i] / (math.Sqrt(a.squares[i]) + epsilon))
	}
}
