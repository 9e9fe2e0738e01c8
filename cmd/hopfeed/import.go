package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"example.com/hopfeed/internal/dataset/summary"
	"example.com/hopfeed/internal/ingest"
)

type importCommand struct {
	Dir  string `arg:"" help:"The folder to create."`
	From string `arg:"" optional:"" help:"A schema.yaml, an SQLite file, a postgres:// URL, or a folder or zip with a whole data set: RelBench's, OGB's, GraphBolt's, TU's, or that of hopfeed export; or a GraphML or GML file."`

	Edges     []string `group:"Files" sep:"none" placeholder:"[SRC:REL:DST=]FILE" help:"An edge list. Any FILE may be a folder or glob of shards, ARCHIVE/MEMBER, or - for standard input."`
	Nodes     []string `group:"Files" sep:"none" placeholder:"[TYPE=]FILE" help:"The node ids, in the order of the node arrays' rows. Further columns become node columns."`
	NumNodes  []string `group:"Files" sep:"none" placeholder:"[TYPE=]N" help:"The ids are 0 to N-1, with edges or without."`
	NodeData  []string `group:"Files" sep:"none" placeholder:"[TYPE:]NAME=FILE" help:"A node column: a row per node, or a table keyed by id."`
	EdgeData  []string `group:"Files" sep:"none" placeholder:"[SRC:REL:DST:]NAME=FILE" help:"An edge column: a row per edge."`
	Split     []string `group:"Files" sep:"none" placeholder:"[TYPE:]NAME=FILE" help:"A split of nodes: ids or a mask."`
	EdgeSplit []string `group:"Files" sep:"none" placeholder:"[SRC:REL:DST:]NAME=FILE" help:"A split of edges: edge ids, a mask or pairs of nodes."`
	HeldOut   []string `group:"Files" sep:"none" placeholder:"[SRC:REL:DST:]NAME=FILE" help:"Pairs to add as edges, and as a split to hide in training."`

	Undirected     *bool    `group:"Graph" negatable:"" help:"Add each edge's reverse under the same id; between two types, as the relation rev_REL."`
	UndirectedType []string `group:"Graph" sep:"none" placeholder:"SRC:REL:DST" help:"The same for one edge type."`
	FirstID        *int64   `group:"Graph" name:"first-id" placeholder:"0|1" help:"The id in the edge lists that stands for the first row of the node arrays."`
	Relations      string   `group:"Graph" placeholder:"COLUMN" help:"Make an edge type of each value in this column of the edges, as for a knowledge graph."`
	TextIDs        bool     `group:"Graph" name:"text-ids" help:"Ids are text, even where they look like numbers."`
	TextIDsType    []string `group:"Graph" name:"text-ids-type" sep:"none" placeholder:"TYPE" help:"The same for one node type."`
	DropRepeats    bool     `group:"Graph" help:"Keep only the first edge between each pair."`
	DropSelfLoops  bool     `group:"Graph" help:"Drop edges from a node to itself."`
	Fill           *float64 `group:"Graph" placeholder:"VALUE" help:"The value of nodes that a table keyed by id omits."`
	Encode         []string `group:"Graph" sep:"none" placeholder:"[TYPE:]NAME=ENCODING" help:"Store a node or edge column as float16, bfloat16, int8 or int4. It is delivered as float32."`
	Like           string   `group:"Graph" placeholder:"OLD" help:"Keep the class numbers of this earlier data set, and append new names."`

	Hints hintFlags `embed:"" group:"Reading (detected unless given; write FILE=VALUE to set one file alone)"`

	buildFlags
	databaseFlags
	DryRun bool `help:"Say what is understood from the first rows, and write nothing."`
	JSON   bool `help:"Print JSON, for programs."`
}

func (c *importCommand) Validate() error {
	if info, err := os.Stat(c.Dir); err == nil && !info.IsDir() {
		return fmt.Errorf("%[1]s is a file, but the first argument is the folder to create, as in: hopfeed import mygraph --edges %[1]s", c.Dir)
	}
	return c.Hints.check(slices.Concat(c.Edges, c.Nodes, c.NodeData, c.EdgeData, c.Split, c.EdgeSplit, c.HeldOut))
}

func (c *importCommand) Run(ctx context.Context) error {
	debug.SetMemoryLimit(min(int64(c.Memory), debug.SetMemoryLimit(-1)))
	report, err := ingest.Import(ctx, c.Dir, ingest.Options{Options: c.options(), From: c.From, Amend: c.amend, Stdin: os.Stdin, DryRun: c.DryRun, Patience: c.DatabaseTimeout})
	switch {
	case err != nil && ctx.Err() != nil:
		return errors.New("interrupted; nothing was written")
	case err != nil:
		return withForceHint(err)
	case c.JSON:
		return printJSON(report)
	}
	_, err = fmt.Print(report)
	if c.DryRun {
		fmt.Println("a dry run: nothing was written")
	}
	printWarnings(report)
	return err
}

func printWarnings(report *ingest.Report) {
	for _, warning := range report.Warnings {
		message, code, _ := strings.Cut(warning, "\n  import ")
		fmt.Fprintln(os.Stderr, "warning:", summary.Printable(message))
		if code != "" {
			fmt.Fprintln(os.Stderr, "  import", summary.Printable(code))
		}
	}
}
