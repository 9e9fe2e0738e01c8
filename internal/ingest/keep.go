package ingest

import (
	"os"

	"example.com/hopfeed/internal/ingest/schema"
)

// decidedSchema returns the schema with all that was detected written into it. Imported again, from
// any folder, it reads the same files the same way.
func (im *importer) decidedSchema() ([]byte, error) {
	s := im.schema
	s.Comment = "The schema that this data set was imported with, and what the import decided."
	for _, in := range im.inputs {
		in.Record(in.source)
	}
	for _, sheet := range im.sheets() {
		source := schema.Source{Reading: *sheet.reading}
		if sheet.Record(&source); len(sheet.origin.File) > 0 {
			*sheet.reading = source.Reading
		}
	}
	for _, n := range im.nodes {
		n.TextIDs = n.TextIDs || n.text && n.table == nil
	}
	if s.Database = ""; im.database != nil {
		s.Database = im.database.Address() // which has no password
	}
	return marshalAbsolute(s)
}

// marshalAbsolute returns a schema's text with paths that hold wherever it is saved.
func marshalAbsolute(s *schema.Schema) ([]byte, error) {
	here, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	s.Resolve(here)
	return s.Marshal()
}

// sheets returns the tables and the splits.
func (im *importer) sheets() (all []*sheet) {
	for _, t := range im.tables {
		all = append(all, &t.sheet)
	}
	for _, s := range im.seeds {
		all = append(all, &s.sheet)
	}
	return all
}
