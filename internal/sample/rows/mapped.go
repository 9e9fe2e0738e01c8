package rows

import (
	"context"

	"example.com/hopfeed/internal/base/rowcopy"
)

// Mapped reads the parts at hand from their mapped files.
func Mapped(_ context.Context, ask *Ask, into *Destination) error {
	for part, picks := range into.AtHand() {
		switch file, cold := ask.Column.PartAtRandom(part); {
		case into.Turn != nil:
		case cold:
			for positions, indexes := range rowcopy.FromDisk(file, picks.Positions, picks.Indexes, ask.Column.StoredRowBytes()) {
				into.Put(positions, file, indexes)
			}
		default:
			into.Put(picks.Positions, file, picks.Indexes)
		}
		picks.Clear()
	}
	return nil
}
