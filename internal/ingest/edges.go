package ingest

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"

	"example.com/hopfeed/internal/base/inorder"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/base/spool"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/ingest/schema"
	"example.com/hopfeed/internal/ingest/tabular"
)

// relation is an edge type under construction.
type relation struct {
	*schema.Edges
	name                     string
	ends                     []*nodeSet // the source's type and the destination's
	list                     *input
	heldOut, columns, splits []*input
	counts                   EdgeCounts
}

type endsReader = func(first int64, src, dst []uint32) error

func (r *relation) endsOf(in *input) endsReader {
	sources, targets := r.ends[0].rowsOf(in, in.Keys[0]), r.ends[1].rowsOf(in, in.Keys[1])
	return func(first int64, src, dst []uint32) error {
		return cmp.Or(sources(first, src), targets(first, dst))
	}
}

func (im *importer) makeEdges(r *relation, out *build.Edges) (err error) {
	name := r.list.Name
	switch {
	case r.Count != nil && *r.Count != r.list.Rows:
		return fmt.Errorf("%s has %d edges, but the data set states %d", name, r.list.Rows, *r.Count)
	case r.list.Bipartite && r.ends[0] == r.ends[1]:
		return fmt.Errorf("%s says that it is bipartite, so its two columns count different nodes; name their types, as in --edges user:buys:item=FILE", name)
	case r.list.SaysUndirected && !r.Undirected && !r.Directed:
		im.warn("%s says that the graph is undirected; if it lists each pair once, give --undirected", name)
	}
	*out = build.Edges{Src: r.ends[0].index, Dst: r.ends[1].index, Relation: r.name, Undirected: r.Undirected && !r.Reversed, Reversed: r.Reversed, Count: r.list.Rows, Ends: r.endsOf(r.list)}
	if out.Columns, err = im.ownColumns(r.list); err != nil {
		return err
	}
	for _, in := range r.columns {
		column, err := im.dataColumn(in)
		if err != nil {
			return err
		}
		if column.Rows != out.Count {
			return fmt.Errorf("%s has %d rows, but %s has %d edges", in.Name, column.Rows, name, out.Count)
		}
		out.Columns = append(out.Columns, column)
	}
	// Building reads the ends three times, and looking ids up is worth doing only once.
	if r.ends[0].ids != nil || r.ends[1].ids != nil {
		if err := im.storeEnds(out, nil); err != nil {
			return err
		}
		if len(r.list.Columns) == 0 {
			r.list.Release()
		}
	}
	for _, in := range r.splits {
		ids, err := im.edgeSplit(r, in, out)
		if err != nil && in.subset.Optional {
			im.warn("split %q is left out: %v", in.name(), err)
			continue
		} else if err != nil {
			return err
		}
		out.Splits = append(out.Splits, build.EdgeSplit{Name: in.name(), IDs: ids})
	}
	for _, in := range r.heldOut {
		if err := im.holdOut(r, in, out); err != nil {
			return err
		}
	}
	return nil
}

// storeEnds replaces the reader of the ends by a stored copy, less the dropped edges if any.
func (im *importer) storeEnds(edges *build.Edges, dropped build.Bits) error {
	type block struct {
		first    int64
		src, dst []uint32
	}
	task := im.Progress.Start("looking up ids", edges.Count)
	defer task.End()
	sources, targets := im.folder.Scratch.New(), im.folder.Scratch.New()
	err := inorder.Run(im.ctx, im.folder.Workers, inorder.Stages[block]{
		Take: func(b *block, i int64) (bool, error) {
			b.first = i * blockRows
			n := int(max(0, min(blockRows, edges.Count-b.first)))
			b.src, b.dst = rawslice.Resize(b.src, n), rawslice.Resize(b.dst, n)
			return n > 0, nil
		},
		Work: func(b *block) error { return edges.Ends(b.first, b.src, b.dst) },
		Emit: func(b *block) error {
			task.Add(int64(len(b.src)))
			return cmp.Or(writeKept(sources, rawslice.Bytes(b.src), 4, b.first, dropped), writeKept(targets, rawslice.Bytes(b.dst), 4, b.first, dropped))
		},
	})
	edges.Ends = func(first int64, src, dst []uint32) error {
		return cmp.Or(build.ReadAt(sources, rawslice.Bytes(src), 4*first), build.ReadAt(targets, rawslice.Bytes(dst), 4*first))
	}
	return err
}

