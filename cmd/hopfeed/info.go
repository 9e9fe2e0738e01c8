package main

import (
	"context"
	"fmt"
	"os"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/bytesize"
	"example.com/hopfeed/internal/progress"
	"example.com/hopfeed/internal/summary"
)

type infoCommand struct {
	Folder string `arg:"" help:"The data set."`
	Part   []int  `help:"Open only these parts, where the others are not on this host."`
	JSON   bool   `help:"Print JSON, for programs."`
}

func (c *infoCommand) Run() error {
	g, err := graph.Open(c.Folder, c.Part...)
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

type verifyCommand struct {
	Folder string `arg:"" help:"The data set."`
	Part   []int  `help:"Check only these parts, and the shared files."`
}

func (c *verifyCommand) Run(ctx context.Context) error {
	g, err := graph.Open(c.Folder, c.Part...)
	if err != nil {
		return err
	}
	defer g.Close()
	var task *progress.Task
	var checked bytesize.Size
	err = g.Verify(ctx, func(read, total int64) {
		if task == nil {
			task = progress.New(os.Stderr).Start("verifying", total)
		}
		task.Add(read)
		checked += bytesize.Size(read)
	})
	if task.End(); err != nil {
		return fmt.Errorf("%s: %w", c.Folder, err)
	}
	_, err = fmt.Printf("%s is intact: %s match their checksums\n", c.Folder, checked)
	return err
}
