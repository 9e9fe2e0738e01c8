package draw

import (
	"math"

	"github.com/x448/float16"

	"example.com/hopfeed/blocks"
)

// LatestKey returns the largest key of a time column that a seed's time admits.
func LatestKey(time int64, isFloat, inclusive bool, column blocks.DType) int64 {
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
