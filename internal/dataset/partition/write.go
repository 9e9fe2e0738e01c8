package partition

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"slices"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/progress"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/format"
)

// partsPerPass bounds the open files and their buffers. Each pass reads its array from start to
// end, so a data set that is larger than memory is not read at random.
const partsPerPass = 64

// WriteOptions adjusts Write.
type WriteOptions struct {
	build.Options
	// ReplicateTopology puts the neighbour lists of all parts among the shared files.
	ReplicateTopology bool
}

// Write saves a graph that is open whole to dir, cut as assigned. The fingerprint stays the same.
func Write(ctx context.Context, dir string, g *graph.Graph, a Assignment, options WriteOptions) error {
	folder, err := build.Create(ctx, dir, options.Options)
	if err != nil {
		return err
	}
	defer folder.Close()
	return Fill(ctx, folder, g, a, options.ReplicateTopology)
}

// Fill is Write for a caller that has claimed the folder before the work of assigning.
func Fill(ctx context.Context, folder *build.Folder, g *graph.Graph, a Assignment, replicateTopology bool) error {
	if err := a.check(g); err != nil {
		return err
	}
	m, err := format.Parse(g.Manifest())
	if err != nil {
		return err
	}
	var size int64
	for _, file := range m.Files() {
		size += file.Size
	}
	m.Parts, m.SharedTopology = a.Parts, replicateTopology
	w := &writer{
		ctx: ctx, folder: folder, graph: g, manifest: m, owners: byType(g, a.Owners), task: folder.Progress.Start("writing parts", size),
		lists: map[string]format.Lists{}, edgeColumns: map[string][]format.File{},
	}
	defer w.task.End()
	for i, t := range g.NodeTypes {
		w.nodeType(t, &m.NodeTypes[i])
	}
	for i, t := range g.EdgeTypes {
		w.edgeType(t, &m.EdgeTypes[i])
	}
	if w.keep(m.Schema); w.failed() {
		return w.err
	}
	m.Assignment = build.Assignment(m)
	return folder.Commit(m)
}

// writer rewrites a manifest in place. It remembers its first error, and skips the work after it.
type writer struct {
	ctx      context.Context
	folder   *build.Folder
	graph    *graph.Graph
	manifest *format.Manifest
	owners   [][]uint16 // by node type and row
	task     *progress.Task
	err      error

	// What is written already, by its first path in the input: reverse edges share their files.
	lists       map[string]format.Lists
	edgeColumns map[string][]format.File
}

func (w *writer) failed() bool {
	w.err = cmp.Or(w.err, context.Cause(w.ctx))
	return w.err != nil
}

// file writes what from holds.
func (w *writer) file(path string, from io.Reader) (file format.File) {
	if w.failed() {
		return file
	}
	out := w.folder.NewFile(path)
	if _, w.err = io.Copy(out, from); w.err == nil {
		file, w.err = out.Finish()
	}
	w.task.Add(file.Size)
	return file
}

func (w *writer) numbers(path string, values []uint32) format.File {
	return w.file(path, bytes.NewReader(rawslice.Bytes(values)))
}

// keep copies shared files that do not depend on the cut.
func (w *writer) keep(files ...format.File) {
	for _, file := range files {
		if file.Path == "" || w.failed() {
			continue
		}
		data, err := w.graph.File(file.Path)
		if w.err = err; err != nil {
			return
		}
		if copied := w.file(file.Path, bytes.NewReader(data)); w.err == nil && copied != file {
			w.err = fault.New(fault.Corrupt, "%s does not match its checksum: the data set is damaged or was replaced", file.Path)
		}
	}
}

// scatter writes one file for each part: the head, then the bytes of each of its rows in turn.
// pattern makes the path from the part.
func (w *writer) scatter(pattern string, t *graph.NodeType, head []byte, bytesOf func(row uint32, part int) []byte) []format.File {
	files := make([]format.File, w.manifest.Parts)
	for first := 0; first < len(files) && !w.failed(); first += partsPerPass {
		outs := make([]*build.Writer, min(partsPerPass, len(files)-first))
		for i := range outs {
			outs[i] = w.folder.NewFile(fmt.Sprintf(pattern, first+i))
			_, _ = outs[i].Write(head) // the error sticks
		}
		unreported := 0
		for row, part := range w.owners[t.Index] {
			if i := int(part) - first; i >= 0 && i < len(outs) {
				n, err := outs[i].Write(bytesOf(uint32(row), int(part)))
				if unreported += n; unreported > 1<<22 || err != nil {
					w.task.Add(int64(unreported))
					if unreported, w.err = 0, err; w.failed() {
						return files
					}
				}
			}
		}
		w.task.Add(int64(unreported))
		for i := 0; i < len(outs) && w.err == nil; i++ {
			files[first+i], w.err = outs[i].Finish()
		}
	}
	return files
}

