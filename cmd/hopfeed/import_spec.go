package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"

	"example.com/hopfeed/internal/ingest/schema"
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
func cutName(flag, argument string) (typeName, name string, source schema.Source, err error) {
	name, file, _ := strings.Cut(argument, "=")
	if at := strings.LastIndex(name, ":"); at >= 0 {
		typeName, name = name[:at], name[at+1:]
	}
	if name == "" || file == "" {
		err = fmt.Errorf("%s takes NAME=FILE, not %q", flag, argument)
	}
	return typeName, name, schema.Source{File: []string{file}}, err
}

// amend adds what the flags say to a schema.
func (c *importCommand) amend(s *schema.Schema) error {
	for _, argument := range c.Edges {
		name, file := cutType(argument)
		s.EdgesOf(name).File = append(s.EdgesOf(name).File, file)
	}
	for _, argument := range c.Nodes {
		name, file := cutType(argument)
		s.NodesOf(name).File = append(s.NodesOf(name).File, file)
	}
	for _, argument := range c.NumNodes {
		name, digits := cutType(argument)
		count, err := strconv.ParseInt(digits, 10, 64)
		if err != nil {
			return fmt.Errorf("--num-nodes takes N or TYPE=N, not %q", argument)
		}
		s.NodesOf(name).Count = &count
	}
	if err := c.addNamedFiles(s); err != nil {
		return err
	}
	for _, t := range s.Edges {
		if c.Undirected != nil {
			t.Undirected, t.Directed = *c.Undirected, !*c.Undirected
		}
		t.FirstID, t.Relations = cmp.Or(c.FirstID, t.FirstID), cmp.Or(c.Relations, t.Relations)
	}
	for _, name := range c.UndirectedType {
		s.EdgesOf(name).Undirected = true
	}
	for _, name := range c.TextIDsType {
		s.NodesOf(name).TextIDs = true
	}
	s.TextIDs, s.DropRepeats, s.DropSelfLoops = s.TextIDs || c.TextIDs, s.DropRepeats || c.DropRepeats, s.DropSelfLoops || c.DropSelfLoops
	encodings, err := parseEncodings(c.Encode)
	if err != nil {
		return err
	}
	if s.Encode == nil {
		s.Encode = map[string]string{}
	}
	maps.Copy(s.Encode, encodings)
	s.Fill, s.Like = cmp.Or(c.Fill, s.Fill), cmp.Or(c.Like, s.Like)
	c.Hints.apply(s)
	return nil
}

// addNamedFiles adds the columns and splits.
func (c *importCommand) addNamedFiles(s *schema.Schema) error {
	edges := func(name string) *schema.Edges {
		if name == "" && len(s.Edges) == 1 {
			return s.Edges[0]
		}
		return s.EdgesOf(name)
	}
	for _, flag := range []struct {
		name      string
		arguments []string
		columns   func(typeName string) *[]*schema.Column
		splits    func(typeName string) *[]*schema.Subset
	}{
		{"--node-data", c.NodeData, func(name string) *[]*schema.Column { return &s.NodesOf(name).Columns }, nil},
		{"--edge-data", c.EdgeData, func(name string) *[]*schema.Column { return &edges(name).Columns }, nil},
		{"--edge-split", c.EdgeSplit, nil, func(name string) *[]*schema.Subset { return &edges(name).Splits }},
		{"--held-out", c.HeldOut, nil, func(name string) *[]*schema.Subset { return &edges(name).HeldOut }},
		{"--split", c.Split, nil, func(name string) *[]*schema.Subset {
			if strings.Contains(name, ":") {
				return &edges(name).Splits
			}
			return &s.NodesOf(name).Splits
		}},
	} {
		for _, argument := range flag.arguments {
			switch typeName, name, source, err := cutName(flag.name, argument); {
			case err != nil:
				return err
			case flag.columns != nil:
				list := flag.columns(typeName)
				*list = append(*list, &schema.Column{Name: name, Source: source})
			default:
				list := flag.splits(typeName)
				*list = append(*list, &schema.Subset{Name: name, Source: source})
			}
		}
	}
	return nil
}
