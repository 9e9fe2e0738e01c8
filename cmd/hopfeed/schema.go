package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"example.com/hopfeed/internal/base/progress"
	"example.com/hopfeed/internal/dataset/summary"
	"example.com/hopfeed/internal/ingest"
)

type databaseFlags struct {
	DatabaseTimeout time.Duration `default:"10m" help:"How long a database may be silent or locked."`
}

type schemaCommand struct {
	From string `arg:"" help:"A folder of CSV or Parquet tables, an SQLite file, a postgres:// URL, or a schema to complete. Of a data set, it prints the schema that it was imported with."`

	databaseFlags
}

func (c *schemaCommand) Run(ctx context.Context) error {
	options := ingest.Options{From: c.From, Patience: c.DatabaseTimeout}
	options.Progress = progress.New(os.Stderr)
	text, doubts, err := ingest.Propose(ctx, options)
	if err != nil {
		return err
	}
	_, err = os.Stdout.Write(text)
	for _, doubt := range doubts {
		fmt.Fprintln(os.Stderr, "warning:", summary.Printable(doubt))
	}
	return err
}
