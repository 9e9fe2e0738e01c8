// Package ingest makes a data set of a user's files. Package tabular reads them; this package
// decides what the nodes are, turns ids into rows, and hands the result to package build.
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
	"example.com/hopfeed/internal/ingest/tabular"
)

// Options are the settings of an import.
type Options struct {
	build.Options
	// From is a folder or archive that holds a whole data set, or empty.
	From string
	// Amend adds to what From describes.
	Amend func(*Spec) error
	// Hints overrules what would be detected in a file. It may be nil.
	Hints func(file string, role tabular.Role, hints *tabular.Hints)
	// Fill is the value of nodes that a table keyed by id omits. Without it they are an error.
	Fill          *float64
	TextIDs       bool
	DropSelfLoops bool
	DropRepeats   bool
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
	spec   *Spec
	nodes  []*nodeSet
	edges  []*relation
	inputs []*input
	report *Report
}

// input is an open table, and what it is for.
type input struct {
	*tabular.Table
	Source
	role    tabular.Role
	purpose string
	types   []*nodeSet // of its keys
	ids     *input     // the keys, if they are in files of their own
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
	im := &importer{Options: options, ctx: ctx, folder: folder, spec: &Spec{}, report: &Report{Warnings: []string{}}}
	im.reader = &tabular.Reader{
		Context: ctx, Scratch: folder.Scratch, Workers: folder.Workers, Progress: options.Progress, Stdin: options.Stdin, Preview: options.DryRun,
	}
	defer im.reader.Close()
	for _, step := range []func() error{im.plan, im.open, im.load, im.write} {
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

// plan settles the types.
func (im *importer) plan() (err error) {
	if im.From != "" {
		if im.spec, err = readLayout(im.reader, filepath.ToSlash(im.From)); err != nil {
			return err
		}
		im.report.Notes, im.report.Warnings = im.spec.notes, append(im.report.Warnings, im.spec.warnings...)
	}
	if im.Amend != nil {
		if err := im.Amend(im.spec); err != nil {
			return err
		}
	}
	for _, t := range im.spec.Edges {
		src, _, dst, err := build.ParseEdgeType(t.Type)
		if err != nil {
			return err
		}
		if len(t.List.Files) == 0 {
			return fmt.Errorf("no --edges gives the %s that another flag refers to; with types, name the type as in user:buys:item:NAME=FILE", summary.Title("edges", t.Type))
		}
		im.spec.NodesOf(src)
		im.spec.NodesOf(dst)
	}
	if len(im.spec.Nodes) == 0 {
		return errors.New("nothing to import; give --edges FILE, or the folder of a whole data set")
	}
	im.spec.sortTypes()
	for i, t := range im.spec.Nodes {
		if t.Type == "" && len(im.spec.Nodes) > 1 {
			return errors.New("some flags name a type and some do not; write --edges user:buys:item=FILE, --nodes user=FILE, --node-data user:NAME=FILE")
		}
		im.nodes = append(im.nodes, &nodeSet{NodeSpec: t, index: i, text: t.TextIDs || im.TextIDs})
	}
	for _, t := range im.spec.Edges {
		src, name, dst, _ := build.ParseEdgeType(t.Type)
		at := func(name string) *nodeSet { return im.nodes[slices.Index(im.spec.Nodes, im.spec.NodesOf(name))] }
		im.edges = append(im.edges, &relation{EdgeSpec: t, name: name, ends: []*nodeSet{at(src), at(dst)}})
	}
	return nil
}

// open looks at the start of every file, so that most mistakes show before the long work.
func (im *importer) open() error {
	o := &opener{importer: im}
	for _, r := range im.edges {
		title := summary.Title("edges", r.Type)
		r.list = o.open(r.List, tabular.EdgeList, title, r.ends...)
		r.heldOut = o.each(r.HeldOut, tabular.EdgeList, title+", held-out split", r.ends...)
		r.columns = o.each(r.Columns, tabular.Plain, title+", column")
		r.splits = o.each(r.Splits, tabular.Members, title+", split", r.ends...)
	}
	for _, n := range im.nodes {
		title := summary.Title("nodes", n.Type)
		if len(n.List.Files) > 0 {
			n.list = o.open(n.List, tabular.NodeList, title, n)
		}
		n.columns = o.each(n.Columns, tabular.NodeData, title+", column", n)
		n.splits = o.each(n.Splits, tabular.Members, title+", split", n)
	}
	if o.err != nil {
		return o.err
	}
	var names []string
	for _, in := range im.inputs {
		names = append(append(names, in.Names()...), in.Source.Name)
	}
	for _, name := range o.mentioned {
		if !slices.Contains(names, name) {
			return fmt.Errorf("no file has the column %q that --skip-column or --column-type names", name)
		}
	}
	return nil
}

// opener remembers the first file that fails.
type opener struct {
	*importer
	mentioned []string // columns that the hints name
	err       error
}

func (o *opener) each(sources []Source, role tabular.Role, purpose string, types ...*nodeSet) (inputs []*input) {
	for _, source := range sources {
		inputs = append(inputs, o.open(source, role, purpose+" "+source.Name, types...))
	}
	return inputs
}

func (o *opener) open(source Source, role tabular.Role, purpose string, types ...*nodeSet) *input {
	if o.err == nil && len(source.Files) == 0 {
		o.err = fmt.Errorf("%s: no file is named", purpose)
	}
	if o.err != nil {
		return nil
	}
	in := &input{Source: source, role: role, purpose: purpose, types: types}
	if source.keys != nil {
		in.ids, role = o.open(Source{Files: source.keys}, tabular.Members, purpose+", ids", types...), tabular.Plain
	}
	hints := o.hints(source, role)
	for _, n := range types {
		hints.Words, hints.Samples = append(hints.Words, n.Type), append(hints.Samples, n.samples...)
	}
	if hints.Words = slices.DeleteFunc(hints.Words, func(word string) bool { return word == "" }); source.Name != "" {
		hints.Headings = []string{source.Name}
	}
	o.mentioned = append(o.mentioned, hints.SkipColumn...)
	for name := range hints.ColumnType {
		o.mentioned = append(o.mentioned, name)
	}
	table, err := o.reader.Open(source.Files, role, hints)
	if o.err = cmp.Or(o.err, err); o.err != nil {
		return nil
	}
	if in.Table = table; len(table.Keys) > len(types) {
		o.err = fmt.Errorf("%s has several columns, but a split of nodes is one list of ids; choose one with --id %q, or give pairs to --edge-split", table.Name, source.Files[0]+"=COLUMN")
		return nil
	}
	if len(table.Keys) < len(types) {
		in.types = nil
	}
	for i, n := range in.types {
		n.text = n.text || table.Keys[i].IsText() && role != tabular.Members
		n.samples = append(n.samples, table.Samples...)
	}
	o.inputs = append(o.inputs, in)
	return in
}

func (im *importer) hints(source Source, role tabular.Role) (hints tabular.Hints) {
	if source.hints != nil {
		hints = *source.hints
	}
	if im.Hints != nil {
		im.Hints(source.Files[0], role, &hints)
	}
	return hints
}

func (im *importer) load() error {
	for _, in := range im.inputs {
		var text []bool
		for _, n := range in.types {
			text = append(text, n.text)
		}
		if err := in.Load(text...); err != nil {
			return err
		}
		im.report.add(in)
		if in.Rows == 0 && in.role == tabular.Members {
			im.warn("%s (%s) is empty", in.Table.Name, in.purpose)
		}
	}
	if im.report.Partial { // the first rows of different files have nothing to do with each other
		for _, n := range im.nodes {
			n.NodeSpec, n.list, n.columns, n.splits = &NodeSpec{Type: n.Type}, nil, nil, nil
		}
		for _, r := range im.edges {
			r.count, r.list.Sizes, r.columns, r.splits, r.heldOut = nil, nil, nil, nil, nil
		}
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
			im.warn("%s has no edges", r.list.Table.Name)
		}
		if r.Undirected && r.ends[0] == r.ends[1] && r.counts.Repeats > 0 && 2*r.counts.Repeats >= r.counts.Count-r.counts.SelfLoops {
			im.warn("%s seems to hold both directions already, so --undirected doubles them; leave it out, or add --drop-repeats", r.list.Table.Name)
		}
	}
	return nil
}
