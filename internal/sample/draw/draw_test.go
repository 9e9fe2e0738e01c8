package draw

import (
	"cmp"
	"context"
	"errors"
	"math"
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
	for round := range 100 * vectorFanout {
		k, low := 1+round/2%vectorFanout, round%2 // a whole chunk has a kernel of its own
		for slot := range chunkNodes {
			d.starts[slot], d.degrees[slot], d.streams[slot] = r.Uint64N(1<<47), r.Uint32N(2<<r.IntN(29)), keyed.Stream(r.Uint64())
		}
		plain, size := *d, 0
		for _, degree := range d.degrees[low:] {
			size += min(k, int(degree))
		}
		got, want := make([]uint64, size+vectorFanout), make([]uint64, size)
		if !d.drawVectors(got, k, slices.Max(d.degrees[:]), low, chunkNodes) {
			t.Skip("this build or CPU has no vector draws")
		}
		if plain.drawEach(want, k, low, chunkNodes); !slices.Equal(got[:size], want) || d.streams != plain.streams {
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

// Only float32 weights are drawn in vectors, so the same weights as float64 are their plain twin.
func TestVectorWeightsEqualThePlainOnes(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	kinds := []func() float32{
		r.Float32,
		func() float32 { return float32(r.IntN(3)) },
		func() float32 { return float32(math.Exp2(120*r.Float64() - 60)) },
		func() float32 { return float32(r.IntN(2)) * math.SmallestNonzeroFloat32 },
		func() float32 { return float32(r.IntN(40) / 39) },
	}
	var edges graph.EdgeData
	var narrow []float32
	var wide []float64
	rows := make([]uint32, 400)
	for node := range rows {
		rows[node] = uint32(node)
		for range r.IntN(2 << r.IntN(11)) {
			weight := kinds[node%len(kinds)]()
			edges.Src.Ints, edges.Dst.Ints = append(edges.Src.Ints, r.Int64N(400)), append(edges.Dst.Ints, int64(node))
			narrow, wide = append(narrow, weight), append(wide, float64(weight))
		}
	}
	edges.Columns = blocks.Columns{{Name: "narrow", Tensor: blocks.TensorOf(narrow)}, {Name: "wide", Tensor: blocks.TensorOf(wide)}}
	g, err := graph.Build(graph.Data{Nodes: []graph.NodeData{{Count: len(rows)}}, Edges: []graph.EdgeData{edges}})
	if err != nil {
		t.Fatal(err)
	}
	kernel := NewKernel(g, Limits{Edges: 1 << 20}, nil)
	for k := 1; k <= smallFanout+1; k++ {
		var answers [2]Answer
		for i, weight := range []string{"narrow", "wide"} {
			ask := Ask{Rule: Rule{Fanout: Fanout{K: k, Weight: weight}}, RNGSeed: uint64(k), Rows: rows, EdgeIDs: true, MaxEdges: 1 << 20}
			if err := errors.Join(kernel.Compile(&ask.Rule), kernel.Draw(t.Context(), 0, &ask, &answers[i])); err != nil {
				t.Fatal(err)
			}
		}
		if len(answers[0].EdgeIDs) == 0 || !slices.Equal(answers[0].EdgeIDs, answers[1].EdgeIDs) {
			t.Fatalf("k = %d: the edges differ", k)
		}
	}
}

func TestSortByKeyEqualsAStableSort(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for range 300 {
		edges, widest := make([]ranked, r.IntN(2<<r.IntN(13))), r.IntN(64)
		for i := range edges {
			edges[i] = ranked{int64(r.Uint64()) >> (widest + r.IntN(64-widest)), uint32(i)}
		}
		want := slices.SortedStableFunc(slices.Values(edges), func(a, b ranked) int { return cmp.Compare(a.key, b.key) })
		if got, _ := sortByKey(edges, nil); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}
