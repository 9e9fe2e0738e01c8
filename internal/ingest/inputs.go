package ingest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/dataset/summary"
	"example.com/hopfeed/internal/ingest/schema"
	"example.com/hopfeed/internal/ingest/tabular"
)

// input is an open table, and what it is for.
type input struct {
	*tabular.Table
	source   *schema.Source
	column   *schema.Column // if it holds one column
	subset   *schema.Subset // if it holds a split
	role     tabular.Role
	purpose  string
	types    []*nodeSet        // of its keys
	kinds    map[string]string // the types that its columns must have to go with others
	columns  []*input          // of a split: its time and labels
	unheaded []string          // as in tabular.Hints
	ids      *input            // the keys, if they are in files of their own
}

// name returns that of the column or split, or "" for a list.
func (in *input) name() string {
	switch {
	case in.column != nil:
		return in.column.Name
	case in.subset != nil:
		return in.subset.Name
	}
	return ""
}

// textKinds returns the types that keep a number a name, in the columns that have names here.
func (in *input) textKinds() map[string]string {
	kinds := map[string]string{}
	if in.Table != nil && in.IsText() {
		for _, c := range in.Columns {
			if c.IsText() {
				kinds[c.Name] = schema.Category
			}
		}
	}
	return kinds
}

// open looks at the start of every file, so that most mistakes show before the long work.
func (im *importer) open() error {
	o := &opener{importer: im}
	for _, r := range im.edges {
		title := summary.Title("edges", r.Type)
		r.list = o.open(&input{source: &r.Source, role: tabular.EdgeList, purpose: title, types: r.ends, kinds: im.like.types(owner{"edges", r.Type})})
		if o.err == nil {
			im.followClaims(r)
		}
		for _, s := range r.HeldOut {
			in := &input{source: &s.Source, subset: s, role: tabular.EdgeList, purpose: title + ", held-out split " + s.Name, types: r.ends, kinds: r.list.textKinds()}
			if o.err == nil && slices.Equal(r.list.Names()[:2], []string{r.list.Keys[0].Name, r.list.Keys[1].Name}) && r.list.Keys[0].Name != "column1" {
				in.unheaded = r.list.Names()
			}
			r.heldOut = append(r.heldOut, o.open(in))
		}
		r.columns = o.columns(r.Columns, tabular.Plain, title)
		r.splits = o.subsets(r.Splits, title+", split ", r.ends...)
	}
	for _, n := range im.nodes {
		title := summary.Title("nodes", n.Type)
		if len(n.File) > 0 {
			n.list = o.open(&input{source: &n.Source, role: tabular.NodeList, purpose: title, types: []*nodeSet{n}, kinds: im.like.types(owner{"nodes", n.Type})})
		}
		n.columns = o.columns(n.Columns, tabular.NodeData, title, n)
		n.splits = o.subsets(n.Splits, title+", split ", n)
	}
	for i := 0; i < len(im.edges) && o.err == nil; i++ {
		o.err = im.settleFirstID(im.edges[i])
	}
	if o.err != nil {
		return o.err
	}
	var names []string
	for _, in := range im.inputs {
		names = append(append(names, in.Names()...), in.name())
	}
	for _, s := range im.sheets() {
		names = append(names, s.Names()...)
	}
	if name, found := unknownColumn(im.schema.Choices, names); found {
		return fmt.Errorf("no file has the column %q that --skip-column or --column-type names", name)
	}
	return nil
}

func unknownColumn(choices schema.Choices, names []string) (name string, found bool) {
	for _, name := range slices.Concat(choices.Skip, slices.Sorted(maps.Keys(choices.Types))) {
		if !slices.Contains(names, name) {
			return name, true
		}
	}
	return "", false
}

// opener remembers the first file that fails.
type opener struct {
	*importer
	err error
}

