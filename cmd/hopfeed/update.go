package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/progress"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/dataset/live"
	"example.com/hopfeed/internal/dataset/summary"
	"example.com/hopfeed/internal/ingest"
	"example.com/hopfeed/internal/ingest/schema"
	"example.com/hopfeed/internal/net/cluster"
	"example.com/hopfeed/internal/net/wire"
)

type updateCommand struct {
	liveServers

	Nodes       []string `group:"Files" sep:"none" placeholder:"[TYPE=]FILE" help:"New nodes, with their columns. Rows of an imported table bring their references' edges."`
	Edges       []string `group:"Files" sep:"none" placeholder:"[SRC:REL:DST=]FILE" help:"New edges, with their columns. Any FILE is read as import reads it."`
	NodeData    []string `group:"Files" sep:"none" placeholder:"[TYPE:]NAME=FILE" help:"A column of the new nodes: a row for each, or a table keyed by id."`
	EdgeData    []string `group:"Files" sep:"none" placeholder:"[SRC:REL:DST:]NAME=FILE" help:"A column of the new edges."`
	RemoveNodes []string `group:"Files" sep:"none" placeholder:"[TYPE=]FILE" help:"Ids of nodes to remove, with their edges."`
	RemoveEdges []string `group:"Files" sep:"none" placeholder:"[SRC:REL:DST=]FILE" help:"Ids of edges to remove."`
	RemovePairs []string `group:"Files" sep:"none" placeholder:"[SRC:REL:DST=]FILE" help:"Pairs of nodes, all of whose edges are removed."`

	Existing    string   `group:"Graph" enum:"refuse,keep" default:"refuse" help:"For a new node that exists already: refuse, or keep the old one."`
	CreateNodes bool     `group:"Graph" help:"Add the unknown ends of new edges, with gaps or zeros in their columns."`
	FirstID     *int64   `group:"Graph" name:"first-id" placeholder:"0|1" help:"With 1, each id in the lists of new edges is lowered by one."`
	Fill        *float64 `group:"Graph" placeholder:"VALUE" help:"The value of new nodes that a table keyed by id omits."`

	Hints hintFlags `embed:"" group:"Reading (detected unless given; write FILE=VALUE to set one file alone)"`

	PieceRows int64  `placeholder:"N" help:"Send an update for every N rows, each atomic by itself. Without it, all the files are one update."`
	SkipTo    int64  `placeholder:"N" help:"With --piece-rows, leave out the first N rows, to go on after a failure."`
	Client    string `placeholder:"NAME" help:"Send the update under this name, so that running the same command again applies nothing twice."`
	Seq       int64  `default:"1" placeholder:"N" help:"With --client: the number of the first update, which must be above those of other commands."`
	DryRun    bool   `help:"Say what is understood, and send nothing."`
	JSON      bool   `help:"Print each reply of POST /update, for programs."`
}

func (c *updateCommand) Validate() error {
	inputs := slices.Concat(c.Nodes, c.Edges, c.NodeData, c.EdgeData, c.RemoveNodes, c.RemoveEdges, c.RemovePairs)
	switch {
	case len(inputs) == 0:
		return errors.New("nothing to send; give --nodes, --edges, --remove-nodes, --remove-edges or --remove-pairs")
	case c.PieceRows < 0 || c.SkipTo < 0 || c.SkipTo > 0 && (c.PieceRows == 0 || c.SkipTo%c.PieceRows != 0):
		return errors.New("--piece-rows must be positive, and --skip-to a multiple of it")
	case c.Seq != 1 && c.Client == "":
		return errors.New("--seq needs --client")
	}
	return c.Hints.check(inputs)
}

