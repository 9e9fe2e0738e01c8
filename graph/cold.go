package graph

import (
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/format"
)

// PartAtRandom is [Column.Part] for a reader that jumps about. Cold says that the rows cannot stay
// in memory beside the neighbour lists; a read then loads only its own page from the disk.
func (c *Column) PartAtRandom(part int) (rows []byte, cold bool) {
	if rows, cold = c.cold[part]; cold {
		return rows, true
	}
	return c.parts[part], false
}

// MappedFile is for package source. Its result is internal, so other programs cannot use it, and it
// may change.
func (c *Column) MappedFile(part int) format.MappedFile { return c.files.origin(c.parts[part]) }

// mapCold maps the columns that outgrow a budget a second time. The huge pages around each row
// would only push other rows out, but a reader of the whole file needs them to be quick.
func (g *Graph) mapCold(budget int64) error {
	var columns []*Column
	for _, t := range g.NodeTypes {
		columns = append(columns, t.Columns...)
	}
	var lists int64
	for _, t := range g.EdgeTypes {
		columns = append(columns, t.Columns...)
		for _, adjacency := range t.lists[In] {
			if adjacency != nil {
				lists += int64(4*len(adjacency.Neighbors) + 8*len(adjacency.Offsets))
			}
		}
	}
	for _, column := range columns {
		var size int64
		for _, rows := range column.parts {
			size += int64(len(rows))
		}
		if size > max(budget-lists, budget/8) {
			if err := column.mapCold(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Column) mapCold() error {
	c.cold = map[int][]byte{}
	for part, dir := range c.files.Parts {
		if dir == "" || len(c.parts[part]) == 0 {
			continue
		}
		rows, err := c.files.read(dir, c.stored.Parts[part])
		if err != nil {
			return err
		}
		if len(rows) != len(c.parts[part]) {
			return fault.New(fault.Corrupt, "%s was replaced while it was being opened", dir)
		}
		rawslice.PreferSinglePages(rows)
		c.cold[part] = rows
	}
	return nil
}
