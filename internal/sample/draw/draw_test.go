package draw

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/edsrzf/mmap-go"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/rawslice"
)

func TestVectorDrawsEqualThePlainOnes(t *testing.T) {
	r, d := rand.New(rand.NewPCG(3, 4)), &Drawer{lists: &graph.Adjacency{}}
	for k := 1; k <= vectorFanout; k++ {
		for slot := range chunkNodes {
			d.starts[slot], d.degrees[slot], d.streams[slot] = r.Uint64N(1<<47), r.Uint32N(2<<r.IntN(29)), keyed.Stream(r.Uint64())
		}
		plain, size := *d, 0
		for _, degree := range d.degrees[1:] {
			size += min(k, int(degree))
		}
		got, want := make([]uint64, size+vectorFanout), make([]uint64, size)
		if !d.drawVectors(got, k, slices.Max(d.degrees[:]), 1, chunkNodes) {
			t.Skip("this build or CPU has no vector draws")
		}
		if plain.drawEach(want, k, 1, chunkNodes); !slices.Equal(got[:size], want) || d.streams != plain.streams {
			t.Fatalf("k = %d: got %v, want %v", k, got[:size], want)
		}
	}
}

// sparse returns zeros that take no memory until they are written.
func sparse[T rawslice.Number](t *testing.T, bytes int) []T {
	region, err := mmap.MapRegion(nil, bytes, mmap.COPY, mmap.ANON, 0)
	if err != nil {
		t.Skipf("no room to map %d bytes: %v", bytes, err)
	}
	t.Cleanup(func() { _ = region.Unmap() })
	return rawslice.Cast[T](region)
}

func TestAListMayStartPastOffsetTwoToThe31(t *testing.T) {
	g, err := graph.Build(graph.Data{Edges: []graph.EdgeData{{Src: blocks.IDs{Ints: []int64{1, 2}}, Dst: blocks.IDs{Ints: []int64{0, 0}}}}})
	if err != nil {
		t.Fatal(err)
	}
	const start = 1<<31 + 5
	neighbors, ids := sparse[uint32](t, 4*(start+2)), sparse[uint32](t, 4*(start+2))
	copy(neighbors[start:], []uint32{2, 1})
	copy(ids[start:], []uint32{start, 1<<32 - 1})
	*g.EdgeTypes[0].Lists(graph.In, 0) = graph.Adjacency{Offsets: []uint64{0, start, start + 2, start + 2}, Neighbors: neighbors, EdgeIDs: blocks.TensorOf(ids)}
	var answer Answer
	err = NewKernel(g, Limits{Edges: 9}, nil).Draw(context.Background(), 0, &Ask{Rule: Rule{Fanout: Fanout{K: 5}}, Rows: []uint32{1}, EdgeIDs: true, MaxEdges: 9}, &answer)
	if err != nil || !slices.Equal(answer.Rows, []uint32{2, 1}) || !slices.Equal(answer.EdgeIDs, []int64{start, 1<<32 - 1}) {
		t.Errorf("got %+v, %v", answer, err)
	}
}
