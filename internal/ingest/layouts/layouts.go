// Package layouts compiles what describes a whole data set to a schema: a schema's own file, or
// the folder of RelBench, OGB, GraphBolt, the TU collection or an export.
package layouts

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"example.com/hopfeed/internal/dataset/export"
	"example.com/hopfeed/internal/ingest/schema"
	"example.com/hopfeed/internal/ingest/tabular"
)

// SchemaName is the file that describes the folder which it is in.
const SchemaName = "schema.yaml"

// ErrUnknown follows the name of a folder that has none of the layouts.
var ErrUnknown = fmt.Errorf("holds neither a %s, RelBench's db folder, OGB's raw folder, TU's NAME_A.txt, GraphBolt's %s nor an export's %s; "+
	"name its files with --edges and the other flags, or let hopfeed schema describe its tables", SchemaName, graphBoltName, export.SpecName)

// graphFile is the name of a file that holds a whole graph.
var graphFile = regexp.MustCompile(`(?i)\.(graphml|gml|mtx|adjlist)(\.(gz|bz2|zst))?$`)

// Layout is the schema of a whole data set, and what the user should know of it.
type Layout struct {
	*schema.Schema
	// Ordered says that the order of the types is meant. Otherwise they go by their names.
	Ordered         bool
	Notes, Warnings []string

	reader *tabular.Reader
	root   string   // ends in a slash
	files  []string // relative to root
}

// Read recognises a schema's file, or a whole data set in a folder or zip archive.
func Read(reader *tabular.Reader, from string) (*Layout, error) {
	if dir, name := path.Split(from); name == export.SpecName || name == graphBoltName {
		from = cmp.Or(strings.TrimSuffix(dir, "/"), dir, ".")
	} else if path.Ext(name) == ".yaml" || path.Ext(name) == ".yml" {
		l := &Layout{reader: reader, root: dir}
		return l, l.readSchema(name)
	}
	if graphFile.MatchString(from) {
		return &Layout{Schema: &schema.Schema{Edges: []*schema.Edges{{Source: schema.Source{File: []string{from}}}}}}, nil
	}
	root, task := cutTask(from)
	if _, err := reader.List(root + "/db"); err == nil {
		from = root
	}
	files, err := reader.List(from)
	if err != nil {
		return nil, fmt.Errorf("%w (a single edge list goes after --edges)", err)
	}
	for _, known := range []struct {
		is   func(*Layout) bool
		read func(*Layout) error
	}{
		{marked(export.SpecName), (*Layout).readExport},
		{marked(graphBoltName), (*Layout).readGraphBolt},
		{marked(ogbMarks...), (*Layout).readOGB},
		{marked(SchemaName), func(l *Layout) error { return l.readSchema(SchemaName) }},
		{func(l *Layout) bool { return l.tuName() != "" }, (*Layout).readTU},
		{(*Layout).isRelBench, func(l *Layout) error { return l.readRelBench(task) }},
	} {
		for _, folder := range []string{"", strings.Split(files[0], "/")[0] + "/"} { // an archive wraps its files in one
			l := &Layout{Schema: new(schema.Schema), reader: reader, root: strings.TrimSuffix(from, "/") + "/" + folder}
			for _, file := range files {
				if inner, ok := strings.CutPrefix(file, folder); ok {
					l.files = append(l.files, inner)
				}
			}
			if known.is(l) {
				return l, known.read(l)
			}
		}
	}
	return nil, fmt.Errorf("%s %w", from, ErrUnknown)
}

func marked(files ...string) func(*Layout) bool {
	return func(l *Layout) bool { return slices.ContainsFunc(files, l.has) }
}

func (l *Layout) readSchema(name string) error {
	text, err := l.reader.ReadSmall(l.root + name)
	if err != nil {
		return err
	}
	if l.Schema, err = schema.Parse(text); err != nil {
		return fmt.Errorf("%s%s: %w", l.root, name, err)
	}
	l.Resolve(l.root)
	l.Ordered = true
	return nil
}

func (l *Layout) has(file string) bool { return slices.Contains(l.files, file) }

func (l *Layout) note(format string, args ...any) {
	l.Notes = append(l.Notes, fmt.Sprintf(format, args...))
}

func (l *Layout) warn(format string, args ...any) {
	l.Warnings = append(l.Warnings, fmt.Sprintf(format, args...))
}

// resolve keeps a downloaded description from naming files outside its folder.
func (l *Layout) resolve(file string) (string, error) {
	if clean := path.Clean(strings.ReplaceAll(file, `\`, "/")); !path.IsAbs(clean) && !strings.HasPrefix(clean+"/", "../") {
		return l.root + clean, nil
	}
	return "", fmt.Errorf("the path %q leaves the folder %s", file, l.root)
}
