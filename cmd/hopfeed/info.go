package main

import (
	"context"
	"fmt"

	"example.com/hopfeed/client"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/s3"
	"example.com/hopfeed/internal/cli/settings"
	"example.com/hopfeed/internal/dataset/mirror"
	"example.com/hopfeed/internal/dataset/summary"
	"example.com/hopfeed/internal/net/cluster"
)

type infoCommand struct {
	Dir             string `arg:"" help:"A data set's folder, or a server's URL."`
	Part            []int  `placeholder:"N" help:"Open only these parts, where the others are not on this host."`
	JSON            bool   `help:"Print JSON, for programs."`
	Version         *int64 `placeholder:"N" help:"Describe this version of a live graph; the latest unless given."`
	settings.Access `group:"With a URL"`
}

func (c *infoCommand) Run(ctx context.Context) error {
	describe := func(g *graph.Graph, err error) error {
		if err != nil {
			return err
		}
		defer g.Close()
		if !g.Live() {
			if _, err := g.At(ctx, c.Version); err != nil {
				return err
			}
		}
		return c.describe(g)
	}
	switch {
	case client.IsURL(c.Dir):
		return useServers(ctx, c.Dir, &c.Access, func(servers *cluster.Cluster) error { return describe(servers.Open(ctx, c.Version)) })
	case s3.IsAddress(c.Dir):
		return mirror.Use(ctx, c.Dir, func(im *mirror.Import) error { return describe(graph.OpenAt(im.Location(ctx))) })
	}
	g, _, err := openFolder(ctx, c.Dir, c.Part...)
	return describe(g, err)
}

func (c *infoCommand) describe(g *graph.Graph) error {
	s := summary.Of(g)
	if err := s.AddDegrees(g); err != nil {
		return err
	}
	if c.JSON {
		return printJSON(s)
	}
	_, err := fmt.Print(s)
	return err
}
