// Package schema is the one description of an import, and its form as schema.yaml. Flags, a
// database's catalog and the layouts of published data sets all compile to it.
//
// A schema has tables, which are node types joined by references, and lists of nodes and edges,
// which are what import's flags name. It may have both.
package schema

import (
	"cmp"
	"slices"
)

// Schema says what a data set is made of.
type Schema struct {
	Comment string `yaml:"-"`
	// Database is a SQLite file or a URL. Tables and splits without a file are read from it.
	Database string `yaml:"database,omitempty"`
	Tables   Tables `yaml:"tables,omitempty"`
	Splits   Splits `yaml:"splits,omitempty"`

	// Nodes and Edges are stored in this order, after the tables and their references.
	Nodes []*Nodes `yaml:"nodes,omitempty"`
	Edges []*Edges `yaml:"edges,omitempty"`

	// Choices are for every file that has such a column.
	Choices       `yaml:",inline"`
	TextIDs       bool `yaml:"text_ids,omitempty"`
	DropRepeats   bool `yaml:"drop_repeats,omitempty"`
	DropSelfLoops bool `yaml:"drop_self_loops,omitempty"`
	// Fill is the value of nodes that a file keyed by id omits. Without it they are an error.
	Fill *float64 `yaml:"fill,omitempty"`
	// Encode names a compact encoding for columns, by "[TYPE:]NAME".
	Encode map[string]string `yaml:"encode,omitempty"`
	// Like is an earlier data set, whose class numbers are kept.
	Like string `yaml:"like,omitempty"`
}

// Table is a node type with a node per row.
type Table struct {
	Name    string `yaml:"-"`
	Comment string `yaml:"-"`
	Origin  `yaml:",inline"`
	// Key gives the ids. With no key, or one of several columns, ids are row numbers.
	Key Names `yaml:"key,omitempty"`
	// Time is a column, or REFERENCE.COLUMN for one of the row that a reference leads to.
	Time    string `yaml:"time,omitempty"`
	Refs    Refs   `yaml:"refs,omitempty"`
	Reading `yaml:",inline"`
}

// Origin says where the rows of a table or split are: in files, or else in the database.
type Origin struct {
	File Names `yaml:"file,omitempty"`
	// From is the database's name for the table, if that is another.
	From string `yaml:"from,omitempty"`
}

// Ref is a reference from each row of a table to at most one row of a table.
type Ref struct {
	Name    string `yaml:"-"` // of the relation
	Comment string `yaml:"-"`
	Table   string `yaml:"table"`
	// Columns hold the reference. Without them it is in the column called Name.
	Columns Names `yaml:"columns,omitempty"`
	// To are the unique columns of Table that it matches. Without them it matches the key.
	To Names `yaml:"to,omitempty"`
}

// From returns the columns that hold the reference.
func (r *Ref) From() []string {
	if len(r.Columns) > 0 {
		return r.Columns
	}
	return []string{r.Name}
}

// Split lists nodes of a table, each any number of times. Its further columns are its labels.
type Split struct {
	Name    string `yaml:"-"`
	Comment string `yaml:"-"`
	Origin  `yaml:",inline"`
	Table   string `yaml:"table"`
	// ID holds the table's key. Without it, the columns are named as in the table.
	ID      Names  `yaml:"id,omitempty"`
	Time    string `yaml:"time,omitempty"`
	Reading `yaml:",inline"`
}

// Choices leave columns out, or give them a type.
type Choices struct {
	Skip Names `yaml:"skip,omitempty"`
	// Types has a dtype or one of the types below, by column.
	Types map[string]string `yaml:"types,omitempty"`
}

// Reading says how to read a file's columns. What it leaves out is detected.
type Reading struct {
	Choices   `yaml:",inline"`
	Separator string `yaml:"separator,omitempty"`
	Header    string `yaml:"header,omitempty"` // "yes" or "no"
	// Names replace the names of all the columns.
	Names      Names  `yaml:"names,omitempty"`
	SkipRows   int    `yaml:"skip_rows,omitempty"`
	Encoding   string `yaml:"encoding,omitempty"`
	Decimal    string `yaml:"decimal,omitempty"`     // "point" or "comma"
	DateOrder  string `yaml:"date_order,omitempty"`  // "dmy" or "mdy"
	EdgeLayout string `yaml:"edge_layout,omitempty"` // "rows", "columns" or "matrix"
}

// The types of a column, besides the dtypes.
const (
	Category = "category" // text, stored as class numbers
	Text     = "text"     // text, stored as it is
	String   = "string"   // Category or Text, whichever suits the values
	Date     = "date"     // dates, stored as seconds since 1970
	Seconds  = "seconds"  // numbers that are seconds since 1970
	List     = "list"     // lists of numbers or of categories, as in [1, 2] or {a,b}
)

// Nodes is a node type made of a list of ids, a count, or else the ids that are in use.
type Nodes struct {
	Type    string `yaml:"type,omitempty"`
	Source  `yaml:",inline"`
	Count   *int64    `yaml:"count,omitempty"`
	TextIDs bool      `yaml:"text_ids,omitempty"`
	Columns []*Column `yaml:"columns,omitempty"`
	Splits  []*Subset `yaml:"splits,omitempty"`
}

