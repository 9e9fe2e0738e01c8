package live

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"math/bits"
	"os"
	"runtime"
	"slices"
	"strings"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/delta"
	"example.com/hopfeed/internal/dataset/format"
)

// writer writes a version as a data set, by changing the manifest of the one that it grew from. It
// remembers its first error.
type writer struct {
	ctx      context.Context
	folder   *build.Folder
	manifest *format.Manifest
	base     *graph.Graph
	at       *graph.Graph // the version
	erased   *graph.Graph // what is removed at this one is left out
	written  map[string]bool
	err      error
}

func (g *generation) write(ctx context.Context, folder *build.Folder, version, erased int64) *writer {
	w := &writer{ctx: ctx, folder: folder, base: g.base, at: g.snapshot(version), erased: g.snapshot(erased), written: map[string]bool{}}
	w.manifest, _ = format.Parse(g.base.Manifest()) // as when it was opened
	m := w.manifest
	m.Updates, m.Live = version, format.File{}
	changes, _ := w.erased.Changes()
	for i, t := range w.at.NodeTypes {
		w.nodeType(t, &m.NodeTypes[i], &changes.Nodes[i].Removed)
	}
	for i, t := range w.at.EdgeTypes {
		if stored := &m.EdgeTypes[i]; isReverse(t) {
			forward := &m.EdgeTypes[t.Reverse.Index]
			stored.Count, stored.PerPart, stored.Removed = forward.Count, forward.PerPart, forward.Removed
			stored.In, stored.Out, stored.Columns = forward.Out, forward.In, forward.Columns
		} else {
			w.edgeType(t, stored, &changes.Edges[i].Removed)
		}
	}
	return w
}

// commit adds the files that have not changed, as links where that is possible.
func (w *writer) commit() error {
	for _, file := range w.manifest.Files() {
		if w.written[file.Path] || w.err != nil {
			continue
		}
		data, err := w.base.File(file.Path)
		if err != nil && file.Part() >= 0 && !w.base.HoldsRows(file.Part()) {
			continue
		}
		from := w.base.MappedFile(data)
		now, _ := os.Stat(from.Path)
		if w.err = err; !os.SameFile(now, from.Info) || !w.folder.Link(strings.TrimSuffix(from.Path, file.Path), file.Path) {
			w.copy(file.Path, data)
		}
	}
	if w.err != nil {
		return w.err
	}
	return w.folder.Commit(w.manifest)
}

// output is a file that is being written.
type output struct {
	*bufio.Writer
	file *build.Writer
	w    *writer
}

// step is what is written between two chances for requests to have the core.
const step = 128 << 10

// create names a file after the version, since other types may still share the one that it replaces.
func (w *writer) create(path string) *output {
	return w.createAs(fmt.Sprintf("%s.v%d", path, w.at.Version()))
}

func (w *writer) createAs(path string) *output {
	o := &output{file: w.folder.NewFile(path), w: w}
	o.Writer, w.written[path] = bufio.NewWriterSize(paced{o}, step), true
	return o
}

type paced struct{ *output }

func (p paced) Write(data []byte) (int, error) {
	for piece := range slices.Chunk(data, step) {
		runtime.Gosched()
		if p.w.err = cmp.Or(p.w.err, context.Cause(p.w.ctx)); p.w.err == nil {
			_, p.w.err = p.file.Write(piece)
		}
	}
	return len(data), nil
}

func (o *output) add(data []byte) { _, _ = o.Write(data) }

func (o *output) finish() format.File {
	_ = o.Flush()
	file, err := o.file.Finish()
	o.w.err = cmp.Or(o.w.err, err)
	return file
}

func (w *writer) bytes(path string, data []byte) format.File {
	o := w.create(path)
	o.add(data)
	return o.finish()
}

func (w *writer) copy(path string, data []byte) {
	o := w.createAs(path)
	o.add(data)
	o.finish()
}

