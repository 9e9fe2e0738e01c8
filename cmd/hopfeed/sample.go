package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/client"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/settings"
	"example.com/hopfeed/internal/wire"
	"example.com/hopfeed/sampler"
)

type sampleCommand struct {
	Data    string     `arg:"" help:"A data set's folder, or a server's URL."`
	Seeds   numberList `placeholder:"ID,..." help:"Node ids; with types, each as TYPE:ID."`
	Split   string     `placeholder:"NAME" help:"Take a whole split as the seeds."`
	Fanouts numberList `placeholder:"K,..." help:"Edges per node at each hop, -1 for all. The first applies to the seeds, as in PyG and unlike DGL."`
	RNGSeed *uint64    `name:"rng-seed" placeholder:"N" help:"Repeat the batch that reported this seed."`

	Replace      bool     `help:"Draw with replacement."`
	Direction    string   `enum:"in,out" default:"in" help:"Which edges to follow: in or out."`
	Weight       string   `placeholder:"COLUMN" help:"Draw in proportion to this edge column."`
	Sampler      string   `placeholder:"NAME" help:"uniform, labor or top."`
	Features     []string `placeholder:"COLUMN" help:"Attach these for every node."`
	Labels       []string `placeholder:"COLUMN" help:"Attach these for every seed."`
	EdgeFeatures []string `placeholder:"COLUMN" help:"Attach these for every edge."`
	EdgeIDs      bool     `name:"edge-ids" help:"Attach each edge's row in the input."`
	Layout       string   `enum:"blocks,subgraph" default:"blocks" help:"blocks, as in DGL, or subgraph, as in PyG."`
	UnknownSeeds string   `enum:"refuse,isolated" default:"refuse" help:"refuse, or isolated."`

	Request         string `placeholder:"FILE" help:"Read a JSON body of POST /sample, with any of its fields but epoch, in place of the flags above; - is standard input."`
	settings.Access `group:"With a URL"`
}

// numberList is a list separated by commas, which unlike kong's own may start with a minus sign.
type numberList []string

func (l *numberList) Decode(parse *kong.DecodeContext) error {
	token := parse.Scan.Pop()
	text := fmt.Sprint(token.Value)
	if token.IsEOL() || strings.HasPrefix(text, "--") {
		return fmt.Errorf("expected a list separated by commas")
	}
	if *l = append(numberList{}, *l...); text != "" {
		*l = append(*l, kong.SplitEscaped(text, ',')...)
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
	if err := wire.Unmarshal(wire.JSON, body, request); err != nil {
		return err
	}
	if request.Epoch != nil {
		return fmt.Errorf("%s: for a batch of an epoch, send the request to a server", c.Request)
	}
	if !request.HasRNGSeed {
		request.RNGSeed = rand.Uint64() >> 11
	}
	batch, err := src.Sample(ctx, &request.Request)
	if err != nil {
		return err
	}
	w, out := wire.NewWriter(wire.JSON), bufio.NewWriter(os.Stdout)
	w.Value(&wire.Batch{Batch: batch, Request: request})
	_, err = w.WriteTo(out)
	return cmp.Or(err, out.WriteByte('\n'), out.Flush())
}

// body returns the request as JSON, so that it means just what it would to a server.
func (c *sampleCommand) body(g *graph.Graph) ([]byte, error) {
	switch given := c.Seeds != nil || c.Split != "" || c.Fanouts != nil; {
	case c.Request != "" && given:
		return nil, fmt.Errorf("give either --request, or seeds and fan-outs as flags")
	case c.Request == "-":
		return io.ReadAll(os.Stdin)
	case c.Request != "":
		return os.ReadFile(c.Request)
	case c.Fanouts == nil || (c.Seeds == nil) == (c.Split == ""):
		return nil, fmt.Errorf("give --fanouts and either --seeds or --split, as in --seeds 8,3 --fanouts 10,5")
	}
	fanouts := make([]int, len(c.Fanouts))
	for i, text := range c.Fanouts {
		var err error
		if fanouts[i], err = strconv.Atoi(strings.TrimSpace(text)); text == "null" {
			fanouts[i] = sampler.All
		} else if err != nil {
			return nil, fmt.Errorf("--fanouts: %q is not an integer", text)
		}
	}
	fields := map[string]any{
		"fanouts": fanouts, "rng_seed": c.RNGSeed, "replace": c.Replace, "direction": c.Direction, "weight": c.Weight,
		"sampler": c.Sampler, "features": c.Features, "labels": c.Labels, "edge_features": c.EdgeFeatures,
		"edge_ids": c.EdgeIDs, "layout": c.Layout, "unknown_seeds": c.UnknownSeeds,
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
