package tabular

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/parquet-go/parquet-go"
)

// pandasIndex is what pandas keeps of a frame's index in a file's metadata.
type pandasIndex struct {
	columns []string // of the file, which hold it
	// counted is a RangeIndex, which no column holds; nil unless it has a name, or leaves 0, 1, 2.
	counted *rangeIndex
}

type rangeIndex struct {
	Kind, Name        string
	Start, Stop, Step int64
}

func indexOf(file *parquet.File) (index pandasIndex) {
	text, _ := file.Lookup("pandas")
	var metadata struct {
		IndexColumns []json.RawMessage `json:"index_columns"`
	}
	_ = json.Unmarshal([]byte(text), &metadata) // a file that pandas did not write has none
	for _, entry := range metadata.IndexColumns {
		var name string
		var r rangeIndex
		if json.Unmarshal(entry, &name) == nil {
			index.columns = append(index.columns, name)
		} else if json.Unmarshal(entry, &r) == nil && r.Kind == "range" && r.Step != 0 && (r.Name != "" || r.Start != 0 || r.Step != 1) &&
			(r.Stop-r.Start+r.Step-max(-1, min(r.Step, 1)))/r.Step == file.NumRows() { // each shard of a frame has the range of all
			r.Name, index.counted = cmp.Or(r.Name, "__index_level_0__"), &r
		}
	}
	return index
}

func (r *rangeIndex) addTo(c *Column, rows int64) (err error) {
	var values cells
	for first := int64(0); first < rows && err == nil; first += blockRows {
		values.reset()
		for row := first; row < min(rows, first+blockRows); row++ {
			values.addInt(r.Start + row*r.Step)
		}
		err = cmp.Or(c.add(&values), context.Cause(c.table.reader.Context))
	}
	return err
}
