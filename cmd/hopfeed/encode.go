package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"example.com/hopfeed/internal/base/codec"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/progress"
	"example.com/hopfeed/internal/base/s3"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/encode"
)

type encodeCommand struct {
	Dir string `arg:"" help:"The data set to read."`
	Out string `arg:"" help:"The folder to create."`

	Encode []string `required:"" sep:"none" placeholder:"[TYPE:]NAME=ENCODING" help:"Store a node or edge column as float16, bfloat16, int8 or int4. It is delivered as float32."`
	Force  bool     `help:"Replace a data set that is already there."`
	JSON   bool     `help:"Print JSON, for programs."`
}

// parseEncodings returns the encodings of --encode by the columns' names.
func parseEncodings(arguments []string) (map[string]string, error) {
	encodings := map[string]string{}
	for _, argument := range arguments {
		at := strings.LastIndexByte(argument, '=')
		if at <= 0 {
			return nil, fmt.Errorf("--encode takes NAME=ENCODING, as in feat=int8, not %q", argument)
		}
		name, encoding := argument[:at], argument[at+1:]
		if err := codec.Encoding(encoding).Check(); err != nil {
			return nil, fmt.Errorf("--encode %q: %w", name, err)
		}
		if other := encodings[name]; other != "" && other != encoding {
			return nil, fmt.Errorf("--encode gives %q both %s and %s", name, other, encoding)
		}
		encodings[name] = encoding
	}
	return encodings, nil
}

func (c *encodeCommand) Run(ctx context.Context) error {
	if err := fault.Reading(func() error { return c.write(ctx) }); err != nil && ctx.Err() != nil {
		return errors.New("interrupted; nothing was written")
	} else if err != nil {
		return withForceHint(err)
	}
	return (&infoCommand{Dir: c.Out, JSON: c.JSON}).Run(ctx)
}

func (c *encodeCommand) write(ctx context.Context) error {
	encodings, err := parseEncodings(c.Encode)
	if err != nil {
		return err
	}
	from, _ := os.Stat(c.Dir)
	if to, _ := os.Stat(c.Out); os.SameFile(from, to) || s3.IsAddress(c.Dir) && s3.Join(c.Dir) == s3.Join(c.Out) && s3.IsAddress(c.Out) {
		return fmt.Errorf("the exact values in %s would be lost for good; name another folder for the copy", c.Dir)
	}
	g, dir, err := openFolder(ctx, c.Dir)
	if err != nil {
		return err
	}
	defer g.Close()
	plan, err := encode.NewPlan(g, encodings)
	if err != nil {
		return err
	}
	reporter := progress.New(os.Stderr)
	folder, err := build.Create(ctx, c.Out, build.Options{Replace: c.Force, Progress: reporter})
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := checkInput(ctx, c.Dir, reporter); err != nil {
		return err
	}
	return plan.Fill(ctx, dir, folder)
}
