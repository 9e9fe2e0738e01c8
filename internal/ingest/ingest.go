// Package ingest runs a schema, which makes a data set of a user's files or database. Package
// tabular reads the rows; this package decides what the nodes are, turns ids into rows, and hands
// the result to package build.
package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/summary"
	"example.com/hopfeed/internal/ingest/database"
	"example.com/hopfeed/internal/ingest/layouts"
	"example.com/hopfeed/internal/ingest/schema"
	"example.com/hopfeed/internal/ingest/tabular"
)

// Options are the settings of an import.
type Options struct {
	build.Options
	// Schema describes the import, and is changed by it. Without it, From does: a schema's file, a
	// database, or a folder or archive that holds a whole data set. Both may be empty.
	Schema *schema.Schema
	From   string
	// Amend adds to the description.
	Amend func(*schema.Schema) error
	// DryRun reads only the first rows, and keeps nothing.
	DryRun bool
	Stdin  io.Reader
	// Patience is how long a database may be silent or locked.
	Patience time.Duration
}

// importer holds the state of one import.
type importer struct {
	Options
	ctx      context.Context
	folder   *build.Folder
	reader   *tabular.Reader
	schema   *schema.Schema
	database *database.DB // nil until it is needed
	like     earlier
	tables   []*table
	seeds    []*seeds
	nodes    []*nodeSet
	edges    []*relation
	inputs   []*input
	report   *Report
}

