package draw

import (
	"math"
	"sync/atomic"

	"github.com/x448/float16"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
)

// HasGaps reports whether a time column marks the rows without a time, as [graph.NoTime] describes.
func HasGaps(column *graph.Column) bool { return column.Kind == graph.Dates || column.Stats != nil }

// LatestKey returns the largest key of a time column that a seed's time admits.
func LatestKey(time int64, isFloat, inclusive bool, column *graph.Column) int64 {
	key := latestKey(time, isFloat, inclusive, column.DType)
	switch {
	case !HasGaps(column):
		return key
	case column.DType.IsFloat():
		return min(key, floatKey(math.MaxFloat64))
	}
	return min(key, graph.NoTime-1)
}

func latestKey(time int64, isFloat, inclusive bool, column blocks.DType) int64 {
	x := float64(time)
	if isFloat {
		x = math.Float64frombits(uint64(time))
	}
	switch {
	// A time is rounded as the column's were, or an edge could count as earlier than itself.
	case column == blocks.Float16:
		time = floatKey(float64(float16.Fromfloat32(float32(x)).Float32()))
	case column == blocks.Float32:
		time = floatKey(float64(float32(x)))
	case column == blocks.Float64:
		time = floatKey(x)
	case !isFloat:
	case x >= 0x1p63:
		return math.MaxInt64
	case x < -0x1p63:
		return math.MinInt64
	default:
		time, inclusive = int64(math.Floor(x)), inclusive || x != math.Floor(x)
	}
	if inclusive || time == math.MinInt64 {
		return time
	}
	return time - 1
}

// beforeWindow returns the largest key of a time column that is too old for a window, if any can be.
func beforeWindow(time int64, isFloat bool, window float64, column blocks.DType) (key int64, some bool) {
	if isFloat {
		start := math.Float64frombits(uint64(time)) - window
		return latestKey(int64(math.Float64bits(start)), true, false, column), start > math.Inf(-1)
	}
	if window >= 0x1p63 || time <= math.MinInt64+int64(window) {
		return 0, false
	}
	return time - int64(window) - 1, true
}

// ascent is how far a node column is known to ascend.
type ascent struct {
	rows  atomic.Uint32
	ended atomic.Bool
}

// ascentStep is how many more rows of a column each ask looks at.
const ascentStep = 1 << 21

// ascendingRows returns how many of a node column's first rows are known to be in order. Tables are
// often written in the order of time. A list of such rows then needs no sorting, which would wait
// for memory at each of them.
func (k *Kernel) ascendingRows(column *graph.Column, times *Values) uint32 {
	if times.neighbors == nil {
		return 0
	}
	known, _ := k.ascents.Get(column.Stored(), func() (*ascent, error) { return new(ascent), nil })
	before := known.rows.Load()
	if known.ended.Load() {
		return before
	}
	values, count := ValuesOf(times.tensor, nil), uint64(times.tensor.Rows())
	row, end := min(count, max(1, uint64(before))), min(count, uint64(before)+ascentStep)
	for whole := values.int64s; whole != nil && row < end && whole[row-1] <= whole[row]; {
		row++
	}
	for row < end && values.Key(row-1) <= values.Key(row) {
		row++
	}
	if known.rows.CompareAndSwap(before, uint32(row)) && (row < end || row == count) {
		known.ended.Store(true)
	}
	return uint32(row)
}

// cutByTime keeps the part of each view that lies in its node's window.
func (f *filter) cutByTime(d *Drawer) {
	var keys [chunkNodes]int64
	ask, times := d.ask, d.ask.Times[d.first:][:d.size]
	for slot, time := range times {
		keys[slot] = LatestKey(time, ask.FloatTimes, ask.TimeInclusive, ask.time)
	}
	f.loadCoarse(d)
	if d.degrees = f.countUpTo(d, &keys, d.degrees); ask.TimeWindow == 0 {
		return
	}
	var lengths [chunkNodes]uint32
	for slot, time := range times {
		var some bool
		if keys[slot], some = beforeWindow(time, ask.FloatTimes, ask.TimeWindow, f.times.DType()); some {
			lengths[slot] = d.degrees[slot]
		}
	}
	f.skipped = [chunkNodes]uint32{}
	for slot, old := range f.countUpTo(d, &keys, lengths) {
		if old == 0 {
			continue
		}
		if d.ask.Sampler == Top {
			d.hubAt(slot) // before the start of its view is lost
		}
		if f.orders[slot] != nil {
			f.orders[slot] = f.orders[slot][old:]
		} else {
			d.starts[slot] += uint64(old)
		}
		d.degrees[slot], f.thinned[slot], f.skipped[slot] = d.degrees[slot]-old, true, old
	}
}

// countUpTo returns, for each view, how many of its first open edges have at most its key. It
// searches all the views in step, so that their cache misses overlap.
func (f *filter) countUpTo(d *Drawer, keys *[chunkNodes]int64, open [chunkNodes]uint32) (kept [chunkNodes]uint32) {
	var entries [chunkNodes]uint64
	var found [chunkNodes]int64
	var searching [chunkNodes]uint8
	f.narrow(d, keys, &kept, &open)
	for slot := range searching {
		searching[slot] = uint8(slot)
	}
	for slots := searching[:d.size]; len(slots) > 0; {
		left := 0
		for _, slot := range slots {
			slots[left] = slot
			left += int(min(1, open[slot]))
		}
		slots = slots[:left]
		for i, slot := range slots {
			entries[i] = d.entry(int(slot), kept[slot]+open[slot]/2)
		}
		f.times.keysAt(entries[:left], found[:left])
		for i, slot := range slots {
			early := uint32(0)
			if found[i] <= keys[slot] {
				early = 1
			}
			kept[slot] += early * (open[slot]/2 + 1)
			open[slot] = (open[slot] - early) / 2
		}
	}
	return kept
}

// CheckDates returns an error, which starts with what, unless the time column holds dates.
func CheckDates(g *graph.Graph, time, what string) error {
	for _, column := range TimeColumns(g, time) {
		if column.Kind != graph.Dates {
			return fault.Invalidf("%s: time column %q is not known to hold dates, so give numbers in its own unit", what, column)
		}
	}
	return nil
}
