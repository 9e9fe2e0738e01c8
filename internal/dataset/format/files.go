package format

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"example.com/hopfeed/internal/base/fault"
)

// WriteUnit is the size of a huge page. Writing whole ones lets the page cache hold the file in
// them, which makes random reads of its mapping much cheaper.
const WriteUnit = 2 << 20

// CheckPart refuses a part that the data set lacks.
func (m *Manifest) CheckPart(part int) error {
	if part < 0 || part >= m.Parts {
		return fault.Invalidf("there is no part %d: the data set has parts 0 to %d", part, m.Parts-1)
	}
	return nil
}

// Checksum returns the text form of an XXH3-64 sum.
func Checksum(sum uint64) string { return fmt.Sprintf("%016x", sum) }

// Part returns the part whose folder holds the file, or -1 if the file is shared.
func (f File) Part() int {
	folder, _, _ := strings.Cut(f.Path, "/")
	if digits, ok := strings.CutPrefix(folder, "part-"); ok {
		if part, err := strconv.Atoi(digits); err == nil {
			return part
		}
	}
	return -1
}

// Files lists every file that the manifest names, once, by path.
func (m *Manifest) Files() []File {
	byPath := map[string]File{}
	add := func(files ...File) {
		for _, file := range files {
			byPath[file.Path] = file
		}
	}
	addData := func(columns []Column, splits []Split) {
		for _, column := range columns {
			add(column.Parts...)
			add(column.Common()...)
		}
		for _, split := range splits {
			add(split.Files()...)
		}
	}
	for _, t := range m.NodeTypes {
		add(t.IDs, t.IDText, t.IDIndex, t.Places, t.Removed.Bits)
		addData(t.Columns, t.Splits)
	}
	for _, t := range m.EdgeTypes {
		addData(t.Columns, t.Splits)
		add(t.In.Degrees, t.Out.Degrees, t.Removed.Bits)
		for _, a := range slices.Concat(t.In.Parts, t.Out.Parts) {
			add(a.Offsets, a.Neighbors, a.EdgeIDs)
			add(slices.Collect(maps.Values(a.Columns))...)
		}
	}
	add(m.Schema)
	delete(byPath, "")
	return slices.SortedFunc(maps.Values(byPath), func(a, b File) int { return strings.Compare(a.Path, b.Path) })
}