// run takes the steps with a folder that will appear at dir, or else with a temporary one.
func (im *importer) run(dir string, steps ...func() error) (err error) {
	if dir == "" {
		temporary, err := os.MkdirTemp("", "hopfeed-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(temporary)
		dir = filepath.Join(temporary, "preview")
	}
	if im.folder, err = build.Create(im.ctx, dir, im.Options.Options); err != nil {
		return err
	}
	defer im.folder.Close()
	im.report = &Report{Warnings: []string{}}
	im.reader = &tabular.Reader{
		Context: im.ctx, Scratch: im.folder.Scratch, Workers: im.folder.Workers, Progress: im.Progress, Stdin: im.Stdin, Preview: im.DryRun,
	}
	defer im.reader.Close()
	defer im.disconnect()
	for _, step := range steps {
		if err := step(); err != nil {
			return cmp.Or(context.Cause(im.ctx), err)
		}
	}
	return nil
}

// Import writes the data set to dir.
func Import(ctx context.Context, dir string, options Options) (*Report, error) {
	if dir = cmp.Or(dir, "."); options.DryRun {
		dir = ""
	}
	im := &importer{Options: options, ctx: ctx}
	err := im.run(dir, im.describe, im.readEarlier, im.planTables, im.plan, im.openTables, im.open, im.loadTables, im.load, im.makeTables, im.write, im.summarise)
	if err != nil {
		return nil, err
	}
	return im.report, nil
}

func (im *importer) summarise() error {
	if im.report.Partial {
		return nil
	}
	g, err := graph.Open(im.folder.Dir)
	if err != nil {
		return err
	}
	im.report.DataSet = summary.Of(g)
	return g.Close()
}

func (im *importer) warn(format string, args ...any) {
	im.report.Warnings = append(im.report.Warnings, fmt.Sprintf(format, args...))
}

func (im *importer) note(format string, args ...any) {
	im.report.Notes = append(im.report.Notes, fmt.Sprintf(format, args...))
}

// describe settles the schema, with every node type listed.
func (im *importer) describe() (err error) {
	layout := &layouts.Layout{Schema: cmp.Or(im.Schema, new(schema.Schema))}
	switch {
	case im.Schema != nil || im.From == "":
	case database.Recognizes(im.ctx, im.From):
		layout, err = im.readCatalog()
	default:
		layout, err = layouts.Read(im.reader, filepath.ToSlash(im.From))
	}
	if err != nil {
		return err
	}
	s := layout.Schema
	im.schema, im.report.Notes, im.report.Warnings = s, layout.Notes, append(im.report.Warnings, layout.Warnings...)
	if im.Amend != nil {
		if err := im.Amend(s); err != nil {
			return err
		}
	}
	for _, t := range s.Edges {
		src, _, dst, err := build.ParseEdgeType(t.Type)
		if err != nil {
			return err
		}
		if len(t.File) == 0 {
			return fmt.Errorf("no --edges gives the %s that another flag refers to; with types, name the type as in user:buys:item:NAME=FILE", summary.Title("edges", t.Type))
		}
		s.NodesOf(src)
		s.NodesOf(dst)
	}
	if !layout.Ordered {
		s.SortTypes()
	}
	return s.Check()
}

func (im *importer) readCatalog() (*layouts.Layout, error) {
	if err := im.connect(im.From); err != nil {
		return nil, err
	}
	s, err := im.database.Schema()
	if err != nil {
		return nil, err
	}
	return &layouts.Layout{Schema: s, Notes: slices.Collect(strings.Lines(s.Comment))}, nil
}

// plan settles the types that are no tables.
func (im *importer) plan() error {
	for _, t := range im.schema.Nodes {
		if im.schema.Table(t.Type) == nil {
			im.nodes = append(im.nodes, &nodeSet{Nodes: t, index: len(im.nodes), text: t.TextIDs || im.schema.TextIDs})
		}
	}
	switch {
	case len(im.nodes) == 0:
		return errors.New("nothing to import; give --edges FILE, a schema, or the folder of a whole data set")
	case len(im.nodes) > 1 && im.nodesOf("") != nil:
		return errors.New("some flags name a type and some do not; write --edges user:buys:item=FILE, --nodes user=FILE, --node-data user:NAME=FILE")
	}
	for _, t := range im.schema.Edges {
		src, name, dst, _ := build.ParseEdgeType(t.Type)
		im.edges = append(im.edges, &relation{Edges: t, name: name, ends: []*nodeSet{im.nodesOf(src), im.nodesOf(dst)}})
	}
	return nil
}

func (im *importer) nodesOf(name string) *nodeSet {
	if i := slices.IndexFunc(im.nodes, func(n *nodeSet) bool { return n.Type == name }); i >= 0 {
		return im.nodes[i]
	}
	return nil
}

func (im *importer) write() (err error) {
	in := &build.Input{Nodes: make([]build.Nodes, len(im.nodes))}
	for i, n := range im.nodes {
		if err := im.makeNodes(n, &in.Nodes[i]); err != nil {
			return err
		}
	}
	im.addTables(in)
	references := len(in.Edges)
	var origins []*relation // of the edge types after those
	for _, r := range im.edges {
		var edges build.Edges
		if err := im.makeEdges(r, &edges); err != nil {
			return err
		}
		if err := im.drop(r, in, &edges); err != nil {
			return err
		}
		divided := []build.Edges{edges}
		if r.Relations != "" {
			if divided, err = im.divide(r, edges); err != nil {
				return err
			}
			in.Nodes[edges.Src].Name = cmp.Or(in.Nodes[edges.Src].Name, entityType)
		}
		in.Edges, origins = append(in.Edges, divided...), append(origins, slices.Repeat([]*relation{r}, len(divided))...)
	}
	in.Encode = im.schema.Encode
	if err := im.keepClasses(in); err != nil {
		return err
	}
	if in.Schema, err = im.decidedSchema(); err != nil {
		return err
	}
	im.disconnect()
	result, err := build.Write(im.ctx, im.folder, in)
	if err != nil {
		return err
	}
	for i, n := range im.nodes {
		im.report.Nodes = append(im.report.Nodes, NodeCounts{Type: in.Nodes[i].Name, Count: n.count, Isolated: result.Isolated[i]})
		reaches := func(r *relation) bool { return r.ends[1] == n || (r.Undirected || r.Reversed) && r.ends[0] == n }
		if n.Type != "" && n.table == nil && !slices.ContainsFunc(im.edges, reaches) {
			im.warn("no edge reaches the nodes of type %q, so they have no neighbours to sample; --undirected adds reverse edges", n.Type)
		}
	}
	for i := range references {
		im.report.Edges = append(im.report.Edges, EdgeCounts{Type: in.EdgeType(i), Count: in.Edges[i].Count, SelfLoops: result.Edges[i].SelfLoops})
	}
	for i, r := range origins {
		if i > 0 && origins[i-1] == r { // what was dropped is counted once
			r.counts = EdgeCounts{}
		}
		i += references
		r.counts.Type, r.counts.Count = in.EdgeType(i), in.Edges[i].Count
		r.counts.SelfLoops, r.counts.Repeats = result.Edges[i].SelfLoops, result.Edges[i].Repeats
		if im.report.Edges = append(im.report.Edges, r.counts); r.counts.Count == 0 {
			im.warn("%s has no edges", r.list.Name)
		}
		if r.Undirected && r.ends[0] == r.ends[1] && r.counts.Repeats > 0 && 2*r.counts.Repeats >= r.counts.Count-r.counts.SelfLoops {
			im.warn("%s seems to hold both directions already, so --undirected doubles them; leave it out, or add --drop-repeats", r.list.Name)
		}
	}
	return nil
}
