package source

import (
	"context"

	"example.com/hopfeed/graph"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/machine"
	"example.com/hopfeed/internal/sample/disk"
	"example.com/hopfeed/internal/sample/rows"
	"example.com/hopfeed/internal/tables"
)

// readers are the links of a source's row reader.
type readers struct {
	cache rows.Cache
	disk  *rows.Disk
	peers rows.Peers // its Local reads the parts at hand, also for other servers
}

func (s *Source) linkReaders(base *graph.Graph, r *readers) {
	r.peers.Traffic, r.cache.Traffic = &s.traffic, &s.traffic
	r.disk = rows.NewDisk(base, disk.Budget{Given: s.options.FeatureMemory, Spare: machine.Spare})
	r.peers.Local, r.peers.Remote = rows.Chain{r.disk, rows.ReaderFunc(rows.Mapped)}, s.role.Remote
	if s.role.Guest && s.options.FeatureMemory == 0 {
		r.peers.Defers = r.disk.Use // one sweep of a server's serves all the trainers on its host
	}
}

// linkChain lists the places where a row can be, in the order that they are tried.
func (s *Source) linkChain() {
	s.chain = rows.Chain{
		rows.ReaderFunc(s.readOverlay), rows.ReaderFunc(rows.Unknown), rows.ReaderFunc(rows.Extra), rows.ReaderFunc(s.readTable),
		&s.readers.cache, &s.readers.peers,
	}
}

// gather fills a tensor, reusing its memory. The caller is inside reading.
func (s *Source) gather(ctx context.Context, ask rows.Ask, into *blocks.Tensor) error {
	return rows.Gather(ctx, s.graph, &s.chain, ask, into)
}

// askedTable is a table in a rows.Ask.
type askedTable struct{ *tables.Table }

func (t askedTable) String() string { return t.Name }

// readTable reads a table, or a mutable column, from its owners.
func (s *Source) readTable(ctx context.Context, ask *rows.Ask, into *rows.Destination) error {
	t, isTable := ask.Table.(askedTable)
	if !isTable && (ask.Column.Nodes == nil || !s.tables.IsMutable(ask.Column)) {
		return nil
	}
	if into.Turn != nil { // the rows may change until then
		into.Pending = into.Pending[:0]
		return nil
	}
	return into.PutPlain(func(matrix []byte) ([]uint32, error) {
		remote, err := s.tables.For(ask.Task).Read(ctx, tables.Read{
			Table: t.Table, Name: ask.Name(), IDs: ask.IDs, Rows: ask.Rows, Places: into.Pending, Into: matrix, RefuseRemoved: ask.RefuseUnknown,
		})
		if remote > 0 && err == nil {
			s.traffic.Rounds.Add(1)
			s.traffic.Received(remote, ask.Column.RowBytes())
		}
		return into.Pending[:0], err
	})
}
