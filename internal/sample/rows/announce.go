package rows

import (
	"context"
	"errors"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/sample/disk"
)

// Announce tells the readers of rows that a later Gather will ask for. It counts the rows that lie
// on a disk in ask.Usage, and returns [disk.ErrNoRoom] if it is too early for some of them.
func Announce(ctx context.Context, g *graph.Graph, to Reader, ask Ask, turn *disk.Turn) error {
	d := newDestination(g, ask, ask.Count())
	d.Turn = turn
	return d.fill(ctx, to)
}

// Announcement is the body of POST /peer/announce: a PartAsk that will follow. Without a column, it
// only withdraws the earlier ones below Turn.Passed.
type Announcement struct {
	PartAsk
	Turn disk.Turn `json:"turn" wire:"required"`
}

// Receipt answers an Announcement.
type Receipt struct {
	OnDisk int64 `json:"on_disk"` // how many of the rows are
	NoRoom bool  `json:"no_room"` // announce them again
}

// announce is fetch for rows that are only announced.
func (p *Peers) announce(ctx context.Context, ask *Ask, part int, into *Destination) error {
	receipt, err := p.Remote.Announce(ctx, &Announcement{partAsk(ask, part, into), *into.Turn})
	if ask.Usage.Add(disk.Usage{Rows: receipt.OnDisk}); receipt.NoRoom {
		return disk.ErrNoRoom
	}
	return err
}

// Hear checks a peer's announcement of rows of a column, and passes it to local.
func Hear(ctx context.Context, g *graph.Graph, local Reader, column *graph.Column, announcement *Announcement) (Receipt, error) {
	var usage disk.Meter
	d, err := partDestination(g, Ask{Column: column, Usage: &usage}, &announcement.PartAsk)
	if err != nil {
		return Receipt{}, err
	}
	d.Turn = &announcement.Turn
	if err = d.fill(ctx, local); errors.Is(err, disk.ErrNoRoom) {
		return Receipt{OnDisk: usage.Total().Rows, NoRoom: true}, nil
	}
	return Receipt{OnDisk: usage.Total().Rows}, err
}
