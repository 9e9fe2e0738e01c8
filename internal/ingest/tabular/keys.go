package tabular

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"example.com/hopfeed/internal/ingest/schema"
)

const maxColumns = 100_000

// The usual names, as plain gives them. Among several in one file, the earlier wins.
var (
	sourceNames = usualNames("src source from start head", "id1 node1 user1")
	targetNames = usualNames("dst target to end tail dest destination tgt", "id2 node2 user2")
	idNames     = strings.Fields("id ids nodeid nodeids node nodes nid nodeidx vertex vertexid")
	// Names that suggest an id without being sure of it.
	vagueIDNames = strings.Fields("name key uuid user username item paper account address")
	// Names of edge columns that are not ends, even if they come first.
	attributeNames = strings.Fields("weight rating score time timestamp ts date datetime createdat updatedat year label type relation rel predicate index idx edgeid eid rowid")
	otherWords     = strings.Fields("u v row col follower followee friend sender receiver recipient parent child subject object class category value")

	indexName = regexp.MustCompile(`^(|Unnamed: \d+|__index_level_\d+__)$`)
	idSuffix  = regexp.MustCompile(`[a-z](Id|ID)$|[ _.-](id|Id|ID|name|Name)$`)
	neo4jName = regexp.MustCompile(`^(.*):(?:(ID|START_ID|END_ID|TYPE|LABEL|IGNORE)|((?i:int|long|float|double|boolean|byte|short|char|string|date|datetime|localdatetime)))(\[\]|\(.*\))?(\{.*\})?$`)
)

func usualNames(stems, others string) (names []string) {
	for _, suffix := range []string{"", "id", "node", "nodeid", "idx"} {
		for stem := range strings.FieldsSeq(stems) {
			names = append(names, stem+suffix)
		}
	}
	return append(names, strings.Fields(others)...)
}

