package expand

import (
	"math"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/sampler"
)

// contexts numbers the times or trees of one batch. A node reached under two of them is two
// entries of the batch. With trees, a context's number is its tree's.
type contexts struct {
	inUse, timed, trees bool
	floatTimes          bool

	keys   []uint64 // for draws
	times  []seedTime
	byTime map[seedTime]uint32
}

func (c *contexts) start(options *sampler.Options, floatColumn bool) {
	c.timed, c.trees, c.floatTimes = options.Time != "", options.Disjoint, floatColumn
	c.inUse, c.keys, c.times = c.timed || c.trees, c.keys[:0], c.times[:0]
	if c.byTime == nil {
		c.byTime = map[seedTime]uint32{}
	}
	clear(c.byTime)
}

// add returns the context of the next seed or pair.
func (c *contexts) add(time seedTime) uint32 {
	context, key := uint32(len(c.keys)), time.identity()
	if c.trees {
		key = keyed.With(key, uint64(context))
	} else if known, found := c.byTime[time]; found {
		return known
	} else {
		c.byTime[time] = context
	}
	c.keys, c.times, c.floatTimes = append(c.keys, key), append(c.times, time), c.floatTimes || time.isFloat
	return context
}

// checkExact refuses whole times that the batch would have to round, which could let an edge
// count as earlier than itself.
func (c *contexts) checkExact() error {
	for _, time := range c.times {
		if c.floatTimes && !time.isFloat && (!isWhole(time.float) || int64(time.float) != time.whole) {
			return fault.Invalidf("seed time %d is not exact as a float, but another seed time or a time column has fractions", time.whole)
		}
	}
	return nil
}

// time returns a context's time as an Ask carries it.
func (c *contexts) time(context uint32) int64 {
	if c.floatTimes {
		return int64(math.Float64bits(c.times[context].float))
	}
	return c.times[context].whole
}

func (c *contexts) appendOf(keys []uint64, times []int64, context uint32) ([]uint64, []int64) {
	if c.inUse {
		keys = append(keys, c.keys[context])
	}
	if c.timed {
		times = append(times, c.time(context))
	}
	return keys, times
}

// describe gives a node set the time and the tree of each node.
func (c *contexts) describe(set *blocks.NodeSet, ofNodes []uint32) {
	if set.Trees = set.Trees[:0]; c.trees {
		set.Trees = append(set.Trees, rawslice.Cast[int32](ofNodes)...)
	}
	if !c.timed {
		set.Times = blocks.Tensor{}
		return
	}
	dtype := blocks.Int64
	if c.floatTimes {
		dtype = blocks.Float64
	}
	set.Times.Reset(dtype, len(ofNodes))
	times := rawslice.Cast[int64](set.Times.Data)
	for i, context := range ofNodes {
		times[i] = c.time(context)
	}
}

// isWhole reports whether x is exactly some int64.
func isWhole(x float64) bool { return x == math.Floor(x) && x >= -0x1p63 && x < 0x1p63 }

// seedTime is the time of one seed, before the batch settles on integers or floats.
type seedTime struct {
	whole   int64
	float   float64
	isFloat bool // whole is not the time
}

func timeAt(t blocks.Tensor, i int) seedTime {
	if x := t.Float(i); (t.DType.IsFloat() || t.DType == blocks.Uint64) && !isWhole(x) {
		return seedTime{float: x, isFloat: true}
	}
	return seedTime{whole: t.Int(i), float: float64(t.Int(i))}
}

// identity is the same for equal times, however they were written.
func (t seedTime) identity() uint64 {
	if t.isFloat {
		return math.Float64bits(t.float)
	}
	return uint64(t.whole)
}
