package loader

import (
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/sample/plan"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

// Options describes a run. Seeds and BatchSize are required. The loader reads the slices until
// it is closed, so do not change them before.
type Options struct {
	Seeds    sampler.Seeds
	Layers   []sampler.Layer // Layers[0] applies to the seeds, as in PyG and unlike DGL
	Sampling sampler.Options

	// Each of these names columns, as "name" for every type that has it or as "type:name".
	Features     []string // a row for each node of a batch
	Labels       []string // a row for each distinct seed
	EdgeFeatures []string // a row for each edge
	Half         bool     // deliver float32 features as float16
	Raw          bool     // deliver encoded features as they are stored; see source.Request
	Overlay      []string // host tables to lay over features and labels; see [source.Request]

	BatchSize int // seeds or pairs
	// BatchEdges bounds batches by their edges, for one layer without Shuffle. Each seed counts as
	// one edge more than it has, and a seed above the bound comes alone. BatchSize may then be 0.
	BatchEdges int64
	Shuffle    bool
	DropLast   bool   // deliver only full batches
	Seed       uint64 // decides the order and every draw; give all ranks the same

	// Version pins every epoch to that version of a live graph. With nil, each reads the one that is
	// the latest when it begins. Ranks that share a split must be given the same.
	Version *int64

	// Rank and WorldSize pick one trainer's share of each epoch. All ranks take the same number of
	// steps. A WorldSize of 0 means 1.
	Rank, WorldSize int
	// OwnPart gives consecutive ranks the seeds of consecutive parts, so that a trainer beside a
	// part finds most rows there. The batches then depend on how the graph was cut.
	OwnPart bool

	// The remaining options change speed and memory, and never a batch's contents.

	// Workers is the number of batches that use the CPU at once; 0 means one for each core that
	// the process, or its container, may use. A batch that waits on the network needs no worker.
	Workers int
	// Prefetch bounds the batches that are begun and not yet delivered. 0 means one more than the
	// workers, or than twice the workers once a batch has waited on the network or a disk; and up to
	// eight per worker while they fit in 256 MiB.
	Prefetch int
	// PrefetchBytes bounds their size too, except that the oldest is always admitted. 0 means a
	// quarter of the memory that the process, or its container, may use.
	PrefetchBytes int64
	// Unordered delivers each batch once it is ready, so that a slow one holds up no other.
	Unordered bool
	// Trace, if set, is called for each batch just after its delivery, one call at a time.
	Trace func(Timeline)
	// Warn is told once of each setting that probably leaks the answer into the batches or leaves
	// them empty; see [source.Source.Warnings]. If it is nil, the standard logger is.
	Warn func(warning string)
}

func (o *Options) check() error {
	switch {
	case o.Seeds.Split == "" && o.Seeds.Nodes == nil && o.Seeds.Pairs == nil && o.Seeds.Subgraphs == nil:
		return fault.Invalidf("Seeds is not set; use sampler.Split, sampler.Nodes or sampler.EveryNode")
	case o.Prefetch < 0:
		return fault.Invalidf("Prefetch is %d; use 0 to have it chosen", o.Prefetch)
	case o.PrefetchBytes < 0:
		return fault.Invalidf("PrefetchBytes is %d; use 0 to have it chosen", o.PrefetchBytes)
	}
	return nil
}

func (o *Options) settings() plan.Settings {
	return plan.Settings{
		BatchSize: o.BatchSize, BatchEdges: o.BatchEdges, Shuffle: o.Shuffle, DropLast: o.DropLast,
		Seed: o.Seed, Rank: o.Rank, WorldSize: o.WorldSize, OwnPart: o.OwnPart,
	}
}

func (o *Options) request(step *plan.Step) source.Request {
	return source.Request{
		Seeds: step.Seeds, RNGSeed: step.RNGSeed, Layers: o.Layers, Sampling: o.Sampling,
		Features: o.Features, Labels: o.Labels, EdgeFeatures: o.EdgeFeatures, Half: o.Half, Raw: o.Raw, Overlay: o.Overlay,
		Version: o.Version,
	}
}
