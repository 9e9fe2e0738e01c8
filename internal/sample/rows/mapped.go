package rows

import (
	"context"

	"example.com/hopfeed/internal/base/workers"
)

// stepBytes is how much is copied between two looks at the context.
const stepBytes = 2 << 20

// Mapped reads the parts at hand from their mapped files.
func Mapped(ctx context.Context, ask *Ask, into *Destination) error {
	step := 1 + stepBytes/max(ask.RowBytes(), 64)
	for part, picks := range into.AtHand() {
		for first := 0; into.Turn == nil && first < len(picks.Indexes); first += step {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if first > 0 {
				workers.GiveWay()
			}
			end := min(first+step, len(picks.Indexes))
			into.Put(picks.Positions[first:end], ask.Column.Part(part), picks.Indexes[first:end])
		}
		picks.Clear()
	}
	return nil
}
