package layouts

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"example.com/hopfeed/internal/ingest/schema"
	"example.com/hopfeed/internal/ingest/tabular"
)

// ogbMarks are the files of OGB's four raw layouts: as text or binary, without or with types.
var ogbMarks = []string{"raw/edge.csv.gz", "raw/triplet-type-list.csv.gz", "raw/data.npz", "raw/edge_index_dict.npz"}

// ogbSet is what the ogb package's master.csv knows of a published set, and its files do not.
type ogbSet struct {
	name, download string
	nodes          int64 // recognises a renamed folder; 0 for a set with types
	addsReverse    bool
}

var ogbSets = []ogbSet{
	{"ogbn-proteins", "proteins", 132534, true},
	{"ogbn-products", "products", 2449029, true},
	{"ogbn-arxiv", "arxiv", 169343, false},
	{"ogbn-mag", "mag", 0, false},
	{"ogbn-papers100M", "papers100M-bin", 111059956, false},
	{"ogbl-ppa", "ppassoc", 576289, true},
	{"ogbl-collab", "collab", 235868, true},
	{"ogbl-citation2", "citation-v2", 2927963, false},
	{"ogbl-wikikg2", "wikikg-v2", 2500604, false},
	{"ogbl-ddi", "ddi", 4267, true},
	{"ogbl-biokg", "biokg", 0, false},
	{"ogbl-vessel", "vessel", 3538495, false},
}

func (l *Layout) readOGB() error {
	var err error
	switch {
	case l.has(ogbMarks[0]):
		err = l.readOGBText()
	case l.has(ogbMarks[1]):
		err = l.readOGBTypedText()
	default:
		err = l.readOGBBinary()
	}
	if err != nil {
		return err
	}
	l.decideReverse()
	l.readOGBSplits()
	return nil
}

func (l *Layout) ogbSource(file string) schema.Source {
	reading := schema.Reading{Separator: ",", Header: "no", Decimal: "point", EdgeLayout: "rows"}
	if strings.Contains(file, ".npz/") {
		reading.EdgeLayout = "columns"
	}
	return schema.Source{File: []string{l.root + file}, ID: "none", Reading: reading}
}

func (l *Layout) ogbData(name, file string) *schema.Column {
	return &schema.Column{Name: name, Source: l.ogbSource(file), Narrow: true, Labels: name != "feat"}
}

// ogbColumn returns "year" for node_year.csv.gz, and "feat" for edge-feat.npz.
func ogbColumn(file, domain string) (name string, ok bool) {
	stem, _, _ := strings.Cut(path.Base(file), ".")
	if stem == "species" && domain == "node" { // the old name in ogbn-proteins
		return stem, true
	}
	name, ok = strings.CutPrefix(strings.Replace(stem, "-", "_", 1), domain+"_")
	return name, ok && name != "" && name != "index" && name != "index_dict"
}

// ogbColumns returns the columns among the text files of a folder.
func (l *Layout) ogbColumns(folder, domain string) (columns []*schema.Column) {
	for _, file := range l.files {
		if name, ok := ogbColumn(file, domain); ok && path.Dir(file) == folder && strings.HasSuffix(file, ".csv.gz") {
			columns = append(columns, l.ogbData(name, file))
		}
	}
	return columns
}

// ogbCount reads a list that has one number per graph.
func (l *Layout) ogbCount(file string) (*int64, error) {
	source := l.ogbSource(file)
	table, err := l.reader.Open(source.File, tabular.Plain, tabular.HintsOf(&source))
	if err == nil {
		err = table.Load()
	}
	if err != nil {
		return nil, err
	}
	if table.Rows != 1 || len(table.Columns) != 1 {
		return nil, fmt.Errorf("%s counts %d graphs; hopfeed imports the node and link tasks, which have one", table.Name, table.Rows)
	}
	count := make([]int64, 1)
	return &count[0], table.Columns[0].Ints(0, count)
}