// Edges is a relation with an edge per row of a list.
type Edges struct {
	Type       string `yaml:"type,omitempty"` // "src:relation:dst"
	Source     `yaml:",inline"`
	Undirected bool `yaml:"undirected,omitempty"`
	// Directed keeps a file that calls itself undirected from making Undirected true.
	Directed bool `yaml:"directed,omitempty"`
	// FirstID is the id that stands for a node type's first row, if the list counts from 1.
	FirstID *int64 `yaml:"first_id,omitempty"`
	// Relations is a column. Each of its values becomes a relation of its own, in place of Type's.
	Relations string `yaml:"relations,omitempty"`
	// Reversed adds the relation rev_RELATION, even within one type.
	Reversed bool `yaml:"reversed,omitempty"`
	// Count is the number of edges that the list must have.
	Count   *int64    `yaml:"count,omitempty"`
	Columns []*Column `yaml:"columns,omitempty"`
	Splits  []*Subset `yaml:"splits,omitempty"`
	// HeldOut are pairs that are added after the list's edges, each file as a split.
	HeldOut []*Subset `yaml:"held_out,omitempty"`
}

// Source is some files that hold one list, and which of their columns hold ids. A column is named
// by its heading or by its number from 1.
type Source struct {
	File    Names  `yaml:"file,omitempty"`
	ID      string `yaml:"id,omitempty"` // or "none"
	Src     string `yaml:"src,omitempty"`
	Dst     string `yaml:"dst,omitempty"`
	Reading `yaml:",inline"`
}

// Column is a value per node or edge, from files of its own.
type Column struct {
	Name   string `yaml:"name"`
	Source `yaml:",inline"`
	// Classes is the text that each of the column's numbers stands for.
	Classes []string `yaml:"classes,omitempty,flow"`
	// Kind says that the numbers are dates ("date") or padded lists ("list"), or keeps text ("text").
	Kind string `yaml:"kind,omitempty"`
	// Stats measures the numbers, as those of a table are.
	Stats bool `yaml:"stats,omitempty"`
	// IDFile has the id of each row. Nodes that it omits get -1 or NaN.
	IDFile Names `yaml:"id_file,omitempty"`
	// Narrow stores floats as float32.
	Narrow bool `yaml:"narrow,omitempty"`
	// Labels stores one whole number per row as int64, with -1 for NaN.
	Labels bool `yaml:"labels,omitempty"`
}

// Subset is a split of nodes or edges: a list of ids or pairs, or a mask.
type Subset struct {
	Name   string `yaml:"name"`
	Source `yaml:",inline"`
	// Time and Labels have a row for each entry of a split of nodes.
	Time   *Column   `yaml:"time,omitempty"`
	Labels []*Column `yaml:"labels,omitempty"`
	// Listed says that zeros and ones are ids, even if there is one for every row.
	Listed bool `yaml:"listed,omitempty"`
	// Optional leaves the split out, with a warning, if its pairs are not edges.
	Optional bool `yaml:"optional,omitempty"`
}

// Columns returns the split's time, if it has one, and its labels.
func (s *Subset) Columns() []*Column {
	if s.Time == nil {
		return s.Labels
	}
	return append([]*Column{s.Time}, s.Labels...)
}

// Table returns the table called name, or nil.
func (s *Schema) Table(name string) *Table {
	if i := slices.IndexFunc(s.Tables, func(t *Table) bool { return t.Name == name }); i >= 0 {
		return s.Tables[i]
	}
	return nil
}

// NodesOf returns the description of a node type, adding it if it is new.
func (s *Schema) NodesOf(name string) *Nodes {
	i := slices.IndexFunc(s.Nodes, func(t *Nodes) bool { return t.Type == name })
	if i < 0 {
		i, s.Nodes = len(s.Nodes), append(s.Nodes, &Nodes{Type: name})
	}
	return s.Nodes[i]
}

// EdgesOf returns the description of an edge type, adding it if it is new.
func (s *Schema) EdgesOf(name string) *Edges {
	i := slices.IndexFunc(s.Edges, func(t *Edges) bool { return t.Type == name })
	if i < 0 {
		i, s.Edges = len(s.Edges), append(s.Edges, &Edges{Type: name})
	}
	return s.Edges[i]
}

// SortTypes puts Nodes and Edges in the order of their names.
func (s *Schema) SortTypes() {
	slices.SortFunc(s.Nodes, func(a, b *Nodes) int { return cmp.Compare(a.Type, b.Type) })
	slices.SortFunc(s.Edges, func(a, b *Edges) int { return cmp.Compare(a.Type, b.Type) })
}

// Sources returns the sources of Nodes and Edges, with those of their columns and splits.
func (s *Schema) Sources() (sources []*Source) {
	add := func(list *Source, columns []*Column, subsets []*Subset) {
		sources = append(sources, list)
		for _, c := range columns {
			sources = append(sources, &c.Source)
		}
		for _, subset := range subsets {
			sources = append(sources, &subset.Source)
			for _, c := range subset.Columns() {
				sources = append(sources, &c.Source)
			}
		}
	}
	for _, t := range s.Nodes {
		add(&t.Source, t.Columns, t.Splits)
	}
	for _, t := range s.Edges {
		add(&t.Source, t.Columns, slices.Concat(t.Splits, t.HeldOut))
	}
	return sources
}

// Files returns a pointer to every path of rows in the schema, for a caller that rewrites them.
func (s *Schema) Files() (paths []*string) {
	add := func(files Names) {
		for i := range files {
			paths = append(paths, &files[i])
		}
	}
	for _, t := range s.Tables {
		add(t.File)
	}
	for _, split := range s.Splits {
		add(split.File)
	}
	for _, source := range s.Sources() {
		add(source.File)
	}
	for _, t := range s.Nodes {
		for _, c := range t.Columns {
			add(c.IDFile)
		}
	}
	return paths
}
