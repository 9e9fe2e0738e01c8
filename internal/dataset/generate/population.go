package generate

import (
	"math"
	"math/big"
	"math/bits"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/dataset/build"
)

const (
	// timeSpan bounds all times. Nodes are created in its first half, and edges after their ends.
	timeSpan = 1_000_000
	// strayShare of the edges, in percent, pay no heed to communities.
	strayShare = 10
	// separation is the length of a class's mean, against noise of deviation 1 in each feature.
	separation = 1.7
)

// population is the nodes of one type. A node's rank decides its popularity and its community,
// and its row is its rank scrambled, so that nothing is gained from the order of the ids.
type population struct {
	*Options
	index              int
	count, communities uint64
	stride, inverse    uint64 // row = rank × stride and rank = row × inverse, modulo count
}

func (o *Options) newPopulation(index int, count, communities int64) *population {
	p := &population{Options: o, index: index, count: uint64(count), communities: uint64(communities)}
	for stride := count*618/1000 + 1; ; stride++ {
		if inverse := new(big.Int).ModInverse(big.NewInt(stride), big.NewInt(count)); inverse != nil {
			p.stride, p.inverse = uint64(stride), inverse.Uint64()
			return p
		}
	}
}

func (p *population) row(rank uint64) uint32 { return uint32(rank * p.stride % p.count) }

func (p *population) label(row int64) int64 {
	return int64(uint64(row) * p.inverse % p.count % p.communities % uint64(p.Classes))
}

func (p *population) created(row uint32) int64 {
	return int64(keyed.Key(p.Seed, forCreation, uint64(p.index), uint64(row)) % (timeSpan / 2))
}

// drawRank squares a uniform number, which gives degrees a power law of exponent 3.
func (p *population) drawRank(random *keyed.Stream) uint64 {
	uniform := random.Uint64()
	squared, _ := bits.Mul64(uniform, uniform)
	rank, _ := bits.Mul64(squared, p.count)
	return rank
}

// link draws an edge that is no self-loop.
func (p *population) link(to *population, random keyed.Stream) (src, dst uint32) {
	from := p.drawRank(&random)
	for {
		rank := to.drawRank(&random)
		if random.Below(100) >= strayShare {
			rank += from%p.communities - rank%p.communities
		}
		if rank < to.count && (to != p || rank != from) {
			return p.row(from), to.row(rank)
		}
	}
}

func (p *population) nodes(name string) build.Nodes {
	count := int64(p.count)
	nodes := build.Nodes{Name: name, Count: count, Columns: []build.Column{
		column("feat", blocks.Float32, []int{p.Features}, count, p.features),
		column("label", blocks.Int64, nil, count, func(row int64, out []int64) { out[0] = p.label(row) }),
	}}
	if p.Times {
		nodes.Columns = append(nodes.Columns,
			column("created", blocks.Int64, nil, count, func(row int64, out []int64) { out[0] = p.created(uint32(row)) }))
	}
	return nodes
}

func (p *population) features(row int64, out []float32) {
	center := keyed.Stream(keyed.Key(p.Seed, forCenters, uint64(p.label(row))))
	noise := keyed.Stream(keyed.Key(p.Seed, forFeatures, uint64(p.index), uint64(row)))
	signal := int64(separation * bellDeviation / math.Sqrt(float64(len(out))))
	for i := range out {
		sign := int64(center.Uint64()&2) - 1
		out[i] = float32(bell(noise.Uint64())+sign*signal) / bellDeviation
	}
}

const bellDeviation = 37837 // 2¹⁶ over the root of 3

// bell adds four uniform numbers, which is nearly normal and, in integers, the same on every CPU.
func bell(random uint64) int64 {
	return int64(random&0xffff+random>>16&0xffff+random>>32&0xffff+random>>48) - 2*0xffff
}