// rowsOut is what the writer needs to know of a type's rows.
type rowsOut struct {
	name    string
	count   int64
	erased  []int64 // ascending
	erasing bool    // some of them for the first time
	grown   bool    // or shrunk, for an older version
}

// startRows also updates a type's count and its removed rows.
func (w *writer) startRows(name string, count int64, removed *delta.Removed, storedCount *int64, stored *format.Removed) rowsOut {
	rows := rowsOut{name: name, count: count, erasing: removed.Count != stored.Count, grown: count != *storedCount}
	if *storedCount = count; removed.Count == 0 || !rows.erasing && !rows.grown {
		return rows
	}
	set := make([]uint64, (count+63)/64)
	for i := range set {
		for word := removed.Word(i); word != 0; word &= word - 1 {
			if row := uint64(64*i + bits.TrailingZeros64(word)); removed.Has(row) {
				set[i], rows.erased = set[i]|word&-word, append(rows.erased, int64(row))
			}
		}
	}
	*stored = format.Removed{Count: removed.Count, Bits: w.bytes("shared/"+name+"removed", rawslice.Bytes(set))}
	return rows
}

func (w *writer) nodeType(t *graph.NodeType, stored *format.NodeType, removed *delta.Removed) {
	rows := w.startRows(fmt.Sprintf("nodes-%d.", t.Index), int64(t.Count), removed, &stored.Count, &stored.Removed)
	if rows.grown {
		stored.Added = int64(t.Count - t.Imported)
		w.places(t, stored, rows.name)
	}
	if rows.grown || rows.erasing && t.HasTextIDs() {
		w.ids(t, stored, rows)
	}
	w.columns(t.Columns, stored.Columns, rows)
	w.splits(w.erased.NodeTypes[t.Index].Splits, stored.Splits, rows.name)
}

func (w *writer) places(t *graph.NodeType, stored *format.NodeType, name string) {
	starts := []uint32{0}
	for part := range stored.PartSizes {
		stored.PartSizes[part], starts = int64(t.PartSize(part)), append(starts, starts[part]+uint32(t.PartSize(part)))
	}
	if t.InRowOrder() {
		return
	}
	places := make([]uint32, t.Count)
	for row := range places {
		part, index := t.Locate(uint32(row))
		places[row] = starts[part] + index
	}
	stored.Places = w.bytes("shared/"+name+"places", rawslice.Bytes(places))
}

func (w *writer) ids(t *graph.NodeType, stored *format.NodeType, rows rowsOut) {
	table, areRows := format.IDTable{IsText: t.HasTextIDs()}, stored.IDKind == format.RowIDs
	if table.IsText {
		table.Values = []int64{0}
	}
	var id blocks.IDs
	for row := range uint32(t.Count) {
		if !table.IsText {
			table.Values, areRows = append(table.Values, t.ID(row)), areRows && t.ID(row) == int64(row)
			continue
		}
		id.Clear()
		if t.AppendIDs(&id, []uint32{row}); w.erased.NodeTypes[t.Index].Removed(row) && !w.base.NodeTypes[t.Index].Removed(row) {
			id.Text[0] = format.ErasedID(id.Text[0])
		}
		table.Text = append(table.Text, id.Text[0]...)
		table.Values = append(table.Values, int64(len(table.Text)))
	}
	if areRows {
		return
	}
	table.Index = make([]uint32, format.IndexSlots(rows.count))
	for row := range uint32(t.Count) {
		table.Insert(row)
	}
	prefix := "shared/" + rows.name
	stored.IDKind, stored.IDs, stored.IDIndex = format.IntegerIDs, w.bytes(prefix+"ids", rawslice.Bytes(table.Values)), w.bytes(prefix+"id-index", rawslice.Bytes(table.Index))
	if table.IsText {
		stored.IDKind, stored.IDText = format.TextIDs, w.bytes(prefix+"id-text", table.Text)
	}
}

