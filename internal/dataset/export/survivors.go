package export

import (
	"slices"

	"example.com/hopfeed/internal/dataset/delta"
)

// survivors are the rows that no update has removed. An export has only those, so in a snapshot
// with removals, later edges get lower ids.
type survivors struct {
	count int64
	rows  []int64 // nil if none is removed
}

func leftOf(all delta.Rows) survivors {
	left := survivors{count: all.Count - all.Removed.Count}
	for row := int64(0); all.Removed.Count > 0 && row < all.Count; row++ {
		if !all.Removed.Has(uint64(row)) {
			left.rows = append(left.rows, row)
		}
	}
	return left
}

func (s survivors) row(place int64) int64 {
	if s.rows == nil {
		return place
	}
	return s.rows[place]
}

// places undoes row.
func (s survivors) places(rows []int64) []int64 {
	rows = slices.Clone(rows)
	for i := 0; s.rows != nil && i < len(rows); i++ {
		place, _ := slices.BinarySearch(s.rows, rows[i])
		rows[i] = int64(place)
	}
	return rows
}
