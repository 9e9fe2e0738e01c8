package main

import (
	"context"
	"fmt"
	"os"

	"example.com/hopfeed/internal/base/bytesize"
	"example.com/hopfeed/internal/base/progress"
	"example.com/hopfeed/internal/base/s3"
	"example.com/hopfeed/internal/dataset/mirror"
)

type verifyCommand struct {
	Dir  string `arg:"" help:"The data set's folder."`
	Part []int  `placeholder:"N" help:"Check only these parts, and the shared files."`
}

func (c *verifyCommand) Run(ctx context.Context) (err error) {
	var checked int64
	if reporter := progress.New(os.Stderr); s3.IsAddress(c.Dir) {
		err = mirror.Use(ctx, c.Dir, func(im *mirror.Import) (err error) {
			checked, err = im.Verify(ctx, c.Part, reporter)
			return err
		})
	} else {
		checked, err = c.verifyFolder(ctx, reporter)
	}
	if err == nil {
		_, err = fmt.Printf("%s is intact: %s match their checksums\n", c.Dir, bytesize.Size(checked))
	}
	return err
}

func (c *verifyCommand) verifyFolder(ctx context.Context, reporter *progress.Reporter) (checked int64, err error) {
	g, _, err := openFolder(ctx, c.Dir, c.Part...)
	if err != nil {
		return 0, err
	}
	defer g.Close()
	var task *progress.Task
	err = g.Verify(ctx, func(read, total int64) {
		if task == nil {
			task = reporter.Start("verifying", total)
		}
		task.Add(read)
		checked += read
	})
	if task.End(); err != nil {
		return 0, fmt.Errorf("%s: %w", c.Dir, err)
	}
	return checked, nil
}
