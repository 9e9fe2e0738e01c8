package server

import (
	"context"
	"encoding/json"

	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/dataset/outline"
	"example.com/hopfeed/internal/net/wire"
)

// outline sends the manifest or a file of a version's outline.
func (c *call) outline() error {
	if err := c.pinByQuery(); err != nil {
		return err
	}
	o, err := outline.Of(c.ctx, c.graph)
	if err != nil {
		return err
	}
	var data []byte
	if c.wildcard == format.ManifestName {
		if data, err = json.Marshal(o.Manifest); err != nil {
			return err
		}
		return c.replyBytes(wire.JSON.ContentType(), data)
	}
	const bytesPerNode = 24 // an id, its row and its slots in the index
	nodes := 0
	for _, t := range c.graph.NodeTypes {
		nodes = max(nodes, t.Count)
	}
	err = c.ticket.Work(c.ctx, bytesPerNode*int64(nodes), func(context.Context) (err error) {
		data, err = o.File(c.wildcard)
		return err
	})
	if err != nil {
		return err
	}
	return c.replyBytes(octetStream, data)
}
