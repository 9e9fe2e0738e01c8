package draw

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSiftKeepsTheRowsThatHaveTheirBit(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for length := range 300 {
		rows, window := make([]uint32, length+r.IntN(10)), make([]uint32, 1<<r.IntN(6))
		for i := range window {
			window[i] = r.Uint32() & r.Uint32()
		}
		mask := uint32(32*len(window) - 1)
		var want []uint64
		for i := range rows {
			if rows[i] = r.Uint32(); i < length && window[rows[i]&mask/32]&(1<<(rows[i]%32)) != 0 {
				want = append(want, 7<<slotShift+uint64(i))
			}
		}
		got := make([]uint64, length)
		if got = got[:sift(got, rows[:length], window, mask, 7<<slotShift)]; !slices.Equal(got, want) {
			t.Fatalf("%d rows: got %v, want %v", length, got, want)
		}
	}
}