func (c *updateCommand) Run(ctx context.Context) error {
	return c.use(ctx, func(servers *cluster.Cluster) (err error) {
		o := ingest.UpdateOptions{
			Options: build.Options{Progress: progress.New(os.Stderr)}, Stdin: os.Stdin,
			Add: new(schema.Schema), Remove: new(schema.Schema), RemoveEdges: new(schema.Schema),
		}
		if o.Graph, err = servers.Types(ctx, nil); err != nil {
			return err
		}
		if o.Imported, err = importedSchema(o.Graph); err != nil {
			return err
		}
		for into, flags := range map[*schema.Schema]importCommand{
			o.Add:         {Nodes: c.Nodes, Edges: c.Edges, NodeData: c.NodeData, EdgeData: c.EdgeData, FirstID: c.FirstID, Fill: c.Fill},
			o.Remove:      {Nodes: c.RemoveNodes, Edges: c.RemovePairs},
			o.RemoveEdges: {Nodes: c.RemoveEdges},
		} {
			flags.Hints = c.Hints
			if err := flags.amend(into); err != nil {
				return err
			}
		}
		return ingest.ReadUpdate(ctx, o, func(changes *ingest.Changes) error { return c.send(ctx, servers, changes) })
	})
}

func importedSchema(g *graph.Graph) (*schema.Schema, error) {
	text, err := g.File(format.SchemaPath)
	if fault.CodeOf(err) == fault.NotFound {
		return new(schema.Schema), nil
	} else if err != nil {
		return nil, err
	}
	return schema.Parse(text)
}

func (c *updateCommand) send(ctx context.Context, servers *cluster.Cluster, changes *ingest.Changes) error {
	printWarnings(changes.Report)
	if !c.JSON {
		fmt.Print(changes.Report.OfFiles())
	}
	each := cmp.Or(c.PieceRows, changes.Rows)
	switch {
	case each > live.MaxUpdateRows:
		return fmt.Errorf("an update takes up to %d rows, and this one has %d, so nothing was sent; %s", live.MaxUpdateRows, each, inPieces)
	case c.DryRun:
		fmt.Fprintln(os.Stderr, "a dry run: nothing was sent")
		return nil
	case changes.Rows <= c.SkipTo:
		fmt.Fprintln(os.Stderr, "there are no rows to send")
	}
	client := cmp.Or(c.Client, "update-"+rand.Text())
	for first := c.SkipTo; first < changes.Rows; first += each {
		update, err := changes.Update(first, each)
		var receipt graph.Receipt
		if err == nil {
			update.KeepExisting, update.CreateNodes = c.Existing == "keep", c.CreateNodes
			update.Client, update.Seq = client, c.Seq+first/each
			receipt, err = servers.Update(ctx, update)
		}
		if err != nil {
			return c.explain(ctx, err, client, first)
		}
		if c.JSON {
			_, err = fmt.Printf("%s\n", wire.Marshal(wire.JSON, wire.UpdatedOf(receipt)))
		} else {
			_, err = fmt.Printf("version %d: rows %d to %d of %d\n", receipt.Version, first+1, min(first+each, changes.Rows), changes.Rows)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

const inPieces = "--piece-rows N sends an update for every N rows, each atomic by itself"

// explain says how much has been applied, and how to go on.
func (c *updateCommand) explain(ctx context.Context, err error, client string, applied int64) error {
	state, again := "nothing was applied", ""
	if applied > 0 {
		state, again = fmt.Sprintf("the first %d rows were applied, and no others", applied), fmt.Sprintf(" --skip-to %d", applied)
	}
	switch {
	case fault.CodeOf(err) == fault.Unavailable || ctx.Err() != nil:
		state = fmt.Sprintf("%d rows were applied, and perhaps the next update too", applied)
		return fmt.Errorf("%w; %s; to finish, run the same command with --client %s%s", err, state, summary.Printable(client), again)
	case fault.CodeOf(err) == fault.Limit && applied == 0:
		return fmt.Errorf("%w; %s; %s", err, state, inPieces)
	case applied > 0:
		return fmt.Errorf("%w; %s; to go on, add%s", err, state, again)
	}
	return fmt.Errorf("%w; %s", err, state)
}
