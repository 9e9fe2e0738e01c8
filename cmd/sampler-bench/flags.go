package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/bytesize"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
)

// fanouts is a list of numbers that, unlike kong's own, may start with a minus sign.
type fanouts []int

func (f *fanouts) Decode(ctx *kong.DecodeContext) error {
	*f = nil
	for text := range strings.SplitSeq(ctx.Scan.Pop().String(), ",") {
		k, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil {
			return fmt.Errorf("the fan-out %q is not a whole number", text)
		}
		*f = append(*f, k)
	}
	return nil
}

type samplingFlags struct {
	Fanouts       fanouts            `default:"15,10,5" placeholder:"K,..." help:"Edges per node at each hop, the seeds' hop first, as in PyG and unlike DGL. -1 takes all. Default: 15,10,5."`
	FanoutsFor    map[string]fanouts `placeholder:"SRC:REL:DST=K,..." help:"Other fan-outs for one edge type."`
	Sampler       string             `default:"uniform" help:"uniform, labor, top, recent, or a name that the servers have registered."`
	Replace       bool               `help:"Draw with replacement."`
	Direction     string             `enum:"in,out" default:"in" help:"The edges that a node samples: in or out."`
	Weight        string             `placeholder:"COLUMN" help:"Edge column to draw in proportion to."`
	Layout        string             `enum:"blocks,subgraph" default:"blocks" help:"blocks, as DGL, or subgraph, as PyG."`
	Induced       bool               `help:"With the subgraph layout, return all edges among the nodes."`
	Disjoint      bool               `help:"Grow one tree per seed."`
	Time          string             `placeholder:"COLUMN" help:"Draw only what is earlier than the seed's own time in this column."`
	SeedTimes     string             `placeholder:"COLUMN" help:"Node column that gives the seeds' times instead."`
	TimeInclusive bool               `help:"Admit equal times too."`
	Hide          []string           `placeholder:"SPLIT" help:"Splits of edges to treat as absent."`
	Exclude       string             `enum:"auto,always,never" default:"auto" help:"Keep the edges between a pair's ends out: auto (unless timed), always or never."`
	Negatives     int                `help:"Negatives per pair, when --split names edges."`
	ByDegree      bool               `help:"Draw negatives in proportion to degree."`
	NeverTrue     bool               `help:"Never draw a true edge as a negative."`
}

type rowFlags struct {
	Features     []string `placeholder:"COLUMN" help:"Node columns to attach for every node."`
	Labels       []string `placeholder:"COLUMN" help:"Node columns to attach for the seeds."`
	EdgeFeatures []string `placeholder:"COLUMN" help:"Edge columns to attach."`
	EdgeIDs      bool     `name:"edge-ids" help:"Attach edge ids."`
	Half         bool     `help:"Deliver float32 features as float16."`
}

type walkFlags struct {
	WalkLength  int      `help:"Time random walks of this many steps from the seeds, instead of neighbourhoods."`
	WalkRepeats int      `default:"1" help:"Walks per seed."`
	WalkP       float64  `default:"1" help:"node2vec's p."`
	WalkQ       float64  `default:"1" help:"node2vec's q."`
	WalkRestart float64  `help:"Chance that a step jumps back to the start."`
	Metapath    []string `placeholder:"SRC:REL:DST" help:"Edge types to follow in turn."`
}

type loaderFlags struct {
	Split         string        `help:"Split of nodes or edges to take seeds from. Default: train, or every node if there is none."`
	EveryNode     bool          `help:"Take every node as a seed."`
	BatchSize     []int         `default:"1024" placeholder:"N" help:"Seeds or pairs per batch. Default: 1024."`
	BatchEdges    int64         `help:"Also bound batches by edges, as inference does; takes one fan-out, and the seeds in order."`
	Workers       []int         `default:"0" placeholder:"N" help:"Batches that use the CPU at once, per trainer. Default: the cores, shared among the trainers."`
	Prefetch      []int         `default:"0" placeholder:"N" help:"Batches made ahead of the consumer. Default: automatic."`
	PrefetchBytes bytesize.Size `placeholder:"SIZE" help:"Their total size. Default: a quarter of the memory."`
	Trainers      []int         `default:"1" placeholder:"N" help:"Trainers to run side by side, each a rank with its own source and loader. Default: 1."`
	Rank          int           `help:"This process's place among several that run the benchmark."`
	WorldSize     int           `default:"1" help:"The number of such processes."`
	OwnPart       bool          `help:"Give each rank the seeds of its own part."`
	Shuffle       bool          `default:"true" negatable:"" help:"Shuffle the seeds."`
	DropLast      bool          `help:"Deliver only full batches."`
	Unordered     bool          `help:"Deliver batches as they become ready."`
	Seed          uint64        `help:"Decides the order and every draw."`
}

type measureFlags struct {
	Batches    int           `default:"200" help:"Batches to time, per trainer. Epochs follow each other as needed."`
	Duration   time.Duration `help:"Time this long instead."`
	Warmup     int           `default:"10" help:"Batches to take first, untimed."`
	Compute    time.Duration `help:"Sleep this long on each batch, in place of a model."`
	JSON       bool          `help:"Print one line of JSON for each run."`
	Trace      string        `type:"path" placeholder:"FILE" help:"Write a timeline that ui.perfetto.dev opens."`
	CPUProfile string        `name:"cpuprofile" type:"path" placeholder:"FILE" help:"Write a profile for go tool pprof."`
}

// setting is one point of a sweep.
type setting struct{ batchSize, workers, prefetch, trainers int }

func (f *loaderFlags) sweep() (all []setting) {
	for _, trainers := range f.Trainers {
		for _, batchSize := range f.BatchSize {
			for _, workers := range f.Workers {
				for _, prefetch := range f.Prefetch {
					all = append(all, setting{batchSize, workers, prefetch, trainers})
				}
			}
		}
	}
	return all
}

