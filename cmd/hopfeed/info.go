package main

import (
	"context"
	"fmt"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/s3"
	"example.com/hopfeed/internal/dataset/mirror"
	"example.com/hopfeed/internal/dataset/summary"
)

type infoCommand struct {
	Dir  string `arg:"" help:"The data set's folder."`
	Part []int  `placeholder:"N" help:"Open only these parts, where the others are not on this host."`
	JSON bool   `help:"Print JSON, for programs."`
}

func (c *infoCommand) Run(ctx context.Context) error {
	if s3.IsAddress(c.Dir) {
		return mirror.Use(ctx, c.Dir, func(im *mirror.Import) error { return c.describe(graph.OpenAt(im.Location(ctx))) })
	}
	g, _, err := openFolder(ctx, c.Dir, c.Part...)
	return c.describe(g, err)
}

func (c *infoCommand) describe(g *graph.Graph, err error) error {
	if err != nil {
		return err
	}
	defer g.Close()
	s := summary.Of(g)
	if err := s.AddDegrees(g); err != nil {
		return err
	}
	if c.JSON {
		return printJSON(s)
	}
	_, err = fmt.Print(s)
	return err
}
