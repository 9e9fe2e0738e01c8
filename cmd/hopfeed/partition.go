package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/progress"
	"example.com/hopfeed/internal/base/s3"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/internal/dataset/partition/multilevel"
)

type partitionCommand struct {
	Dir string `arg:"" help:"The data set to cut."`
	Out string `arg:"" help:"The folder to create."`

	Parts   *int     `placeholder:"N" help:"Number of parts. With --assignment, the default is as many as it names."`
	Method  string   `enum:"multilevel,hash" default:"multilevel" help:"multilevel cuts few edges; hash ignores them."`
	Balance string   `enum:"all,nodes" default:"all" help:"Keep nodes, edges and seeds (all) or only nodes within 4% of the mean."`
	Split   []string `placeholder:"NAME" help:"The splits that hold the seeds to balance (default: train, if there is one)."`
	Seed    uint64   `placeholder:"N" help:"The same seed and options give the same cut."`

	Assignment        []string `sep:"none" placeholder:"[TYPE=]FILE.npy" help:"Use a cut made elsewhere: a part for each node row."`
	SaveAssignment    string   `placeholder:"FILE.npy" help:"Also save the part of each node row, one type after another."`
	ReplicateTopology bool     `help:"Give every server all neighbour lists, so that only columns are remote."`

	Force bool `help:"Replace a data set that is already there."`
	JSON  bool `help:"Print JSON, for programs."`
}

func (c *partitionCommand) Validate() error {
	switch {
	case len(c.Assignment) > 0 && c.Method == "hash":
		return errors.New("give --assignment or --method hash, not both")
	case c.Parts != nil:
		return partition.CheckParts(*c.Parts)
	case len(c.Assignment) == 0:
		return errors.New("give the number of parts with --parts")
	}
	return nil
}

func (c *partitionCommand) Run(ctx context.Context) error {
	debug.SetGCPercent(25) // the heap is a few large arrays without pointers, which cost little to collect
	if _, err := os.Stat(filepath.Dir(c.SaveAssignment)); err != nil {
		return fmt.Errorf("--save-assignment: %w", err) // now, and not after the cut
	}
	g, _, err := openFolder(ctx, c.Dir)
	if err != nil {
		return err
	}
	defer g.Close()
	seeds, err := c.seeds(g)
	if err != nil {
		return err
	}
	reporter := progress.New(os.Stderr)
	folder, err := build.Create(ctx, c.Out, build.Options{Replace: c.Force, Progress: reporter})
	if err != nil {
		return withForceHint(err)
	}
	defer folder.Close()
	if err := checkInput(ctx, c.Dir, reporter); err != nil {
		return err
	}
	a, err := c.assign(ctx, g, seeds, reporter)
	if err != nil {
		return err
	}
	if c.SaveAssignment != "" {
		if err := a.Save(c.SaveAssignment); err != nil {
			return err
		}
	}
	debug.FreeOSMemory()
	summary := partition.Summarize(g, a, seeds)
	if err := partition.Fill(ctx, folder, g, a, c.ReplicateTopology); err != nil {
		return err
	}
	if c.JSON {
		return printJSON(summary)
	}
	return summary.Print(os.Stdout)
}

// checkInput keeps damaged files from getting fresh checksums in the parts. It uses a mapping of
// its own, so that what it has read does not stay resident.
func checkInput(ctx context.Context, dir string, reporter *progress.Reporter) error {
	if s3.IsAddress(dir) { // whose copy has just been checked
		return nil
	}
	g, err := graph.Open(dir)
	if err != nil {
		return err
	}
	defer g.Close()
	task := reporter.Start("checking", 0)
	defer task.End()
	return g.Verify(ctx, func(read, _ int64) { task.Add(read) })
}

func (c *partitionCommand) seeds(g *graph.Graph) ([]*graph.Split, error) {
	if len(c.Split) == 0 {
		train, _ := g.Splits("train") // there need not be one
		return train, nil
	}
	var all []*graph.Split
	for _, name := range c.Split {
		splits, err := g.Splits(name)
		if err != nil {
			return nil, err
		}
		all = append(all, splits...)
	}
	return all, nil
}

func (c *partitionCommand) assign(ctx context.Context, g *graph.Graph, seeds []*graph.Split, reporter *progress.Reporter) (partition.Assignment, error) {
	var parts int
	if c.Parts != nil {
		parts = *c.Parts
	}
	if len(c.Assignment) > 0 {
		return partition.Load(g, c.Assignment, parts)
	}
	if c.Method == "hash" {
		return partition.Hash(g, parts, c.Seed), nil
	}
	const steps = 1_000_000
	task := reporter.Start("cutting", steps)
	defer task.End()
	return partition.Multilevel(ctx, g, partition.Options{
		Options:   multilevel.Options{Parts: parts, Seed: c.Seed, Progress: func(fraction float64) { task.Add(int64(fraction * steps)) }},
		NodesOnly: c.Balance == "nodes", Seeds: seeds,
	})
}
