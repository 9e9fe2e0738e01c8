package source

import (
	"context"
	"fmt"
	"strings"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/sample/compiled"
	"example.com/hopfeed/internal/sample/pad"
	"example.com/hopfeed/internal/sample/rows"
	"example.com/hopfeed/internal/tables"
)

// tableName returns the name of a table that a request calls "name" or "type:name".
func tableName(called string) string { return called[strings.LastIndexByte(called, ':')+1:] }

func (s *Source) withAttachable(ctx context.Context, task *workers.Task, called string, use func(*tables.Table) error) error {
	if s.nodeColumns.has(tableName(called)) { // of another type
		return fault.New(fault.NotFound, "unknown table %q", called)
	}
	return s.tables.For(task).With(ctx, tableName(called), func(t *tables.Table) error {
		switch {
		case t.Nodes == nil:
			return fault.Invalidf("table %q has no node_type, so its rows belong to no nodes", t.Name)
		case !t.Column.Called(called):
			return fault.Invalidf("%q: table %q has the rows of %q", called, t.Name, t.Nodes)
		}
		return use(t)
	})
}

// eachEdgeData visits each list of edges in a batch, with the index of its type.
func eachEdgeData(batch *blocks.Batch, visit func(*blocks.EdgeData, int)) {
	for _, block := range batch.Blocks {
		for i := range block {
			visit(&block[i].EdgeData, i)
		}
	}
	for i := range batch.Subgraph {
		visit(&batch.Subgraph[i].EdgeData, i)
	}
}

// eachWanted visits the rows that a request attaches to a batch, with the list that they go in.
func (s *Source) eachWanted(ctx context.Context, task *workers.Task, c *compiled.Request, batch *blocks.Batch, visit func(rows.Ask, *blocks.Columns) error) (err error) {
	ofNodes := func(column *graph.Column, table fmt.Stringer, isLabel bool) error {
		set := &batch.NodeSets[column.Nodes.Index]
		ask := rows.Ask{Task: task, Table: table, Column: column, Rows: set.Rows, IDs: set.IDs, Overlay: c.Overlay}
		if isLabel {
			ask.Rows, ask.IDs = set.Rows[:set.NumSeeds], set.IDs.Slice(0, set.NumSeeds)
			return visit(ask, &set.Labels)
		}
		ask.As = c.Delivery
		return visit(ask, &set.Features)
	}
	for i, columns := range [...][]*graph.Column{c.Features, c.Labels} {
		for _, column := range columns {
			if err := ofNodes(column, nil, i == 1); err != nil {
				return err
			}
		}
	}
	eachEdgeData(batch, func(data *blocks.EdgeData, i int) {
		for _, column := range c.EdgeFeatures {
			if err == nil && column.Edges.Index == i {
				err = visit(rows.Ask{Task: task, Column: column, Edges: data.EdgeIDs, As: c.Delivery}, &data.Features)
			}
		}
	})
	for i, names := range [...][]string{c.FeatureTables, c.LabelTables} {
		for _, name := range names {
			if err == nil {
				err = s.withAttachable(ctx, task, name, func(t *tables.Table) error { return ofNodes(t.Column, askedTable{t}, i == 1) })
			}
		}
	}
	return err
}

// AttachedBytes returns how much Attach will add to an expanded batch.
func (s *Source) AttachedBytes(request *Request, batch *blocks.Batch) int64 {
	c, err := s.Compile(s.life, request)
	if err != nil {
		return 0 // Attach reports it
	}
	return s.attachedBytes(c, batch)
}

func (s *Source) attachedBytes(c *compiled.Request, batch *blocks.Batch) (total int64) {
	_ = s.eachWanted(s.life, nil, c, batch, func(ask rows.Ask, list *blocks.Columns) error {
		total += deliveredBytes(c, batch, &ask, list)
		return nil
	})
	if c.Shape != nil {
		total += pad.Bytes(c.Shape)
	}
	return total
}

// deliveredBytes returns the size of a column in one of a batch's lists, with any padding.
func deliveredBytes(c *compiled.Request, batch *blocks.Batch, ask *rows.Ask, list *blocks.Columns) int64 {
	if c.Shape == nil {
		return ask.Bytes()
	}
	return int64(pad.Rows(c.Shape, batch, list)) * int64(ask.RowBytes())
}

// Attach is the second step of Sample: it gathers the rows that the request names, for a batch
// that Expand filled. After an error it may be called again.
func (s *Source) Attach(ctx context.Context, request *Request, batch *blocks.Batch) error {
	if s.graph.Live() {
		var err error
		if s, err = s.viewFor(ctx, &batch.Version); err != nil {
			return err
		}
	}
	return s.reading(func() error {
		c, err := s.compile(ctx, request)
		if err != nil {
			return err
		}
		s := s.viewOf(c)
		for i := range batch.NodeSets {
			set := &batch.NodeSets[i]
			set.Features, set.Labels = set.Features[:0], set.Labels[:0]
			set.Encodings = c.Delivery.AppendEncodings(set.Encodings[:0], c.Features, func(column *graph.Column) bool { return column.Nodes.Index == i })
		}
		eachEdgeData(batch, func(data *blocks.EdgeData, i int) {
			data.Features = data.Features[:0]
			data.Encodings = c.Delivery.AppendEncodings(data.Encodings[:0], c.EdgeFeatures, func(column *graph.Column) bool { return column.Edges.Index == i })
		})
		err = s.eachWanted(ctx, request.call.Task, c, batch, func(ask rows.Ask, list *blocks.Columns) error {
			*list = rawslice.Extend(*list, len(*list)+1)
			column := &(*list)[len(*list)-1]
			column.Name, ask.Usage = ask.Column.Name, request.call.Usage
			size := int(deliveredBytes(c, batch, &ask, list))
			if request.call.Allocate != nil {
				column.Data = request.call.Allocate(size)
			}
			column.Data = rawslice.Resize(column.Data, size) // so that padding need not move the rows
			err := s.gather(ctx, ask, &column.Tensor)
			if err != nil {
				*list = (*list)[:len(*list)-1] // a table that was replaced gets a second visit
			}
			return err
		})
		eachEdgeData(batch, func(data *blocks.EdgeData, _ int) {
			if err == nil && !data.HasIDs {
				data.EdgeIDs = data.EdgeIDs[:0]
			}
		})
		if err == nil && c.Shape != nil {
			pad.Apply(c, batch)
		}
		return err
	})
}
