package source_test

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

// pathOf returns a way out of an edge type's sources and back, if there is one.
func pathOf(t *graph.EdgeType) []string {
	if t.Src == t.Dst {
		return []string{t.Name}
	} else if t.Reverse != nil {
		return []string{t.Name, t.Reverse.Name}
	}
	return nil
}

// chooserRequest is randomRequest with some chooser that suits the graph.
func (w *world) chooserRequest(r *rand.Rand, g *graph.Graph) *source.Request {
	request := w.randomRequest(r, g)
	o, plain := &request.Sampling, len(g.NodeTypes) == 1
	o.Negatives = sampler.Negatives{}
	switch kind, t := r.IntN(6), g.EdgeTypes[r.IntN(len(g.EdgeTypes))]; {
	case kind < 3 && pathOf(t) != nil:
		o.Choose = sampler.Chooser{Method: sampler.PinSAGE, Walks: 1 + r.IntN(9), Length: 1 + r.IntN(3), Stop: 0.3, Metapath: pathOf(t), Backward: r.IntN(2) == 0}
		home := t.Src
		if o.Choose.Backward {
			home = t.Dst
		}
		if plain && kind > 0 {
			o.Choose, o.Time, o.TimeInclusive = sampler.Chooser{Method: sampler.PPR, Alpha: 0.25, Epsilon: 0.003, Backward: o.Choose.Backward}, "", false
			request.Seeds.Times = blocks.Tensor{}
		}
		if !plain {
			ids := w.someIDs(r, home, request.Seeds.Len(), o.IsolateUnknown)
			request.Seeds.Pairs, request.Seeds.Nodes = nil, nil
			for _, t := range g.NodeTypes {
				request.Seeds.Nodes = append(request.Seeds.Nodes, sampler.NodeSeeds{Type: t.Name})
			}
			request.Seeds.Nodes[home.Index].IDs = ids
		}
		request.Layers = []sampler.Layer{sampler.Fixed(1 + r.IntN(6)), sampler.Fixed(2)}[:1+r.IntN(2)]
		if !o.Induced {
			o.EdgeIDs, request.EdgeFeatures = false, nil
		}
	case kind < 5:
		o.Choose, o.Disjoint = sampler.Chooser{Method: sampler.HGT, Budget: sampler.Each(3, 40, 2)}, false
		o.Choose.Budget[g.NodeTypes[0].Name] = []int{5, 0, 7}
		for name, budget := range o.Choose.Budget {
			o.Choose.Budget[name] = budget[:len(request.Layers)]
		}
		for hop := range request.Layers {
			request.Layers[hop] = sampler.Full()
		}
	default:
		*o = sampler.Options{EdgeIDs: true, Hide: o.Hide, Choose: sampler.Chooser{Method: sampler.ClusterGCN, Clusters: min(2, g.NodeTypes[0].Count)}}
		if plain {
			o.Choose = []sampler.Chooser{
				o.Choose, {Method: sampler.SAINTNode, Draws: 9, Coverage: 2}, {Method: sampler.SAINTEdge, Draws: 5}, {Method: sampler.SAINTWalk, Draws: 4, Length: 3, Coverage: 1},
			}[r.IntN(4)]
		}
		request.Layers, request.Seeds = nil, sampler.Subgraphs(1)
	}
	return request
}

// adopt takes the batch's nodes as the twin's own.
func (w *twin) adopt() {
	for i, set := range w.batch.NodeSets {
		for at, row := range set.Rows {
			e := entry{id: set.IDs.Quote(at), row: int(int32(row))}
			if !set.Times.Absent() {
				e.time = set.Times.Float(at)
			}
			if len(set.Trees) > 0 {
				e.tree = int(set.Trees[at])
			}
			same(w, "the position of a node", w.add(i, e), int32(at))
		}
	}
}

func (w *twin) walkDirection() graph.Direction {
	if w.request.Sampling.Choose.Backward {
		return graph.In
	}
	return graph.Out
}

// pageRank is the forward push with maps. It rounds as the fast one does, so the two agree exactly.
func (w *twin) pageRank(start entry) map[int]float32 {
	c, t := w.request.Sampling.Choose, w.graph.EdgeTypes[0]
	alpha, whole := float32(c.Alpha), *w
	whole.excluded = nil
	ranks, residuals := map[int]float32{}, map[int]float32{start.row: alpha}
	for due := []int{start.row}; len(due) > 0 && start.row >= 0; due = due[1:] {
		edges, _ := w.visible(t, w.walkDirection(), entry{row: due[0]})
		value := residuals[due[0]]
		ranks[due[0]], residuals[due[0]] = ranks[due[0]]+value, 0
		for _, edge := range edges {
			theirs, _ := whole.visible(t, w.walkDirection(), entry{row: edge.src})
			limit, before := float32(c.Alpha*c.Epsilon)*float32(max(len(theirs), 1)), residuals[edge.src]
			if residuals[edge.src] += float32((1-alpha)*value) / float32(len(edges)); before < limit && residuals[edge.src] >= limit {
				due = append(due, edge.src)
			}
		}
	}
	return ranks
}

