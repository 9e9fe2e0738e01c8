package ingest

import (
	"fmt"
	"slices"

	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/ingest/schema"
)

// table is one of the schema's tables on its way to being a node type.
type table struct {
	sheet
	spec  *schema.Table
	nodes *nodeSet
	refs  []*reference
	time  *timePath // nil if it has none

	// places has the node's row for each row as read, or is nil if they are the same. A key of one
	// column orders the nodes, so that a file and a database give the same data set.
	places  []uint32
	indexes map[string]*tupleIndex // by their columns

	columns []build.Column
	splits  []build.NodeSplit
	counts  TableCounts
}

// planTables makes a node type of each table. Lists of the schema may add columns and splits to it.
func (im *importer) planTables() error {
	for i, spec := range im.schema.Tables {
		t := &table{spec: spec, sheet: sheet{kind: "table", name: spec.Name, origin: spec.Origin, reading: &spec.Reading}}
		t.nodes = &nodeSet{Nodes: &schema.Nodes{Type: spec.Name}, index: i, table: t}
		if at := slices.IndexFunc(im.schema.Nodes, func(n *schema.Nodes) bool { return n.Type == spec.Name }); at >= 0 {
			t.nodes.Nodes = im.schema.Nodes[at]
		}
		if n := t.nodes; len(n.File) > 0 || n.Count != nil {
			return fmt.Errorf("%s has a node per row, so no list or count can say what its nodes are", t.title())
		}
		t.nodes.text = len(spec.Key) == 1 && (t.nodes.TextIDs || im.schema.TextIDs)
		im.tables, im.nodes = append(im.tables, t), append(im.nodes, t.nodes)
	}
	for _, t := range im.tables {
		for _, spec := range t.spec.Refs {
			t.refs = append(t.refs, &reference{Ref: spec, target: im.nodesOf(spec.Table).table, to: im.schema.Target(spec)})
		}
	}
	for _, spec := range im.schema.Splits {
		im.seeds = append(im.seeds, &seeds{
			spec: spec, table: im.nodesOf(spec.Table).table,
			sheet: sheet{kind: "split", name: spec.Name, origin: spec.Origin, reading: &spec.Reading},
		})
	}
	return nil
}

// eachTable stops at the first error, and names its table.
func (im *importer) eachTable(steps ...func(*table) error) error {
	for _, step := range steps {
		for _, t := range im.tables {
			if err := step(t); err != nil {
				return t.within(err)
			}
		}
	}
	return nil
}

// referrers returns the references that lead to a table.
func (im *importer) referrers(target *table) (refs []*reference) {
	for _, t := range im.tables {
		for _, r := range t.refs {
			if r.target == target {
				refs = append(refs, r)
			}
		}
	}
	return refs
}

func (im *importer) openTables() error {
	if err := im.eachTable(im.openTable, (*table).findTime); err != nil {
		return err
	}
	return im.eachSplit(im.openSeeds)
}

func (im *importer) openTable(t *table) error {
	var matched []string
	for _, r := range t.refs {
		matched = append(matched, r.From()...)
	}
	for _, r := range im.referrers(t) {
		matched = append(matched, r.to...)
	}
	if err := im.openSheet(&t.sheet, t.spec.Key, matched, t.spec.Time, im.like.tableTypes(t.spec)); err != nil {
		return err
	}
	t.nodes.text = t.nodes.text || len(t.spec.Key) == 1 && t.Keys[0].IsText()
	return nil
}

func (im *importer) loadTables() error {
	if err := im.eachTable(im.loadTable); err != nil {
		return err
	}
	return im.eachSplit(im.loadSeeds)
}

func (im *importer) loadTable(t *table) error {
	text := make([]bool, len(t.Keys))
	for _, r := range t.refs {
		t.markText(text, r.From(), r.target, r.to)
	}
	if len(t.spec.Key) == 1 {
		text[0] = t.nodes.text
	}
	if err := t.Load(text...); err != nil {
		return err
	}
	t.nodes.text = len(t.spec.Key) == 1 && t.Keys[0].IsText()
	t.counts = TableCounts{Name: t.name, Rows: t.Rows, ShortRows: t.ShortRows, References: []ReferenceCounts{}}
	im.report.addSheet(&t.sheet)
	return build.CheckCount(t.Rows)
}

// markText marks the keys among from that match text in the target, and so must keep their spelling.
func (s *sheet) markText(text []bool, from []string, target *table, to []string) {
	for i, c := range target.keyColumns(to) {
		if c.IsText() || target.nodes.text && c == target.Keys[0] {
			text[slices.Index(s.hints.Keys, from[i])] = true
		}
	}
}

// makeTables turns the loaded rows into ids, references, columns and splits.
func (im *importer) makeTables() error {
	if im.report.Partial { // the first rows of a table need not have those that a split lists
		im.seeds = nil
	}
	if err := im.eachTable(im.makeIDs, im.followReferences); err != nil {
		return err
	}
	if err := im.makeTimes(); err != nil {
		return err
	}
	if err := im.makeSplits(); err != nil {
		return err
	}
	return im.eachTable(im.makeFeatures)
}

// addTables adds what the tables have to the nodes, and their references to the edges.
func (im *importer) addTables(in *build.Input) {
	for _, t := range im.tables {
		nodes := &in.Nodes[t.nodes.index]
		nodes.Columns, nodes.Splits = append(t.columns, nodes.Columns...), append(t.splits, nodes.Splits...)
		for _, r := range t.refs {
			in.Edges = append(in.Edges, r.edges)
		}
		im.report.Tables = append(im.report.Tables, t.counts)
	}
}
