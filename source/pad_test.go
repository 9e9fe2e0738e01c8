package source_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/sampler"
)

// tightest returns the least sizes that a batch fits, with a node spare wherever edges may be padded.
func tightest(b *blocks.Batch) sampler.Padding {
	p := sampler.Padding{Seeds: sampler.Sizes{}, Nodes: sampler.Sizes{}, Edges: sampler.Sizes{}}
	for i, set := range b.NodeSets {
		p.Seeds[set.Type], p.Nodes[set.Type] = []int{set.NumSeeds + 1}, []int{}
		if b.Layout == blocks.LayoutSubgraph {
			p.Nodes[set.Type] = []int{set.IDs.Len() + 1}
		}
		count := set.NumSeeds
		for _, block := range slices.Backward(b.Blocks) {
			for _, edges := range block {
				if edges.Src == i {
					count = edges.NumSrc
				}
			}
			p.Nodes[set.Type] = append(p.Nodes[set.Type], count+1)
		}
	}
	for _, list := range b.Subgraph {
		p.Edges[list.Type] = []int{len(list.Sources) + 2}
	}
	for _, block := range slices.Backward(b.Blocks) {
		for _, edges := range block {
			p.Edges[edges.Type] = append(p.Edges[edges.Type], len(edges.Indices)+2)
		}
	}
	return p
}

// unpadder takes the padding off a batch by its masks, and checks it.
type unpadder struct{ *testing.T }

func strip[T comparable](t unpadder, list []T, mask []bool, padding func(T) bool) (own []T) {
	t.Helper()
	if len(list)%max(len(mask), 1) != 0 {
		t.Fatalf("%d elements do not fit a mask of %d", len(list), len(mask))
	}
	for i, value := range list {
		if mask[i/(len(list)/len(mask))] {
			own = append(own, value)
		} else if !padding(value) {
			t.Fatalf("the padding is %v", value)
		}
	}
	return own
}

func is[T comparable](want T) func(T) bool { return func(value T) bool { return value == want } }

func (t unpadder) tensor(x *blocks.Tensor, mask []bool) {
	if x.Absent() {
		return
	}
	if x.Rows() != len(mask) || x.Check() != nil {
		t.Fatalf("shape %v does not fit a mask of %d", x.Shape, len(mask))
	}
	x.Data, x.Shape[0] = strip(t, x.Data, mask, is[byte](0)), len(strip(t, mask, mask, is(false)))
}

func (t unpadder) columns(columns blocks.Columns, mask []bool) {
	for i := range columns {
		t.tensor(&columns[i].Tensor, mask)
	}
}

func (t unpadder) edges(data *blocks.EdgeData) {
	t.columns(data.Features, data.Mask)
	data.EdgeIDs, data.Weights, data.Mask = strip(t, data.EdgeIDs, data.Mask, is[int64](-1)), strip(t, data.Weights, data.Mask, is[float32](0)), nil
}

// batch needs the plain batch for the numbers of sources and destinations alone.
func (t unpadder) batch(b, plain *blocks.Batch, dense bool) {
	for i := range b.Subgraph {
		list := &b.Subgraph[i]
		spare := func(position int32) bool { return !b.NodeSets[list.Dst].Mask[position] }
		list.Sources, list.Targets = strip(t, list.Sources, list.Mask, is(int32(len(b.NodeSets[list.Src].Mask)-1))), strip(t, list.Targets, list.Mask, spare)
		t.edges(&list.EdgeData)
	}
	for hop, block := range b.Blocks {
		for i := range block {
			e, own := &block[i], plain.Blocks[hop][i]
			indptr := []int32{0}
			for d := range e.NumDst {
				mask := e.Mask[e.Indptr[d]:e.Indptr[d+1]]
				kept := len(strip(t, mask, mask, is(false)))
				if dense && len(mask)*e.NumDst != len(e.Indices) || !dense && d < own.NumDst && kept < len(mask) || d >= own.NumDst && kept > 0 {
					t.Fatalf("destination %d of %d has the mask %v", d, own.NumDst, mask)
				}
				indptr = append(indptr, indptr[d]+int32(kept))
			}
			e.Indices = strip(t, e.Indices, e.Mask, is(int32(e.NumSrc-1)))
			e.Indptr, e.NumSrc, e.NumDst = indptr[:own.NumDst+1], own.NumSrc, own.NumDst
			t.edges(&e.EdgeData)
		}
	}
	for i := range b.NodeSets {
		s := &b.NodeSets[i]
		s.IDs.Ints, s.IDs.Text = strip(t, s.IDs.Ints, s.Mask, is[int64](-1)), strip(t, s.IDs.Text, s.Mask, is(""))
		s.Rows, s.Weights = strip(t, s.Rows, s.Mask, is[uint32](blocks.NoRow)), strip(t, s.Weights, s.Mask, is[float32](0))
		s.Trees = strip(t, s.Trees, s.Mask, func(tree int32) bool { return !slices.Contains(plain.NodeSets[i].Trees, tree) })
		t.tensor(&s.Times, s.Mask)
		t.columns(s.Features, s.Mask)
		t.columns(s.Labels, s.SeedMask)
		s.Mask, s.SeedMask = nil, nil
	}
}

func TestAPaddedBatchIsThePlainOneAndPadding(t *testing.T) {
	dense, refused := 0, 0
	for seed := range uint64(16) {
		r := rand.New(rand.NewPCG(seed, 8))
		world := randomWorld(r)
		src := world.open(t)
		for i := range 30 {
			request := world.anyRequest(r, src.Graph())
			if i%3 == 0 {
				request = world.chooserRequest(r, src.Graph())
			}
			plain := sampleOrSkip(t, src, request)
			if plain == nil {
				continue
			}
			pad := tightest(plain)
			isDense := i%2 == 0 && len(plain.Blocks) > 0 && len(plain.Blocks) < 3 && !slices.ContainsFunc(request.Layers, func(l sampler.Layer) bool {
				f, ok := l.(sampler.Fanout)
				return !ok || f.K == sampler.All || f.K > 20
			})
			if isDense {
				pad.Nodes, pad.Edges = nil, nil
				dense++
			}
			request.Sampling.Pad = pad
			padded := sampleOrSkip(t, src, request)
			if want := tightest(plain); !isDense {
				for _, set := range padded.NodeSets {
					if sizes := slices.Concat(want.Seeds[set.Type], want.Nodes[set.Type]); set.IDs.Len() != sizes[len(sizes)-1] || len(set.SeedMask) != sizes[0] {
						t.Fatalf("%d nodes and %d seeds are not %v", set.IDs.Len(), len(set.SeedMask), sizes)
					}
				}
			}
			unpadder{t}.batch(padded, plain, isDense)
			text := func(b *blocks.Batch) string { return fmt.Sprint(b.NodeSets, b.Blocks, b.Subgraph, b.Pairs) }
			if text(padded) != text(plain) {
				t.Fatalf("seed %d, %+v:\n got %s\nwant %s", seed, request, text(padded), text(plain))
			}
			if sizes := pad.Edges[src.Graph().EdgeTypes[0].Name]; len(sizes) > 0 && sizes[0] > 2 {
				sizes[0] -= 3
				if _, err := src.Sample(t.Context(), request); fault.BoundOf(err).Name != "pad" {
					t.Fatalf("one edge too many gives %v", err)
				}
				refused++
			}
		}
	}
	if dense < 20 || refused < 50 {
		t.Fatalf("only %d dense batches and %d refusals were checked", dense, refused)
	}
}
