package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"example.com/hopfeed/internal/base/bytesize"
	"example.com/hopfeed/internal/cli"
	"example.com/hopfeed/internal/cli/settings"
)

type samplingFlags struct {
	Fanouts       settings.Fanouts            `default:"15,10,5" placeholder:"K,..." help:"Edges per node at each hop, the seeds' hop first, as in PyG and unlike DGL. -1 takes all. Default: 15,10,5."`
	FanoutsFor    map[string]settings.Fanouts `placeholder:"SRC:REL:DST=K,..." help:"Other fan-outs for one edge type."`
	Sampler       string                      `default:"uniform" help:"uniform, labor, top, recent, or a name that the servers have registered."`
	Replace       bool                        `help:"Draw with replacement."`
	Direction     string                      `enum:"in,out" default:"in" help:"The edges that a node samples: in or out."`
	Weight        string                      `placeholder:"COLUMN" help:"Edge column to draw in proportion to."`
	Layout        string                      `enum:"blocks,subgraph" default:"blocks" help:"blocks, as DGL, or subgraph, as PyG."`
	Induced       bool                        `help:"With the subgraph layout, return all edges among the nodes."`
	Disjoint      bool                        `help:"Grow one tree per seed."`
	Time          string                      `placeholder:"COLUMN" help:"Draw only what is earlier than the seed's own time in this column."`
	SeedTimes     string                      `placeholder:"COLUMN" help:"Node column that gives the seeds' times instead."`
	TimeInclusive bool                        `help:"Admit equal times too."`
	TimeWindow    string                      `placeholder:"SPAN" help:"Also leave out what is longer ago: a number in the column's unit, or as in 30d for dates."`
	Causal        bool                        `help:"Have a neighbour go on with the time of the edge that reached it."`
	Hide          []string                    `placeholder:"SPLIT" help:"Splits of edges to treat as absent."`
	Exclude       string                      `enum:"auto,always,never" default:"auto" help:"Keep the edges between a pair's ends out: auto (unless timed), always or never."`
	Negatives     int                         `placeholder:"N" help:"Negatives per pair, when --split names edges."`
	ByDegree      bool                        `help:"Draw negatives in proportion to degree."`
	NeverTrue     bool                        `help:"Never draw a true edge as a negative."`
	Historical    bool                        `help:"Draw negatives among the source's earlier destinations."`
	Choose        string                      `placeholder:"METHOD" help:"shadow or ppr; or the field choose of /sample as JSON, for any method and its settings."`
	Subgraphs     int                         `placeholder:"N" help:"Subgraphs in an epoch of the methods cluster and saint_*, which take no fan-outs; --batch-size counts them. Default: the clusters, or 100."`
	Pad           string                      `placeholder:"JSON" help:"Pad batches to fixed sizes: the field pad of /sample."`
}

type rowFlags struct {
	Features     []string `placeholder:"COLUMN" help:"Node columns to attach for every node."`
	Labels       []string `placeholder:"COLUMN" help:"Node columns to attach for the seeds."`
	EdgeFeatures []string `placeholder:"COLUMN" help:"Edge columns to attach."`
	EdgeIDs      bool     `name:"edge-ids" help:"Attach edge ids."`
	Half         bool     `help:"Deliver float32 features as float16."`
	Raw          bool     `help:"Deliver encoded features as they are stored."`

	FeatureMemory bytesize.Size `placeholder:"SIZE" help:"Each trainer's memory for the columns that it maps; rows beyond it are read from disk. Default: what the machine or container leaves."`
}

type walkFlags struct {
	WalkLength  int      `placeholder:"N" help:"Time random walks of this many steps from the seeds, instead of neighbourhoods."`
	WalkRepeats int      `default:"1" help:"Walks per seed."`
	WalkP       float64  `default:"1" help:"node2vec's p."`
	WalkQ       float64  `default:"1" help:"node2vec's q."`
	WalkRestart float64  `placeholder:"P" help:"Chance that a step jumps back to the start."`
	Metapath    []string `placeholder:"SRC:REL:DST" help:"Edge types to follow in turn."`
}

