package ingest

import (
	"errors"
	"fmt"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/dataset/build"
)

var errNoMask = errors.New("not a mask")

// mask returns the rows that a split selects, if it is a mask over count rows: booleans, or
// zeros and ones that as ids would only repeat each other.
func (im *importer) mask(in *input, count int64) (rows []int64, isMask bool, err error) {
	key := in.Keys[0]
	if key.DType == blocks.Bool && key.Rows != count {
		return nil, true, fmt.Errorf("%s is a mask of %d rows, but there are %d to choose from", in.Name, key.Rows, count)
	}
	if key.DType != blocks.Bool && (key.Rows != count || count <= 2 || key.Text != nil || in.subset.Listed) {
		return nil, false, nil
	}
	err = im.eachInt(key, func(first int64, values []int64) error {
		for i, v := range values {
			if v == 1 {
				rows = append(rows, first+int64(i))
			} else if v != 0 {
				return errNoMask
			}
		}
		return nil
	})
	if errors.Is(err, errNoMask) {
		return nil, false, nil
	}
	return rows, true, err
}

func (im *importer) nodeSplit(n *nodeSet, in *input) (split build.NodeSplit, err error) {
	split.Name = in.name()
	if split.Rows, err = im.members(n, in); err != nil {
		return split, err
	}
	for _, part := range in.columns {
		column, err := im.dataColumn(part)
		switch {
		case err != nil:
			return split, err
		case column.Rows != int64(len(split.Rows)) || column.Texts != nil:
			return split, fmt.Errorf("%s must have a number or class for each of the %d nodes in %s", part.Name, len(split.Rows), in.Name)
		case part.column == in.subset.Time:
			split.Times = &column
		default:
			split.Labels = append(split.Labels, column)
		}
	}
	return split, nil
}

func (im *importer) members(n *nodeSet, in *input) ([]uint32, error) {
	selected, isMask, err := im.mask(in, n.count)
	if !isMask {
		rows := make([]uint32, in.Rows)
		return rows, n.rowsOf(in, in.Keys[0])(0, rows)
	}
	rows := make([]uint32, len(selected))
	for i, row := range selected {
		rows[i] = n.table.place(uint32(row))
	}
	return rows, err
}

// edgeSplit reads edge ids, a mask, or pairs of nodes.
func (im *importer) edgeSplit(r *relation, in *input, edges *build.Edges) ([]int64, error) {
	if len(in.Keys) == 2 {
		return im.matchPairs(r, in, edges)
	}
	ids, isMask, err := im.mask(in, edges.Count)
	if isMask {
		return ids, err
	}
	key := in.Keys[0]
	err = im.eachInt(key, func(first int64, values []int64) error {
		for i, id := range values {
			if id < 0 || id >= edges.Count || key.Text != nil {
				return fmt.Errorf("%s: %s is not the id of one of the %d edges", in.Where(first+int64(i)), quoteID(key, id), edges.Count)
			}
		}
		ids = append(ids, values...)
		return nil
	})
	return ids, err
}

// matchPairs finds the first edge between each pair.
func (im *importer) matchPairs(r *relation, in *input, edges *build.Edges) ([]int64, error) {
	pack := func(src, dst uint32) int64 {
		if edges.Undirected && edges.Src == edges.Dst {
			src, dst = min(src, dst), max(src, dst)
		}
		return int64(src)<<32 | int64(dst)
	}
	pairs, ids := build.NewIDs(false), make([]int64, in.Rows)
	err := im.eachEdge(&build.Edges{Count: in.Rows, Ends: r.endsOf(in)}, func(i int64, src, dst uint32) {
		pair, _ := pairs.AddInt(pack(src, dst))
		ids[i] = int64(pair)
	})
	if err != nil {
		return nil, err
	}
	found := make([]int64, pairs.Len()) // an edge id plus one
	others := 0
	err = im.eachEdge(edges, func(id int64, src, dst uint32) {
		if pair, wanted := pairs.FindInt(pack(src, dst)); wanted && found[pair] == 0 {
			found[pair] = id + 1
		} else if wanted {
			others++
		}
	})
	if others > 0 && !im.schema.DropRepeats {
		im.warn("split %q takes the first edge of each pair, and leaves out %d more between the same pairs, which hiding the split does not hide; give --drop-repeats, or edge ids", in.name(), others)
	}
	for i := 0; i < len(ids) && err == nil; i++ {
		if ids[i] = found[ids[i]] - 1; ids[i] < 0 {
			return nil, fmt.Errorf("%s: the pair is no edge of the graph; --held-out adds pairs as edges", in.Where(int64(i)))
		}
	}
	return ids, err
}
