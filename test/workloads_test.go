package test

import (
	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
)

func twice(layer sampler.Layer) []sampler.Layer { return []sampler.Layer{layer, layer} }

// heavyOrLucky reads all that a custom sampler can see: ids, columns and its random stream.
func heavyOrLucky(chunk sampler.Chunk) error {
	weights, err := chunk.EdgeColumn("weight")
	if err != nil {
		return err
	}
	labels, err := chunk.NeighborColumn("label")
	if err != nil {
		return err
	}
	for node := range chunk.Nodes() {
		for i := range node.Degree() {
			lucky := (node.ID()+node.Neighbor(i)+node.EdgeID(i)+labels.Int(node, i)+int64(node.Rand().IntN(4)))%4 == 0
			if lucky || weights.Float(node, i) > 0.9 {
				node.Pick(i)
			}
		}
	}
	return nil
}

type chunkFunc func(sampler.Chunk) error

func (f chunkFunc) Sample(chunk sampler.Chunk) error { return f(chunk) }

// workloads returns loader options that together use every way to sample a richGraph.
func workloads(g *graph.Graph) map[string]loader.Options {
	links, subgraph := sampler.Split("train_links"), blocks.LayoutSubgraph
	all := map[string]loader.Options{
		"uniform":     {},
		"full":        {Layers: []sampler.Layer{sampler.Fixed(2), sampler.Full(), sampler.Fixed(0)}},
		"replacement": {Layers: twice(sampler.Fanout{K: 4, Replace: true})},
		"out":         {Layers: []sampler.Layer{sampler.Out(sampler.Fixed(3)), sampler.Fixed(3)}},
		"weighted":    {Layers: []sampler.Layer{sampler.Fanout{K: 3, Weight: "weight"}, sampler.Fanout{K: 3, Weight: "weight", Replace: true}}},
		"top":         {Layers: twice(sampler.Fanout{K: 3, Weight: "weight", Sampler: sampler.Top})},
		"labor":       {Layers: twice(sampler.Fanout{K: 3, Sampler: sampler.Labor})},
		"custom":      {Layers: []sampler.Layer{chunkFunc(heavyOrLucky), sampler.Fixed(2)}},
		"custom around a built-in": {
			Layers: twice(sampler.Func(func(node sampler.Node) error {
				return sampler.Fanout{K: 1 + int(node.ID()%3), Weight: "weight"}.Sample(node.Chunk())
			})),
			Seeds: links, Sampling: sampler.Options{Hide: []string{"test_links"}},
		},
		"edge data":     {Sampling: sampler.Options{EdgeIDs: true}, EdgeFeatures: []string{"weight", "time"}},
		"half":          {Half: true},
		"subgraph":      {Sampling: sampler.Options{Layout: subgraph, EdgeIDs: true}},
		"induced":       {Sampling: sampler.Options{Layout: subgraph, Induced: true}, EdgeFeatures: []string{"weight"}},
		"disjoint":      {Sampling: sampler.Options{Layout: subgraph, Disjoint: true}},
		"node time":     {Sampling: sampler.Options{Time: "created"}},
		"edge time":     {Seeds: links, Sampling: sampler.Options{Time: "time", TimeInclusive: true, Exclude: sampler.ExcludeAlways}},
		"recent":        {Seeds: links, Sampling: sampler.Options{Time: "time"}, Layers: twice(sampler.Fanout{K: 2, Sampler: sampler.Recent})},
		"links":         {Seeds: links, Sampling: sampler.Options{Negatives: sampler.Negatives{Count: 2}}, Labels: []string{"weight"}},
		"true edges":    {Seeds: links, Sampling: sampler.Options{Negatives: sampler.Negatives{Count: 2, ByDegree: true, NeverTrue: true}, Hide: []string{"valid_links", "test_links"}}},
		"ranks":         {Rank: 1, WorldSize: 2, BatchSize: 8},
		"by edges":      {Layers: []sampler.Layer{sampler.Full()}, BatchEdges: 80},
		"unknown seeds": {Seeds: sampler.Seeds{Nodes: []sampler.NodeSeeds{{Type: g.NodeTypes[0].Name, IDs: blocks.IDs{Ints: []int64{5, -1, 5, 1 << 40, 9}}}}}, BatchSize: 3, Sampling: sampler.Options{IsolateUnknown: true}},
	}
	if g.Typed() {
		all["by type"] = loader.Options{Layers: twice(sampler.ByType{Types: map[string]sampler.Layer{"user:follows:user": sampler.Full()}, Default: sampler.Fixed(1)})}
	}
	for name, o := range all {
		if o.Seeds.Split == "" && o.Seeds.Nodes == nil {
			o.Seeds = sampler.Split("train")
		}
		if o.Layers == nil {
			o.Layers = twice(sampler.Fixed(3))
		}
		if o.BatchSize == 0 {
			o.BatchSize = 30
		}
		if o.Seeds.Split == links.Split {
			o.Rank, o.WorldSize = 0, 3 // there are many more edges than nodes
		}
		o.Features, o.Labels, o.Shuffle = []string{"feat"}, append(o.Labels, "label"), o.BatchEdges == 0
		all[name] = o
	}
	return all
}

// requests returns the route and the body of requests whose replies a server must build in full.
func requests(g *graph.Graph) [][2]string {
	seeds, pairs, walk := `[8, 3, 8, 77]`, `[[8, 3], [1, 2]]`, ``
	if g.Typed() {
		seeds, pairs, walk = `{"user": [8, 3, 8], "item": [77]}`, `{"user:buys:item": `+pairs+`}`, `"metapath": ["user:follows:user"], `
	}
	return [][2]string{
		{"/sample", `{"seeds": ` + seeds + `, "fanouts": [5, -1], "rng_seed": 1, "features": ["feat"], "labels": ["label"], "edge_ids": true, "edge_features": ["time"]}`},
		{"/sample", `{"seeds": ` + seeds + `, "fanouts": [5, 5], "rng_seed": 2, "layout": "subgraph", "direction": "out", "features": ["feat"], "half": true}`},
		{"/sample", `{"pairs": ` + pairs + `, "fanouts": [3], "rng_seed": 3, "negatives": 3, "filter_negatives": true, "weight": "weight"}`},
		{"/sample", `{"split": "train", "fanouts": [3, 3], "epoch": {"number": 2, "batch": 1, "batch_size": 8, "shuffle": true}}`},
		{"/walk", `{` + walk + `"starts": [8, 3], "length": 6, "repeats": 5, "rng_seed": 4, "weight": "weight", "restart": 0.1}`},
		{"/walk", `{` + walk + `"starts": [8, 3], "length": 6, "repeats": 5, "rng_seed": 5, "p": 0.5, "q": 2}`},
	}
}