type loaderFlags struct {
	Split         string        `placeholder:"NAME" help:"Split of nodes or edges to take seeds from. Default: train, or every node if there is none."`
	EveryNode     bool          `help:"Take every node as a seed."`
	BatchSize     []int         `default:"1024" placeholder:"N" help:"Seeds or pairs per batch. Default: 1024."`
	BatchEdges    int64         `placeholder:"N" help:"Also bound batches by edges, as inference does; takes one fan-out, and the seeds in order."`
	Workers       []int         `default:"0" placeholder:"N" help:"Batches that use the CPU at once, per trainer. Default: the cores, shared among the trainers."`
	Prefetch      []int         `default:"0" placeholder:"N" help:"Batches made ahead of the consumer. Default: automatic."`
	PrefetchBytes bytesize.Size `placeholder:"SIZE" help:"Their total size. Default: a quarter of the memory."`
	Trainers      []int         `default:"1" placeholder:"N" help:"Trainers to run side by side, each a rank with its own source and loader. Default: 1."`
	Rank          int           `placeholder:"N" help:"This process's place among several that run the benchmark."`
	WorldSize     int           `default:"1" help:"The number of such processes."`
	OwnPart       bool          `help:"Give each rank the seeds of its own part."`
	Shuffle       bool          `default:"true" negatable:"" help:"Shuffle the seeds."`
	DropLast      bool          `help:"Deliver only full batches."`
	Unordered     bool          `help:"Deliver batches as they become ready."`
	Seed          uint64        `placeholder:"N" help:"Decides the order and every draw."`
}

type measureFlags struct {
	Batches    int           `default:"200" help:"Batches to time, per trainer. Epochs follow each other as needed."`
	Duration   time.Duration `placeholder:"TIME" help:"Time this long instead."`
	Warmup     int           `default:"10" help:"Batches to take first, untimed."`
	Compute    time.Duration `placeholder:"TIME" help:"Sleep this long on each batch, in place of a model."`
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

// Validate refuses flags that contradict each other, or that would be ignored.
func (c *command) Validate(parse *kong.Context) error {
	for _, flag := range []string{"walk-repeats", "walk-p", "walk-q", "walk-restart", "metapath"} {
		if c.WalkLength == 0 && cli.Given(parse, flag) {
			return fmt.Errorf("--%s needs --walk-length", flag)
		}
	}
	for flag, values := range map[string][]int{"batches": {c.Batches}, "trainers": c.Trainers, "world-size": {c.WorldSize}, "walk-repeats": {c.WalkRepeats}, "update-edges": {c.UpdateEdges}} {
		if len(values) > 0 && slices.Min(values) < 1 {
			return fmt.Errorf("--%s is %d; it must be at least 1", flag, slices.Min(values))
		}
	}
	switch {
	case c.Data == "":
		return errors.New("name a folder or a URL, as in: sampler-bench cora --fanouts 10,5")
	case len(c.sweep()) == 0:
		return errors.New("--batch-size, --workers, --prefetch and --trainers each need at least one value")
	case c.Warmup < 0 || c.Duration < 0 || c.Compute < 0 || !(c.Updates >= 0):
		return errors.New("--warmup, --duration, --compute and --updates cannot be negative")
	case c.Rank < 0 || c.Rank >= c.WorldSize:
		return fmt.Errorf("--rank %d is outside --world-size %d", c.Rank, c.WorldSize)
	case c.MapOwn && (c.NoMap || len(c.MapParts) > 0):
		return errors.New("--map-own chooses the parts to map; leave out --no-map and --map-parts")
	case c.EveryNode && c.Split != "":
		return errors.New("give --split or --every-node, not both")
	case c.WalkLength != 0 && len(c.Features)+len(c.Labels)+len(c.EdgeFeatures) > 0:
		return errors.New("walks carry no columns; drop --walk-length, or --features, --labels and --edge-features")
	}
	return nil
}
