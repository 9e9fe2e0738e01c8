// Package build is the one writer of data sets. [Write] turns nodes and edges into a data set of
// one part, in bounded memory and on all cores. Below it, [Folder] writes files with checksums,
// and makes them appear whole or not at all.
package build

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/format"
)

// Result is what Write made and counted.
type Result struct {
	Manifest *format.Manifest
	Isolated []int64     // for each of Input.Nodes, the nodes without any edge
	Edges    []EdgeStats // for each of Input.Edges
}

// EdgeStats counts the edges that users may not expect.
type EdgeStats struct {
	SelfLoops int64
	Repeats   int64 // edges whose pair of ends an earlier edge has too
}

// Save writes a data set to dir.
func Save(ctx context.Context, dir string, in *Input, options Options) (*Result, error) {
	folder, err := Create(ctx, dir, options)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return Write(ctx, folder, in)
}

// Write fills the folder and commits it.
func Write(ctx context.Context, folder *Folder, in *Input) (*Result, error) {
	if err := in.check(); err != nil {
		return nil, err
	}
	in, err := in.withEncodings()
	if err != nil {
		return nil, err
	}
	if len(in.Edges) == 0 && in.Nodes[0].Name == "" {
		in = &Input{Nodes: in.Nodes, Edges: []Edges{{}}, Schema: in.Schema}
	}
	b := &builder{ctx: ctx, folder: folder, in: in, plain: map[string]format.Column{}, counting: map[int]format.Lists{}}
	m := &format.Manifest{Parts: 1}
	result := &Result{Manifest: m}
	for i := range in.Nodes {
		m.NodeTypes = append(m.NodeTypes, b.nodes(i))
		b.linked = append(b.linked, NewBits(in.Nodes[i].Count))
	}
	ends := map[string]string{}
	for i := range in.Edges {
		stored, digest, stats := b.edges(i)
		ends[stored.Name()] = digest
		m.EdgeTypes, result.Edges = append(m.EdgeTypes, stored), append(result.Edges, stats)
		if in.Edges[i].hasReverse() {
			m.EdgeTypes = append(m.EdgeTypes, reverseOf(stored))
		}
	}
	if in.Schema != nil {
		m.Schema = b.file(format.SchemaPath, in.Schema)
	}
	if err := cmp.Or(b.err, context.Cause(ctx)); err != nil {
		return nil, err
	}
	for i, linked := range b.linked {
		result.Isolated = append(result.Isolated, in.Nodes[i].Count-linked.Count())
	}
	m.Fingerprint, m.Assignment = fingerprint(m, ends, b.plain), Assignment(m)
	FingerprintEncodings(m)
	return result, folder.Commit(m)
}

// builder remembers its first error, and skips the work after it.
type builder struct {
	ctx    context.Context
	folder *Folder
	in     *Input
	linked []Bits                   // for each node type, the rows that have an edge
	plain  map[string]format.Column // each encoded column as it would be otherwise, by its path
	// counting has, for a node type, the lists that have one edge per row, without their neighbours.
	counting map[int]format.Lists
	err      error
}

func (b *builder) fail(err error) { b.err = cmp.Or(b.err, err) }

func (b *builder) finish(w *Writer) format.File {
	file, err := w.Finish()
	b.fail(err)
	return file
}

func (b *builder) file(path string, data []byte) (file format.File) {
	if b.err == nil {
		file, b.err = b.folder.WriteFile(path, data)
	}
	return file
}

// Paths hold numbers and not names, which may be any text.
func (b *builder) nodes(index int) format.NodeType {
	t := &b.in.Nodes[index]
	stored := format.NodeType{Name: t.Name, Count: t.Count, IDKind: format.RowIDs, PartSizes: []int64{t.Count}}
	shared := fmt.Sprintf("shared/nodes-%d.", index)
	if t.IDs != nil && !t.IDs.AreRows() {
		if t.IDs.sorted || int64(len(t.IDs.Index)) != format.IndexSlots(t.Count) {
			t.IDs.reindex(t.Count)
		}
		stored.IDKind = format.IntegerIDs
		stored.IDs = b.file(shared+"ids", rawslice.Bytes(t.IDs.Values))
		stored.IDIndex = b.file(shared+"id-index", rawslice.Bytes(t.IDs.Index))
		if t.IDs.IsText {
			stored.IDKind, stored.IDText = format.TextIDs, b.file(shared+"id-text", t.IDs.Text)
		}
	}
	for i, column := range b.withTexts(shared, t.Columns) {
		if column.RowBytes() > column.DType.Size() || column.Encoding != "" {
			stored.Columns = append(stored.Columns, b.column(fmt.Sprintf("part-0/nodes-%d.column-%d", index, i), column))
			continue
		}
		scalar := b.column(fmt.Sprintf("%scolumn-%d", shared, i), column)
		scalar.Whole = scalar.Parts[0]
		stored.Columns = append(stored.Columns, scalar)
	}
	for i, split := range t.Splits {
		stored.Splits = append(stored.Splits, b.nodeSplit(fmt.Sprintf("%ssplit-%d", shared, i), split))
	}
	return stored
}