func (l *Layout) ogbRecords(file string) ([][]string, error) {
	text, err := l.reader.ReadSmall(l.root + file)
	if err != nil {
		return nil, err
	}
	records, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("%s%s: %w", l.root, file, err)
	}
	return records, nil
}

func (l *Layout) ogbTextEdges(name, folder string) (err error) {
	edges := l.EdgesOf(name)
	edges.Source, edges.Columns = l.ogbSource(folder+"/edge.csv.gz"), l.ogbColumns(folder, "edge")
	edges.Count, err = l.ogbCount(folder + "/num-edge-list.csv.gz")
	return err
}

func (l *Layout) readOGBText() (err error) {
	nodes := l.NodesOf("")
	nodes.Columns = l.ogbColumns("raw", "node")
	if nodes.Count, err = l.ogbCount("raw/num-node-list.csv.gz"); err != nil {
		return err
	}
	return l.ogbTextEdges("", "raw")
}

func (l *Layout) readOGBTypedText() error {
	const countsFile = "raw/num-node-dict.csv.gz"
	counts, err := l.ogbRecords(countsFile)
	if err != nil {
		return err
	}
	if len(counts) != 2 {
		return fmt.Errorf("%s%s must have a header and the counts of one graph", l.root, countsFile)
	}
	for i, name := range counts[0] {
		count, err := strconv.ParseInt(counts[1][i], 10, 64)
		if err != nil {
			return fmt.Errorf("%s%s, line 2: %q is not a count", l.root, countsFile, counts[1][i])
		}
		nodes := l.NodesOf(name)
		nodes.Count, nodes.Columns = &count, append(l.ogbColumns("raw/node-feat/"+name, "node"), l.ogbColumns("raw/node-label/"+name, "node")...)
	}
	triplets, err := l.ogbRecords(ogbMarks[1])
	for i := 0; i < len(triplets) && err == nil; i++ {
		folder := "raw/relations/" + strings.Join(triplets[i], "___")
		if _, err = l.resolve(folder); err == nil {
			err = l.ogbTextEdges(strings.Join(triplets[i], ":"), folder)
		}
	}
	return err
}

