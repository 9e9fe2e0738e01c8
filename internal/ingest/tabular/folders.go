package tabular

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"example.com/hopfeed/internal/ingest/schema"
)

// Spark and Arrow leave a column out of the files when they put it in the names of folders, as in
// year=2024/part-0.parquet.

// withinGlob gives the files that a glob has matched their paths from where its wildcards start.
func withinGlob(pattern string, files []file) []file {
	if wildcard := strings.IndexAny(pattern, "*?["); wildcard >= 0 {
		fixed := strings.Count(path.Clean(filepath.ToSlash(pattern[:wildcard+1])), "/")
		for i := range files {
			parts := strings.Split(path.Clean(filepath.ToSlash(files[i].name)), "/")
			files[i].member = path.Join(parts[min(fixed, len(parts)):]...)
		}
	}
	return files
}

// folderValues yields the names and values in a shard's path.
func folderValues(shard file) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for folder := range strings.SplitSeq(path.Dir(shard.member), "/") {
			name, value, ok := strings.Cut(folder, "=")
			if plain, err := url.PathUnescape(value); err == nil {
				value = strings.TrimPrefix(plain, "__HIVE_DEFAULT_PARTITION__")
			}
			if ok && !yield(name, value) {
				return
			}
		}
	}
}

// findFolderColumns makes a column of each name in the shards' paths that the files do not have.
func (t *Table) findFolderColumns() {
	if t.first == nil {
		return
	}
	for _, shard := range append([]file{t.first.file}, t.shards...) {
		for name, value := range folderValues(shard) {
			if !slices.Contains(t.Names(), name) {
				t.folders = append(t.folders, &Column{Name: name, table: t, inFolders: true, skipped: slices.Contains(t.hints.SkipColumn, name)})
			}
			if i := slices.IndexFunc(t.folders, func(c *Column) bool { return c.Name == name }); i >= 0 {
				t.folders[i].samples = append(t.folders[i].samples, value)
			}
		}
	}
	for _, c := range t.folders {
		c.kind, c.wanted = textKind, cmp.Or(t.hints.ColumnType[c.Name], anyType)
	}
}

// settleFolderColumns runs once the keys are chosen. Files that make up one column take a folder's
// only if it is that one.
func (t *Table) settleFolderColumns() {
	for _, c := range t.folders {
		switch {
		case c.isKey && c.wanted == anyType && !slices.ContainsFunc(c.samples, func(s string) bool { return !isValue(s) || hasLeadingZero(s) }):
			c.kind, c.wanted = numberKind, ""
		case c.isKey:
			c.wanted = schema.Category
		case !c.skipped && t.role >= NodeData && !t.hints.describesTable() && !slices.Contains(t.hints.Headings, c.Name):
			c.skipped = true
			t.note("the folders named %s=VALUE are left out", c.Name)
		}
	}
}

// addFolderValues gives the rows of a shard the values in its path.
func (t *Table) addFolderValues(shard file, rows int64) error {
	found := maps.Collect(folderValues(shard))
	for _, c := range t.folders {
		value, has := found[c.Name]
		if c.skipped {
			continue
		} else if !has {
			return fmt.Errorf("%s: only some shards lie in folders named %s=VALUE", t.Name, c.Name)
		}
		var values cells
		for left := rows; left > 0; left -= blockRows {
			values.reset()
			for range min(left, blockRows) {
				if err := c.parse(&values, []byte(value)); err != nil {
					return in(shard.name+", "+c.title(), err)
				}
			}
			if err := c.add(&values); err != nil {
				return err
			}
		}
	}
	return nil
}
