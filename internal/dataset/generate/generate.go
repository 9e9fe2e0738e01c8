// Package generate makes graphs to try things on: heavy-tailed, with communities, and with labels
// that a model can learn from the features, and better with the edges.
//
// Every edge and row is computed from the seed and its own number, in the same way on any CPU,
// so nothing but the splits is held in memory.
package generate

import (
	"cmp"
	"math"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/format"
)

// Options describes a graph. Those numbers that are 0 take their defaults.
type Options struct {
	Nodes         int64   // of all types together
	Degree        float64 // mean in-degree; 20
	Features      int     // width of the float32 node column "feat"; 32
	Classes       int     // of the int64 node column "label"; 8
	CommunitySize int64   // 1000, or less so that each class has a community
	Train         float64 // share of the split "train"; 0.1. "valid" and "test" have half as much.
	Seed          uint64

	Directed bool // no reverse edges
	Weights  bool // adds the float32 edge column "weight"
	Times    bool // adds the int64 node column "created" and edge column "time"
	Links    bool // adds the edge splits "train_links", "valid_links" and "test_links"
	// Types makes a quarter of the nodes items and the rest users, who have the splits, with the
	// relations user:buys:item, which has the edge splits, and user:follows:user.
	Types bool
}

// What a key is for.
const (
	forEdges = iota
	forFeatures
	forCenters
	forSplits
	forWeights
	forTimes
	forCreation
)

const maxEdges = 1 << 47

func (o *Options) complete() error {
	o.Degree, o.Features, o.Classes = cmp.Or(o.Degree, 20), cmp.Or(o.Features, 32), cmp.Or(o.Classes, 8)
	o.CommunitySize, o.Train = cmp.Or(o.CommunitySize, 1000), cmp.Or(o.Train, 0.1)
	switch {
	case o.Nodes < 4 || o.Nodes > format.MaxNodes:
		return fault.Invalidf("--nodes is %d; use 4 to %d", o.Nodes, int64(format.MaxNodes))
	case !(o.Degree > 0 && o.Degree*float64(o.Nodes) < maxEdges):
		return fault.Invalidf("--degree is %v; it must be above 0, and give fewer than 2^47 edges", o.Degree)
	case o.Features < 1 || o.Features > format.MaxRowBytes/4:
		return fault.Invalidf("--features is %d; use 1 to %d", o.Features, format.MaxRowBytes/4)
	case o.Classes < 1:
		return fault.Invalidf("--classes is %d; use 1 or more", o.Classes)
	case o.CommunitySize < 1:
		return fault.Invalidf("--community-size is %d; use 1 or more", o.CommunitySize)
	case !(o.Train > 0 && o.Train <= 1):
		return fault.Invalidf("--train is %v; use a share above 0, up to 1", o.Train)
	}
	return nil
}

// Input describes the graph to the writer of data sets.
func Input(o Options) (*build.Input, error) {
	if err := o.complete(); err != nil {
		return nil, err
	}
	edges := int64(math.Round(o.Degree * float64(o.Nodes)))
	if !o.Directed {
		edges /= 2
	}
	items := o.Nodes / 4
	communities := max(o.Nodes/o.CommunitySize, int64(o.Classes))
	in := new(build.Input)
	if o.Types {
		users := o.newPopulation(0, o.Nodes-items, min(communities, items))
		goods := o.newPopulation(1, items, min(communities, items))
		in.Nodes = []build.Nodes{users.nodes("user"), goods.nodes("item")}
		in.Edges = []build.Edges{o.edges("buys", users, goods, edges-edges/2), o.edges("follows", users, users, edges/2)}
	} else {
		all := o.newPopulation(0, o.Nodes, min(communities, o.Nodes))
		in.Nodes, in.Edges = []build.Nodes{all.nodes("")}, []build.Edges{o.edges("", all, all, edges)}
	}
	for i, rows := range split[uint32](&o, 0, in.Nodes[0].Count) {
		in.Nodes[0].Splits = append(in.Nodes[0].Splits, build.NodeSplit{Name: splitNames[i], Rows: rows})
	}
	if o.Links {
		for i, ids := range split[int64](&o, 1, in.Edges[0].Count) {
			in.Edges[0].Splits = append(in.Edges[0].Splits, build.EdgeSplit{Name: splitNames[i] + "_links", IDs: ids})
		}
	}
	return in, nil
}

var splitNames = [...]string{"train", "valid", "test"}

// split draws three disjoint, ascending lists of exact sizes in one pass.
func split[T uint32 | int64](o *Options, kind uint64, count int64) (lists [len(splitNames)][]T) {
	train := max(min(1, count), int64(o.Train*float64(count)))
	held := min(train, count-train) / 2
	wanted := [...]uint64{uint64(train), uint64(held), uint64(held)}
	for i := range lists {
		lists[i] = make([]T, 0, wanted[i])
	}
	random := keyed.Stream(keyed.Key(o.Seed, forSplits, kind))
	for row := range count {
		draw := random.Below(uint64(count - row))
		for i := range wanted {
			if draw < wanted[i] {
				lists[i] = append(lists[i], T(row))
				wanted[i]--
				break
			}
			draw -= wanted[i]
		}
	}
	return lists
}

func (o *Options) edges(relation string, from, to *population, count int64) build.Edges {
	key := keyed.Key(o.Seed, forEdges, uint64(to.index))
	ends := func(id int64) (src, dst uint32) { return from.link(to, keyed.Stream(keyed.With(key, uint64(id)))) }
	edges := build.Edges{Src: from.index, Dst: to.index, Relation: relation, Count: count, Undirected: !o.Directed}
	edges.Ends = func(first int64, src, dst []uint32) error {
		for i := range src {
			src[i], dst[i] = ends(first + int64(i))
		}
		return nil
	}
	if o.Weights {
		edges.Columns = append(edges.Columns, column("weight", blocks.Float32, nil, count, func(id int64, row []float32) {
			row[0] = float32(1+keyed.Key(key, forWeights, uint64(id))%1024) / 1024
		}))
	}
	if o.Times {
		edges.Columns = append(edges.Columns, column("time", blocks.Int64, nil, count, func(id int64, row []int64) {
			src, dst := ends(id)
			row[0] = max(from.created(src), to.created(dst)) + int64(keyed.Key(key, forTimes, uint64(id))%(timeSpan/2))
		}))
	}
	return edges
}
