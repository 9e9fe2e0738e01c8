package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"example.com/hopfeed/internal/ingest"
)

// cutType splits "TYPE=FILE". A path that exists is left whole, since Spark's have a "=".
func cutType(argument string) (typeName, file string) {
	typeName, file, ok := strings.Cut(argument, "=")
	if _, err := os.Stat(argument); !ok || err == nil || strings.ContainsAny(typeName, `/\*`) {
		return "", argument
	}
	return typeName, file
}

// cutName splits "TYPE:NAME=FILE".
func cutName(flag, argument string) (typeName string, source ingest.Source, err error) {
	name, file, _ := strings.Cut(argument, "=")
	if at := strings.LastIndex(name, ":"); at >= 0 {
		typeName, name = name[:at], name[at+1:]
	}
	if name == "" || file == "" {
		return "", source, fmt.Errorf("%s takes NAME=FILE, not %q", flag, argument)
	}
	return typeName, ingest.Source{Name: name, Files: []string{file}}, nil
}

// amend adds what the flags say to a description.
func (c *importCommand) amend(spec *ingest.Spec) error {
	for _, argument := range c.Edges {
		name, file := cutType(argument)
		spec.EdgesOf(name).List.Files = append(spec.EdgesOf(name).List.Files, file)
	}
	for _, argument := range c.Nodes {
		name, file := cutType(argument)
		spec.NodesOf(name).List.Files = append(spec.NodesOf(name).List.Files, file)
	}
	for _, argument := range c.NumNodes {
		name, digits := cutType(argument)
		count, err := strconv.ParseInt(digits, 10, 64)
		if err != nil {
			return fmt.Errorf("--num-nodes takes N or TYPE=N, not %q", argument)
		}
		spec.NodesOf(name).Count = &count
	}
	edges := func(name string) *ingest.EdgeSpec {
		if name == "" && len(spec.Edges) == 1 {
			return spec.Edges[0]
		}
		return spec.EdgesOf(name)
	}
	for _, flag := range []struct {
		name      string
		arguments []string
		list      func(typeName string) *[]ingest.Source
	}{
		{"--node-data", c.NodeData, func(name string) *[]ingest.Source { return &spec.NodesOf(name).Columns }},
		{"--edge-data", c.EdgeData, func(name string) *[]ingest.Source { return &edges(name).Columns }},
		{"--edge-split", c.EdgeSplit, func(name string) *[]ingest.Source { return &edges(name).Splits }},
		{"--held-out", c.HeldOut, func(name string) *[]ingest.Source { return &edges(name).HeldOut }},
		{"--split", c.Split, func(name string) *[]ingest.Source {
			if strings.Contains(name, ":") {
				return &edges(name).Splits
			}
			return &spec.NodesOf(name).Splits
		}},
	} {
		for _, argument := range flag.arguments {
			typeName, source, err := cutName(flag.name, argument)
			if err != nil {
				return err
			}
			list := flag.list(typeName)
			*list = append(*list, source)
		}
	}
	for _, t := range spec.Edges {
		if c.Undirected != nil {
			t.Undirected = *c.Undirected
		}
	}
	for _, name := range c.UndirectedType {
		spec.EdgesOf(name).Undirected = true
	}
	for _, name := range c.TextIDsType {
		spec.NodesOf(name).TextIDs = true
	}
	return nil
}
