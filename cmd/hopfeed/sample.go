package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/client"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/cli"
	"example.com/hopfeed/internal/cli/settings"
	"example.com/hopfeed/internal/net/epochs"
	"example.com/hopfeed/internal/net/wire"
)

type sampleCommand struct {
	Data    string           `arg:"" help:"A data set's folder, or a server's URL."`
	Seeds   []string         `placeholder:"ID,..." help:"Node ids; with types, each as TYPE:ID."`
	Split   string           `placeholder:"NAME" help:"Take a whole split as the seeds."`
	Fanouts settings.Fanouts `placeholder:"K,..." help:"Edges per node at each hop, -1 for all. The first applies to the seeds, as in PyG and unlike DGL."`
	RNGSeed *uint64          `name:"rng-seed" placeholder:"N" help:"Repeat the batch that reported this seed."`
	Version *int64           `placeholder:"N" help:"Read this version of a live graph; the latest unless given."`

	Replace      bool     `help:"Draw with replacement."`
	Direction    string   `enum:"in,out" default:"in" help:"Which edges to follow: in or out."`
	Weight       string   `placeholder:"COLUMN" help:"Draw in proportion to this edge column."`
	Sampler      string   `placeholder:"NAME" help:"uniform, labor, top, or a name that the servers have registered."`
	Features     []string `placeholder:"COLUMN" help:"Attach these for every node."`
	Labels       []string `placeholder:"COLUMN" help:"Attach these for every seed."`
	EdgeFeatures []string `placeholder:"COLUMN" help:"Attach these for every edge."`
	EdgeIDs      bool     `name:"edge-ids" help:"Attach each edge's row in the input."`
	Layout       string   `enum:"blocks,subgraph" default:"blocks" help:"blocks, as in DGL, or subgraph, as in PyG."`
	UnknownSeeds string   `enum:"refuse,isolated" default:"refuse" help:"For a seed that is no node: refuse, or isolated, which gives it no edges and zeros."`

	Request         string `placeholder:"FILE" help:"Read a JSON body of POST /sample, with any of its fields, in place of the flags above; - is standard input."`
	settings.Access `group:"With a URL"`
}

func (c *sampleCommand) Validate(parse *kong.Context) error {
	if c.Request == "" {
		if c.Fanouts == nil || cli.Given(parse, "seeds") == (c.Split != "") {
			return errors.New("give --fanouts and either --seeds or --split, as in --seeds 8,3 --fanouts 10,5")
		}
		return nil
	}
	for _, flag := range parse.Selected().Flags {
		if flag.Group == nil && flag.Name != "request" && cli.Given(parse, flag.Name) {
			return fmt.Errorf("--request is the whole request; put what --%s says into it", flag.Name)
		}
	}
	return nil
}

func (c *sampleCommand) Run(ctx context.Context) error {
	options, err := c.Options()
	if err != nil {
		return err
	}
	src, err := client.Open(ctx, c.Data, options)
	if err != nil {
		return err
	}
	defer src.Close()
	body, err := c.body(src.Graph())
	if err != nil {
		return err
	}
	request := &wire.Sample{Graph: src.Graph()}
	request.Pin = func(version *int64) (*graph.Graph, error) {
		pinned, err := src.At(ctx, version)
		if err != nil {
			return nil, err
		}
		src = pinned
		return src.Graph(), nil
	}
	if err := wire.Unmarshal(wire.JSON, body, request); err != nil {
		return err
	}
	if e := request.Epoch; e != nil && (e.Batch == nil || e.Batches != 0) {
		return fmt.Errorf("%s: this command prints one batch; give epoch.batch, and not epoch.batches", c.Request)
	}
	plans := epochs.Plans{Graph: src.Graph(), MaxSeeds: src.Limits().Seeds}
	seeds, err := plans.Choose(ctx, request)
	if err == nil {
		err = seeds.Take(request)
	}
	if err != nil {
		return err
	}
	reply := &wire.Batch{Request: request}
	if reply.Batch, err = src.Sample(ctx, &request.Request); err != nil {
		return err
	}
	if seeds.Plan != nil {
		reply.InputIndex, reply.Next, reply.NumBatches = seeds.Step.InputIndex, seeds.Step.Next, seeds.Plan.Len()
	}
	w, out := wire.NewWriter(wire.JSON), bufio.NewWriter(os.Stdout)
	w.Value(reply)
	_, err = w.WriteTo(out)
	return cmp.Or(err, out.WriteByte('\n'), out.Flush())
}

// body returns the request as JSON, so that it means just what it would to a server.
func (c *sampleCommand) body(g *graph.Graph) ([]byte, error) {
	if c.Request == "-" {
		return io.ReadAll(os.Stdin)
	} else if c.Request != "" {
		return os.ReadFile(c.Request)
	}
	fields := map[string]any{
		"fanouts": []int(c.Fanouts), "rng_seed": c.RNGSeed, "replace": c.Replace, "direction": c.Direction, "weight": c.Weight,
		"sampler": c.Sampler, "features": c.Features, "labels": c.Labels, "edge_features": c.EdgeFeatures,
		"edge_ids": c.EdgeIDs, "layout": c.Layout, "unknown_seeds": c.UnknownSeeds, "version": c.Version,
	}
	if c.Split != "" {
		fields["split"] = c.Split
	} else if seeds, err := c.seedsByType(g); err != nil {
		return nil, fmt.Errorf("--seeds: %w", err)
	} else if fields["seeds"] = seeds; !g.Typed() {
		fields["seeds"] = seeds[""]
	}
	return wire.Marshal(wire.JSON, fields), nil
}

func (c *sampleCommand) seedsByType(g *graph.Graph) (map[string]blocks.IDs, error) {
	seeds := map[string]blocks.IDs{}
	typeName := "" // carries on to the next ids, as in user:7,9
	for _, seed := range c.Seeds {
		if prefix, id, found := strings.Cut(seed, ":"); found && g.Typed() {
			typeName, seed = prefix, id
		}
		t, err := g.NodeType(typeName)
		if err != nil {
			return nil, err
		}
		ids := seeds[t.Name]
		if id, err := strconv.ParseInt(strings.TrimSpace(seed), 10, 64); t.HasTextIDs() {
			ids.Text = append(ids.Text, seed)
		} else if ids.Ints = append(ids.Ints, id); err != nil {
			return nil, fmt.Errorf("%q is not a 64-bit integer", seed)
		}
		seeds[t.Name] = ids
	}
	return seeds, nil
}