// writeKept appends the rows that are not dropped. It overwrites rows.
func writeKept(to *spool.Spool, rows []byte, size int, first int64, dropped build.Bits) error {
	kept := len(rows)
	if dropped != nil {
		kept = 0
		for i := range len(rows) / size {
			if !dropped.Has(first + int64(i)) {
				kept += copy(rows[kept:], rows[i*size:(i+1)*size])
			}
		}
	}
	_, err := to.Write(rows[:kept])
	return err
}

// holdOut appends pairs as new edges, and makes a split of them.
func (im *importer) holdOut(r *relation, in *input, edges *build.Edges) error {
	before, earlier, added := edges.Count, edges.Ends, r.endsOf(in)
	edges.Count += in.Rows
	edges.Ends = func(first int64, src, dst []uint32) error {
		n := int(max(0, min(int64(len(src)), before-first)))
		return cmp.Or(earlier(min(first, before), src[:n], dst[:n]), added(first+int64(n)-before, src[n:], dst[n:]))
	}
	for i := range edges.Columns {
		if err := im.extend(&edges.Columns[i], in); err != nil {
			return err
		}
	}
	for _, c := range in.Columns {
		if !slices.ContainsFunc(edges.Columns, func(column build.Column) bool { return column.Name == c.Name }) {
			im.warn("%s: column %q is left out, as %s has none of that name", in.Name, c.Name, r.list.Name)
		}
	}
	ids := make([]int64, in.Rows)
	for i := range ids {
		ids[i] = before + int64(i)
	}
	edges.Splits = append(edges.Splits, build.EdgeSplit{Name: in.name(), IDs: ids})
	im.warn("the pairs of split %q are now edges of the graph; hide that split when you train", in.name())
	return nil
}

// extend appends the values that some held-out pairs have to a column of the edges.
func (im *importer) extend(column *build.Column, in *input) error {
	joined := new(concatenation)
	switch at := slices.IndexFunc(in.Columns, func(c *tabular.Column) bool { return c.Name == column.Name }); {
	case at < 0 || in.Columns[at].Missing == in.Rows && column.Classes != nil:
		if column.Classes != nil {
			joined.filler = 0xff
		}
		im.warn("%s has no values for column %q, so its edges get 0, or class -1", in.Name, column.Name)
	case in.Columns[at].IsText() != (column.Classes != nil) || in.Columns[at].Width()*column.DType.Size() != column.RowBytes():
		return fmt.Errorf("%s: column %q does not hold what that of the edges does; if both hold names, give --column-type %q", in.Name, column.Name, column.Name+"=text")
	default:
		added, err := im.convert(in, in.Columns[at], column.Name)
		if err != nil {
			return err
		}
		if column.Classes != nil {
			classes := slices.Compact(slices.Sorted(slices.Values(slices.Concat(column.Classes, added.Classes))))
			renumberClasses(column, classes)
			renumberClasses(&added, classes)
		}
		in.Columns[at].Cast(column.DType)
		joined.tail = added.Data
	}
	joined.head, joined.headSize = column.Data, column.Rows*int64(column.RowBytes())
	column.Rows, column.Data = column.Rows+in.Rows, joined
	return nil
}

// concatenation reads head, then tail, or else filler bytes.
type concatenation struct {
	head, tail io.ReaderAt
	headSize   int64
	filler     byte
}

func (c *concatenation) ReadAt(p []byte, offset int64) (int, error) {
	n := max(0, min(int64(len(p)), c.headSize-offset))
	err := build.ReadAt(c.head, p[:n], offset)
	if c.tail == nil {
		copy(p[n:], bytes.Repeat([]byte{c.filler}, len(p[n:])))
	} else if err == nil {
		err = build.ReadAt(c.tail, p[n:], offset+n-c.headSize)
	}
	if err != nil {
		return 0, err
	}
	return len(p), nil
}