func (b *builder) nodeSplit(path string, split NodeSplit) format.Split {
	stored := format.Split{Name: split.Name, Count: int64(len(split.Rows)), Rows: b.file(path, rawslice.Bytes(split.Rows))}
	whole := func(suffix string, c Column) format.Column {
		column := b.column(path+suffix, c)
		column.Whole, column.Parts = column.Parts[0], nil
		return column
	}
	if split.Times != nil {
		stored.Times = new(whole(".times", *split.Times))
	}
	for i, label := range split.Labels {
		stored.Labels = append(stored.Labels, whole(fmt.Sprintf(".label-%d", i), label))
	}
	return stored
}

func (in *Input) edgeType(t *Edges) format.EdgeType {
	return format.EdgeType{
		Src: in.Nodes[t.Src].Name, Relation: t.Relation, Dst: in.Nodes[t.Dst].Name,
		Count: t.Count, Undirected: t.Undirected && t.Src == t.Dst,
	}
}

// EdgeType returns the full name of one of Edges.
func (in *Input) EdgeType(index int) string {
	t := in.edgeType(&in.Edges[index])
	return t.Name()
}

func reverseOf(t format.EdgeType) format.EdgeType {
	return format.EdgeType{
		Src: t.Dst, Relation: "rev_" + t.Relation, Dst: t.Src, Count: t.Count, ReverseOf: t.Name(),
		In: t.Out, Out: t.In, Columns: t.Columns,
	}
}

func (b *builder) edges(index int) (stored format.EdgeType, digest string, stats EdgeStats) {
	t := new(b.in.Edges[index])
	stored = b.in.edgeType(t)
	if b.err != nil {
		return stored, "", stats
	}
	t.Columns = b.withTexts(fmt.Sprintf("shared/edges-%d.", index), t.Columns)
	s, err := newSorter(b.ctx, b.folder, b.in, t)
	if err != nil {
		b.fail(within("edge", stored.Name(), err))
		return stored, "", stats
	}
	prefix := fmt.Sprintf("part-0/edges-%d.", index)
	for i, column := range t.Columns {
		stored.Columns = append(stored.Columns, b.column(fmt.Sprintf("%scolumn-%d", prefix, i), column))
	}
	repeats := s.newRepeats(func(int64) { stats.Repeats++ })
	stored.In = b.lists(s, incoming, prefix+"in.", b.linked[t.Dst], repeats.visit)
	if stored.Out = stored.In; t.ByRow {
		stored.Out = b.rowLists(t, prefix+"out.")
	} else if !stored.Undirected {
		stored.Out = b.lists(s, outgoing, prefix+"out.", b.linked[t.Src], func(*window) {})
	}
	for i, split := range t.Splits {
		stored.Splits = append(stored.Splits, b.edgeSplit(fmt.Sprintf("shared/edges-%d.split-%d", index, i), t, split))
	}
	stats.SelfLoops = s.selfLoops
	return stored, s.digest, stats
}

