package export

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/build"
)

// listColumn is a column of integers or text, with a value for each of some nodes.
type listColumn struct {
	name   string
	isText bool
	read   func(into *blocks.IDs, rows []uint32) error
}

func idsOf(name string, t *graph.NodeType) listColumn {
	return listColumn{name, t.HasTextIDs(), func(into *blocks.IDs, rows []uint32) error {
		t.AppendIDs(into, rows)
		return nil
	}}
}

func textOf(c *graph.Column) listColumn {
	return listColumn{"text", true, func(into *blocks.IDs, rows []uint32) (err error) {
		into.Text = make([]string, len(rows))
		for i := 0; i < len(rows) && err == nil; i++ {
			into.Text[i], err = c.Text(int64(rows[i]))
		}
		return err
	}}
}

// list writes columns as CSV, or as Parquet if any is text: that keeps every character,
// and no spreadsheet takes one for a formula.
func (e *exporter) list(words []string, columns []listColumn, count int64, fill func(first int64, rows [][]uint32)) []string {
	extension, encoder := ".csv", encodeCSV
	if slices.ContainsFunc(columns, func(c listColumn) bool { return c.isText }) {
		extension, encoder = ".parquet", encodeParquet
	}
	return e.file(words, extension, func(w *build.Writer) (err error) {
		task := e.folder.Progress.Start("writing "+words[0], count)
		defer task.End()
		add, finish := encoder(w, columns)
		rows, ids := make([][]uint32, len(columns)), make([]blocks.IDs, len(columns))
		for first := int64(0); first < count && err == nil; first += blockRows {
			n := int(min(blockRows, count-first))
			for i := range rows {
				rows[i] = slices.Grow(rows[i][:0], n)[:n]
			}
			fill(first, rows)
			for i, c := range columns {
				ids[i].Clear()
				err = cmp.Or(err, c.read(&ids[i], rows[i]))
			}
			task.Add(int64(n))
			err = cmp.Or(err, add(ids), context.Cause(e.ctx))
		}
		return cmp.Or(err, finish())
	})
}

func encodeCSV(w *build.Writer, columns []listColumn) (add func([]blocks.IDs) error, finish func() error) {
	var names []string
	for _, c := range columns {
		names = append(names, c.name)
	}
	text := []byte(strings.Join(names, ",") + "\n")
	finish = func() error {
		_, err := w.Write(text)
		text = text[:0]
		return err
	}
	return func(ids []blocks.IDs) error {
		for row := range ids[0].Ints {
			for _, column := range ids {
				text = append(strconv.AppendInt(text, column.Ints[row], 10), ',')
			}
			text[len(text)-1] = '\n'
		}
		return finish()
	}, finish
}

func encodeParquet(w *build.Writer, columns []listColumn) (add func([]blocks.IDs) error, finish func() error) {
	fields := parquet.Group{}
	for _, c := range columns {
		if fields[c.name] = parquet.Int(64); c.isText {
			fields[c.name] = parquet.String()
		}
	}
	schema := parquet.NewSchema("ids", fields)
	out := parquet.NewWriter(w, schema, parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(1<<20))
	return func(ids []blocks.IDs) error {
		rows := make([]parquet.Row, ids[0].Len())
		for row := range rows {
			rows[row] = make(parquet.Row, len(columns))
		}
		for i, c := range columns {
			leaf, _ := schema.Lookup(c.name)
			for row, id := range ids[i].Ints {
				rows[row][leaf.ColumnIndex] = parquet.Int64Value(id).Level(0, 0, leaf.ColumnIndex)
			}
			for row, id := range ids[i].Text {
				rows[row][leaf.ColumnIndex] = parquet.ByteArrayValue([]byte(id)).Level(0, 0, leaf.ColumnIndex)
			}
		}
		_, err := out.WriteRows(rows)
		return err
	}, out.Close
}
