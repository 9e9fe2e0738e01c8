package draw

import (
	"context"

	"example.com/hopfeed/internal/base/prefetch"
)

// singleStep is how many lists of one edge are read while the next ones are on their way.
const singleStep = 64

// takesSingles reports whether each node has one edge, and takes it unless it is too late. Following
// a reference then needs no offset, view or random number.
func (d *Drawer) takesSingles() bool {
	ask := d.ask
	return d.lists.Single && ask.Custom == nil && ask.BuiltIn() && ask.K != 0 && !ask.Replace && ask.weight == nil &&
		ask.TimeWindow == 0 && d.filter.hidden == nil && len(ask.Exclude)+len(ask.Only) == 0
}

func (d *Drawer) drawSingles(answer *Answer, limit int) error {
	ask, times, timed := d.ask, &d.filter.times, !d.filter.times.Absent()
	idsAreRows := ask.EdgeIDs && d.lists.ByRow
	for first := 0; first < len(d.indexes); first += singleStep {
		end := min(first+singleStep, len(d.indexes))
		prefetch.At32(d.lists.Neighbors, d.indexes[end:min(end+singleStep, len(d.indexes))])
		picks, offsets, before := d.waiting[:0], answer.Offsets[first+1:], len(answer.Rows)
		for i, index := range d.indexes[first:end] {
			if !timed || times.Key(uint64(index)) <= LatestKey(ask.Times[first+i], ask.FloatTimes, ask.TimeInclusive, ask.time) {
				if picks = append(picks, uint64(index)); idsAreRows {
					answer.EdgeIDs = append(answer.EdgeIDs, int64(ask.Rows[first+i]))
				}
			}
			offsets[i] = int32(before + len(picks))
		}
		if before+len(picks) > limit {
			return d.kernel.TooManyEdges()
		} else if d.givenUp(end - 1) {
			return context.Cause(d.ctx)
		}
		d.waiting = picks
		d.collect(answer, ask.EdgeIDs && !idsAreRows)
	}
	return nil
}
