package ingest

import (
	"math/bits"

	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/build"
)

// eachEdge calls visit with the ends of every edge, in order.
func (im *importer) eachEdge(edges *build.Edges, visit func(id int64, src, dst uint32)) error {
	src, dst := make([]uint32, min(blockRows, edges.Count)), make([]uint32, min(blockRows, edges.Count))
	return im.eachBlock(edges.Count, blockRows, func(first int64, n int) error {
		err := edges.Ends(first, src[:n], dst[:n])
		for i := 0; i < n && err == nil; i++ {
			visit(first+int64(i), src[i], dst[i])
		}
		return err
	})
}

// drop removes self-loops and repeated pairs, if asked to. The edges that stay are numbered anew.
func (im *importer) drop(r *relation, in *build.Input, edges *build.Edges) error {
	if !im.schema.DropSelfLoops && !im.schema.DropRepeats {
		return nil
	}
	dropped := build.NewBits(edges.Count)
	if im.schema.DropSelfLoops && edges.Src == edges.Dst {
		err := im.eachEdge(edges, func(id int64, src, dst uint32) {
			if src == dst {
				dropped.Set(id)
			}
		})
		if r.counts.DroppedSelfLoops = dropped.Count(); err != nil {
			return err
		}
	}
	if im.schema.DropRepeats {
		if err := build.MarkRepeats(im.ctx, im.folder, in, edges, dropped); err != nil {
			return err
		}
		r.counts.DroppedRepeats = dropped.Count() - r.counts.DroppedSelfLoops
	}
	if dropped.Count() == 0 {
		return nil
	}
	if err := im.storeEnds(edges, dropped); err != nil {
		return err
	}
	edges.Count -= dropped.Count()
	for i := range edges.Columns {
		if err := im.dropRows(&edges.Columns[i], dropped); err != nil {
			return err
		}
	}
	r.list.Release()
	im.renumber(edges.Splits, dropped)
	return nil
}

func (im *importer) dropRows(column *build.Column, dropped build.Bits) error {
	size, kept := column.RowBytes(), im.folder.Scratch.New()
	var rows []byte
	err := im.eachBlock(column.Rows, int64(max(1, blockBytes/size)), func(first int64, n int) error {
		rows = rawslice.Resize(rows, n*size)
		if err := build.ReadAt(column.Data, rows, first*int64(size)); err != nil {
			return err
		}
		return writeKept(kept, rows, size, first, dropped)
	})
	column.Rows, column.Data = kept.Size()/int64(size), kept
	return err
}

func (im *importer) renumber(splits []build.EdgeSplit, dropped build.Bits) {
	if len(splits) == 0 {
		return
	}
	before := make([]int64, len(dropped)+1) // by word
	for i, word := range dropped {
		before[i+1] = before[i] + int64(bits.OnesCount64(word))
	}
	for i, split := range splits {
		splits[i].IDs = split.IDs[:0]
		for _, id := range split.IDs {
			if !dropped.Has(id) {
				splits[i].IDs = append(splits[i].IDs, id-before[id/64]-int64(bits.OnesCount64(dropped[id/64]&(1<<(id%64)-1))))
			}
		}
		if lost := len(split.IDs) - len(splits[i].IDs); lost > 0 {
			im.warn("split %q loses %d of its %d edges, which are dropped as repeats or self-loops", split.Name, lost, len(split.IDs))
		}
	}
}
