package main

import (
	"context"
	"fmt"
	"os"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/build"
	"example.com/hopfeed/internal/bytesize"
	"example.com/hopfeed/internal/export"
	"example.com/hopfeed/internal/progress"
)

type exportCommand struct {
	Folder string        `arg:"" help:"The data set."`
	To     string        `arg:"" help:"A new folder for the files. hopfeed import NEW TO reads it again."`
	Memory bytesize.Size `default:"2GiB" help:"Memory to use, beside the mapped data set."`
}

func (c *exportCommand) Run(ctx context.Context) error {
	g, err := graph.Open(c.Folder)
	if err != nil {
		return err
	}
	defer g.Close()
	if err := g.Verify(ctx, nil); err != nil { // the files that go out have no checksums
		return fmt.Errorf("%s: %w", c.Folder, err)
	}
	if err := export.Write(ctx, g, c.To, build.Options{Memory: int64(c.Memory), Progress: progress.New(os.Stderr)}); err != nil {
		return err
	}
	_, err = fmt.Printf("exported %s to %s\n", c.Folder, c.To)
	return err
}
