package layouts

import (
	"strings"

	"example.com/hopfeed/internal/ingest/schema"
)

// tuName returns what the files of a set of the TU collection start with, or "".
func (l *Layout) tuName() string {
	for _, file := range l.files {
		if name, found := strings.CutSuffix(file, "A.txt"); found && strings.HasSuffix(name, "_") && !strings.Contains(name, "/") {
			return name
		}
	}
	return ""
}

// readTU makes one graph of a set's many. The node column "graph" says which each node is of.
func (l *Layout) readTU() error {
	prefix := l.tuName()
	source := func(file string) schema.Source {
		return schema.Source{File: []string{l.root + file}, ID: "none", Reading: schema.Reading{Separator: ",", Header: "no", Decimal: "point", EdgeLayout: "rows"}}
	}
	nodes, edges := l.NodesOf(""), l.EdgesOf("")
	edges.Source, edges.FirstID = source(prefix+"A.txt"), new(int64(1))
	for _, file := range l.files {
		domain, what, _ := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(file, prefix), ".txt"), "_")
		column := &schema.Column{Name: map[string]string{"labels": "label", "attributes": "feat"}[what], Source: source(file), Narrow: true}
		switch {
		case file == prefix+"A.txt":
		case domain == "graph" && what == "indicator":
			column.Name, nodes.Columns = "graph", append(nodes.Columns, column)
		case domain == "node" && column.Name != "":
			nodes.Columns = append(nodes.Columns, column)
		case domain == "edge" && column.Name != "":
			edges.Columns = append(edges.Columns, column)
		case domain == "graph":
			l.warn("%s is left out, as it has a row for each graph; a node's row in it is its column graph, counted from 1", file)
		default:
			l.warn("%s is left out", file)
		}
	}
	return nil
}
