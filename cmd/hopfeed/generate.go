package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/generate"
)

type generateCommand struct {
	Dir string `arg:"" help:"The folder to create."`

	Nodes         int64   `default:"100000" help:"Number of nodes."`
	Degree        float64 `default:"20" help:"Mean number of in-edges of a node."`
	Features      int     `default:"32" help:"Width of the node column feat."`
	Classes       int     `default:"8" help:"Number of classes in the node column label."`
	CommunitySize int64   `default:"1000" help:"Nodes in a community, which holds nine in ten of their edges."`
	Train         float64 `default:"0.1" help:"Share of the split train; valid and test have half as much each."`
	Seed          uint64  `placeholder:"N" help:"The same seed and options give the same graph."`

	Directed bool `help:"Do not add each edge's reverse."`
	Weights  bool `help:"Add the edge column weight."`
	Times    bool `help:"Add the edge column time and the node column created."`
	Links    bool `help:"Add the edge splits train_links, valid_links and test_links."`
	Types    bool `help:"Make users and items, joined by user:buys:item and user:follows:user."`

	Encode []string `sep:"none" placeholder:"NAME=ENCODING" help:"Store a column as float16, bfloat16, int8 or int4."`

	buildFlags
}

// Validate refuses the zeros that generate.Options would take for its defaults.
func (c *generateCommand) Validate() error {
	if c.Degree == 0 || c.Features == 0 || c.Classes == 0 || c.CommunitySize == 0 || c.Train == 0 {
		return errors.New("--degree, --features, --classes, --community-size and --train must be above 0")
	}
	return nil
}

func (c *generateCommand) Run(ctx context.Context) error {
	in, err := generate.Input(generate.Options{
		Nodes: c.Nodes, Degree: c.Degree, Features: c.Features, Classes: c.Classes, CommunitySize: c.CommunitySize,
		Train: c.Train, Seed: c.Seed, Directed: c.Directed, Weights: c.Weights, Times: c.Times, Links: c.Links, Types: c.Types,
	})
	if err == nil {
		in.Encode, err = parseEncodings(c.Encode)
	}
	if err != nil {
		return err
	}
	_, err = build.Save(ctx, c.Dir, in, c.options())
	if err != nil {
		return withForceHint(err)
	}
	var edges int64
	for _, t := range in.Edges {
		edges += t.Count
	}
	kind := "undirected"
	if c.Directed {
		kind = "directed"
	}
	fmt.Printf("%s: %s nodes, %s %s edges, %d features, %d classes\n",
		c.Dir, humanize.Comma(c.Nodes), humanize.Comma(edges), kind, c.Features, c.Classes)
	return nil
}
