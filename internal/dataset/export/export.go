// Package export writes a data set back out as plain files, which import reads to the same
// fingerprint. An encoded column is written as the float32 that it decodes to.
package export

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/codec"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/npy"
)

const blockRows = 1 << 16

// exporter remembers its first error, and skips the work after it.
type exporter struct {
	ctx    context.Context
	graph  *graph.Graph
	folder *build.Folder
	taken  map[string]bool
	err    error
}

// Write exports a graph, all of whose parts are at hand, to a new folder.
func Write(ctx context.Context, g *graph.Graph, dir string, options build.Options) error {
	folder, err := build.Create(ctx, dir, options)
	if err != nil {
		return err
	}
	defer folder.Close()
	e := &exporter{ctx: ctx, graph: g, folder: folder, taken: map[string]bool{}}
	var spec Spec
	for _, t := range g.NodeTypes {
		spec.Nodes = append(spec.Nodes, e.nodes(t))
	}
	for _, t := range g.EdgeTypes {
		if t.Reverse == nil || t.Reverse.Index >= t.Index {
			spec.Edges = append(spec.Edges, e.edges(t))
		}
	}
	text, err := json.MarshalIndent(spec, "", "  ")
	if err := cmp.Or(e.err, err); err != nil {
		return err
	}
	return folder.Publish(SpecName, append(text, '\n'))
}

// file writes a file whose name is made of the given words, which may be any text.
func (e *exporter) file(words []string, extension string, write func(*build.Writer) error) []string {
	if e.err != nil {
		return nil
	}
	stem := strings.Join(strings.FieldsFunc(strings.Join(words, " "), func(r rune) bool {
		return r > unicode.MaxASCII || r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}), "-")
	name := fmt.Sprintf("%.100s%s", stem, extension)
	for n := 2; e.taken[strings.ToLower(name)]; n++ {
		name = fmt.Sprintf("%.100s-%d%s", stem, n, extension)
	}
	e.taken[strings.ToLower(name)] = true
	w := e.folder.NewFile(name)
	if e.err = write(w); e.err == nil {
		_, e.err = w.Finish()
	}
	return []string{name}
}

func (e *exporter) nodes(t *graph.NodeType) NodeSpec {
	spec := NodeSpec{Type: t.Name, TextIDs: t.HasTextIDs()}
	left := leftOf(e.graph.CopyOfChanges().Nodes[t.Index].Rows)
	inOrder := func(first int64, rows [][]uint32) {
		for i := range rows[0] {
			rows[0][i] = uint32(left.row(first + int64(i)))
		}
	}
	spec.List.Files = e.list([]string{"nodes", t.Name}, []listColumn{idsOf("id", t)}, left.count, inOrder)
	for _, c := range t.Columns {
		if c.Kind == graph.Text {
			files := e.list([]string{"nodes", t.Name, c.Name}, []listColumn{textOf(c)}, left.count, inOrder)
			spec.Columns = append(spec.Columns, Source{Name: c.Name, Files: files, Kind: string(c.Kind)})
			continue
		}
		spec.Columns = append(spec.Columns, e.column([]string{"nodes", t.Name, c.Name}, c, left, func(row int64) (int, int64) {
			part, index := t.Locate(uint32(row))
			return part, int64(index)
		}))
	}
	for _, s := range t.Splits {
		words := []string{"nodes", t.Name, "split", s.Name}
		split := Source{Name: s.Name}
		split.Files = e.list(words, []listColumn{idsOf("id", t)}, int64(len(s.Rows)), func(first int64, rows [][]uint32) {
			copy(rows[0], s.Rows[first:])
		})
		column := func(c *graph.SplitColumn) Source {
			return Source{Name: c.Name, Files: e.array(append(words, c.Name), c.Tensor), Classes: c.Classes, Kind: string(c.Kind)}
		}
		if s.Times != nil {
			split.Time = new(column(s.Times))
		}
		for _, label := range s.Labels {
			split.Labels = append(split.Labels, column(label))
		}
		spec.Splits = append(spec.Splits, split)
	}
	return spec
}

