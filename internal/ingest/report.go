package ingest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"example.com/hopfeed/internal/dataset/summary"
	"example.com/hopfeed/internal/ingest/tabular"
)

// Report says what an import understood and made.
type Report struct {
	Notes    []string      `json:"notes,omitempty"`
	Files    []FileReport  `json:"files"`
	Tables   []TableCounts `json:"tables,omitempty"`
	Nodes    []NodeCounts  `json:"nodes"`
	Edges    []EdgeCounts  `json:"edges"`
	Warnings []string      `json:"warnings"`
	// Partial says that a dry run left rows unread. The counts then cover only the first edges.
	Partial bool             `json:"partial"`
	DataSet *summary.Summary `json:"data_set,omitempty"`
}

// FileReport says how a table was read.
type FileReport struct {
	Name       string   `json:"name"`
	Purpose    string   `json:"purpose"`
	Rows       int64    `json:"rows"`
	Understood []string `json:"understood"`
}

// TableCounts counts the rows of a schema's table, and those that lack something.
type TableCounts struct {
	Name       string            `json:"name"`
	Rows       int64             `json:"rows"`
	ShortRows  int64             `json:"short_rows"`
	EmptyTimes int64             `json:"empty_times"`
	References []ReferenceCounts `json:"references"`
}

// ReferenceCounts counts the rows for which a reference gives no edge.
type ReferenceCounts struct {
	Name     string `json:"name"`
	Table    string `json:"table"`
	Empty    int64  `json:"empty"`
	Dangling int64  `json:"dangling"`
}

// NodeCounts counts the nodes of a type.
type NodeCounts struct {
	Type     string `json:"type"`
	Count    int64  `json:"count"`
	Isolated int64  `json:"isolated"`
}

// EdgeCounts counts the edges of a type.
type EdgeCounts struct {
	Type             string `json:"type"`
	Count            int64  `json:"count"`
	SelfLoops        int64  `json:"self_loops"`
	Repeats          int64  `json:"repeated_pairs"`
	DroppedSelfLoops int64  `json:"dropped_self_loops"`
	DroppedRepeats   int64  `json:"dropped_repeats"`
}

// shownColumns bounds how many of a file's columns the report names.
const shownColumns = 8

func (r *Report) add(in *input) {
	notes := slices.Clone(in.Notes)
	if len(in.Keys) > 0 && in.Keys[0].IsText() || len(in.Keys) > 1 && in.Keys[1].IsText() {
		notes = append(notes, "text ids")
	}
	if in.MayHaveHeader && len(in.Keys) > 0 {
		notes = append(notes, fmt.Sprintf("if the first row is a header, give --header %q", in.source.File[0]+"=yes"))
	}
	for i, c := range in.Columns {
		holds := c.DType.String()
		if c.IsText() {
			holds = "classes"
		} else if c.IsDate() {
			holds = "dates as seconds since 1970, UTC"
		}
		if i == shownColumns {
			notes = append(notes, fmt.Sprintf("%d more columns", len(in.Columns)-shownColumns))
			break
		} else if len(in.Names()) > 1 {
			holds = fmt.Sprintf("%.40q: %s", c.Name, holds)
		}
		notes = append(notes, holds)
	}
	if parts, _ := in.chosen(); len(in.Columns) > 1 && (in.role == tabular.NodeData || in.role == tabular.Plain) {
		notes = append(notes, in.name()+" is made of "+listColumns(parts))
	}
	r.Files = append(r.Files, FileReport{Name: in.Name, Purpose: in.purpose, Rows: in.Rows, Understood: notes})
	r.Warnings, r.Partial = append(r.Warnings, in.Warnings...), r.Partial || in.Partial
}

// addSheet leaves the columns to the summary of the data set.
func (r *Report) addSheet(s *sheet) {
	r.Files = append(r.Files, FileReport{Name: s.Name, Purpose: s.kind + " " + s.name, Rows: s.Rows, Understood: append([]string{}, s.Notes...)})
	r.Warnings, r.Partial = append(r.Warnings, s.Warnings...), r.Partial || s.Partial
}

// flaws lists what the rows lack.
func (t *TableCounts) flaws() (flaws []string) {
	add := func(n int64, noun, rest string) {
		if n > 0 {
			flaws = append(flaws, counted(n, noun)+rest)
		}
	}
	add(t.ShortRows, "short row", ", with gaps for the rest")
	add(t.EmptyTimes, "row", " without a time, never sampled by time")
	for _, r := range t.References {
		add(r.Empty, "empty reference", " in "+r.Name)
		add(r.Dangling, "dangling reference", " in "+r.Name)
	}
	return flaws
}

func listColumns(columns []*tabular.Column) string {
	var names []string
	for _, c := range columns[:min(shownColumns, len(columns))] {
		names = append(names, fmt.Sprintf("%.40q", c.Name))
	}
	if rest := len(columns) - len(names); rest > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), rest)
	}
	return strings.Join(names, ", ")
}

// String lays the report out for a person, without the warnings.
func (r *Report) String() string {
	var b strings.Builder
	line := lineWriter(&b)
	b.WriteString(r.OfFiles())
	for _, t := range r.Tables {
		if flaws := t.flaws(); len(flaws) > 0 && !r.Partial {
			line("table %s: %s", t.Name, strings.Join(flaws, "; "))
		}
	}
	if line(""); r.Partial {
		line("in these first edges:")
	}
	for _, n := range r.Nodes {
		line("%s, %s isolated", strings.TrimSpace(counted(n.Count, "node")+" "+n.Type), humanize.Comma(n.Isolated))
	}
	for _, e := range r.Edges {
		text := fmt.Sprintf("%s, %s, %s", strings.TrimSpace(counted(e.Count, "edge")+" "+e.Type), counted(e.SelfLoops, "self-loop"), counted(e.Repeats, "repeated pair"))
		if e.DroppedSelfLoops+e.DroppedRepeats > 0 {
			text += fmt.Sprintf("; dropped %s and %s", counted(e.DroppedSelfLoops, "self-loop"), counted(e.DroppedRepeats, "repeated pair"))
		}
		line("%s", text)
	}
	if r.DataSet != nil {
		b.WriteString("\n" + r.DataSet.String())
	}
	return b.String()
}

func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

// OfFiles returns the start of String, which says how each file was read.
func (r *Report) OfFiles() string {
	var b strings.Builder
	line := lineWriter(&b)
	for _, note := range r.Notes {
		line("%s", note)
	}
	for _, f := range r.Files {
		line("%s: %s, %s", f.Purpose, f.Name, counted(f.Rows, "row"))
		if len(f.Understood) > 0 {
			line("  %s", strings.Join(f.Understood, "; "))
		}
	}
	return b.String()
}

func lineWriter(b *strings.Builder) func(format string, args ...any) {
	return func(format string, args ...any) { fmt.Fprintln(b, summary.Printable(fmt.Sprintf(format, args...))) }
}
