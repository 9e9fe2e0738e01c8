package ingest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"example.com/hopfeed/internal/ingest/tabular"
)

// SpecName is the file in which an exported folder describes itself.
const SpecName = "import.json"

// Spec says which files make up a data set.
type Spec struct {
	Nodes []*NodeSpec `json:"nodes"`
	Edges []*EdgeSpec `json:"edges"`

	exact    bool // written by a program: the types are in order, and no list of ids is a mask
	notes    []string
	warnings []string
}

// NodeSpec describes a node type.
type NodeSpec struct {
	Type    string   `json:"type,omitempty"`
	Count   *int64   `json:"count,omitempty"` // the ids are 0 to Count-1
	List    Source   `json:"list,omitzero"`
	TextIDs bool     `json:"text_ids,omitempty"`
	Columns []Source `json:"columns,omitempty"`
	Splits  []Source `json:"splits,omitempty"`
}

// EdgeSpec describes a relation.
type EdgeSpec struct {
	Type       string   `json:"type,omitempty"`
	List       Source   `json:"list"`
	Undirected bool     `json:"undirected,omitempty"`
	Columns    []Source `json:"columns,omitempty"`
	Splits     []Source `json:"splits,omitempty"`
	// HeldOut are pairs that are added after the list's edges, each file as a split.
	HeldOut []Source `json:"-"`

	count *int64 // the number of edges that the layout states
}

// Source is the files of one table.
type Source struct {
	Name    string   `json:"name,omitempty"`
	Files   []string `json:"files"`
	Classes []string `json:"classes,omitempty"` // the text that the column's numbers stand for

	hints    *tabular.Hints // of a layout that leaves nothing to detect
	keys     []string       // files with the id of each row; nodes that they omit get -1 or NaN
	narrow   bool           // floats are float32
	labels   bool           // one whole number per row is a class, and NaN is -1
	optional bool           // pairs that are not edges are no error
}

// NodesOf returns the description of a node type, adding it if it is new.
func (s *Spec) NodesOf(name string) *NodeSpec {
	i := slices.IndexFunc(s.Nodes, func(t *NodeSpec) bool { return t.Type == name })
	if i < 0 {
		i, s.Nodes = len(s.Nodes), append(s.Nodes, &NodeSpec{Type: name})
	}
	return s.Nodes[i]
}

// EdgesOf returns the description of an edge type, adding it if it is new.
func (s *Spec) EdgesOf(name string) *EdgeSpec {
	i := slices.IndexFunc(s.Edges, func(t *EdgeSpec) bool { return t.Type == name })
	if i < 0 {
		i, s.Edges = len(s.Edges), append(s.Edges, &EdgeSpec{Type: name})
	}
	return s.Edges[i]
}

// sortTypes makes the data set independent of the order of the flags.
func (s *Spec) sortTypes() {
	if !s.exact {
		slices.SortFunc(s.Nodes, func(a, b *NodeSpec) int { return cmp.Compare(a.Type, b.Type) })
		slices.SortFunc(s.Edges, func(a, b *EdgeSpec) int { return cmp.Compare(a.Type, b.Type) })
	}
}

// layout is the folder of a whole data set.
type layout struct {
	reader *tabular.Reader
	root   string
	files  []string // relative to root
	spec   *Spec
}

// readLayout recognises a whole data set in a folder or zip archive.
func readLayout(reader *tabular.Reader, from string) (*Spec, error) {
	if name := path.Base(from); name == SpecName || name == graphBoltName {
		from = path.Dir(from)
	}
	files, err := reader.List(from)
	if err != nil {
		return nil, fmt.Errorf("%w (a single edge list goes after --edges)", err)
	}
	for _, known := range []struct {
		marks []string
		read  func(*layout) error
	}{{[]string{SpecName}, (*layout).readExport}, {[]string{graphBoltName}, (*layout).readGraphBolt}, {ogbMarks, (*layout).readOGB}} {
		for _, folder := range []string{"", strings.Split(files[0], "/")[0] + "/"} { // an archive wraps its files in one
			l := &layout{reader: reader, root: strings.TrimSuffix(from, "/") + "/" + folder, spec: &Spec{}}
			for _, file := range files {
				if inner, ok := strings.CutPrefix(file, folder); ok {
					l.files = append(l.files, inner)
				}
			}
			if slices.ContainsFunc(known.marks, l.has) {
				return l.spec, known.read(l)
			}
		}
	}
	return nil, fmt.Errorf("%s holds neither OGB's raw folder, GraphBolt's %s nor an export's %s; name its files with --edges and the other flags", from, graphBoltName, SpecName)
}

func (l *layout) has(file string) bool { return slices.Contains(l.files, file) }

func (l *layout) note(format string, args ...any) {
	l.spec.notes = append(l.spec.notes, fmt.Sprintf(format, args...))
}

func (l *layout) warn(format string, args ...any) {
	l.spec.warnings = append(l.spec.warnings, fmt.Sprintf(format, args...))
}

// resolve keeps a downloaded description from naming files outside its folder.
func (l *layout) resolve(file string) (string, error) {
	if clean := path.Clean(strings.ReplaceAll(file, `\`, "/")); !path.IsAbs(clean) && !strings.HasPrefix(clean+"/", "../") {
		return l.root + clean, nil
	}
	return "", fmt.Errorf("the path %q leaves the folder %s", file, l.root)
}

func (l *layout) readExport() error {
	text, err := l.reader.ReadSmall(l.root + SpecName)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(l.spec); err != nil {
		return fmt.Errorf("%s%s: %w", l.root, SpecName, err)
	}
	if slices.Contains(l.spec.Nodes, nil) || slices.Contains(l.spec.Edges, nil) {
		return fmt.Errorf("%s%s: a type is null", l.root, SpecName)
	}
	var sources []Source
	for _, t := range l.spec.Nodes {
		sources = slices.Concat(sources, []Source{t.List}, t.Columns, t.Splits)
	}
	for _, t := range l.spec.Edges {
		sources = slices.Concat(sources, []Source{t.List}, t.Columns, t.Splits)
	}
	for _, source := range sources {
		for i, file := range source.Files {
			if source.Files[i], err = l.resolve(file); err != nil {
				return err
			}
		}
	}
	l.spec.exact = true
	return nil
}
