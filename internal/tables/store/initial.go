package store

import (
	"cmp"
	"math"
	"math/rand/v2"

	"github.com/x448/float16"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/table"
)

func completeInit(n *table.Init, dtype blocks.DType) error {
	if !finite(n.Value, n.Mean, n.Std, n.Low, n.High) {
		return fault.Invalidf("init holds a number that is not finite")
	}
	unused := table.Init{Value: n.Value, Mean: n.Mean, Std: n.Std, Low: n.Low, High: n.High}
	switch n.Name {
	case "zeros":
	case "constant":
		unused.Value = 0
		one := blocks.Tensor{DType: dtype, Data: rawslice.Bytes(make([]uint64, 1))}
		setElements(dtype, one.Data, func() float64 { return n.Value })
		if got := one.Float(0); !finite(got) || !dtype.IsFloat() && got != n.Value {
			return fault.Invalidf("init.value %v does not fit %s", n.Value, dtype)
		}
	case "normal":
		unused.Mean, unused.Std, n.Std = 0, 0, cmp.Or(n.Std, 1)
	case "uniform":
		unused.Low, unused.High = 0, 0
		if n.Low == 0 && n.High == 0 {
			n.High = 1
		}
	default:
		return fault.Invalidf("unknown init.name %.40q; use zeros, constant, normal or uniform", n.Name)
	}
	switch {
	case unused != table.Init{}:
		return fault.Invalidf("init %q was given a field of another: constant takes value, normal mean and std, uniform low and high", n.Name)
	case n.Std < 0 || n.Low > n.High:
		return fault.Invalidf("init.std must not be negative, nor init.low above init.high")
	case (n.Name == "normal" || n.Name == "uniform") && !dtype.IsFloat():
		return fault.Invalidf("init %q needs a float dtype, not %s", n.Name, dtype)
	}
	return nil
}

// Filler returns a function, for one goroutine, that writes the initial row of an id.
func Filler(n *table.Init, dtype blocks.DType, identify func(key int64) uint64) func(id int64, row []byte) {
	if n == nil {
		return func(_ int64, row []byte) { clear(row) }
	}
	stream := new(keyed.Stream)
	random := rand.New(stream)
	// The conversions keep a product and a sum from fusing, which only some CPUs would do.
	next := func() float64 { return n.Value }
	switch n.Name {
	case "normal":
		next = func() float64 { return n.Mean + float64(n.Std*random.NormFloat64()) }
	case "uniform":
		next = func() float64 { return n.Low + float64((n.High-n.Low)*stream.Float64()) }
	}
	return func(id int64, row []byte) {
		identity := uint64(id)
		if identify != nil {
			identity = identify(id)
		}
		*stream = keyed.Stream(keyed.Key(n.Seed, identity))
		setElements(dtype, row, next)
	}
}

func setElements(dtype blocks.DType, row []byte, next func() float64) {
	switch dtype {
	case blocks.Float32:
		setEach(row, func() float32 { return float32(next()) })
	case blocks.Float64:
		setEach(row, next)
	case blocks.Float16:
		setEach(row, func() uint16 { return float16.Fromfloat32(float32(next())).Bits() })
	case blocks.Bool:
		setEach(row, func() bool { return next() != 0 })
	default: // the low bytes of an int64, whatever the integer type
		for size := dtype.Size(); len(row) > 0; row = row[size:] {
			copy(row[:size], rawslice.Bytes([]int64{int64(max(math.MinInt64, min(next(), 1<<62)))}))
		}
	}
}

func setEach[T rawslice.Number](row []byte, next func() T) {
	values := rawslice.Cast[T](row)
	for i := range values {
		values[i] = next()
	}
}
