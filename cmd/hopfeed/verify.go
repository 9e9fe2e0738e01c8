package main

import (
	"context"
	"fmt"
	"os"

	"example.com/hopfeed/internal/base/bytesize"
	"example.com/hopfeed/internal/base/progress"
)

type verifyCommand struct {
	Dir  string `arg:"" help:"The data set's folder."`
	Part []int  `placeholder:"N" help:"Check only these parts, and the shared files."`
}

func (c *verifyCommand) Run(ctx context.Context) error {
	g, err := openFolder(c.Dir, c.Part...)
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
		return fmt.Errorf("%s: %w", c.Dir, err)
	}
	_, err = fmt.Printf("%s is intact: %s match their checksums\n", c.Dir, checked)
	return err
}
