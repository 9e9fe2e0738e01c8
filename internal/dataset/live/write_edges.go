package live

import (
	"fmt"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/delta"
	"example.com/hopfeed/internal/dataset/format"
)

func (w *writer) edgeType(t *graph.EdgeType, stored *format.EdgeType, removed *delta.Removed) {
	parts := w.at.Parts()
	if perPart := stored.IDsPerPart(parts); parts > 1 && perPart != format.EdgesPerPart(t.Count, parts) {
		stored.PerPart = perPart
	} else {
		stored.PerPart = 0
	}
	rows := w.startRows(fmt.Sprintf("edges-%d.", t.Index), t.Count, removed, &stored.Count, &stored.Removed)
	w.columns(t.Columns, stored.Columns, rows)
	w.splits(w.erased.EdgeTypes[t.Index].Splits, stored.Splits, rows.name)
	for direction, lists := range [...]*format.Lists{graph.In: &stored.In, graph.Out: &stored.Out} {
		owners, _ := t.Ends(graph.Direction(direction))
		if lists == &stored.Out && stored.Undirected {
			stored.Out = stored.In
		} else if rows.grown || rows.erasing || owners.Count != w.base.NodeTypes[owners.Index].Count {
			*lists = w.lists(t, graph.Direction(direction), rows.name+[...]string{"in.", "out."}[direction], removed)
		}
	}
}

func (w *writer) lists(t *graph.EdgeType, direction graph.Direction, name string, removed *delta.Removed) format.Lists {
	owners, _ := t.Ends(direction)
	lists, lengths := format.Lists{Single: t.Count > 0}, make([][]uint32, w.at.Parts())
	for part := range lengths {
		prefix := fmt.Sprintf("part-%d/%s", part, name)
		if w.manifest.SharedTopology {
			prefix = fmt.Sprintf("shared/topology-%d/%s", part, name)
		}
		lengths[part] = make([]uint32, owners.PartSize(part))
		lists.Parts = append(lists.Parts, w.adjacency(t, direction, part, prefix, removed, lengths[part]))
	}
	degrees := make([]uint32, owners.Count)
	for row := range degrees {
		part, index := owners.Locate(uint32(row))
		degrees[row] = lengths[part][index]
		lists.Single = lists.Single && degrees[row] == 1
	}
	lists.Degrees = w.bytes("shared/"+name+"degrees", rawslice.Bytes(degrees))
	return lists
}

// adjacency writes one part's lists, and fills in their lengths.
func (w *writer) adjacency(t *graph.EdgeType, direction graph.Direction, part int, prefix string, removed *delta.Removed, lengths []uint32) format.Adjacency {
	from := t.Lists(direction, part)
	arrays, sizes := [][]byte{rawslice.Bytes(from.Neighbors), from.EdgeIDs.Data}, []int{4, 4}
	offsets, files := w.create(prefix+"offsets"), []*output{w.create(prefix + "neighbors"), w.create(prefix + "edge-ids")}
	for i, c := range from.Columns {
		arrays, sizes, files = append(arrays, c.Data), append(sizes, c.RowBytes()), append(files, w.create(fmt.Sprintf("%scolumn-%d", prefix, i)))
	}
	// Most lists follow each other, so they are written in runs.
	var run delta.Piece
	take := func(start, end uint32) {
		if start != run.End {
			for i, file := range files {
				file.add(arrays[i][int(run.Start)*sizes[i] : int(run.End)*sizes[i]])
			}
			run.Start = start
		}
		run.End = end
	}
	end, entries := []uint64{0}, []uint32(nil)
	offsets.add(rawslice.Bytes(end))
	for index := 0; index < len(lengths) && w.err == nil; index++ {
		l := listAt(w.at, t, direction, part, uint32(index))
		if l.Removal > 0 {
			entries = l.changes.AppendEntries(entries[:0], l.Pieces, 0, removed)
			lengths[index] = uint32(len(entries))
			for _, entry := range entries {
				take(entry, entry+1)
			}
		} else {
			lengths[index] = l.Length + l.TailLength
			if take(l.Start, l.Start+l.Length); l.TailLength > 0 {
				take(l.Tail, l.Tail+l.TailLength)
			}
		}
		end[0] += uint64(lengths[index])
		offsets.add(rawslice.Bytes(end))
	}
	take(run.End+1, run.End+1)
	stored := format.Adjacency{Offsets: offsets.finish(), Neighbors: files[0].finish(), EdgeIDs: files[1].finish(), Columns: map[string]format.File{}}
	for i, c := range from.Columns {
		stored.Columns[c.Name] = files[2+i].finish()
	}
	return stored
}
