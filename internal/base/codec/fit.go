package codec

import (
	"math"
	"slices"
)

const (
	// fenceQuartiles is how many distances between the quartiles a value may lie beyond them and
	// still be ordinary. A normal distribution never gets there.
	fenceQuartiles = 6
	// outlierRange is how many times wider the outliers must make a column's range before they get
	// a grid of their own, which costs the other values half of their codes.
	outlierRange = 4
)

// Survey finds the range of each column of a matrix, and that of its outliers.
type Survey []surveyed

type surveyed struct {
	lowFence, highFence float64
	ordinary, outliers  span
}

// span describes some finite values.
type span struct {
	low, high          float64
	hasZero, fractions bool
}

var emptySpan = span{low: math.Inf(1), high: math.Inf(-1)}

func (s span) join(o span) span {
	return span{min(s.low, o.low), max(s.high, o.high), s.hasZero || o.hasZero, s.fractions || o.fractions}
}

// NewSurvey starts a survey, with a sample of rows that tells which values are ordinary.
func NewSurvey(sample []float64, width int) Survey {
	survey, column := make(Survey, width), []float64{}
	for i := range survey {
		column = column[:0]
		for at := i; at < len(sample); at += width {
			if x := sample[at]; x-x == 0 {
				column = append(column, x)
			}
		}
		slices.Sort(column)
		low, high := quartiles(column)
		if low == high { // mostly one value, as in a flag or a sparse column
			common := low
			low, high = quartiles(slices.DeleteFunc(column, func(x float64) bool { return x == common }))
			low, high = min(low, common), max(high, common)
		}
		reach := float64(fenceQuartiles * (high - low))
		survey[i] = surveyed{low - reach, high + reach, emptySpan, emptySpan}
	}
	return survey
}

func quartiles(sorted []float64) (low, high float64) {
	if len(sorted) == 0 {
		return -math.MaxFloat32, math.MaxFloat32
	}
	return sorted[(len(sorted)-1)/4], sorted[(len(sorted)-1)*3/4]
}

// Add takes in rows. It skips what is not finite.
func (s Survey) Add(rows []float64) {
	for row := range slices.Chunk(rows, len(s)) {
		for i, x := range row {
			c := &s[i]
			in := &c.ordinary
			if !(x >= c.lowFence && x <= c.highFence) {
				if in = &c.outliers; x-x != 0 {
					continue
				}
			}
			if x < in.low {
				in.low = x
			}
			if x > in.high {
				in.high = x
			}
			if x == 0 {
				in.hasZero = true
			} else if !in.fractions {
				in.fractions = x != math.Trunc(x)
			}
		}
	}
}

// Merge takes in the rows of a clone of s.
func (s Survey) Merge(other Survey) {
	for i := range s {
		s[i].ordinary, s[i].outliers = s[i].ordinary.join(other[i].ordinary), s[i].outliers.join(other[i].outliers)
	}
}

// Range returns the distance from a column's least finite value to its greatest, or 0.
func (s Survey) Range(column int) float64 {
	all := s[column].ordinary.join(s[column].outliers)
	return max(0, all.high-all.low)
}

// grid is evenly spaced values, from start up to end.
type grid struct {
	start, end, step float32
	perStep, last    float64 // 1/step, or 0; the number of steps
}

// gridOver returns n values that cover a span. Whole numbers stay exact if they fit; otherwise the
// ends do, or zero if it lies between them.
func gridOver(s span, n int) grid {
	g, steps := grid{last: float64(n - 1)}, float64(n-1)
	s.low, s.high = s.low+0, s.high+0 // −0 becomes 0, so the order of the rows changes nothing
	switch {
	case s.low > s.high:
	case !s.fractions && s.high-s.low <= steps:
		g.start, g.end, g.step = float32(s.low), float32(s.low+steps), 1
	case s.hasZero && s.low < 0 && s.high > 0:
		if g.step = float32((s.high - s.low) / (steps - 1)); g.step > 0 {
			below := float32(math.Ceil(-s.low / float64(g.step)))
			g.start, g.end = -below*g.step, (float32(steps)-below)*g.step
		}
	default:
		g.start, g.end, g.step = float32(s.low), float32(s.high), float32((s.high-s.low)/steps)
	}
	if g.step > 0 {
		g.perStep = 1 / float64(g.step)
	}
	return g
}

// steps returns the number of steps to the value nearest to x.
func (g *grid) steps(x float64) int {
	steps := float64((x-float64(g.start))*g.perStep) + 0.5
	if !(steps > 0) {
		return 0
	} else if steps > g.last {
		return int(g.last)
	}
	return int(steps)
}

func (g *grid) distance(x float64) float64 {
	return math.Abs(float64(g.start) + float64(float64(g.steps(x))*float64(g.step)) - x)
}

// quantizer gives the codes of one column. Without outliers, first has all the values: the codes
// of the second grid count down from its end.
type quantizer struct {
	first, second grid
	hasOutliers   bool
}

func (c *surveyed) quantizer(signBit int) quantizer {
	all, ordinary := c.ordinary.join(c.outliers), c.ordinary.high-c.ordinary.low
	if ordinary > 0 && all.high-all.low > outlierRange*ordinary {
		return quantizer{gridOver(c.ordinary, signBit), gridOver(c.outliers, signBit-1), true}
	}
	whole := gridOver(all, 2*signBit-1)
	return quantizer{first: whole, second: grid{start: whole.end, step: -whole.step}}
}

func (q *quantizer) code(x float64, signBit int) int {
	switch {
	case x != x:
		return 2*signBit - 1
	case q.hasOutliers && q.second.distance(x) < q.first.distance(x):
		return signBit + q.second.steps(x)
	}
	steps := q.first.steps(x)
	upper := (signBit - 1 - steps) >> 31 // all ones or none, as a branch here would be a coin toss
	return steps&^upper | (3*signBit-2-steps)&upper
}