// visitable returns the rows where a walk can be after going through the metapath.
func (w *twin) visitable(start entry) map[int]bool {
	c, at, all := w.request.Sampling.Choose, map[int]bool{start.row: true}, map[int]bool{}
	for range c.Length {
		for _, name := range c.Metapath {
			t, _ := w.graph.EdgeType(name)
			next := map[int]bool{}
			for row := range at {
				edges, _ := w.visible(t, w.walkDirection(), entry{row: row, time: start.time})
				for _, edge := range edges {
					next[edge.src] = true
				}
			}
			at = next
		}
		maps.Copy(all, at)
	}
	return all
}

// checkRanked checks the seeds' hop of a batch of blocks.
func (w *twin) checkRanked() (checked int) {
	c, first := w.request.Sampling.Choose, w.graph.EdgeTypes[0]
	if c.Method == sampler.PinSAGE {
		first, _ = w.graph.EdgeType(c.Metapath[0])
	}
	edges := w.batch.Blocks[len(w.batch.Blocks)-1][first.Index]
	for node, start := range w.entries[edges.Dst][:edges.NumDst] {
		var rows []int
		for _, position := range edges.Sources(node) {
			reached := w.entries[edges.Src][position]
			same(w, "time and tree", []any{reached.time, reached.tree}, []any{start.time, start.tree})
			rows = append(rows, reached.row)
		}
		weights, scores := edges.Weights[edges.Indptr[node]:edges.Indptr[node+1]], map[int]float32{}
		if c.Method == sampler.PPR {
			scores = w.pageRank(start)
		} else {
			possible := w.visitable(start)
			for i, row := range rows {
				same(w, "a walk can get there", possible[row], true)
				scores[row] = weights[i]
			}
		}
		best := slices.SortedFunc(maps.Keys(scores), func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), a-b) })
		same(w, "ranked nodes", rows, best[:min(len(best), w.request.Layers[0].(sampler.Fanout).K)])
		for i, row := range rows {
			same(w, "weight", weights[i], scores[row])
		}
		checked += len(rows)
	}
	return checked
}

// checkBudgets checks that each hop has added as many of its candidates as the budget allows.
func (w *twin) checkBudgets() {
	had := make([]int, len(w.entries))
	for hop := range w.request.Layers {
		for i, set := range w.batch.NodeSets {
			had[i] += int(set.NumSampled[hop])
		}
		for i, set := range w.batch.NodeSets {
			candidates := map[entry]bool{}
			for _, t := range w.graph.EdgeTypes {
				for _, owner := range w.entries[t.Dst.Index][:had[t.Dst.Index]] {
					edges, _ := w.visible(t, graph.In, owner)
					for _, edge := range edges {
						if t.Src.Index == i {
							candidates[w.reached(i, edge, owner)] = true
						}
					}
				}
			}
			for _, e := range w.entries[i][:had[i]] {
				delete(candidates, e)
			}
			added := w.entries[i][had[i]:][:set.NumSampled[hop+1]]
			same(w, "nodes added", len(added), min(len(candidates), w.request.Sampling.Choose.Budget.Of(set.Type)[hop]))
			same(w, "others than candidates", slices.ContainsFunc(added, func(e entry) bool { return !candidates[e] }), false)
		}
	}
}

func TestChoosersMatchThePlainTwinOnAnyParts(t *testing.T) {
	checked := map[string]int{}
	for seed := range uint64(6) {
		r := rand.New(rand.NewPCG(seed, 7))
		world := randomWorld(r)
		for (len(world.nodes) == 1) != (seed < 3) {
			world = randomWorld(r)
		}
		src := world.open(t)
		remote, _ := beside(t, src.Graph(), 2+int(seed%2), source.Options{})
		for range 50 {
			request := world.chooserRequest(r, src.Graph())
			w := &twin{T: t, world: world, graph: src.Graph(), request: request, batch: sampleOrSkip(t, src, request), excluded: map[[4]int]bool{}}
			for range world.nodes {
				w.entries, w.given, w.position = append(w.entries, nil), append(w.given, nil), append(w.position, map[entry]int32{})
			}
			if len(request.Seeds.Subgraphs) == 0 {
				w.seed()
			}
			w.adopt()
			method := request.Sampling.Choose.Method
			if method == sampler.HGT {
				w.checkBudgets()
			}
			if w.batch.Layout == blocks.LayoutBlocks {
				checked[method] += w.checkRanked()
			} else if request.Sampling.EdgeIDs {
				w.checkInduced(w.batch)
				checked[method] += w.batch.NumEdges()
			}
			same(w, "the batch beside part 0", dump(sampleOrSkip(t, remote, request)), dump(w.batch))
		}
	}
	if len(checked) != 7 || slices.Min(slices.Collect(maps.Values(checked))) < 20 {
		t.Fatalf("too few edges were checked: %v", checked)
	}
}