func (w *writer) columns(columns []*graph.Column, stored []format.Column, rows rowsOut) {
	for i, c := range columns {
		s, name, size := &stored[i], fmt.Sprintf("%scolumn-%d", rows.name, i), int64(c.StoredRowBytes())
		if s.Classes = c.Classes; !rows.grown && !rows.erasing {
			continue
		}
		if s.Whole.Path != "" {
			whole, err := c.Whole()
			w.err = cmp.Or(w.err, err)
			s.Whole = w.withZeros("shared/"+name, whole.Data, size, rows.erased)
		}
		if c.Kind == graph.Text {
			w.text(c, s, name, rows)
		}
		if s.Whole.Path != "" && len(s.Parts) == 1 {
			s.Parts[0] = s.Whole
			continue
		}
		erased := make([][]int64, len(s.Parts))
		for _, row := range rows.erased {
			part, index := (&column{Column: c}).locate(row)
			erased[part] = append(erased[part], index)
		}
		for part, file := range s.Parts {
			switch path, bytes := fmt.Sprintf("part-%d/%s", part, name), w.rowsIn(c, part)*size; {
			case bytes == file.Size && (!rows.erasing || len(erased[part]) == 0):
			case w.base.HoldsRows(part):
				slices.Sort(erased[part])
				s.Parts[part] = w.withZeros(path, c.Part(part), size, erased[part])
			default:
				s.Parts[part] = format.File{Path: fmt.Sprintf("%s.v%d", path, w.at.Version()), Size: bytes}
			}
		}
	}
}

func (w *writer) rowsIn(c *graph.Column, part int) int64 {
	if c.Nodes != nil {
		return int64(c.Nodes.PartSize(part))
	}
	return format.EdgesInPart(c.Edges.Count, w.manifest.EdgeTypes[c.Edges.Index].IDsPerPart(w.at.Parts()), part, w.at.Parts())
}

func (w *writer) withZeros(path string, data []byte, size int64, erased []int64) format.File {
	o, zeros, done := w.create(path), make([]byte, size), int64(0)
	for _, index := range erased {
		o.add(data[done : index*size])
		o.add(zeros)
		done = (index + 1) * size
	}
	o.add(data[done:])
	return o.finish()
}

func (w *writer) text(c *graph.Column, stored *format.Column, name string, rows rowsOut) {
	texts, offsets, end := w.create("shared/"+name+".text"), w.create("shared/"+name+".text-offsets"), []int64{0}
	offsets.add(rawslice.Bytes(end))
	for row, erased := int64(0), rows.erased; row < rows.count && w.err == nil; row++ {
		if len(erased) > 0 && erased[0] == row {
			erased = erased[1:]
		} else {
			text, err := c.Text(row)
			w.err, end[0] = err, end[0]+int64(len(text))
			_, _ = texts.WriteString(text)
		}
		offsets.add(rawslice.Bytes(end))
	}
	stored.Text, stored.TextOffsets = texts.finish(), offsets.finish()
}

func (w *writer) splits(splits []*graph.Split, stored []format.Split, name string) {
	for i, split := range splits {
		s, path, count := &stored[i], fmt.Sprintf("shared/%ssplit-%d", name, i), int64(len(split.Rows)+len(split.EdgeIDs))
		if count == s.Count {
			continue
		}
		if s.Count = count; split.Edges != nil {
			s.Rows, s.Src, s.Dst = w.bytes(path, rawslice.Bytes(split.EdgeIDs)), w.bytes(path+".src", rawslice.Bytes(split.Src)), w.bytes(path+".dst", rawslice.Bytes(split.Dst))
			continue
		}
		if s.Rows = w.bytes(path, rawslice.Bytes(split.Rows)); s.Times != nil {
			s.Times.Whole = w.bytes(path+".times", split.Times.Data)
		}
		for j, label := range split.Labels {
			s.Labels[j].Whole = w.bytes(fmt.Sprintf("%s.label-%d", path, j), label.Data)
		}
	}
}
