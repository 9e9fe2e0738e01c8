package blocks

import (
	"math"
	"slices"
	"testing"
)

func TestEveryDTypeConvertsAndKeepsItsName(t *testing.T) {
	for want, tensor := range map[float64]Tensor{
		1: TensorOf([]bool{false, true}), -8: TensorOf([]int8{0, -8}), -16: TensorOf([]int16{0, -16}),
		-32: TensorOf([]int32{0, -32}), -1 << 40: TensorOf([]int64{0, -1 << 40}),
		200: TensorOf([]uint8{0, 200}), 60_000: TensorOf([]uint16{0, 60_000}), 1 << 31: TensorOf([]uint32{0, 1 << 31}),
		1 << 40: TensorOf([]uint64{0, 1 << 40}), 2.5: TensorOf([]float32{0, 2.5}), -3.5: TensorOf([]float64{0, -3.5}),
		1.5: {DType: Float16, Shape: []int{2}, Data: TensorOf([]uint16{0, 0x3e00}).Data},
	} {
		if tensor.Check() != nil || tensor.Float(1) != want || tensor.Int(1) != int64(want) || !slices.Equal(tensor.Float32s(), []float32{0, float32(want)}) {
			t.Errorf("%s: %v reads as %v, %d and %v", tensor.DType, want, tensor.Float(1), tensor.Int(1), tensor.Float32s())
		}
		var again DType
		if name, _ := tensor.DType.MarshalText(); again.UnmarshalText(name) != nil || again != tensor.DType {
			t.Errorf("%s comes back as %s", name, again)
		}
	}
}

func TestCheckRefusesATensorThatDoesNotAddUp(t *testing.T) {
	for name, tensor := range map[string]Tensor{
		"absent":       {},
		"no shape":     {DType: Int8, Data: []byte{1}},
		"short":        TensorOf([]int8{1, 2, 3}, 2, 2),
		"negative":     TensorOf([]int8{1}, -1, -1),
		"wraps around": TensorOf([]int8{}, math.MaxInt/2+1, 4),
	} {
		if tensor.Check() == nil {
			t.Errorf("%s passes", name)
		}
	}
}

func TestAPoolRecyclesWithinItsBoundAndOnlyOnce(t *testing.T) {
	pool := NewPool(1000)
	batches := []*Batch{pool.Get(), pool.Get(), pool.Get()}
	for _, batch := range batches {
		batch.InputIndex = make([]int64, 60)
		batch.Release()
	}
	next := pool.Get()
	batches[1].Release() // a stale pointer to the memory that next has now
	recycled := []int{cap(next.InputIndex), cap(pool.Get().InputIndex), cap(pool.Get().InputIndex)}
	if !slices.Equal(recycled, []int{60, 60, 0}) {
		t.Errorf("the next batches have room for %v", recycled)
	}
}
