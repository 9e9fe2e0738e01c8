package main

import (
	"context"
	"fmt"

	"example.com/hopfeed/client"
	"example.com/hopfeed/internal/cli/settings"
	"example.com/hopfeed/source"
)

type serverFlags struct {
	settings.Client
	MapOwn bool `help:"Map only the rank's own part and run the hops here, as if each trainer were on its part's host."`
}

func (c *command) open(ctx context.Context, rank, worldSize int) (*source.Source, error) {
	if !client.IsURL(c.Data) {
		if c.NoMap || c.MapOwn || len(c.MapParts) > 0 || c.Cache > 0 {
			return nil, fmt.Errorf("--no-map, --map-parts, --map-own and --cache apply to servers, but %s is no URL", c.Data)
		}
		return client.Open(ctx, c.Data, client.Options{FeatureMemory: int64(c.FeatureMemory)})
	}
	o, err := c.Options()
	if err != nil {
		return nil, err
	}
	if o.FeatureMemory = int64(c.FeatureMemory); c.MapOwn {
		cluster, err := client.Connect(ctx, c.Data, o)
		if err != nil {
			return nil, err
		}
		parts := cluster.Graph().Parts()
		if err := cluster.Close(); err != nil {
			return nil, err
		}
		o.MapParts, o.SampleHere = nil, true
		for part := rank * parts / worldSize; part*worldSize < (rank+1)*parts; part++ {
			o.MapParts = append(o.MapParts, part)
		}
	}
	return client.Connect(ctx, c.Data, o)
}
