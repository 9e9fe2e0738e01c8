package main

import (
	"fmt"

	"example.com/hopfeed/internal/dataset/summary"
)

type infoCommand struct {
	Dir  string `arg:"" help:"The data set's folder."`
	Part []int  `placeholder:"N" help:"Open only these parts, where the others are not on this host."`
	JSON bool   `help:"Print JSON, for programs."`
}

func (c *infoCommand) Run() error {
	g, err := openFolder(c.Dir, c.Part...)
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
