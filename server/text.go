package server

import (
	"context"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/net/wire"
)

// text reads a column that is kept as text. Every server has all of it.
func (c *call) text() error {
	var request wire.TextAsk
	if err := c.decode(&request); err != nil {
		return err
	}
	if limit := c.server.config.MaxSeeds; request.IDs.Len() > limit {
		return fault.Exceeded("seeds", int64(limit))
	}
	columns, err := c.graph.NodeColumns(request.Column)
	if err != nil {
		return err
	}
	column := columns[0]
	if len(columns) > 1 {
		return fault.Invalidf("several types have the column %q; name one, as in %q", request.Column, column)
	} else if column.Kind != graph.Text {
		return fault.Invalidf("column %q is not kept as text; /pull gives its numbers, and /info its classes", column)
	}
	rows, err := column.Nodes.AppendRows(nil, request.IDs)
	if err != nil {
		return err
	}
	lengths, err := column.Whole()
	if err != nil {
		return err
	}
	const bytesPerText = 16
	var bytes int64
	for _, row := range rows {
		bytes += bytesPerText + int64(rawslice.Cast[int32](lengths.Data)[row])
	}
	reply := wire.Texts{Text: make([]string, len(rows))}
	return c.replyUnless(&reply, c.withRows(bytes, func(ctx context.Context) (err error) {
		for i := 0; i < len(rows) && err == nil; i++ {
			if err = context.Cause(ctx); err == nil {
				reply.Text[i], err = column.Text(int64(rows[i]))
			}
		}
		return err
	}))
}
