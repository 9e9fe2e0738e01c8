package layouts

import (
	"bytes"
	"encoding/json"
	"fmt"

	"example.com/hopfeed/internal/dataset/export"
	"example.com/hopfeed/internal/ingest/schema"
)

func (l *Layout) readExport() error {
	text, err := l.reader.ReadSmall(l.root + export.SpecName)
	if err != nil {
		return err
	}
	var spec export.Spec
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&spec); err != nil {
		return fmt.Errorf("%s%s: %w", l.root, export.SpecName, err)
	}
	for _, t := range spec.Nodes {
		l.Nodes = append(l.Nodes, &schema.Nodes{
			Type: t.Type, Source: schema.Source{File: t.List.Files}, Count: t.Count, TextIDs: t.TextIDs,
			Columns: exportedColumns(t.Columns), Splits: exportedSplits(t.Splits),
		})
	}
	for _, t := range spec.Edges {
		l.Edges = append(l.Edges, &schema.Edges{
			Type: t.Type, Source: schema.Source{File: t.List.Files}, Undirected: t.Undirected, Reversed: t.Reversed,
			Columns: exportedColumns(t.Columns), Splits: exportedSplits(t.Splits),
		})
	}
	for _, file := range l.Files() {
		if *file, err = l.resolve(*file); err != nil {
			return err
		}
	}
	l.Ordered = true
	return nil
}

func exportedColumns(sources []export.Source) (columns []*schema.Column) {
	for _, s := range sources {
		columns = append(columns, &schema.Column{Name: s.Name, Source: schema.Source{File: s.Files}, Classes: s.Classes, Kind: s.Kind, Stats: s.Stats})
	}
	return columns
}

func exportedSplits(sources []export.Source) (splits []*schema.Subset) {
	for _, s := range sources {
		split := &schema.Subset{Name: s.Name, Source: schema.Source{File: s.Files}, Listed: true, Labels: exportedColumns(s.Labels)}
		if s.Time != nil {
			split.Time = exportedColumns([]export.Source{*s.Time})[0]
		}
		splits = append(splits, split)
	}
	return splits
}