// readOGBBinary reads archives whose arrays are named for what they hold or, with types, for
// their type, in an archive named for what they hold.
func (l *Layout) readOGBBinary() error {
	for _, file := range l.files {
		if path.Dir(file) != "raw" || path.Ext(file) != ".npz" {
			continue
		}
		members, err := l.reader.List(l.root + file)
		for i := 0; i < len(members) && err == nil; i++ {
			what, typeName := strings.TrimSuffix(members[i], ".npy"), ""
			if !l.has(ogbMarks[2]) {
				what, typeName = strings.TrimSuffix(path.Base(file), ".npz"), strings.ReplaceAll(what, "___", ":")
			}
			err = l.ogbArray(what, typeName, file+"/"+members[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *Layout) ogbArray(what, typeName, file string) (err error) {
	if name, ok := ogbColumn(what, "node"); ok {
		nodes := l.NodesOf(typeName)
		nodes.Columns = append(nodes.Columns, l.ogbData(name, file))
	} else if name, ok := ogbColumn(what, "edge"); ok {
		edges := l.EdgesOf(typeName)
		edges.Columns = append(edges.Columns, l.ogbData(name, file))
	} else if strings.HasPrefix(what, "edge_index") {
		l.EdgesOf(typeName).Source = l.ogbSource(file)
	} else if strings.HasPrefix(what, "num_nodes") {
		l.NodesOf(typeName).Count, err = l.ogbCount(file)
	} else if strings.HasPrefix(what, "num_edges") {
		l.EdgesOf(typeName).Count, err = l.ogbCount(file)
	} else {
		l.warn("%s is none of OGB's arrays, and is left out", file)
	}
	return err
}

func (l *Layout) decideReverse() {
	root, _ := filepath.Abs(l.root)
	folder := strings.ReplaceAll(strings.TrimSuffix(filepath.Base(root), ".zip"), "_", "-")
	i := slices.IndexFunc(ogbSets, func(set ogbSet) bool { return strings.EqualFold(folder, set.name) || folder == set.download })
	if nodes := l.Nodes; i < 0 && len(nodes) == 1 && nodes[0].Count != nil {
		i = slices.IndexFunc(ogbSets, func(set ogbSet) bool { return set.nodes > 0 && set.nodes == *nodes[0].Count })
	}
	switch {
	case i < 0:
		l.note("OGB's layout, but no published set: reverse edges are added only with --undirected")
	case ogbSets[i].addsReverse:
		l.note("OGB's %s: reverse edges are added, as the ogb package does, unless --no-undirected is given", ogbSets[i].name)
		for _, edges := range l.Edges {
			edges.Undirected = true
		}
	default:
		l.note("OGB's %s: reverse edges are not added, as in the ogb package, unless --undirected is given", ogbSets[i].name)
	}
}

// readOGBSplits reads split/SCHEME/[TYPE/]NAME.csv.gz.
func (l *Layout) readOGBSplits() {
	var schemes []string
	for _, file := range l.files {
		if parts := strings.Split(file, "/"); parts[0] == "split" && len(parts) > 2 && !slices.Contains(schemes, parts[1]) {
			schemes = append(schemes, parts[1])
		}
	}
	for _, file := range l.files {
		parts := strings.Split(file, "/")
		name, extension, _ := strings.Cut(path.Base(file), ".")
		switch {
		case parts[0] != "split" || len(parts) < 3 || len(parts) > 4:
		case extension == "csv.gz" && slices.Contains([]string{"train", "valid", "test"}, name):
			if len(schemes) > 1 {
				name = parts[1] + "_" + name
			}
			nodes := l.NodesOf(strings.Join(parts[2:len(parts)-1], ""))
			nodes.Splits = append(nodes.Splits, &schema.Subset{Name: name, Source: l.ogbSource(file)})
		case name == "split_dict":
			l.warn("%s is a pickle, so its splits are left out; if you trust it, convert it with this Python and add them with --split:\n"+
				"  import numpy, torch; [numpy.save(k, numpy.asarray(v)) for k, v in torch.load(%+q, weights_only=False).items()]", file, l.root+file)
		case extension == "pt" && slices.ContainsFunc(l.files, func(file string) bool { return path.Base(file) == "edge_reltype.csv.gz" }):
			l.warnOfTriples(file, name)
		case extension == "pt":
			flag := map[bool]string{true: "--edge-split", false: "--held-out"}[name == "train"]
			l.warn("%s is a pickle, so its split is left out; if you trust it, convert it with this Python and add %s %s=%[3]s.npy:\n"+
				"  import numpy, torch; d = torch.load(%+[4]q, weights_only=False); "+
				"numpy.save(%+[3]q, d['edge'] if 'edge' in d else numpy.stack([d['source_node'], d['target_node']], 1))",
				file, flag, name, l.root+file)
		}
	}
}

// warnOfTriples says how to convert a split of a knowledge graph, whose pairs each have a relation.
func (l *Layout) warnOfTriples(file, name string) {
	const load = "  import numpy, torch; d = torch.load(%+[3]q, weights_only=False); "
	switch {
	case name == "train":
		l.note("%s is not needed: its triples are the edges, and their column reltype is the relation", file)
	case len(l.Edges) == 1:
		l.warn("%s is a pickle, so its split is left out; if you trust it, convert it with this Python and add --held-out %s=%[2]s.npz:\n"+
			load+"numpy.savez(%+[2]q, src=d['head'], dst=d['tail'], reltype=d['relation'])", file, name, l.root+file)
	default:
		l.warn("%s is a pickle, so its split is left out; if you trust it, convert it with this Python, and for each relation N of "+
			"mapping/relidx2relname.csv.gz add --held-out SRC:REL:DST:%s=%[2]s-N.npz:\n"+load+"r = numpy.asarray(d['relation']); "+
			"[numpy.savez(%+[2]q + f'-{n}', src=d['head'][r == n], dst=d['tail'][r == n], reltype=r[r == n]) for n in set(r.tolist())]", file, name, l.root+file)
	}
}