func (o *opener) columns(columns []*schema.Column, role tabular.Role, title string, types ...*nodeSet) (inputs []*input) {
	for _, c := range columns {
		in := &input{source: &c.Source, column: c, role: role, purpose: title + ", column " + c.Name, types: types}
		if c.IDFile != nil {
			in.role = tabular.Plain
			in.ids = o.open(&input{source: &schema.Source{File: c.IDFile}, role: tabular.Members, purpose: in.purpose + ", ids", types: types})
		}
		inputs = append(inputs, o.open(in))
	}
	return inputs
}

func (o *opener) subsets(subsets []*schema.Subset, title string, types ...*nodeSet) (inputs []*input) {
	for _, s := range subsets {
		in := o.open(&input{source: &s.Source, subset: s, role: tabular.Members, purpose: title + s.Name, types: types})
		if in.columns = o.columns(s.Columns(), tabular.Plain, in.purpose); len(in.columns) > 0 && len(types) > 1 {
			o.err = cmp.Or(o.err, fmt.Errorf("%s: only a split of nodes has a time or labels", in.purpose))
		}
		inputs = append(inputs, in)
	}
	return inputs
}

func (o *opener) open(in *input) *input {
	if o.err == nil {
		o.err = o.openList(in)
	}
	return in
}

func (im *importer) openList(in *input) (err error) {
	if len(in.source.File) == 0 {
		return fmt.Errorf("%s: no file is named", in.purpose)
	}
	hints := im.hints(in.source, in.kinds)
	hints.Unheaded = in.unheaded
	if hints.KeepsText = in.column != nil && in.column.Kind == format.Text; hints.KeepsText {
		hints.ColumnType[format.Text] = schema.Text // as an export names it
	}
	for _, n := range in.types {
		hints.Words, hints.Samples = append(hints.Words, n.Type), append(hints.Samples, n.samples...)
	}
	if hints.Words = slices.DeleteFunc(hints.Words, func(word string) bool { return word == "" }); in.name() != "" {
		hints.Headings = []string{in.name()}
	}
	if in.Table, err = im.reader.Open(in.source.File, in.role, hints); err != nil {
		return err
	}
	if name, found := unknownColumn(in.source.Choices, append(in.Names(), in.name())); found {
		return fmt.Errorf("%s has no column %q to skip or give a type; it has %.40q", in.Name, name, in.Names())
	}
	if len(in.Keys) > len(in.types) {
		return fmt.Errorf("%s has several columns, but a split of nodes is one list of ids; choose one with --id %q, or give pairs to --edge-split", in.Name, in.source.File[0]+"=COLUMN")
	}
	if len(in.Keys) < len(in.types) {
		in.types = nil
	}
	for i, n := range in.types {
		n.text = n.text || in.Keys[i].IsText() && in.role != tabular.Members && n.table == nil
		n.samples = append(n.samples, in.Samples...)
	}
	im.inputs = append(im.inputs, in)
	return nil
}

// hints adds what the schema says of every file to what it says of one. Both overrule types.
func (im *importer) hints(source *schema.Source, types map[string]string) tabular.Hints {
	hints := tabular.HintsOf(source)
	hints.SkipColumn, hints.ColumnType = slices.Concat(im.schema.Skip, source.Skip), map[string]string{}
	maps.Copy(hints.ColumnType, types)
	maps.Copy(hints.ColumnType, im.schema.Types)
	maps.Copy(hints.ColumnType, source.Types)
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
			im.warn("%s (%s) is empty", in.Name, in.purpose)
		}
	}
	if im.report.Partial { // the first rows of different files have nothing to do with each other
		for _, n := range im.nodes {
			n.Nodes, n.list, n.columns, n.splits = &schema.Nodes{Type: n.Type}, nil, nil, nil
		}
		for _, r := range im.edges {
			r.Count, r.list.Sizes, r.columns, r.splits, r.heldOut = nil, nil, nil, nil, nil
		}
	}
	return nil
}
