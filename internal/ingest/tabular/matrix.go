package tabular

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// readMatrix reads a dense adjacency matrix: an edge from row to column for each number but 0. With
// a header, the names are the ids, and a first column that repeats them is skipped.
func readMatrix(text io.Reader, into *records) error {
	into.wantsEdges("adjacency matrix")
	into.ListsNodes = false
	var names []string
	var row, width int64
	err := into.eachLine(text, func(line []byte) error {
		cells := strings.Fields(string(line))
		if at := bytes.IndexAny(line, ",;\t"); at >= 0 {
			cells = strings.Split(string(line), string(line[at]))
		}
		if width == 0 && (cells[0] == "" || !isAnyNumber(cells[0]) || into.hints.Header == "yes") {
			names = slices.DeleteFunc(cells, func(cell string) bool { return cell == "" })
			if width = int64(len(names)); width == 0 { // a spreadsheet's blank row
				names = nil
			}
			return nil
		} else if width = cmp.Or(width, int64(len(cells))); names != nil && row < width && int64(len(cells)) == width+1 && cells[0] == names[row] {
			cells = cells[1:]
		}
		if int64(len(cells)) != width || names != nil && row >= width {
			return fmt.Errorf("the matrix has %d columns, and this row does not fit it", width)
		}
		for column, cell := range cells {
			if v, err := strconv.ParseFloat(strings.TrimSpace(cell), 64); err != nil {
				return fmt.Errorf("%.60q is not a number", cell)
			} else if v == 0 {
				continue
			}
			src, dst := strconv.FormatInt(row, 10), strconv.Itoa(column)
			if names != nil {
				src, dst = names[row], names[column]
			}
			into.set("source", []byte(src))
			into.set("target", []byte(dst))
			into.set("weight", []byte(cell))
			if err := into.endRow(); err != nil {
				return err
			}
		}
		row++
		return nil
	})
	if names == nil {
		into.Sizes = []int64{row, width}
	}
	return err
}