func (w *writer) nodeType(t *graph.NodeType, stored *format.NodeType) {
	name, owners := fmt.Sprintf("nodes-%d.", t.Index), w.owners[t.Index]
	stored.PartSizes, stored.Places = make([]int64, w.manifest.Parts), format.File{}
	for _, part := range owners {
		stored.PartSizes[part]++
	}
	if !slices.IsSorted(owners) {
		stored.Places = w.numbers("shared/"+name+"places", places(owners, stored.PartSizes))
	}
	w.keep(stored.IDs, stored.IDText, stored.IDIndex, stored.Removed.Bits)
	w.keepSplits(stored.Splits)
	for i, column := range t.Columns {
		size := column.StoredRowBytes()
		w.keep(stored.Columns[i].Common()...)
		stored.Columns[i].Parts = w.scatter(fmt.Sprintf("part-%%d/%scolumn-%d", name, i), t, nil, func(row uint32, _ int) []byte {
			part, index := t.Locate(row)
			return column.Part(part)[int(index)*size:][:size]
		})
	}
}

func (w *writer) keepSplits(splits []format.Split) {
	for _, split := range splits {
		w.keep(split.Files()...)
	}
}

// places lays the parts end to end, each in the order of its rows.
func places(owners []uint16, sizes []int64) []uint32 {
	next := make([]uint32, len(sizes))
	for part := 1; part < len(sizes); part++ {
		next[part] = next[part-1] + uint32(sizes[part-1])
	}
	all := make([]uint32, len(owners))
	for row, part := range owners {
		all[row] = next[part]
		next[part]++
	}
	return all
}

func (w *writer) edgeType(t *graph.EdgeType, stored *format.EdgeType) {
	name := fmt.Sprintf("edges-%d.", t.Index)
	if stored.PerPart = 0; stored.ReverseOf == "" {
		w.keep(stored.Removed.Bits)
	}
	w.keepSplits(stored.Splits)
	for i, column := range t.Columns {
		key := stored.Columns[i].Parts[0].Path
		if w.edgeColumns[key] == nil {
			w.keep(stored.Columns[i].Common()...)
			w.edgeColumns[key] = w.edgeColumn(fmt.Sprintf("%scolumn-%d", name, i), column)
		}
		stored.Columns[i].Parts = w.edgeColumns[key]
	}
	for direction, entry := range [...]*format.Lists{graph.In: &stored.In, graph.Out: &stored.Out} {
		key := entry.Parts[0].Neighbors.Path // the references of one table share their offsets
		if _, written := w.lists[key]; !written {
			side := [...]string{graph.In: "in.", graph.Out: "out."}[direction]
			w.lists[key] = w.neighborLists(name+side, lists{t, graph.Direction(direction)})
		}
		*entry = w.lists[key]
	}
}

// edgeColumn deals out a column's rows in equal runs of edge ids.
func (w *writer) edgeColumn(name string, column *graph.Column) []format.File {
	var pieces []io.Reader
	for part := range w.graph.Parts() {
		pieces = append(pieces, bytes.NewReader(column.Part(part)))
	}
	all, files := io.MultiReader(pieces...), make([]format.File, w.manifest.Parts)
	each := format.EdgesPerPart(column.Edges.Count, len(files)) * int64(column.StoredRowBytes())
	for part := range files {
		files[part] = w.file(fmt.Sprintf("part-%d/%s", part, name), io.LimitReader(all, each))
	}
	return files
}

func (w *writer) neighborLists(name string, l lists) format.Lists {
	t, _ := l.Ends(l.direction)
	prefix := "part-%d/" + name
	if w.manifest.SharedTopology {
		prefix = "shared/topology-%d/" + name
	}
	ends, degrees := make([]uint64, w.manifest.Parts), make([]uint32, t.Count)
	offsets := w.scatter(prefix+"offsets", t, make([]byte, 8), func(row uint32, part int) []byte {
		_, from, to := l.find(row)
		degrees[row] = uint32(min(to-from, math.MaxUint32))
		ends[part] += to - from
		return rawslice.Bytes(ends[part : part+1])
	})
	entries := func(file string, size int, array func(*graph.Adjacency) []byte) []format.File {
		return w.scatter(prefix+file, t, nil, func(row uint32, _ int) []byte {
			in, from, to := l.find(row)
			return array(in)[from*uint64(size) : to*uint64(size)]
		})
	}
	neighbors := entries("neighbors", 4, func(in *graph.Adjacency) []byte { return rawslice.Bytes(in.Neighbors) })
	edgeIDs := entries("edge-ids", format.EdgeIDType(l.Count).Size(), func(in *graph.Adjacency) []byte { return in.EdgeIDs.Data })

	stored := format.Lists{Single: l.Lists(l.direction, 0).Single, ByRow: l.Lists(l.direction, 0).ByRow}
	for part := range offsets {
		stored.Parts = append(stored.Parts, format.Adjacency{
			Offsets: offsets[part], Neighbors: neighbors[part], EdgeIDs: edgeIDs[part], Columns: map[string]format.File{},
		})
	}
	for i, column := range l.Lists(l.direction, 0).Columns {
		files := entries(fmt.Sprintf("column-%d", i), column.RowBytes(), func(in *graph.Adjacency) []byte { return in.Columns[i].Data })
		for part, file := range files {
			stored.Parts[part].Columns[column.Name] = file
		}
	}
	stored.Degrees = w.numbers("shared/"+name+"degrees", degrees)
	return stored
}
