package server

import (
	"context"
	"sync"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/replay"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/internal/sample/plan"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

func init() {
	routes = append(routes, route{method: "POST", path: "/cache", needs: mayWrite, handle: (*call).warmCache})
}

// maxPlannedBytes bounds the plans that are remembered.
const maxPlannedBytes = 256 << 20

// plans spares the requests of an epoch from going through a whole split each. Forgetting one
// changes no reply.
type plans struct {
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

// choice is the seeds of the batch that is asked for. Those of an epoch are shuffled out only on a
// worker, so that a request which is turned away costs little.
type choice struct {
	count int
	plan  *plan.Plan // nil if the request has its seeds
	step  plan.Step
}

func (c *call) chooseSeeds(request *wire.Sample) (seeds *choice, err error) {
	seeds = new(choice)
	if request.Epoch == nil {
		if !request.HasRNGSeed {
			request.RNGSeed = wire.NewRNGSeed()
		}
		err = c.resolve(request)
		seeds.count = request.Seeds.Len()
	} else if seeds.plan, err = c.plan(request); err == nil {
		seeds.count, err = seeds.plan.Size(request.Epoch.Number, *request.Epoch.Batch)
	}
	return seeds, err
}

// take puts the seeds and their rng_seed into the request.
func (c *choice) take(request *wire.Sample) error {
	if c.plan == nil {
		return nil
	}
	err := c.plan.Step(request.Epoch.Number, *request.Epoch.Batch, &c.step)
	request.Seeds, request.RNGSeed = c.step.Seeds, c.step.RNGSeed
	return err
}

func namesItsSeeds(request *wire.Sample) bool {
	return request.Seeds.Split != "" || request.Epoch != nil && request.Epoch.AllNodes
}

// resolve replaces the name of a split by its seeds, which are shared and read-only.
func (c *call) resolve(request *wire.Sample) (err error) {
	if !namesItsSeeds(request) {
		return nil
	}
	p, name := &c.plans, request.Seeds.Split
	p.mu.Lock()
	defer p.mu.Unlock()
	seeds, known := p.splits[name]
	if !known {
		if name == "" {
			seeds = sampler.EveryNode(c.graph)
		} else if seeds, err = sampler.Split(name).Resolve(c.graph); err != nil {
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

func settingsOf(e *wire.Epoch) plan.Settings {
	return plan.Settings{
		BatchSize: e.BatchSize, BatchEdges: e.BatchEdges, Shuffle: e.Shuffle, DropLast: e.DropLast,
		Seed: e.Seed, Rank: e.Rank, WorldSize: e.WorldSize, OwnPart: e.OwnPart,
	}
}

func (c *call) plan(request *wire.Sample) (*plan.Plan, error) {
	e := request.Epoch
	key := planKey{split: request.Seeds.Split, settings: settingsOf(e)}
	if e.BatchEdges > 0 {
		key.layers = string(wire.Marshal(wire.MessagePack, &wire.Sample{Request: source.Request{Layers: request.Layers}}))
	}
	// Other plans take no time to make, or hold lists that the request brought.
	worthKeeping := (e.OwnPart || e.BatchEdges > 0) && namesItsSeeds(request) && request.Seeds.Times.Absent()
	if err := c.resolve(request); err != nil {
		return nil, err
	}
	if limit := c.server.config.MaxSeeds; min(e.BatchSize, request.Seeds.Len()) > limit {
		return nil, fault.Exceeded("seeds", int64(limit))
	}
	if !worthKeeping {
		return plan.New(c.graph, request.Seeds, request.Layers, key.settings)
	}
	p := &c.plans
	p.mu.Lock()
	known := p.known[key]
	if known == nil {
		g, seeds, layers := c.graph, request.Seeds, request.Layers
		known = sync.OnceValues(func() (*plan.Plan, error) { return plan.New(g, seeds, layers, key.settings) })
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

// checkedPlan is plan for a request whose own batch is not sampled.
func (c *call) checkedPlan(request *wire.Sample) (*plan.Plan, error) {
	p, err := c.plan(request)
	if err != nil {
		return nil, err
	}
	var first plan.Step
	if p.Len() > 0 {
		if err := p.Step(request.Epoch.Number, 0, &first); err != nil {
			return nil, err
		}
		request.Seeds = first.Seeds
	}
	request.Layers = replay.StandIns(request.Layers)
	return p, c.src.Check(&request.Request)
}

func (c *call) epochSize(request *wire.Sample) error {
	p, err := c.checkedPlan(request)
	if err != nil {
		return err
	}
	return c.reply(&wire.EpochSize{NumBatches: p.Len(), NumSeeds: p.Seeds().Len()})
}

func (c *call) warmCache() error {
	const epochs = 2
	request := &wire.Sample{Graph: c.graph}
	if err := c.decode(request); err != nil {
		return err
	}
	if request.Epoch == nil {
		return fault.Invalidf(`the field "epoch" is missing`)
	}
	p, err := c.checkedPlan(request)
	if err != nil {
		return err
	}
	err = c.work(max(estimate(c.graph, &request.Request, request.Seeds.Len()), 2*smallBytes), func(ctx context.Context) error {
		return c.src.WarmCache(ctx, func(yield func(*source.Request) bool) {
			var step plan.Step
			for i := 0; i < epochs*p.Len() && p.Step(request.Epoch.Number+i/p.Len(), i%p.Len(), &step) == nil; i++ {
				if request.Seeds, request.RNGSeed = step.Seeds, step.RNGSeed; !yield(&request.Request) {
					return
				}
			}
		})
	})
	if err != nil {
		return err
	}
	return c.reply(struct{}{})
}
