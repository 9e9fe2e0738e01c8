package database

import (
	"fmt"
	"slices"
	"strings"

	"example.com/hopfeed/internal/ingest/schema"
)

// table is a table or view, as the catalog describes it.
type table struct {
	name       string
	alias      string // its name with its PostgreSQL schema
	sql        string // what follows FROM
	standing   standing
	columns    []column
	key        []string
	references []reference
	broken     error // why it cannot be read
}

// standing says whether a table is imported without being named. The catalog's queries give it.
type standing string

const (
	ordinary  standing = "table"
	view      standing = "view"
	elsewhere standing = "elsewhere" // outside PostgreSQL's search path; imported if referred to
)

type column struct {
	name         string
	value, order string // in SQL
	holds        string // as schema.Field.Type
}

// reference is a foreign key.
type reference struct {
	id, table string
	from, to  []string
}

// addToReference adds a pair of columns to the latest foreign key, or starts the next.
func (t *table) addToReference(id, target, from, to string) {
	if n := len(t.references); n == 0 || t.references[n-1].id != id {
		t.references = append(t.references, reference{id: id, table: target})
	}
	r := &t.references[len(t.references)-1]
	r.from, r.to = append(r.from, from), append(r.to, to)
}

// Schema returns the tables with the keys and references that the catalog declares, and no times.
// Its comment says what was left out.
func (db *DB) Schema() (*schema.Schema, error) {
	s := &schema.Schema{Database: db.address}
	chosen := db.choose()
	var others []string
	for _, t := range db.tables {
		if !chosen[t] {
			if t.standing == view || t.standing == elsewhere {
				others = append(others, t.name)
			}
			continue
		}
		described := &schema.Table{Name: typeName(t.name), Key: t.key}
		if described.Name != t.name {
			described.From = t.name
		}
		if s.Table(described.Name) != nil {
			return nil, fmt.Errorf("%s: two tables would be called %q; name them in a schema, with from", db.address, described.Name)
		}
		for _, r := range t.references {
			target, err := db.find(r.table)
			if err != nil {
				return nil, fmt.Errorf("table %q, column %s refers to a table that is not there: %w", t.name, list(r.from), err)
			}
			addRef(described, r, target)
		}
		s.Tables = append(s.Tables, described)
	}
	if len(others) > 0 {
		s.Comment = "Views and tables outside the search path are read only if a schema names them: " + list(others)
	}
	if len(s.Tables) == 0 {
		return nil, fmt.Errorf("%s has no tables that can be read. %s", db.address, s.Comment)
	}
	return s, nil
}

// choose returns the ordinary tables, and all that they refer to.
func (db *DB) choose() map[*table]bool {
	chosen := map[*table]bool{}
	var add func(t *table)
	add = func(t *table) {
		if chosen[t] {
			return
		}
		chosen[t] = true
		for _, r := range t.references {
			if target, err := db.find(r.table); err == nil {
				add(target)
			}
		}
	}
	for _, t := range db.tables {
		if t.standing == ordinary {
			add(t)
		}
	}
	return chosen
}

// addRef names a foreign key after its columns; a second one on them, after its table too.
func addRef(to *schema.Table, r reference, target *table) {
	ref := &schema.Ref{Name: typeName(strings.Join(r.from, "_")), Table: typeName(target.name), Columns: r.from}
	if !slices.Equal(r.to, target.key) {
		ref.To = r.to
	}
	for _, other := range to.Refs {
		if other.Table == ref.Table && slices.Equal(other.From(), r.from) && slices.Equal(other.To, ref.To) {
			return // declared twice
		} else if other.Name == ref.Name {
			ref.Name += "_" + ref.Table
		}
	}
	to.Refs = append(to.Refs, ref)
}

// typeName replaces colons, which separate the parts of an edge type's name.
func typeName(name string) string { return strings.ReplaceAll(name, ":", "_") }
