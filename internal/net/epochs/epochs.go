// Package epochs finds the seeds of the batch that a request names by its epoch and number, and
// samples ahead of it where rows come from a disk.
package epochs

import (
	"context"
	"sync"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/internal/sample/plan"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

// maxPlannedBytes bounds the plans that are remembered.
const maxPlannedBytes = 256 << 20

// Plans spares the requests of an epoch from going through a whole split each. Forgetting one
// changes no reply.
type Plans struct {
	Graph    *graph.Graph
	MaxSeeds int

	mu     sync.Mutex
	splits map[string]sampler.Seeds // resolved; "" is every node
	known  map[planKey]func() (*plan.Plan, error)
	bytes  int
}

type planKey struct {
	split    string
	settings plan.Settings
	layers   string // if they decide where batches end
}

// Choice is the seeds of the batch that is asked for. Those of an epoch are shuffled out only on a
// worker, so that a request which is turned away costs little.
type Choice struct {
	Count int
	Plan  *plan.Plan // nil if the request has its seeds
	Step  plan.Step  // set by Take

	asked sampler.Seeds // as the request had them, with a split by its name
}

// Choose counts the seeds of a request, and picks an rng_seed if nothing else does.
func (p *Plans) Choose(ctx context.Context, request *wire.Sample) (seeds *Choice, err error) {
	seeds = &Choice{asked: request.Seeds}
	if request.Epoch == nil {
		if !request.HasRNGSeed {
			request.RNGSeed = wire.NewRNGSeed()
		}
		err = p.resolve(request)
		seeds.Count = request.Seeds.Len()
	} else if seeds.Plan, err = p.Plan(ctx, request); err == nil {
		seeds.Count, err = seeds.Plan.Size(request.Epoch.Number, *request.Epoch.Batch)
	}
	return seeds, err
}

// Take puts the seeds and their rng_seed into the request.
func (c *Choice) Take(request *wire.Sample) error {
	if c.Plan == nil {
		return nil
	}
	err := c.Plan.Step(request.Epoch.Number, *request.Epoch.Batch, &c.Step)
	request.Seeds, request.RNGSeed = c.Step.Seeds, c.Step.RNGSeed
	return err
}

func namesItsSeeds(request *wire.Sample) bool {
	return request.Seeds.Split != "" || request.Epoch != nil && request.Epoch.AllNodes
}

// resolve replaces the name of a split by its seeds, which are shared and read-only.
func (p *Plans) resolve(request *wire.Sample) (err error) {
	if !namesItsSeeds(request) {
		return nil
	}
	name := request.Seeds.Split
	p.mu.Lock()
	defer p.mu.Unlock()
	seeds, known := p.splits[name]
	if !known {
		if name == "" {
			seeds = sampler.EveryNode(p.Graph)
		} else if seeds, err = sampler.Split(name).Resolve(p.Graph); err != nil {
			return err
		}
		if p.splits == nil {
			p.splits = map[string]sampler.Seeds{}
		}
		p.splits[name] = seeds
	}
	seeds.Times = request.Seeds.Times
	request.Seeds = seeds
	return nil
}

// Settings returns what of an epoch decides its plan.
func Settings(e *wire.Epoch) plan.Settings {
	return plan.Settings{
		BatchSize: e.BatchSize, BatchEdges: e.BatchEdges, Shuffle: e.Shuffle, DropLast: e.DropLast,
		Seed: e.Seed, Rank: e.Rank, WorldSize: e.WorldSize, OwnPart: e.OwnPart,
	}
}

// Plan returns the plan of a request's epoch, and resolves its seeds.
func (p *Plans) Plan(ctx context.Context, request *wire.Sample) (*plan.Plan, error) {
	e := request.Epoch
	key := planKey{split: request.Seeds.Split, settings: Settings(e)}
	if e.BatchEdges > 0 {
		key.layers = string(wire.Marshal(wire.MessagePack, &wire.Sample{Request: source.Request{Layers: request.Layers}}))
	}
	// Other plans take no time to make, or hold lists that the request brought.
	worthKeeping := (e.OwnPart || e.BatchEdges > 0) && namesItsSeeds(request) && request.Seeds.Times.Absent()
	if err := p.resolve(request); err != nil {
		return nil, err
	}
	if limit := p.MaxSeeds; min(e.BatchSize, request.Seeds.Len()) > limit {
		return nil, fault.Exceeded("seeds", int64(limit))
	}
	if !worthKeeping {
		return plan.New(ctx, p.Graph, request.Seeds, request.Layers, key.settings)
	}
	p.mu.Lock()
	known := p.known[key]
	if known == nil {
		g, seeds, layers := p.Graph, request.Seeds, request.Layers
		known = sync.OnceValues(func() (*plan.Plan, error) { return plan.New(ctx, g, seeds, layers, key.settings) })
		size := 1<<10 + len(key.layers) + 8*seeds.Len()
		if p.bytes += size; p.known == nil || p.bytes > maxPlannedBytes {
			p.known, p.bytes = map[planKey]func() (*plan.Plan, error){}, size
		}
		p.known[key] = known
	}
	p.mu.Unlock()
	made, err := known() // only the requests for this plan wait for it
	if err != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.known, key) // a peer may have been missing
	}
	return made, err
}
