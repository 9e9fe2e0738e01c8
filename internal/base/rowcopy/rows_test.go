package rowcopy

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestCopyRowsEqualsAPlainLoop(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, rowBytes := range []int{1, 4, 8, 36, 128, 144, 240, 400, 496, 512, 528, 1040, 5732, 16400} {
		const stored = 500
		from, rows := make([]byte, stored*rowBytes), 9<<20/max(rowBytes, 128) // enough to be streamed
		_, _ = rand.NewChaCha8([32]byte{}).Read(from)
		got, want := make([]byte, rows*rowBytes), make([]byte, rows*rowBytes)
		var positions []uint32
		var indexes []uint64
		for position := rows - 1; position >= 0; position -= 1 + r.IntN(8) {
			index := r.IntN(stored)
			positions, indexes = append(positions, uint32(position)), append(indexes, uint64(index))
			copy(want[position*rowBytes:][:rowBytes], from[index*rowBytes:])
		}
		if Copy(got, positions, from, indexes, rowBytes); !bytes.Equal(got, want) {
			t.Errorf("rows of %d bytes differ", rowBytes)
		}
	}
}

func TestCopyRowsPanicsBeforeLeavingItsSlices(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("no panic")
		}
	}()
	Copy(make([]byte, 9<<20), []uint32{0}, make([]byte, 256), []uint64{2}, 128)
}
