package ingest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/ingest/layouts"
	"example.com/hopfeed/internal/ingest/propose"
	"example.com/hopfeed/internal/ingest/tabular"
)

// Propose returns the text of a schema for options.From, and the questions that its values do not
// settle. From may also be a folder of tables; or a data set, which gives the schema that it keeps.
func Propose(ctx context.Context, options Options) (text []byte, doubts []string, err error) {
	if text, isDataSet, err := keptSchema(ctx, options.From); isDataSet {
		return text, nil, err
	}
	im := &importer{Options: options, ctx: ctx}
	err = im.run("", im.describeTables, func() (err error) {
		if im.schema.Database != "" {
			if err := im.connect(im.schema.Database); err != nil {
				return err
			}
			im.schema.Database = im.database.Address() // which has no password
		}
		if doubts, err = propose.Complete(im.schema, im.reader, im.database); err == nil {
			text, err = marshalAbsolute(im.schema)
		}
		return err
	})
	return text, doubts, err
}

// keptSchema returns the schema that the data set at dir was imported with.
func keptSchema(ctx context.Context, dir string) (text []byte, isDataSet bool, err error) {
	reader := &tabular.Reader{Context: ctx}
	defer reader.Close()
	if text, err = reader.ReadSmall(dir + "/" + format.ManifestName); err != nil {
		return nil, false, err
	}
	manifest, err := format.Parse(text)
	if err != nil || manifest.Schema.Path == "" {
		return nil, true, fmt.Errorf("%s is a data set that keeps no schema", dir)
	}
	text, err = reader.ReadSmall(dir + "/" + manifest.Schema.Path)
	return text, true, err
}

// describeTables is describe, which also takes a folder whose files are the tables.
func (im *importer) describeTables() error {
	// The shell has made an empty one, if that is where the proposal is to go.
	if _, err := os.Stat(filepath.Join(im.From, layouts.SchemaName)); err != nil {
		if err := im.describe(); !errors.Is(err, layouts.ErrUnknown) {
			return err
		}
	}
	from := filepath.ToSlash(im.From)
	files, err := im.reader.List(from)
	if err != nil {
		return err
	}
	if im.schema, err = propose.Folder(from, files); err == nil && len(im.schema.Tables) == 0 {
		err = fmt.Errorf("%s has no CSV or Parquet files", from)
	}
	return err
}
