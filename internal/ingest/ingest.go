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

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/summary"
	"example.com/hopfeed/internal/ingest/layouts"
	"example.com/hopfeed/internal/ingest/schema"
	"example.com/hopfeed/internal/ingest/tabular"
)

// Options are the settings of an import.
type Options struct {
	build.Options
	// Schema describes the import, and is changed by it. Without it, From does: a schema's file, or
	// a folder or archive that holds a whole data set. Both may be empty.
	Schema *schema.Schema
	From   string
	// Amend adds to the description.
	Amend func(*schema.Schema) error
	// DryRun reads only the first rows, and keeps nothing.
	DryRun bool
	Stdin  io.Reader
}

// importer holds the state of one import.
type importer struct {
	Options
	ctx    context.Context
	folder *build.Folder
	reader *tabular.Reader
	schema *schema.Schema
	nodes  []*nodeSet
	edges  []*relation
	inputs []*input
	report *Report
}

// Import writes the data set to dir.
func Import(ctx context.Context, dir string, options Options) (*Report, error) {
	if options.DryRun {
		temporary, err := os.MkdirTemp("", "hopfeed-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(temporary)
		dir = filepath.Join(temporary, "preview")
	}
	folder, err := build.Create(dir, options.Options)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	im := &importer{Options: options, ctx: ctx, folder: folder, report: &Report{Warnings: []string{}}}
	im.reader = &tabular.Reader{
		Context: ctx, Scratch: folder.Scratch, Workers: folder.Workers, Progress: options.Progress, Stdin: options.Stdin, Preview: options.DryRun,
	}
	defer im.reader.Close()
	for _, step := range []func() error{im.describe, im.plan, im.open, im.load, im.write} {
		if err := step(); err != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
	}
	if im.report.Partial {
		return im.report, nil
	}
	g, err := graph.Open(dir)
	if err != nil {
		return nil, err
	}
	im.report.DataSet = summary.Of(g)
	return im.report, g.Close()
}

func (im *importer) warn(format string, args ...any) {
	im.report.Warnings = append(im.report.Warnings, fmt.Sprintf(format, args...))
}

// describe settles the schema, with every node type listed.
func (im *importer) describe() (err error) {
	layout := &layouts.Layout{Schema: cmp.Or(im.Schema, new(schema.Schema))}
	if im.Schema == nil && im.From != "" {
		if layout, err = layouts.Read(im.reader, filepath.ToSlash(im.From)); err != nil {
			return err
		}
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

// plan settles the types.
func (im *importer) plan() error {
	for i, t := range im.schema.Nodes {
		im.nodes = append(im.nodes, &nodeSet{Nodes: t, index: i, text: t.TextIDs || im.schema.TextIDs})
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

func (im *importer) write() error {
	in := &build.Input{Nodes: make([]build.Nodes, len(im.nodes)), Edges: make([]build.Edges, len(im.edges))}
	for i, n := range im.nodes {
		if err := im.makeNodes(n, &in.Nodes[i]); err != nil {
			return err
		}
	}
	for i, r := range im.edges {
		if err := im.makeEdges(r, &in.Edges[i]); err != nil {
			return err
		}
		if err := im.drop(r, in, &in.Edges[i]); err != nil {
			return err
		}
	}
	in.Encode = im.schema.Encode
	result, err := build.Write(im.ctx, im.folder, in)
	if err != nil {
		return err
	}
	for i, n := range im.nodes {
		im.report.Nodes = append(im.report.Nodes, NodeCounts{Type: n.Type, Count: n.count, Isolated: result.Isolated[i]})
		reaches := func(r *relation) bool { return r.ends[1] == n || r.Undirected && r.ends[0] == n }
		if n.Type != "" && !slices.ContainsFunc(im.edges, reaches) {
			im.warn("no edge reaches the nodes of type %q, so they have no neighbours to sample; --undirected adds reverse edges", n.Type)
		}
	}
	for i, r := range im.edges {
		r.counts.Type, r.counts.Count = r.Type, in.Edges[i].Count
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
