package store

import (
	"cmp"
	"math"

	"github.com/x448/float16"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/table"
)

const (
	sgd     = "sgd"
	adagrad = "adagrad"
	adam    = "adam"
)

func completeOptimizer(o *table.Optimizer, dtype blocks.DType) error {
	switch o.Name {
	case sgd:
	case adagrad:
		o.Eps = cmp.Or(o.Eps, 1e-10)
	case adam:
		o.Eps = cmp.Or(o.Eps, 1e-8)
		if len(o.Betas) == 0 {
			o.Betas = []float64{0.9, 0.999}
		}
		if len(o.Betas) != 2 || !(min(o.Betas[0], o.Betas[1]) >= 0 && max(o.Betas[0], o.Betas[1]) < 1) {
			return fault.Invalidf("optimizer.betas must be two numbers from 0 to below 1")
		}
	default:
		return fault.Invalidf("unknown optimizer.name %.40q; use sgd, adagrad or adam", o.Name)
	}
	switch {
	case dtype != blocks.Float32 && dtype != blocks.Float64:
		return fault.Invalidf("an optimizer needs dtype float32 or float64, not %s", dtype)
	case !(o.LR > 0 && finite(o.LR)):
		return fault.Invalidf("optimizer.lr is %v; it must be above 0", o.LR)
	case !finite(o.WeightDecay, o.Eps, o.InitialAccumulator) || min(o.WeightDecay, o.Eps, o.InitialAccumulator) < 0:
		return fault.Invalidf("optimizer.weight_decay, eps and initial_accumulator must be finite and not negative")
	case o.Name != adam && len(o.Betas) > 0, o.Name != adagrad && o.InitialAccumulator != 0, o.Name == sgd && o.Eps != 0:
		return fault.Invalidf("optimizer %q was given a field of another: adam takes betas and eps, adagrad initial_accumulator and eps", o.Name)
	}
	return nil
}

// updaterOf returns the function that takes one row, followed by its state, through a step. Steps
// count from 1.
func updaterOf(o *table.Optimizer, dtype blocks.DType, step int64) func(row, gradient []byte) {
	if dtype == blocks.Float64 {
		return updater[float64](o, step)
	}
	return updater[float32](o, step)
}

// Each product is converted, so that no CPU fuses it with a sum and a log replays to the same
// bits everywhere.
//
//nolint:unconvert // see above
func updater[T float32 | float64](o *table.Optimizer, step int64) func(row, gradient []byte) {
	lr, decay, eps := T(o.LR), T(o.WeightDecay), T(o.Eps)
	var update func(row, gradient []T)
	switch o.Name {
	case sgd:
		update = func(row, gradient []T) {
			row = row[:len(gradient)]
			for i, g := range gradient {
				row[i] -= T(lr * (g + T(decay*row[i])))
			}
		}
	case adagrad:
		start := T(o.InitialAccumulator) // added on use, so that all state starts as zeros
		update = func(row, gradient []T) {
			squares := row[len(gradient):][:len(gradient)]
			for i, g := range gradient {
				g += T(decay * row[i])
				squares[i] += T(g * g)
				row[i] -= T(lr * (g / (T(math.Sqrt(float64(start+squares[i]))) + eps)))
			}
		}
	default:
		t := float64(step)
		size := T(o.LR * math.Sqrt(1-math.Pow(o.Betas[1], t)) / (1 - math.Pow(o.Betas[0], t)))
		rate1, rate2 := T(1-o.Betas[0]), T(1-o.Betas[1])
		update = func(row, gradient []T) {
			n := len(gradient)
			means, squares := row[n:][:n], row[2*n:][:n]
			for i, g := range gradient {
				g += T(decay * row[i])
				means[i] += T(rate1 * (g - means[i]))
				squares[i] += T(rate2 * (T(g*g) - squares[i]))
				row[i] -= T(size * (means[i] / (T(math.Sqrt(float64(squares[i]))) + eps)))
			}
		}
	}
	return func(row, gradient []byte) { update(rawslice.Cast[T](row), rawslice.Cast[T](gradient)) }
}

// adder returns the function that adds a row to the start of another. Integers wrap around.
func adder(dtype blocks.DType) func(sum, row []byte) {
	switch dtype {
	case blocks.Float32:
		return add[float32]
	case blocks.Float64:
		return add[float64]
	case blocks.Float16:
		return addHalves
	case blocks.Int64, blocks.Uint64:
		return add[uint64]
	case blocks.Int32, blocks.Uint32:
		return add[uint32]
	case blocks.Int16, blocks.Uint16:
		return add[uint16]
	default:
		return add[uint8]
	}
}

func add[T uint8 | uint16 | uint32 | uint64 | float32 | float64](sum, row []byte) {
	values := rawslice.Cast[T](row)
	sums := rawslice.Cast[T](sum)[:len(values)]
	for i, value := range values {
		sums[i] += value
	}
}

func addHalves(sum, row []byte) {
	sums := rawslice.Cast[float16.Float16](sum)
	for i, value := range rawslice.Cast[float16.Float16](row) {
		sums[i] = float16.Fromfloat32(sums[i].Float32() + value.Float32())
	}
}

func divide[T float32 | float64](data []byte, by int) {
	values := rawslice.Cast[T](data)
	for i := range values {
		values[i] /= T(by)
	}
}

// firstNotFinite returns the index of the first NaN or infinity, or -1.
func firstNotFinite[T float32 | float64](data []byte) int {
	for i, value := range rawslice.Cast[T](data) {
		if value*0 != 0 {
			return i
		}
	}
	return -1
}

// gradient is rows of a gradient under their ids, which may repeat.
type gradient struct {
	ids  []int64
	data []byte
}

// mean sums the rows of each id, in the order given, and divides by the number of gradients.
// The result may be the one gradient given.
func mean(spec *table.Spec, gradients ...gradient) gradient {
	places := make(map[int64]int, len(gradients[0].ids))
	var sum gradient
	for _, g := range gradients {
		for _, id := range g.ids {
			if _, seen := places[id]; !seen {
				places[id], sum.ids = len(sum.ids), append(sum.ids, id)
			}
		}
	}
	if len(gradients) == 1 && len(sum.ids) == len(gradients[0].ids) {
		return gradients[0]
	}
	size, add := spec.RowBytes(), adder(spec.DType)
	sum.data = rawslice.Resize[byte](nil, len(sum.ids)*size)
	for _, g := range gradients {
		for i, id := range g.ids {
			add(sum.data[places[id]*size:], g.data[i*size:][:size])
		}
	}
	if spec.DType == blocks.Float64 {
		divide[float64](sum.data, len(gradients))
	} else {
		divide[float32](sum.data, len(gradients))
	}
	return sum
}
