package rows

import (
	"context"
	"encoding/binary"
	"io"
	"slices"
	"sync/atomic"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/sample/disk"
)

// PartAsk asks the owner of a part for rows of a column. It is the body of POST /peer/rows, whose
// reply is the bare bytes of the rows.
type PartAsk struct {
	Part    int      `json:"part" wire:"required"`
	Column  string   `json:"column" wire:"required"` // its full name
	OfEdges bool     `json:"of_edges,omitempty"`
	Indexes []uint64 `json:"indexes" wire:"required"` // within the part
	Delivery
	Usage bool `json:"usage,omitempty"` // follow the rows with their disk.Usage
	// Version is the asker's. A live server that has not reached it waits.
	Version int64 `json:"version,omitempty"`
}

// Remote reaches the parts that are not at hand.
type Remote interface {
	// Rows has a server of the part run [Answer], and hands the bytes of the rows to read as they
	// arrive. After a failure it may call read again, from the start.
	Rows(ctx context.Context, task *workers.Task, ask *PartAsk, read func(io.Reader) error) error
	// OnDisk reports, without a request, whether a server of the part may read rows from disk.
	OnDisk(part int) bool
	// Announce has the server of the part that Rows will go to run [Hear].
	Announce(ctx context.Context, announcement *Announcement) (Receipt, error)
}

// Peers ends a chain. It fetches the rows of other parts from their owners, and meanwhile has Local
// read the parts at hand.
type Peers struct {
	Local  Reader
	Remote Remote // nil if there is no other process
	// Defers, if set, reports whether a column is left to its owners even where its files are at hand.
	Defers func(...*graph.Column) bool

	*Traffic
}

// Traffic counts the rows of other hosts.
type Traffic struct {
	Rounds, Rows, Bytes atomic.Int64 // waits for the network, and what they brought
	Hits                atomic.Int64 // rows that the cache has spared
}

// Read implements Reader.
func (p *Peers) Read(ctx context.Context, ask *Ask, into *Destination) error {
	into.locate()
	local := p.Local
	deferred := p.Defers != nil && p.Defers(ask.Column)
	if deferred {
		local = Chain(nil)
	}
	var remote []int
	for part := range into.byPart {
		if len(into.byPart[part].Indexes) > 0 && (deferred || !into.graph.HoldsRows(part)) && (into.Turn == nil || p.Remote != nil && p.Remote.OnDisk(part)) {
			remote = append(remote, part)
		}
	}
	switch {
	case len(remote) == 0:
		return local.Read(ctx, ask, into)
	case p.Remote == nil:
		return fault.New(fault.Unavailable, "part %d: %w, and no peer is set", remote[0], graph.ErrNotAtHand)
	}
	call := p.announce
	if into.Turn == nil {
		call = p.fetch
		p.Rounds.Add(1)
	}
	return ask.Task.Overlap(ctx, remote,
		func(ctx context.Context, part int) error { return call(ctx, ask, part, into) },
		func() error { return local.Read(ctx, ask, into) })
}

func partAsk(ask *Ask, part int, into *Destination) PartAsk {
	column := ask.Column
	return PartAsk{
		Part: part, Column: column.String(), OfEdges: column.Edges != nil, Indexes: into.byPart[part].Indexes,
		Delivery: ask.As.inTransit(column), Version: into.graph.Version(),
	}
}

func (p *Peers) fetch(ctx context.Context, ask *Ask, part int, into *Destination) error {
	request := partAsk(ask, part, into)
	request.Usage = p.Remote.OnDisk(part)
	var usage disk.Usage
	err := p.Remote.Rows(ctx, ask.Task, &request, func(reply io.Reader) error {
		if err := into.receive(reply, into.byPart[part].Positions); err != nil || !request.Usage {
			return err
		}
		return binary.Read(reply, binary.LittleEndian, &usage)
	})
	if err == nil {
		p.Received(len(request.Indexes), request.RowBytes(ask.Column))
		ask.Usage.Add(usage)
	}
	return err
}

// Received counts rows that came over the network.
func (t *Traffic) Received(rows, rowBytes int) {
	t.Rows.Add(int64(rows))
	t.Bytes.Add(int64(rows) * int64(rowBytes))
}

// Answer checks a peer's ask for rows of ask.Column, and has local read up to maxBytes of them.
func Answer(ctx context.Context, g *graph.Graph, local Reader, ask Ask, request *PartAsk, maxBytes int64, into *blocks.Tensor) error {
	ask.As = request.inTransit(ask.Column)
	if int64(len(request.Indexes)) > maxBytes/int64(ask.RowBytes()) {
		return fault.Exceeded("bytes", maxBytes)
	}
	d, err := partDestination(g, ask, request)
	if err != nil {
		return err
	}
	d.data = ask.As.reset(into, ask.Column, len(request.Indexes))
	return d.fill(ctx, local)
}

// partDestination checks a peer's indexes, and returns a destination in which they are outstanding.
func partDestination(g *graph.Graph, ask Ask, request *PartAsk) (*Destination, error) {
	part, count := request.Part, len(request.Indexes)
	if !g.HoldsRows(part) {
		return nil, fault.New(fault.Mismatch, "part %d: %w", part, graph.ErrNotAtHand)
	}
	if rows := uint64(len(ask.Column.Part(part)) / ask.Column.StoredRowBytes()); count > 0 && slices.Max(request.Indexes) >= rows {
		return nil, fault.Invalidf("part %d has %d rows of column %q, so none at %d", part, rows, request.Column, slices.Max(request.Indexes))
	}
	d := newDestination(g, ask, count)
	picks := &d.byPart[part]
	picks.Positions, d.Pending, picks.Indexes = d.Pending, picks.Positions, append(picks.Indexes, request.Indexes...)
	return d, nil
}
