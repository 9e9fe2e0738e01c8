package source

import (
	"context"
	"errors"
	"fmt"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/internal/sample/rows"
)

// A layer that cannot travel runs here, on whole lists that the remote parts send.

// dropRepeats has an ask name each node once for each time, and returns where each has gone.
func dropRepeats(ask *draw.Ask) (places []uint32) {
	type list struct {
		row  uint32
		time int64
	}
	nodes, times, seen := ask.Rows, ask.Times, map[list]uint32{}
	ask.Rows, ask.Times, places = nil, nil, make([]uint32, len(nodes))
	for i, row := range nodes {
		wanted := list{row: row}
		if len(times) > 0 {
			wanted.time = times[i]
		}
		place, known := seen[wanted]
		if !known {
			place, seen[wanted] = uint32(len(ask.Rows)), uint32(len(ask.Rows))
			if ask.Rows = append(ask.Rows, row); len(times) > 0 {
				ask.Times = append(ask.Times, wanted.time)
			}
		}
		places[i] = place
	}
	return places
}

// explainCustom adds the remedy to an error that came of fetching too much for a custom layer.
func explainCustom(custom *draw.Custom, err error) error {
	if custom == nil || fault.CodeOf(err) != fault.Limit && !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return fmt.Errorf("sampler %s runs in this process, which must fetch whole neighbour lists for it; to run it beside the data, "+
		"register it in a server of your own (server.Main) and name it in a fan-out: %w", custom.Name, err)
}

// drawFromLists runs the layer of one ask here, where whole lists were fetched for it.
func (r *router) drawFromLists(ctx context.Context, ask int) error {
	for part := range r.parts {
		asked := &r.parts[part]
		if len(asked.sent) == 0 || asked.asks[ask].Custom == nil {
			continue
		}
		from := &asked.fetched[ask]
		from.Lists, asked.answers[ask] = asked.answers[ask], from.Lists
		from.Gather = r.gatherFromOwners(ctx)
		if err := r.source.expander.DrawFrom(ctx, from, &asked.asks[ask], &asked.answers[ask]); err != nil {
			return err
		}
	}
	return nil
}

// gatherFromOwners returns a draw.Fetched's Gather.
func (r *router) gatherFromOwners(ctx context.Context) func(*graph.Column, []uint32) (blocks.Tensor, error) {
	from := rows.Chain{rows.ReaderFunc(rows.Extra), &r.source.readers.peers}
	return func(column *graph.Column, neighbors []uint32) (values blocks.Tensor, err error) {
		err = rows.Gather(ctx, r.source.graph, from, rows.Ask{Column: column, Rows: neighbors, Task: r.task}, &values)
		return values, err
	}
}