func (e *exporter) array(words []string, t blocks.Tensor) []string {
	return e.file(words, ".npy", func(w *build.Writer) error {
		_, _ = w.Write(npy.Header(t.DType, int64(t.Rows()), t.Shape[1:]))
		_, err := w.Write(t.Data)
		return err
	})
}

func (e *exporter) edges(t *graph.EdgeType) EdgeSpec {
	spec := EdgeSpec{Type: t.Name, Reversed: t.Reverse != nil && t.Reverse != t && t.Src == t.Dst}
	spec.Undirected = t.Reverse != nil && !spec.Reversed
	// The lists are by node, so each run of edge ids that fits in memory takes a pass over them.
	size := min(t.Count, max(1, e.folder.Memory/16/blockRows)*blockRows)
	src, dst := make([]uint32, size), make([]uint32, size)
	left, collected := leftOf(e.graph.CopyOfChanges().Edges[t.Index].Rows), -size
	spec.List.Files = e.list([]string{"edges", t.Name}, []listColumn{idsOf("src", t.Src), idsOf("dst", t.Dst)}, left.count, func(first int64, rows [][]uint32) {
		for i := range rows[0] {
			id := left.row(first + int64(i))
			if id >= collected+size {
				collected = id
				collectEnds(t, id, src, dst)
			}
			rows[0][i], rows[1][i] = src[id-collected], dst[id-collected]
		}
	})
	for _, c := range t.Columns {
		spec.Columns = append(spec.Columns, e.column([]string{"edges", t.Name, c.Name}, c, left, c.LocateEdge))
	}
	for _, s := range t.Splits {
		files := e.array([]string{"edges", t.Name, "split", s.Name}, blocks.TensorOf(left.places(s.EdgeIDs)))
		spec.Splits = append(spec.Splits, Source{Name: s.Name, Files: files})
	}
	return spec
}

// collectEnds finds the ends of the edges from first on. An undirected edge starts at its lower
// row, unless a split remembers which way it was given.
func collectEnds(t *graph.EdgeType, first int64, src, dst []uint32) {
	set := func(id int64, from, to uint32) {
		if i := uint64(id - first); i < uint64(len(src)) {
			src[i], dst[i] = from, to
		}
	}
	for row := range uint32(t.Dst.Count) {
		part, index := t.Dst.Locate(row)
		lists := t.Lists(graph.In, part)
		for i := lists.Offsets[index]; i < lists.Offsets[index+1]; i++ {
			set(lists.EdgeIDs.Int(int(i)), lists.Neighbors[i], row)
		}
	}
	for _, s := range t.Splits {
		for i, id := range s.EdgeIDs {
			set(id, s.Src[i], s.Dst[i])
		}
	}
}

func (e *exporter) column(words []string, c *graph.Column, left survivors, locate func(row int64) (part int, index int64)) Source {
	rows := left.count
	files := e.file(words, ".npy", func(w *build.Writer) error {
		task := e.folder.Progress.Start("writing "+c.Name, rows)
		defer task.End()
		_, err := w.Write(npy.Header(c.DType, rows, c.Shape))
		size, decoded := int64(c.StoredRowBytes()), make([]byte, c.RowBytes())
		for row := int64(0); row < rows && err == nil; row++ {
			part, index := locate(left.row(row))
			values := c.Part(part)[index*size:][:size]
			if c.Encoding != nil {
				codec.Form{Encoding: codec.Encoding(c.Encoding.Name), Width: len(decoded) / 4, Scales: c.Encoding.Scales}.Decode(decoded, []uint32{0}, values, []uint64{0})
				values = decoded
			}
			if _, err = w.Write(values); row%1024 == 0 {
				task.Add(1024)
				err = cmp.Or(err, context.Cause(e.ctx))
			}
		}
		return err
	})
	return Source{Name: c.Name, Files: files, Classes: c.Classes, Kind: string(c.Kind), Stats: c.Stats != nil}
}
