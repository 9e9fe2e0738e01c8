package propose

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"example.com/hopfeed/internal/ingest/schema"
)

var tableFile = regexp.MustCompile(`(?i)^(.+?)(\.snappy)?\.(csv|tsv|psv|parquet|pq|jsonl|ndjson)(\.(gz|zst|bz2|xz))?$`)

// Folder returns a schema with a table for each file of rows under root, and for each folder of
// such files, which are its shards. The files are slashed paths within root.
func Folder(root string, files []string) (*schema.Schema, error) {
	s := new(schema.Schema)
	for _, file := range files {
		if !tableFile.MatchString(path.Base(file)) {
			continue
		}
		entry, _, _ := strings.Cut(file, "/")
		name := strings.ReplaceAll(tableFile.ReplaceAllString(entry, "$1"), ":", "_")
		place := strings.TrimSuffix(root, "/") + "/" + entry
		if known := s.Table(name); known == nil {
			s.Tables = append(s.Tables, &schema.Table{Name: name, Origin: schema.Origin{File: schema.Names{place}}})
		} else if known.File[0] != place {
			return nil, fmt.Errorf("%s and %s would both be the table %q; move one away", known.File[0], place, name)
		}
	}
	return s, nil
}
