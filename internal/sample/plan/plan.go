// Package plan divides an epoch's seeds among ranks and batches. The loader and the server share
// it, so every language gets the same batches. Any batch is computed without those before it.
package plan

import (
	"cmp"
	"context"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/sampler"
)

// Settings are the choices that all epochs of a run share.
type Settings struct {
	BatchSize int // seeds or pairs; with BatchEdges, 0 leaves their number open
	// BatchEdges, if set, ends a batch before its seeds and their edges together pass this number.
	// A seed with more edges than that has a batch to itself.
	BatchEdges int64
	Shuffle    bool
	DropLast   bool
	Seed       uint64
	Rank       int
	WorldSize  int // 0 means 1
	// OwnPart gives consecutive ranks the seeds of consecutive parts. A pair goes with its source.
	OwnPart bool
}

// Plan is one rank's share of every epoch. It is safe for concurrent use.
type Plan struct {
	settings Settings
	seeds    sampler.Seeds
	share    share
	steps    int
	cuts     []int // with BatchEdges: where in the share each batch starts, then its length
}

// New resolves seeds and checks that every rank can take the same number of steps. Its time
// grows with the seeds, and it keeps their slices. Only BatchEdges needs the layers.
func New(ctx context.Context, g *graph.Graph, seeds sampler.Seeds, layers []sampler.Layer, s Settings) (*Plan, error) {
	s.WorldSize = cmp.Or(s.WorldSize, 1)
	if err := s.check(); err != nil {
		return nil, err
	}
	seeds, err := seeds.Resolve(g)
	if err != nil {
		return nil, err
	}
	return divide(ctx, g, seeds, seeds.Len(), layers, s)
}

// OfCount is New for a list of seeds that is kept elsewhere, so its steps have no Seeds.
func OfCount(count int, s Settings) (*Plan, error) {
	const most = 1 << 40
	s.WorldSize = cmp.Or(s.WorldSize, 1)
	switch err := s.check(); {
	case err != nil:
		return nil, err
	case count < 0 || count > most:
		return nil, fault.Invalidf("the count is %d; it must be from 0 to %d", count, int64(most))
	case s.OwnPart || s.BatchEdges > 0:
		return nil, fault.Invalidf("own_part and batch_edges need the seeds themselves, not their count")
	}
	return divide(context.Background(), nil, sampler.Seeds{}, count, nil, s)
}

func divide(ctx context.Context, g *graph.Graph, seeds sampler.Seeds, count int, layers []sampler.Layer, s Settings) (_ *Plan, err error) {
	p := &Plan{settings: s, seeds: seeds}
	if count == 0 {
		return p, nil
	}
	if s.WorldSize > count {
		return nil, fault.Invalidf("%d seeds cannot give each of %d ranks a batch; lower the world size", count, s.WorldSize)
	}
	teams := teams{{ranks: s.WorldSize, size: count}}
	if s.OwnPart && min(s.WorldSize, g.Parts()) > 1 {
		if teams, err = formTeams(g, seeds, s); err != nil {
			return nil, err
		}
	}
	p.share = teams.shareOf(s.Rank)
	if s.BatchEdges > 0 {
		return p, p.cutByEdges(ctx, g, layers, teams)
	}
	fewest, most := teams.extremes()
	if !s.DropLast {
		p.steps = (most.len()-1)/s.BatchSize + 1
		return p, checkSteps(fewest, p.steps)
	}
	if p.steps = fewest.len() / s.BatchSize; p.steps == 0 {
		return nil, fault.Invalidf("drop-last leaves no batch: rank %d has %d seeds and the batch size is %d", fewest.rank, fewest.len(), s.BatchSize)
	}
	return p, nil
}

