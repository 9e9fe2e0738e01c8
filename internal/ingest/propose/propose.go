// Package propose completes a schema from its tables' names and values: keys, references, times
// and splits. It writes its evidence into the schema's comments.
package propose

import (
	"fmt"
	"slices"
	"strings"

	"example.com/hopfeed/internal/ingest/database"
	"example.com/hopfeed/internal/ingest/schema"
	"example.com/hopfeed/internal/ingest/tabular"
)

// table is a table of the schema, with what its rows showed.
type table struct {
	*schema.Table
	rows    int64
	columns []*column
	time    *column // its own, or that of a table that it refers to
}

type proposal struct {
	*schema.Schema
	tables []*table
	doubts []string
}

// Complete reads each table of s once, and adds what s does not say. Tables without a file come
// from db. It returns the questions that the values do not settle, which are also comments.
func Complete(s *schema.Schema, reader *tabular.Reader, db *database.DB) (doubts []string, err error) {
	p := &proposal{Schema: s}
	defer p.release()
	for _, described := range s.Tables {
		t := &table{Table: described}
		p.tables = append(p.tables, t)
		if err := p.read(t, reader, db); err != nil {
			return nil, fmt.Errorf("table %q: %w", t.Name, err)
		}
	}
	matches, err := p.match()
	if err != nil {
		return nil, err
	}
	for _, t := range p.tables {
		p.chooseKey(t, matches)
	}
	for _, t := range p.tables {
		p.chooseRefs(t, matches)
	}
	p.takeSplits()
	p.inheritTimes()
	return p.doubts, nil
}

func (p *proposal) release() {
	for _, t := range p.tables {
		for _, c := range t.columns {
			c.dropValues()
		}
	}
}

func (p *proposal) table(name string) *table {
	return p.tables[slices.IndexFunc(p.tables, func(t *table) bool { return t.Name == name })]
}

func (t *table) column(name string) *column {
	if i := slices.IndexFunc(t.columns, func(c *column) bool { return c.name == name }); i >= 0 {
		return t.columns[i]
	}
	return nil
}

// say adds a line to the table's comment.
func (t *table) say(format string, args ...any) {
	t.Comment = strings.TrimPrefix(t.Comment+"\n"+fmt.Sprintf(format, args...), "\n")
}

// doubt records what has two readings.
func (p *proposal) doubt(t *table, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	t.say("CHECK: %s", text)
	p.doubts = append(p.doubts, fmt.Sprintf("table %q: %s", t.Name, text))
}

// takeSplits turns tables such as "churn_train" into splits. Left as tables, their labels would
// be features of the very rows that they label.
func (p *proposal) takeSplits() {
	referred, roles := map[string]bool{}, map[string]int{}
	for _, t := range p.tables {
		roles[splitRole(t.Name)]++
		for _, r := range t.Refs {
			referred[r.Table] = true
		}
	}
	p.tables = slices.DeleteFunc(p.tables, func(t *table) bool {
		role := splitRole(t.Name)
		if role == "" || referred[t.Name] || len(t.Refs) == 0 {
			return false
		}
		ref := t.Refs[0]
		ownKey := len(t.Key) == 1 && !slices.Equal(t.Key, ref.From())
		if len(ref.To) > 0 || ownKey && namesTable(t.Key[0], t.Name, "") == byTable && plain(t.Name) == role {
			return false // a table of trains
		} else if ownKey {
			t.say("If this lists examples with their labels, move it under splits: as a table it gives them away.")
			return false
		}
		split := &schema.Split{Name: t.Name, Origin: t.Origin, Table: ref.Table, ID: ref.From(), Time: t.Time, Reading: t.Reading}
		if roles[role] == 1 && role != t.Name {
			if split.Name = role; len(t.File) == 0 && t.From == "" {
				split.From = t.Name
			}
		}
		split.Comment = fmt.Sprintf("%s: a split by its name, whose other columns are labels. %s", count(t.rows, "row"), ref.Comment)
		p.Splits = append(p.Splits, split)
		p.Tables = slices.DeleteFunc(p.Tables, func(other *schema.Table) bool { return other == t.Table })
		return true
	})
}
