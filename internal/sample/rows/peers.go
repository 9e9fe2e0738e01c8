package rows

import (
	"context"
	"io"
	"slices"
	"sync/atomic"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/workers"
)

// PartAsk asks the owner of a part for rows of a column. It is the body of POST /peer/rows, whose
// reply is the bare bytes of the rows.
type PartAsk struct {
	Part    int      `json:"part" wire:"required"`
	Column  string   `json:"column" wire:"required"` // its full name
	OfEdges bool     `json:"of_edges,omitempty"`
	Indexes []uint64 `json:"indexes" wire:"required"` // within the part
	Delivery
}

// Remote reaches the parts that are not at hand.
type Remote interface {
	// Rows has a server of the part run [Answer], and hands the bytes of the rows to read as they
	// arrive. After a failure it may call read again, from the start.
	Rows(ctx context.Context, task *workers.Task, ask *PartAsk, read func(io.Reader) error) error
}

// Peers ends a chain. It fetches the rows of other parts from their owners, and meanwhile has Local
// read the parts at hand.
type Peers struct {
	Local  Reader
	Remote Remote // nil if there is no other process

	Rounds, Rows, Bytes atomic.Int64 // waits for the network, and what they brought
}

// Read implements Reader.
func (p *Peers) Read(ctx context.Context, ask *Ask, into *Destination) error {
	into.locate()
	var remote []int
	for part := range into.byPart {
		if len(into.byPart[part].Indexes) > 0 && !into.graph.HoldsRows(part) {
			remote = append(remote, part)
		}
	}
	switch {
	case len(remote) == 0 || into.Turn != nil:
		return p.Local.Read(ctx, ask, into)
	case p.Remote == nil:
		return fault.New(fault.Unavailable, "part %d: %w, and no peer is set", remote[0], graph.ErrNotAtHand)
	}
	p.Rounds.Add(1)
	return ask.Task.Overlap(ctx, remote,
		func(ctx context.Context, part int) error { return p.fetch(ctx, ask, part, into) },
		func() error { return p.Local.Read(ctx, ask, into) })
}

func (p *Peers) fetch(ctx context.Context, ask *Ask, part int, into *Destination) error {
	picks, column := &into.byPart[part], ask.Column
	form := ask.As.inTransit(column)
	request := PartAsk{Part: part, Column: column.String(), OfEdges: column.Edges != nil, Indexes: picks.Indexes, Delivery: form}
	err := p.Remote.Rows(ctx, ask.Task, &request, func(reply io.Reader) error { return into.receive(reply, picks.Positions) })
	if err == nil {
		p.Received(len(picks.Indexes), form.RowBytes(column))
	}
	return err
}

// Received counts rows that came over the network.
func (p *Peers) Received(rows, rowBytes int) {
	p.Rows.Add(int64(rows))
	p.Bytes.Add(int64(rows) * int64(rowBytes))
}

// Answer checks a peer's ask for rows of a column, and has local read up to maxBytes of them.
func Answer(ctx context.Context, task *workers.Task, g *graph.Graph, local Reader, column *graph.Column, request *PartAsk, maxBytes int64, into *blocks.Tensor) error {
	part, count := request.Part, len(request.Indexes)
	ask := Ask{Column: column, As: request.inTransit(column), Task: task}
	switch {
	case !g.HoldsRows(part):
		return fault.New(fault.Mismatch, "part %d: %w", part, graph.ErrNotAtHand)
	case int64(count) > maxBytes/int64(ask.RowBytes()):
		return fault.Exceeded("bytes", maxBytes)
	}
	if rows := uint64(len(column.Part(part)) / column.StoredRowBytes()); count > 0 && slices.Max(request.Indexes) >= rows {
		return fault.Invalidf("part %d has %d rows of column %q, so none at %d", part, rows, request.Column, slices.Max(request.Indexes))
	}
	d := newDestination(g, ask, count)
	d.data = ask.As.reset(into, column, count)
	picks := &d.byPart[part]
	picks.Positions, d.Pending, picks.Indexes = d.Pending, picks.Positions, append(picks.Indexes, request.Indexes...)
	return d.fill(ctx, local)
}
