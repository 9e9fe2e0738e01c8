package sampler

import (
	"math"

	"github.com/x448/float16"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
)

// timeColumn returns the column that dates the edges of t, or nil: their own, or else that of
// the neighbours they lead to.
func timeColumn(t *graph.EdgeType, neighbors *graph.NodeType, name string) *graph.Column {
	if name == "" {
		return nil
	}
	if column := edgeColumn(t, name); column != nil {
		return column
	}
	return neighbors.Column(name)
}

func (d *drawer) timesOf(column *graph.Column) (Values, error) {
	if column.Edges != nil {
		return d.listed(column.Name), nil
	}
	whole, err := column.Whole()
	return valuesOf(whole, d.lists.Neighbors), err
}

// eachColumn visits the node and edge columns called name.
func (e *Engine) eachColumn(name string, visit func(*graph.Column)) {
	for _, t := range e.graph.EdgeTypes {
		if column := edgeColumn(t, name); column != nil {
			visit(column)
		}
	}
	for _, t := range e.graph.NodeTypes {
		if column := t.Column(name); column != nil {
			visit(column)
		}
	}
}

func (e *Engine) checkTime(name string) (err error) {
	if name == "" {
		return nil
	}
	found := false
	e.eachColumn(name, func(column *graph.Column) {
		if found = true; err == nil {
			err = e.checkValues(column, times)
		}
	})
	if !found {
		_, err = e.graph.EdgeColumns(name)
		return fault.Invalidf("time: %w, and no node column of that name", err)
	}
	return err
}

// latestKey returns the largest key of a time column that a seed's time admits.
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
