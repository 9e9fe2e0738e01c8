package expand

import (
	"context"
	"math"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/sampler"
)

// contexts numbers the times and trees of one batch. A node reached under two of them is two
// entries of the batch.
type contexts struct {
	inUse, timed, disjoint, causal bool
	floatTimes                     bool

	keys  []uint64 // for draws
	times []seedTime
	trees []int32
	known map[contextKey]uint32
}

type contextKey struct {
	time seedTime
	tree int32
}

func (c *contexts) start(options *sampler.Options, floatColumn bool) {
	c.timed, c.disjoint, c.causal, c.floatTimes = options.Time != "", options.Disjoint, options.Causal, floatColumn
	c.inUse, c.keys, c.times, c.trees = c.timed || c.disjoint, c.keys[:0], c.times[:0], c.trees[:0]
	if c.known == nil || len(c.known) > 1<<16 { // clearing takes as long as the map has ever been large
		c.known = map[contextKey]uint32{}
	}
	clear(c.known)
}

// ofSeed returns the context of the next seed or pair.
func (c *contexts) ofSeed(time seedTime) uint32 {
	if !c.disjoint {
		return c.of(time, 0)
	}
	if tree := int32(len(c.keys)); !c.causal {
		return c.add(time, tree) // nothing will look for it again
	}
	return c.of(time, int32(len(c.keys)))
}

func (c *contexts) of(time seedTime, tree int32) uint32 {
	context, found := c.known[contextKey{time, tree}]
	if !found {
		context = c.add(time, tree)
		c.known[contextKey{time, tree}] = context
	}
	return context
}

func (c *contexts) add(time seedTime, tree int32) uint32 {
	key := time.identity()
	if c.disjoint {
		key = keyed.With(key, uint64(tree))
	}
	c.keys, c.times, c.trees, c.floatTimes = append(c.keys, key), append(c.times, time), append(c.trees, tree), c.floatTimes || time.isFloat
	return uint32(len(c.keys) - 1)
}

// moveOn gives each pick, in its tree, the time of its edge.
func (c *contexts) moveOn(ctx context.Context, ofPicks []uint32, times []int64, column blocks.DType) error {
	values := blocks.TensorOf(times)
	if column.IsFloat() {
		values.DType = blocks.Float64
	}
	for i, before := range ofPicks {
		if i%checkEvery == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		ofPicks[i] = c.of(timeAt(values, i), c.trees[before])
	}
	return nil
}

// checkExact refuses whole times that the batch would have to round, which could let an edge
// count as earlier than itself.
func (c *contexts) checkExact() error {
	for _, time := range c.times {
		if c.floatTimes && !time.isFloat && (!isWhole(time.float) || int64(time.float) != time.whole) {
			return fault.Invalidf("the time %d is not exact as a float, but a seed's time or a time column has fractions", time.whole)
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

// timesOf returns the times of some contexts, in the memory of into.
func (c *contexts) timesOf(into []int64, contexts []uint32) []int64 {
	into = rawslice.Resize(into, len(contexts))
	times, floats := c.times, c.floatTimes
	for i, context := range contexts {
		if into[i] = times[context].whole; floats {
			into[i] = int64(math.Float64bits(times[context].float))
		}
	}
	return into
}

// gather returns the values of some contexts, in the memory of into.
func gather[T any](into, values []T, contexts []uint32) []T {
	into = rawslice.Resize(into, len(contexts))
	for i, context := range contexts {
		into[i] = values[context]
	}
	return into
}

// describe gives a node set the time and the tree of each node.
func (c *contexts) describe(set *blocks.NodeSet, ofNodes []uint32) {
	if set.Trees = set.Trees[:0]; c.disjoint {
		set.Trees = gather(set.Trees, c.trees, ofNodes)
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
	c.timesOf(rawslice.Cast[int64](set.Times.Data), ofNodes)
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
