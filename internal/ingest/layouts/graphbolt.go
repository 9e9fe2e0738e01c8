package layouts

import (
	"cmp"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"

	"example.com/hopfeed/internal/ingest/schema"
	"example.com/hopfeed/internal/ingest/tabular"
)

const graphBoltName = "metadata.yaml"

// graphBoltFile is an entry of metadata.yaml that names a file.
type graphBoltFile struct {
	Domain, Type, Name, Format, Path string
}

type graphBoltSet struct {
	Type string
	Data []graphBoltFile
}

// graphBoltMetadata is what DGL's OnDiskDataset reads, before its preprocessing.
type graphBoltMetadata struct {
	Graph struct {
		Nodes []struct {
			Type string
			Num  int64
		}
		Edges    []graphBoltFile
		Features []graphBoltFile `yaml:"feature_data"`
	}
	Features []graphBoltFile `yaml:"feature_data"`
	Tasks    []struct {
		Name       string
		Train      []graphBoltSet `yaml:"train_set"`
		Validation []graphBoltSet `yaml:"validation_set"`
		Test       []graphBoltSet `yaml:"test_set"`
	}
}

func (l *Layout) readGraphBolt() error {
	text, err := l.reader.ReadSmall(l.root + graphBoltName)
	if err != nil {
		return err
	}
	var meta graphBoltMetadata
	if err := yaml.Unmarshal(text, &meta); err != nil {
		return fmt.Errorf("%s%s: %w", l.root, graphBoltName, err)
	}
	if len(meta.Graph.Nodes) == 0 {
		return fmt.Errorf("%s%s lists no graph.nodes; import the original folder, not its preprocessed copy", l.root, graphBoltName)
	}
	l.note("GraphBolt's %s: reverse edges are added only with --undirected", graphBoltName)
	for _, nodes := range meta.Graph.Nodes {
		l.NodesOf(nodes.Type).Count = &nodes.Num
	}
	for _, file := range meta.Graph.Edges {
		source, err := l.graphBoltSource(file)
		if err != nil {
			return err
		}
		if file.Format == "numpy" {
			source.EdgeLayout = "columns"
		}
		l.EdgesOf(file.Type).Source = source
	}
	for _, file := range append(meta.Features, meta.Graph.Features...) {
		if err := l.graphBoltFeature(file); err != nil {
			return err
		}
	}
	for i, task := range meta.Tasks {
		prefix := ""
		if len(meta.Tasks) > 1 {
			prefix = cmp.Or(task.Name, fmt.Sprint("task", i)) + "_"
		}
		for j, sets := range [][]graphBoltSet{task.Train, task.Validation, task.Test} {
			for _, set := range sets {
				if err := l.graphBoltSet(set, prefix, []string{"train", "valid", "test"}[j]); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (l *Layout) graphBoltSource(file graphBoltFile) (schema.Source, error) {
	path, err := l.resolve(file.Path)
	return schema.Source{File: []string{path}, Reading: schema.Reading{EdgeLayout: "rows"}}, err
}

func (l *Layout) graphBoltFeature(file graphBoltFile) error {
	source, err := l.graphBoltSource(file)
	add := func(columns *[]*schema.Column) {
		if !slices.ContainsFunc(*columns, func(c *schema.Column) bool { return c.Name == file.Name }) { // it may be listed under graph too
			*columns = append(*columns, &schema.Column{Name: file.Name, Source: source})
		}
	}
	switch file.Domain {
	case "node":
		add(&l.NodesOf(file.Type).Columns)
	case "edge":
		add(&l.EdgesOf(file.Type).Columns)
	default:
		l.warn("feature %q belongs to neither nodes nor edges, and is left out", file.Name)
	}
	return err
}

// graphBoltSet makes a split of a set's seeds, and adds its labels to a node column.
func (l *Layout) graphBoltSet(set graphBoltSet, prefix, name string) error {
	var labels schema.Source
	seeds := &schema.Subset{Name: prefix + name}
	for _, file := range set.Data {
		source, err := l.graphBoltSource(file)
		switch {
		case err != nil:
			return err
		case slices.Contains([]string{"seeds", "seed_nodes", "node_pairs", ""}, file.Name) && seeds.File == nil:
			seeds.Source = source
		case file.Name == "labels":
			labels = source
		default:
			l.warn("%q of the %s set is left out", file.Name, name)
		}
	}
	if seeds.File == nil {
		return fmt.Errorf("%s%s: the %s set has no seeds", l.root, graphBoltName, name)
	}
	table, err := l.reader.Open(seeds.File, tabular.Members, tabular.HintsOf(&seeds.Source))
	if err != nil {
		return err
	}
	if len(table.Keys) == 2 {
		edges := l.EdgesOf(set.Type)
		seeds.Optional = true
		if edges.Splits = append(edges.Splits, seeds); labels.File != nil {
			l.warn("the labels of the pairs in the %s set are left out", name)
		}
		return nil
	}
	nodes := l.NodesOf(set.Type)
	nodes.Splits = append(nodes.Splits, seeds)
	at := slices.IndexFunc(nodes.Columns, func(c *schema.Column) bool { return c.Name == prefix+"label" })
	if labels.File == nil || at >= 0 && nodes.Columns[at].IDFile == nil { // a feature has them for all nodes
		return nil
	}
	if at < 0 {
		at, nodes.Columns = len(nodes.Columns), append(nodes.Columns, &schema.Column{Name: prefix + "label", Labels: true})
	}
	column := nodes.Columns[at]
	column.File, column.IDFile = append(column.File, labels.File...), append(column.IDFile, seeds.File...)
	return nil
}
