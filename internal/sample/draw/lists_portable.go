//go:build !amd64 || purego

package draw

import (
	"slices"

	"example.com/hopfeed/internal/base/keyed"
)

type weightLanes struct{}

func (*weightLanes) draw(*weighing, *listCache[float64], Fanout, int, int) {}

func (*weightLanes) pick(*Drawer, int, int) (picked bool) { return false }

func listVectors([]uint32, int, int64, keyed.Family, []uint32, []uint8) (count int, listed bool) {
	return 0, false
}

func indexOf(list []uint32, row uint32) int { return slices.Index(list, row) }

func (*weightLanes) has(int) bool { return false }