func (b *builder) lists(s *sorter, side side, prefix string, linked Bits, visit func(*window)) format.Lists {
	if b.err != nil {
		return format.Lists{}
	}
	offsets := b.folder.NewFile(prefix + "offsets")
	_, _ = offsets.Write(make([]byte, 8))
	degrees := b.folder.NewFile(strings.Replace(prefix, "part-0", "shared", 1) + "degrees")
	var lengths []uint32
	single, byRow := s.edges.Count > 0, s.idBytes == 4
	files := []*Writer{b.folder.NewFile(prefix + "neighbors"), nil}
	if !s.edges.ByRow { // or the ids are the neighbours
		files[1] = b.folder.NewFile(prefix + "edge-ids")
	}
	var listed []Column
	for i, column := range s.edges.Columns {
		if column.Encoding == "" && column.RowBytes() <= format.MaxListedBytes {
			listed, files = append(listed, column), append(files, b.folder.NewFile(fmt.Sprintf("%scolumn-%d", prefix, i)))
		}
	}
	b.fail(s.sort(side, listed, func(w *window) (err error) {
		visit(w)
		if w.low == w.offsets[0] { // the first window of its bucket
			lengths = lengths[:0]
			for i, end := range w.offsets[1:] {
				lengths = append(lengths, uint32(min(end-w.offsets[i], math.MaxUint32)))
				if single = single && lengths[i] == 1; end > w.offsets[i] {
					linked.Set(w.firstRow + int64(i))
				}
			}
			_, _ = degrees.Write(rawslice.Bytes(lengths))
			_, err = offsets.Write(rawslice.Bytes(w.offsets[1:]))
		}
		for i := 0; single && byRow && i < int(w.high-w.low); i++ {
			byRow = uint64(rawslice.Cast[uint32](w.fields[1])[i]) == w.low+uint64(i)
		}
		for i := 0; i < len(files) && err == nil; i++ {
			if files[i] != nil {
				_, err = files[i].Write(w.fields[i])
			}
		}
		return err
	}))
	a := format.Adjacency{Offsets: b.finish(offsets), Neighbors: b.finish(files[0]), Columns: map[string]format.File{}}
	if a.EdgeIDs = a.Neighbors; files[1] != nil {
		a.EdgeIDs = b.finish(files[1])
	}
	for i, column := range listed {
		a.Columns[column.Name] = b.finish(files[2+i])
	}
	return format.Lists{Parts: []format.Adjacency{a}, Degrees: b.finish(degrees), Single: single, ByRow: single && byRow}
}

// rowLists writes the outgoing lists of edges that go by row. Only their neighbours differ from
// those of other such edges of the type.
func (b *builder) rowLists(t *Edges, prefix string) format.Lists {
	shared, found := b.counting[t.Src]
	if !found {
		shared.Degrees = progression[uint32](b, strings.Replace(prefix, "part-0", "shared", 1)+"degrees", t.Count, 1, 0)
		shared.Parts = []format.Adjacency{{
			Offsets: progression[uint64](b, prefix+"offsets", t.Count+1, 0, 1), EdgeIDs: progression[uint32](b, prefix+"edge-ids", t.Count, 0, 1),
		}}
		b.counting[t.Src] = shared
		for row := range t.Count {
			b.linked[t.Src].Set(row)
		}
	}
	var src []uint32
	lists := shared.Parts[0]
	lists.Neighbors = generate(b, prefix+"neighbors", t.Count, func(first int64, dst []uint32) error {
		src = rawslice.Resize(src, len(dst))
		return t.Ends(first, src, dst)
	})
	return format.Lists{Parts: []format.Adjacency{lists}, Degrees: shared.Degrees, Single: t.Count > 0, ByRow: t.Count > 0}
}

func progression[T uint32 | uint64](b *builder, path string, count int64, start, step T) format.File {
	return generate(b, path, count, func(first int64, values []T) error {
		for i := range values {
			values[i] = start + (T(first)+T(i))*step
		}
		return nil
	})
}

// generate writes a file of count numbers, which fill makes a piece at a time.
func generate[T uint32 | uint64](b *builder, path string, count int64, fill func(first int64, values []T) error) format.File {
	const piece = format.WriteUnit / 4
	w, values := b.folder.NewFile(path), make([]T, min(count, piece))
	for first := int64(0); first < count && b.err == nil; first += piece {
		values = values[:min(count-first, piece)]
		b.fail(cmp.Or(fill(first, values), context.Cause(b.ctx)))
		_, _ = w.Write(rawslice.Bytes(values))
	}
	return b.finish(w)
}

// edgeSplit looks up the ends in the order of the ids, so that it reads the edges once at most.
func (b *builder) edgeSplit(path string, t *Edges, split EdgeSplit) format.Split {
	const piece = 4096
	order := make([]int, len(split.IDs))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Compare(split.IDs[i], split.IDs[j]) })
	src, dst := make([]uint32, len(order)), make([]uint32, len(order))
	var someSrc, someDst [piece]uint32
	var first, end int64
	for _, i := range order {
		id := split.IDs[i]
		if id >= end {
			first, end = id, min(id+piece, t.Count)
			b.fail(t.Ends(first, someSrc[:end-first], someDst[:end-first]))
		}
		src[i], dst[i] = someSrc[id-first], someDst[id-first]
	}
	return format.Split{
		Name: split.Name, Count: int64(len(order)), Rows: b.file(path, rawslice.Bytes(split.IDs)),
		Src: b.file(path+".src", rawslice.Bytes(src)), Dst: b.file(path+".dst", rawslice.Bytes(dst)),
	}
}