func (s Settings) check() error {
	switch {
	case s.BatchEdges < 0:
		return fault.Invalidf("the edges per batch are %d; they must be at least 1", s.BatchEdges)
	case s.BatchSize < 0 || s.BatchSize == 0 && s.BatchEdges == 0:
		return fault.Invalidf("the batch size is %d; it must be at least 1", s.BatchSize)
	case s.WorldSize < 0:
		return fault.Invalidf("the world size is %d; it must be at least 1", s.WorldSize)
	case s.Rank < 0 || s.Rank >= s.WorldSize:
		return fault.Invalidf("rank %d is outside a world of size %d, whose ranks count from 0", s.Rank, s.WorldSize)
	case s.BatchEdges > 0 && (s.Shuffle || s.DropLast):
		return fault.Invalidf("batches bounded by edges take the seeds in order; turn off shuffle and drop-last")
	}
	return nil
}

func checkSteps(fewest share, steps int) error {
	if fewest.len() >= steps {
		return nil
	}
	return fault.Invalidf("every rank must take %d steps, but rank %d has only %d seeds, so a batch would be empty; use larger batches, fewer ranks or drop-last",
		steps, fewest.rank, fewest.len())
}

// Len returns the number of batches in an epoch, which is the same for every rank.
func (p *Plan) Len() int { return p.steps }

// Seeds returns the seeds of all ranks, resolved. They are read-only.
func (p *Plan) Seeds() sampler.Seeds { return p.seeds }

// Step is what one batch is sampled from.
type Step struct {
	Seeds      sampler.Seeds
	InputIndex []int64 // each seed's row in the input
	RNGSeed    uint64  // below 2⁵³, so that JSON carries it exactly
	Next       blocks.Position
}

// Keys of the two streams that one seed feeds.
const (
	orderStream = iota
	drawStream
)

// Size returns the number of seeds in a batch, or an error if there is no such batch.
func (p *Plan) Size(epoch, batch int) (int, error) {
	if epoch < 0 {
		return 0, fault.Invalidf("the epoch is %d; epochs count from 0", epoch)
	}
	if batch < 0 || batch >= p.steps {
		return 0, fault.Invalidf("there is no batch %d: the epoch has %d, counted from 0", batch, p.steps)
	}
	return p.start(batch+1) - p.start(batch), nil
}

// Step sets into to a batch of an epoch, reusing its memory.
func (p *Plan) Step(epoch, batch int, into *Step) error {
	size, err := p.Size(epoch, batch)
	if err != nil {
		return err
	}
	s := p.settings
	order := newPermutation(p.share.team.size, keyed.Key(orderStream, s.Seed, uint64(epoch), uint64(p.share.team.number)))
	low := p.start(batch)
	into.InputIndex = rawslice.Resize(into.InputIndex, size)
	for i := range into.InputIndex {
		place := p.share.place(low + i)
		if s.Shuffle {
			place = order.at(place)
		}
		into.InputIndex[i] = p.share.team.input(place)
	}
	if p.seeds.Len() > 0 {
		p.seeds.Take(into.InputIndex, &into.Seeds)
	}
	into.RNGSeed = keyed.Key(drawStream, s.Seed, uint64(epoch), uint64(batch*s.WorldSize+s.Rank)) >> 11
	into.Next = p.Position(epoch, batch+1)
	return nil
}

// Position returns the position before a batch. The end of an epoch is the start of the next.
func (p *Plan) Position(epoch, batch int) blocks.Position {
	if batch == p.steps {
		return blocks.Position{Epoch: epoch + 1}
	}
	return blocks.Position{Epoch: epoch, Batch: batch}
}

// start returns where in the rank's share a batch starts. Batches are full up to the last, unless
// that would leave none for the last steps; the share is then spread evenly.
func (p *Plan) start(batch int) int {
	size, count := p.settings.BatchSize, p.share.len()
	switch {
	case p.cuts != nil:
		return p.cuts[batch]
	case count > (p.steps-1)*size:
		return min(batch*size, count)
	default:
		return batch*(count/p.steps) + min(batch, count%p.steps)
	}
}
