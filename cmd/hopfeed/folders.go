package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"example.com/hopfeed/client"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/bytesize"
	"example.com/hopfeed/internal/base/progress"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/mirror"
)

// openFolder is for the commands that need the files themselves. It also returns the folder that has
// them on this machine.
func openFolder(ctx context.Context, target string, parts ...int) (g *graph.Graph, dir string, err error) {
	if client.IsURL(target) {
		return nil, "", fmt.Errorf("%s is a URL, but this command takes a data set's folder; hopfeed snapshot writes that of a live server", target)
	}
	err = mirror.Open(ctx, target, mirror.Options{Parts: parts, Progress: progress.New(os.Stderr)}, func(local string) error {
		dir = local
		g, err = graph.Open(dir, parts...)
		return err
	})
	return g, dir, err
}

// buildFlags are those of the commands that make a new data set.
type buildFlags struct {
	Memory memoryLimit `default:"2GiB" help:"Memory to use. What does not fit spills to disk, beside the data set."`
	Force  bool        `help:"Replace a data set that is already there."`
}

func (f *buildFlags) options() build.Options {
	return build.Options{Replace: f.Force, Memory: int64(f.Memory), Progress: progress.New(os.Stderr)}
}

// memoryLimit refuses a size that has lost its unit, with which the work would crawl.
type memoryLimit bytesize.Size

func (m *memoryLimit) UnmarshalText(text []byte) error {
	const least = 64 * bytesize.MB
	size := (*bytesize.Size)(m)
	err := size.UnmarshalText(text)
	if err == nil && *size < least {
		return fmt.Errorf("%s is too little; give at least %s", size, least)
	}
	return err
}

func withForceHint(err error) error {
	if errors.Is(err, build.ErrExists) {
		return fmt.Errorf("%w; --force replaces it", err)
	}
	return err
}
