package main

import (
	"context"
	"fmt"
	"os"

	"example.com/hopfeed/internal/base/progress"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/export"
)

type exportCommand struct {
	Dir    string      `arg:"" help:"The data set's folder."`
	Out    string      `arg:"" help:"A new folder for the files. hopfeed import NEW OUT reads it again."`
	Memory memoryLimit `default:"2GiB" help:"Memory to use, beside the mapped data set."`
}

func (c *exportCommand) Run(ctx context.Context) error {
	g, _, err := openFolder(ctx, c.Dir)
	if err != nil {
		return err
	}
	defer g.Close()
	if err := g.Verify(ctx, nil); err != nil { // the files that go out have no checksums
		return fmt.Errorf("%s: %w", c.Dir, err)
	}
	if err := export.Write(ctx, g, c.Out, build.Options{Memory: int64(c.Memory), Progress: progress.New(os.Stderr)}); err != nil {
		return err
	}
	_, err = fmt.Printf("exported %s to %s\n", c.Dir, c.Out)
	return err
}
