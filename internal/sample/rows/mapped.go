package rows

import "context"

// Mapped reads the parts at hand from their mapped files.
func Mapped(_ context.Context, ask *Ask, into *Destination) error {
	for part, picks := range into.AtHand() {
		if into.Turn == nil {
			into.Put(picks.Positions, ask.Column.Part(part), picks.Indexes)
		}
		picks.Clear()
	}
	return nil
}
