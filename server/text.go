package server

import (
	"context"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/wire"
)

// text reads a column of text or of classes, whichever an import made of it. Every server has all of it.
func (c *call) text() error {
	var request wire.TextAsk
	if err := c.decodeAt(&request, &request.Version); err != nil {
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
	} else if column.Kind != graph.Text && column.Classes == nil {
		return fault.Invalidf("column %q holds neither text nor classes; /pull gives its numbers", column)
	}
	rows, err := column.Nodes.AppendRows(nil, request.IDs)
	if err != nil {
		return err
	}
	numbers, err := column.Whole() // lengths or classes
	if err != nil {
		return err
	}
	const bytesPerText = 16
	reply, bytes := wire.Texts{Text: make([]string, len(rows))}, int64(bytesPerText*len(rows))
	for i, row := range rows {
		if number := numbers.Int(int(row)); column.Kind == graph.Text {
			bytes += number
		} else if uint64(number) < uint64(len(column.Classes)) {
			reply.Text[i] = column.Classes[number]
			bytes += int64(len(reply.Text[i]))
		}
	}
	return c.replyUnless(&reply, c.withRows(bytes, func(ctx context.Context) (err error) {
		for i := 0; column.Kind == graph.Text && i < len(rows) && err == nil; i++ {
			if err = context.Cause(ctx); err == nil {
				reply.Text[i], err = column.Text(int64(rows[i]))
			}
		}
		return err
	}))
}