// plain returns a name in lower case, with only its letters and digits.
func plain(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// isUsualName reports whether a cell is a word that headers have.
func (t *Table) isUsualName(cell string) bool {
	name := plain(cell)
	asked := slices.Concat([]string{t.hints.Src, t.hints.Dst, t.hints.ID}, t.hints.Words, t.hints.Headings, t.hints.Keys, t.hints.Needed)
	for _, names := range [][]string{sourceNames, targetNames, idNames, vagueIDNames, attributeNames, otherWords} {
		if slices.Contains(names, name) {
			return true
		}
	}
	return idSuffix.MatchString(cell) || neo4jName.MatchString(cell) ||
		name != "" && !isValue(cell) && slices.ContainsFunc(asked, func(word string) bool { return plain(word) == name })
}

// setFields makes a column for each name. Without a header, names are empty and named is false.
func (t *Table) setFields(names []string, named bool) error {
	if len(names) > maxColumns {
		return fmt.Errorf("%s has %d columns, and the most is %d; save so wide a matrix as .npy", t.Name, len(names), maxColumns)
	}
	if given := t.hints.Columns; len(given) > 0 {
		if len(given) != len(names) {
			return fmt.Errorf("%s has %d columns, but --columns names %d", t.Name, len(names), len(given))
		}
		names, named = given, true
	}
	for i, name := range names {
		c := &Column{Name: name, table: t, isIndex: named && indexName.MatchString(name) && (i == 0 || name != "")}
		if m := neo4jName.FindStringSubmatch(name); m != nil {
			if c.Name, c.neo4j = m[1], m[2]; c.Name == "" {
				c.Name = strings.ToLower(m[2])
			}
			if strings.EqualFold(m[3], "string") || m[4] == "[]" {
				c.wanted = schema.Category
			}
		}
		if c.Name == "" {
			c.Name, c.unnamed = fmt.Sprintf("column%d", i+1), true
		}
		if wanted, ok := t.hints.ColumnType[c.Name]; ok {
			c.wanted = wanted
		}
		c.skipped = c.neo4j == "IGNORE" || slices.Contains(t.hints.SkipColumn, c.Name)
		t.fields = append(t.fields, c)
	}
	t.findFolderColumns()
	return nil
}

// all returns the columns in the files, and then those in their paths.
func (t *Table) all() []*Column { return slices.Concat(t.fields, t.folders) }

// Names returns the names of all the columns, skipped ones too.
func (t *Table) Names() (names []string) {
	for _, c := range t.all() {
		names = append(names, c.Name)
	}
	return names
}

// chooseKeys divides the fields into keys and other columns.
func (t *Table) chooseKeys() (err error) {
	switch usable := t.usable(); {
	case t.role == EdgeList, t.role == Members && count(usable, inFile) > 1 && t.hints.ID == "" && t.byName(idNames) == nil:
		err = t.chooseEnds()
	case t.role != Plain:
		err = t.chooseID()
	default:
		err = t.takeKeys()
	}
	if err != nil {
		return err
	}
	for _, key := range t.Keys {
		key.isKey, key.skipped = true, false
	}
	t.settleFolderColumns()
	t.Columns = t.usable()
	for _, c := range t.fields {
		if c.isIndex && !c.isKey {
			c.skipped = true
			t.note("an unnamed index column is ignored")
		}
	}
	if t.role == Members {
		for _, c := range t.Columns {
			c.skipped = true
			t.note("%s is left out", c.title())
		}
		t.Columns = nil
	}
	return nil
}

// takeKeys makes keys of the columns that the hints list.
func (t *Table) takeKeys() error {
	for _, name := range t.hints.Keys {
		key, err := t.choose("a key or reference", name, "", nil)
		if err != nil {
			return err
		}
		key.mayLack = slices.Contains(t.hints.MayLack, name)
		t.Keys = append(t.Keys, key)
	}
	return nil
}

func (t *Table) usable() []*Column {
	return slices.DeleteFunc(t.all(), func(c *Column) bool { return c.skipped || c.isIndex || c.isKey })
}

func inFile(c *Column) bool { return !c.inFolders }

func (t *Table) byName(names []string) *Column {
	usable := t.usable()
	for _, name := range names {
		for _, c := range usable {
			if plain(c.Name) == plain(name) {
				return c
			}
		}
	}
	return nil
}

// choose returns the column that a flag names, or else the one that its header marks.
func (t *Table) choose(flag, asked, neo4j string, names []string) (*Column, error) {
	if asked == "" {
		if i := slices.IndexFunc(t.fields, func(c *Column) bool { return c.neo4j == neo4j }); i >= 0 {
			return t.fields[i], nil
		}
		return t.byName(names), nil
	}
	if i := slices.Index(t.Names(), asked); i >= 0 {
		return t.all()[i], nil
	}
	if n, err := strconv.Atoi(asked); err == nil && n >= 1 && n <= len(t.fields) {
		return t.fields[n-1], nil
	}
	if c := t.byName([]string{asked}); c != nil {
		return c, nil
	}
	return nil, fmt.Errorf("%s has no column %q for %s; it has %s", t.Name, asked, flag, listNames(t.Names()))
}

func (t *Table) chooseID() error {
	if t.hints.ID == "none" {
		if t.hints.ID = ""; t.role == NodeData {
			return nil
		}
	}
	if t.role == NodeData && len(t.all()) == 1 {
		return nil
	}
	names := slices.Clone(idNames)
	if len(t.hints.Words) > 0 && t.hints.Words[0] != "" {
		names = append(names, t.hints.Words[0]+"id", t.hints.Words[0])
	}
	id, err := t.choose("--id", t.hints.ID, "ID", names)
	if err != nil {
		return err
	}
	usable := slices.DeleteFunc(t.usable(), func(c *Column) bool { return c.inFolders })
	if i := slices.IndexFunc(usable, func(c *Column) bool { return c.isPandasIndex }); i >= 0 && id == nil && count(usable, func(c *Column) bool { return c.isPandasIndex }) == 1 {
		if id = usable[i]; !id.isNamedLikeAnID() && idSuffix.MatchString(usable[0].Name) {
			id = usable[0]
		}
	}
	if len(t.fields) == 0 || len(usable) == 0 && (!t.fields[0].isIndex || t.fields[0].isRange) && id == nil {
		return fmt.Errorf("%s has no column left to read", t.Name)
	}
	var index *Column
	if i := slices.IndexFunc(t.fields, func(c *Column) bool { return c.isIndex && !c.isRange }); i >= 0 {
		index = t.fields[i]
	}
	switch {
	case id != nil:
	case len(usable) == 0 || index != nil && !index.counts && t.role != Members:
		id = index
	case t.role == Members || idSuffix.MatchString(usable[0].Name) && len(usable) > 1:
		id = usable[0]
	case t.role == NodeList && (index == nil || idSuffix.MatchString(usable[0].Name) || slices.Contains(vagueIDNames, plain(usable[0].Name))):
		id = usable[0]
	case t.role == NodeList:
		id = index
	case len(usable) > 1 && usable[0].kind == textKind:
		id = usable[0]
	case len(usable) > 1 && usable[0].distinct && !usable[1].distinct:
		return fmt.Errorf("%s: %s could hold the nodes' ids or a feature; say which with --id %s or --id none", t.Name, usable[0].title(), usable[0].Name)
	default:
		return nil
	}
	if t.Keys = []*Column{id}; len(t.fields) > 1 {
		t.note("id %s", id.title())
	}
	return nil
}
