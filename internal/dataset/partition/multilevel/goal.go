package multilevel

// goal says how much each part should hold.
type goal struct {
	low, high []Load // by part
	unit      Load   // makes the quantities comparable: 2⁴⁸ over the total of each
}

// newGoal divides total in proportion to portions, give or take slack thousandths.
func newGoal(total Load, portions []int64, slack int64) *goal {
	g := &goal{low: make([]Load, len(portions)), high: make([]Load, len(portions))}
	var all int64
	for _, portion := range portions {
		all += portion
	}
	for q, sum := range total {
		g.unit[q] = max(1, 1<<48/max(sum, 1))
		for part, portion := range portions {
			floor, ceiling := sum*portion/all, (sum*portion+all-1)/all
			g.low[part][q] = min(floor, ceiling-floor*slack/1000)
			g.high[part][q] = max(ceiling, floor+floor*slack/1000)
		}
	}
	return g
}

// excess returns how far a part with that load is outside its bounds.
func (g *goal) excess(part uint16, load Load) (sum int64) {
	low, high := &g.low[part], &g.high[part]
	for q, amount := range load {
		sum += max(amount-high[q], low[q]-amount, 0) * g.unit[q]
	}
	return sum
}

// score ranks cuts: balance first, then the weight of the edges between parts.
type score struct{ excess, crossing int64 }

func (s score) beats(other score) bool {
	return s.excess < other.excess || s.excess == other.excess && s.crossing < other.crossing
}
