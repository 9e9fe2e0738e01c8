package ingest

import (
	"io"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/inorder"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/ingest/schema"
)

// reference leads from each row of a table to at most one row of the target.
type reference struct {
	*schema.Ref
	target *table
	to     []string // the target's columns that it matches

	rows  io.ReaderAt // a uint32 per node: the target's node, noValue or blocks.NoRow
	edges build.Edges
}

func (r *reference) read(first int64, rows []uint32) error {
	return build.ReadAt(r.rows, rawslice.Bytes(rows), 4*first)
}

func (im *importer) followReferences(t *table) error {
	for _, r := range t.refs {
		counts, err := im.follow(t, r)
		if err != nil {
			return err
		}
		t.counts.References = append(t.counts.References, counts)
		if err := im.makeReferenceEdges(t, r, t.Rows-counts.Empty-counts.Dangling); err != nil {
			return err
		}
		if t.time == nil && r.target.time != nil {
			im.warn("%s has no time, but refers to %s, which has one, so sampling by time lets its rows in from the future; give it the time %q",
				t.title(), r.target.title(), r.Name+"."+timeName)
		}
	}
	return nil
}

// follow looks up where the reference leads from each row.
func (im *importer) follow(t *table, r *reference) (ReferenceCounts, error) {
	type block struct {
		first int64
		rows  []uint32
	}
	counts, from := ReferenceCounts{Name: r.Name, Table: r.Table}, t.keyColumns(r.From())
	match, err := im.matcher(r.target, r.to, from)
	if err != nil {
		return counts, err
	}
	task := im.Progress.Start("following "+r.Name, t.Rows)
	defer task.End()
	found, example := im.folder.Scratch.New(), int64(0)
	err = inorder.Run(im.ctx, im.folder.Workers, inorder.Stages[block]{
		Take: func(b *block, i int64) (bool, error) {
			b.first = i * blockRows
			b.rows = rawslice.Resize(b.rows, int(max(0, min(blockRows, t.Rows-b.first))))
			return len(b.rows) > 0, nil
		},
		Work: func(b *block) error { return match(b.first, b.rows) },
		Emit: func(b *block) error {
			for i, row := range b.rows {
				switch row {
				case noValue:
					counts.Empty++
				case blocks.NoRow:
					if counts.Dangling++; counts.Dangling == 1 {
						example = b.first + int64(i)
					}
				}
			}
			task.Add(int64(len(b.rows)))
			_, err := found.Write(rawslice.Bytes(b.rows))
			return err
		},
	})
	if err != nil {
		return counts, err
	}
	if counts.Dangling > 0 && !im.report.Partial {
		im.warn("%s: %s to no row of %s, and no edge for them; the first is %s (%s)",
			t.title(), counted(counts.Dangling, "dangling reference"), r.target.title(), describeKey(from, example), t.Where(example))
	}
	if r.rows, err = im.inKeyOrder(t, found, 4); t.places != nil {
		found.Close()
	}
	return counts, err
}

// makeReferenceEdges makes an edge of each of the count rows whose reference leads somewhere.
func (im *importer) makeReferenceEdges(t *table, r *reference, count int64) error {
	r.edges = build.Edges{
		Src: t.nodes.index, Dst: r.target.nodes.index, Relation: r.Name, Count: t.Rows, Reversed: true, ByRow: count == t.Rows,
		Ends: func(first int64, src, dst []uint32) error {
			for i := range src {
				src[i] = uint32(first) + uint32(i)
			}
			return r.read(first, dst)
		},
	}
	if r.edges.ByRow {
		return nil
	}
	lacking := build.NewBits(t.Rows)
	err := im.eachEdge(&r.edges, func(id int64, _, dst uint32) {
		if dst >= noValue {
			lacking.Set(id)
		}
	})
	if err == nil {
		err = im.storeEnds(&r.edges, lacking)
	}
	r.edges.Count = count
	return err
}