func (c *command) check() error {
	for flag, values := range map[string][]int{"batches": {c.Batches}, "trainers": c.Trainers, "world-size": {c.WorldSize}, "walk-repeats": {c.WalkRepeats}} {
		if len(values) > 0 && slices.Min(values) < 1 {
			return fmt.Errorf("--%s is %d; it must be at least 1", flag, slices.Min(values))
		}
	}
	switch {
	case c.DataSet == "":
		return fmt.Errorf("name a folder or a URL, as in: sampler-bench cora --fanouts 10,5")
	case len(c.sweep()) == 0:
		return fmt.Errorf("--batch-size, --workers, --prefetch and --trainers each need at least one value")
	case c.Warmup < 0 || c.Duration < 0 || c.Compute < 0:
		return fmt.Errorf("--warmup, --duration and --compute cannot be negative")
	case c.Rank < 0 || c.Rank >= c.WorldSize:
		return fmt.Errorf("--rank %d is outside --world-size %d", c.Rank, c.WorldSize)
	case c.EveryNode && c.Split != "":
		return fmt.Errorf("give --split or --every-node, not both")
	case c.WalkLength != 0 && len(c.Features)+len(c.Labels)+len(c.EdgeFeatures) > 0:
		return fmt.Errorf("walks carry no columns; drop --walk-length, or --features, --labels and --edge-features")
	}
	return nil
}

// loaderOptions returns what all runs and trainers share.
func (c *command) loaderOptions(g *graph.Graph) (loader.Options, error) {
	o := loader.Options{
		Sampling: c.samplingOptions(), Features: c.Features, Labels: c.Labels, EdgeFeatures: c.EdgeFeatures, Half: c.Half,
		BatchEdges: c.BatchEdges, Shuffle: c.Shuffle && c.BatchEdges == 0, DropLast: c.DropLast, Seed: c.Seed, OwnPart: c.OwnPart,
		PrefetchBytes: int64(c.PrefetchBytes), Unordered: c.Unordered,
	}
	var err error
	if o.Layers, err = c.layers(); err != nil {
		return o, err
	}
	o.Seeds, err = c.seeds(g)
	return o, err
}

func (c *command) samplingOptions() sampler.Options {
	o := sampler.Options{
		EdgeIDs: c.EdgeIDs, Induced: c.Induced, Disjoint: c.Disjoint, Time: c.Time, TimeInclusive: c.TimeInclusive, Hide: c.Hide,
		Exclude:   map[string]sampler.Exclusion{"always": sampler.ExcludeAlways, "never": sampler.ExcludeNever}[c.Exclude],
		Negatives: sampler.Negatives{Count: c.Negatives, ByDegree: c.ByDegree, NeverTrue: c.NeverTrue},
	}
	if c.Layout == "subgraph" {
		o.Layout = blocks.LayoutSubgraph
	}
	return o
}

func (f *samplingFlags) layers() ([]sampler.Layer, error) {
	fanout := func(k int) sampler.Layer {
		layer := sampler.Fanout{K: k, Replace: f.Replace, Weight: f.Weight, Sampler: f.Sampler}
		if f.Direction == "out" {
			layer.Direction = graph.Out
		}
		return layer
	}
	layers := make([]sampler.Layer, len(f.Fanouts))
	for hop, k := range f.Fanouts {
		if layers[hop] = fanout(k); len(f.FanoutsFor) > 0 {
			layers[hop] = sampler.ByType{Types: map[string]sampler.Layer{}, Default: fanout(k)}
		}
	}
	for _, edgeType := range slices.Sorted(maps.Keys(f.FanoutsFor)) {
		own := f.FanoutsFor[edgeType]
		if len(own) != len(layers) {
			return nil, fmt.Errorf("--fanouts-for gives %q %d hops, but --fanouts has %d", edgeType, len(own), len(layers))
		}
		for hop, k := range own {
			layers[hop].(sampler.ByType).Types[edgeType] = fanout(k)
		}
	}
	return layers, nil
}

func (c *command) seeds(g *graph.Graph) (sampler.Seeds, error) {
	seeds := sampler.Split(c.Split)
	if c.Split == "" {
		if _, err := g.Splits("train"); err == nil && !c.EveryNode {
			seeds = sampler.Split("train")
		} else {
			seeds = sampler.EveryNode(g)
		}
	}
	seeds, err := seeds.Resolve(g)
	switch {
	case err != nil:
		return seeds, err
	case seeds.Len() == 0:
		return seeds, fmt.Errorf("there are no seeds; choose others with --split or --every-node")
	case c.WalkLength != 0 && len(seeds.Nodes) != 1:
		return seeds, fmt.Errorf("walks start at nodes of one type; name a split of them with --split")
	case c.SeedTimes != "":
		seeds.Times, err = timesOf(g, seeds, c.SeedTimes)
	}
	return seeds, err
}

// timesOf reads a node column at each seed, or at each pair's source.
func timesOf(g *graph.Graph, seeds sampler.Seeds, name string) (times blocks.Tensor, err error) {
	columns, err := g.NodeColumns(name)
	if err != nil {
		return times, err
	}
	whole, err := columns[0].Whole()
	if err != nil {
		return times, err
	}
	times = blocks.Tensor{DType: whole.DType, Shape: []int{seeds.Len()}}
	err = seeds.Rows(g, func(t *graph.NodeType, row uint32) {
		if t == columns[0].Nodes {
			times.Data = append(times.Data, whole.Row(int(row))...)
		}
	})
	if err == nil && times.Check() != nil {
		err = fmt.Errorf("--seed-times names %q, but some seeds are of another type", columns[0])
	}
	return times, err
}
