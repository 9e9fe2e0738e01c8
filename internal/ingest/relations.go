package ingest

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/build"
)

const (
	maxRelations = 4096
	// entityType names the nodes of a graph without types whose edges get types.
	entityType = "entity"
)

// byRelation divides a list's edges among the values of a column.
type byRelation struct {
	*importer
	names  []string
	of     []uint16 // the relation of each edge
	starts []int64  // of each relation, among the edges in their new order; then their number
}

// divide returns an edge type for each value of the column that the schema names. Within each, the
// edges keep their order and are numbered anew.
func (im *importer) divide(r *relation, all build.Edges) ([]build.Edges, error) {
	at := slices.IndexFunc(all.Columns, func(c build.Column) bool { return c.Name == r.Relations || c.Name == "column"+r.Relations })
	if at < 0 {
		return nil, fmt.Errorf("%s has no column %q for --relations, beside its ends; it has %.40q", r.list.Name, r.Relations, r.list.Names())
	}
	b := &byRelation{importer: im}
	if err := b.read(all.Columns[at]); err != nil {
		return nil, fmt.Errorf("%s, column %q: %w", r.list.Name, all.Columns[at].Name, err)
	}
	src, dst := make([]uint32, blockRows), make([]uint32, blockRows)
	ends, err := b.regroup(8, func(first int64, rows []byte) error {
		n := len(rows) / 8
		err := all.Ends(first, src[:n], dst[:n])
		for i, out := 0, rawslice.Cast[uint32](rows); i < n; i++ {
			out[2*i], out[2*i+1] = src[i], dst[i]
		}
		return err
	})
	columns := slices.Delete(slices.Clone(all.Columns), at, at+1)
	for i := 0; i < len(columns) && err == nil; i++ {
		data, size := columns[i].Data, columns[i].RowBytes()
		columns[i].Data, err = b.regroup(size, func(first int64, rows []byte) error { return build.ReadAt(data, rows, first*int64(size)) })
	}
	divided := make([]build.Edges, len(b.names))
	for i, name := range b.names {
		start, count := b.starts[i], b.starts[i+1]-b.starts[i]
		edges := &divided[i]
		*edges = all
		edges.Relation, edges.Count, edges.Ends, edges.Columns, edges.Splits = name, count, pairsAt(ends, start), slices.Clone(columns), nil
		for c, column := range columns {
			size := int64(column.RowBytes())
			edges.Columns[c].Rows, edges.Columns[c].Data = count, io.NewSectionReader(column.Data, start*size, count*size)
		}
	}
	b.divideSplits(all.Splits, divided)
	return divided, err
}

func pairsAt(pairs io.ReaderAt, start int64) endsReader {
	return func(first int64, src, dst []uint32) error {
		both := make([]uint32, 2*len(src))
		err := build.ReadAt(pairs, rawslice.Bytes(both), 8*(start+first))
		for i := range src {
			src[i], dst[i] = both[2*i], both[2*i+1]
		}
		return err
	}
}

// read finds the relations: classes in their order, or else whole numbers.
func (b *byRelation) read(column build.Column) error {
	if column.RowBytes() != column.DType.Size() || column.DType.IsFloat() || column.Texts != nil {
		return errors.New("a relation is a class or a whole number")
	}
	b.of = make([]uint16, 0, column.Rows)
	var counts [maxRelations]int64
	block := blocks.Tensor{DType: column.DType}
	if err := b.eachBlock(column.Rows, blockRows, func(first int64, n int) error {
		block.Reset(column.DType, n)
		err := build.ReadAt(column.Data, block.Data, first*int64(column.RowBytes()))
		for i := 0; i < n && err == nil; i++ {
			value := block.Int(i)
			if value < 0 || value >= maxRelations {
				return fmt.Errorf("edge %d has no relation, or one beyond the first %d; without --relations, they stay a column", first+int64(i), maxRelations)
			}
			b.of = append(b.of, uint16(value))
			counts[value]++
		}
		return err
	}); err != nil {
		return err
	}
	var index [maxRelations]uint16
	b.starts = []int64{0}
	for value, count := range counts {
		if name := strconv.Itoa(value); count > 0 {
			if column.Classes != nil {
				name = strings.ReplaceAll(column.Classes[value], ":", "_") // a colon parts the names in an edge type
			}
			index[value], b.names, b.starts = uint16(len(b.names)), append(b.names, name), append(b.starts, b.starts[len(b.names)]+count)
		}
	}
	for i, value := range b.of {
		b.of[i] = index[value]
	}
	return nil
}

// regroup returns the rows that read gives, relation after relation.
func (b *byRelation) regroup(size int, read func(first int64, rows []byte) error) (io.ReaderAt, error) {
	out, next, grouped := b.folder.Scratch.New(), slices.Clone(b.starts), make([][]byte, len(b.names))
	var rows []byte
	return out, b.eachBlock(int64(len(b.of)), int64(min(blockRows, max(1, 4*blockBytes/size))), func(first int64, n int) error {
		rows = rawslice.Resize(rows, n*size)
		err := read(first, rows)
		for i, relation := range b.of[first:][:n] {
			grouped[relation] = append(grouped[relation], rows[i*size:][:size]...)
		}
		for relation, group := range grouped {
			if len(group) > 0 && err == nil {
				_, err = out.WriteAt(group, next[relation]*int64(size))
				next[relation], grouped[relation] = next[relation]+int64(len(group)/size), nil
			}
		}
		return err
	})
}

func (b *byRelation) divideSplits(splits []build.EdgeSplit, divided []build.Edges) {
	for _, split := range splits {
		// Counting the edges before each needs their ids in order. The split keeps its own.
		sorted, counts := slices.Compact(slices.Sorted(slices.Values(split.IDs))), make([]int64, len(divided))
		renumbered, counted := make([]int64, len(sorted)), int64(0)
		for i, id := range sorted {
			for ; counted < id; counted++ {
				counts[b.of[counted]]++
			}
			renumbered[i] = counts[b.of[id]]
		}
		members := make([][]int64, len(divided))
		for _, id := range split.IDs {
			at, _ := slices.BinarySearch(sorted, id)
			members[b.of[id]] = append(members[b.of[id]], renumbered[at])
		}
		for relation, ids := range members {
			if len(ids) > 0 {
				divided[relation].Splits = append(divided[relation].Splits, build.EdgeSplit{Name: split.Name, IDs: ids})
			}
		}
	}
}
