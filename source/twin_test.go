package source_test

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/x448/float16"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/test/harness"
)

// twin expands a request the plain way, with maps and scans. Where a draw is random it takes the
// batch's picks, checks that they were allowed, and goes on from them.
type twin struct {
	*testing.T
	*world
	graph   *graph.Graph
	request *source.Request
	batch   *blocks.Batch

	entries  [][]entry // by node type
	position []map[entry]int32
	given    [][]int32
	excluded map[[4]int]bool // two types and their rows
}

type entry struct {
	id   string
	row  int // -1 if unknown
	time float64
	tree int
}

func same[T any](w *twin, what string, got, want T) {
	w.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.Fatalf("%s:\n got %v\nwant %v\nrequest %+v", what, got, want, w.request)
	}
}

func (w *twin) add(nodeType int, e entry) int32 {
	if _, known := w.position[nodeType][e]; !known {
		w.position[nodeType][e] = int32(len(w.entries[nodeType]))
		w.entries[nodeType] = append(w.entries[nodeType], e)
	}
	return w.position[nodeType][e]
}

func (w *twin) addSeed(nodeType int, id string, number int) int32 {
	e := entry{id: id, row: -1}
	for row := range w.nodes[nodeType].ids.Len() {
		if w.nodes[nodeType].ids.Quote(row) == id {
			e.row = row
		}
	}
	if w.request.Sampling.Time != "" {
		e.time = w.request.Seeds.Times.Float(number)
	}
	if w.request.Sampling.Disjoint {
		e.tree = number
	}
	w.given[nodeType] = append(w.given[nodeType], w.add(nodeType, e))
	return w.position[nodeType][e]
}

func (w *twin) early(time, limit float64) bool {
	return time < limit || w.request.Sampling.TimeInclusive && time == limit
}

func (w *twin) shown(edge plainEdge) bool { return !edge.held || len(w.request.Sampling.Hide) == 0 }

// candidate is an edge that a node may draw, turned so that src is the neighbour.
type candidate struct {
	plainEdge
	when  float64
	timed bool
}

func (w *twin) visible(t *graph.EdgeType, direction graph.Direction, owner entry) (edges []candidate, timed bool) {
	owners, neighbors := t.Ends(direction)
	timed = w.request.Sampling.Time == "born" || w.request.Sampling.Time == "t" && w.timed[t.Name]
	window := w.request.Sampling.TimeWindow
	for _, edge := range w.edges[t.Name] {
		if direction == graph.Out {
			edge.src, edge.dst = edge.dst, edge.src
		}
		when := float64(edge.time)
		if w.request.Sampling.Time == "born" {
			when = w.nodes[neighbors.Index].born[edge.src]
		}
		if edge.dst == owner.row && w.shown(edge) && (!timed || w.early(when, owner.time) && (window == 0 || when >= owner.time-window)) && !w.excluded[[4]int{owners.Index, edge.dst, neighbors.Index, edge.src}] {
			edges = append(edges, candidate{edge, when, timed})
		}
	}
	return edges, timed
}

// allowed checks one node's picks, and returns them as edges.
func (w *twin) allowed(f sampler.Fanout, edges []candidate, timed bool, picks []int64) (picked []candidate) {
	if f.Weight != "" && f.Sampler != sampler.Top {
		edges = slices.DeleteFunc(edges, func(e candidate) bool { return e.weight == 0 })
	}
	count := min(f.K, len(edges))
	if f.K == sampler.All {
		count, f.Replace = len(edges), false
	} else if f.Replace && len(edges) > 0 {
		count = f.K
	}
	if timed {
		slices.SortStableFunc(edges, func(a, b candidate) int { return cmp.Compare(a.when, b.when) })
	}
	if f.Sampler == sampler.Top {
		slices.SortStableFunc(edges, func(a, b candidate) int { return cmp.Compare(b.weight, a.weight) })
		edges = edges[:count]
	} else if f.Sampler == sampler.Recent && timed {
		edges = edges[len(edges)-min(count, len(edges)):]
	}
	same(w, "picks of a node", len(picks), count)
	for i, id := range picks {
		at := slices.IndexFunc(edges, func(e candidate) bool { return e.id == id })
		if at < 0 || i > 0 && (id < picks[i-1] || id == picks[i-1] && !f.Replace) {
			w.Fatalf("%+v picked %v among %v\nrequest %+v", f, picks, edges, w.request)
		}
		picked = append(picked, edges[at])
	}
	return picked
}

func fanoutOf(layer sampler.Layer, t *graph.EdgeType) sampler.Fanout {
	if byType, ok := layer.(sampler.ByType); ok {
		layer = cmp.Or(byType.Types[t.Name], byType.Default)
	}
	return layer.(sampler.Fanout)
}

func (w *twin) reached(nodeType int, edge candidate, owner entry) entry {
	if w.request.Sampling.Causal && edge.timed {
		owner.time = edge.when
	}
	return entry{w.nodes[nodeType].ids.Quote(edge.src), edge.src, owner.time, owner.tree}
}

func (w *twin) seed() {
	number := 0
	for i, nodes := range w.request.Seeds.Nodes {
		for at := range nodes.IDs.Len() {
			w.addSeed(i, nodes.IDs.Quote(at), number)
			number++
		}
	}
	pairs, o := w.request.Seeds.Pairs, w.request.Sampling
	same(w, "pairs present", w.batch.Pairs.Present, pairs != nil)
	if pairs == nil {
		return
	}
	t, _ := w.graph.EdgeType(pairs.Type)
	var positive, negative []int32
	for i := range pairs.Src.Len() {
		src, dst := w.addSeed(t.Src.Index, pairs.Src.Quote(i), i), w.addSeed(t.Dst.Index, pairs.Dst.Quote(i), i)
		positive = append(positive, src, dst)
		if a, b := w.entries[t.Src.Index][src].row, w.entries[t.Dst.Index][dst].row; o.Exclude == sampler.ExcludeAlways || o.Exclude == 0 && o.Time == "" {
			w.excluded[[4]int{t.Src.Index, a, t.Dst.Index, b}], w.excluded[[4]int{t.Dst.Index, b, t.Src.Index, a}] = true, true
		}
	}
	each := max(o.Negatives.Count, pairs.Candidates.Len()/max(1, pairs.Src.Len()))
	for i := range each * pairs.Src.Len() {
		id := w.batch.NodeSets[t.Dst.Index].IDs.Quote(int(w.batch.Pairs.Negative[2*i+1]))
		if pairs.Candidates.Len() > 0 {
			id = pairs.Candidates.Quote(i)
		}
		negative = append(negative, positive[i/each*2], w.addSeed(t.Dst.Index, id, i/each))
		if pairs.Candidates.Len() == 0 {
			w.checkNegative(t, w.entries[t.Src.Index][positive[i/each*2]], w.entries[t.Dst.Index][positive[i/each*2+1]], w.entries[t.Dst.Index][negative[2*i+1]])
		}
	}
	same(w, "positions of pairs", [][]int32{w.batch.Pairs.Positive, w.batch.Pairs.Negative}, [][]int32{positive, negative})
}

func (w *twin) checkNegative(t *graph.EdgeType, src, dst, negative entry) {
	if o := w.request.Sampling; o.Negatives.Historical {
		var history []int
		for _, edge := range w.edges[t.Name] {
			when := map[string]float64{"t": float64(edge.time), "born": w.nodes[t.Dst.Index].born[edge.dst]}[o.Time]
			if edge.src == src.row && edge.dst != dst.row && w.shown(edge) && w.early(when, src.time) {
				history = append(history, edge.dst)
			}
		}
		if negative.row == dst.row || len(history) > 0 && !slices.Contains(history, negative.row) {
			w.Fatalf("%+v is not among the history %v of %+v", negative, history, src)
		}
	}
	o, degree, isTrue := w.request.Sampling, 0, negative.row == dst.row
	for _, edge := range w.edges[t.Name] {
		if edge.dst == negative.row && w.shown(edge) {
			degree, isTrue = degree+1, isTrue || edge.src == src.row
		}
	}
	if o.Negatives.NeverTrue && isTrue || o.Negatives.ByDegree && degree == 0 || o.Time == "born" && !w.early(w.nodes[t.Dst.Index].born[negative.row], src.time) {
		w.Fatalf("%+v cannot be a negative for %+v under %+v", negative, src, o)
	}
}

func (w *twin) sizes() (sizes []int) {
	for _, entries := range w.entries {
		sizes = append(sizes, len(entries))
	}
	return sizes
}

// drawn returns the edge ids that the batch has for one node at one hop.
func (w *twin) drawn(hop int, t *graph.EdgeType, node, listed int) (ids []int64) {
	if w.batch.Layout == blocks.LayoutBlocks {
		edges := w.batch.Blocks[len(w.batch.Blocks)-1-hop][t.Index]
		return edges.EdgeIDs[edges.Indptr[node]:edges.Indptr[node+1]]
	}
	list := w.batch.Subgraph[t.Index]
	for i := listed; i < len(list.Targets) && int(list.Targets[i]) == node; i++ {
		ids = append(ids, list.EdgeIDs[i])
	}
	return ids
}

func (w *twin) expand() {
	lists, done := make([]blocks.EdgeList, len(w.graph.EdgeTypes)), make([]int, len(w.entries))
	sampled := [][]int{w.sizes()}
	for hop, layer := range w.request.Layers {
		before := w.sizes()
		for _, t := range w.graph.EdgeTypes {
			f, list := fanoutOf(layer, t), &lists[t.Index]
			owners, neighbors := t.Ends(f.Direction)
			first := len(list.Sources)
			for node := done[owners.Index]; node < before[owners.Index]; node++ {
				owner := w.entries[owners.Index][node]
				edges, timed := w.visible(t, f.Direction, owner)
				for _, edge := range w.allowed(f, edges, timed, w.drawn(hop, t, node, len(list.Sources))) {
					list.Sources, list.Targets = append(list.Sources, w.add(neighbors.Index, w.reached(neighbors.Index, edge, owner))), append(list.Targets, int32(node))
				}
			}
			list.NumSampled, list.Src, list.Dst = append(list.NumSampled, int32(len(list.Sources)-first)), neighbors.Index, owners.Index
		}
		if w.batch.Layout == blocks.LayoutSubgraph {
			done, sampled = before, append(sampled, w.sizes())
			continue
		}
		for i, edges := range w.batch.Blocks[len(w.batch.Blocks)-1-hop] {
			list := lists[i]
			same(w, "block", []any{edges.Src, edges.Dst, edges.NumSrc, edges.NumDst, len(edges.Indptr), edges.Indices},
				[]any{list.Src, list.Dst, len(w.entries[list.Src]), before[list.Dst], before[list.Dst] + 1, list.Sources[len(list.Sources)-int(list.NumSampled[hop]):]})
			w.checkEdgeFeatures(i, edges.EdgeData)
		}
	}
	for i, list := range w.batch.Subgraph {
		same(w, "subgraph", [][]int32{list.Sources, list.Targets, list.NumSampled}, [][]int32{lists[i].Sources, lists[i].Targets, lists[i].NumSampled})
		w.checkEdgeFeatures(i, list.EdgeData)
	}
	for i := 0; w.batch.Layout == blocks.LayoutSubgraph && i < len(w.entries); i++ {
		total := 0
		same(w, "hops of nodes", len(w.batch.NodeSets[i].NumSampled), len(sampled))
		for hop, count := range w.batch.NodeSets[i].NumSampled {
			total += int(count)
			same(w, "nodes up to a hop", total, sampled[hop][i])
		}
	}
}

func (w *twin) checkInduced(induced *blocks.Batch) {
	for _, t := range w.graph.EdgeTypes {
		direction := graph.In
		if len(w.request.Layers) > 0 {
			direction = fanoutOf(w.request.Layers[0], t).Direction
		}
		owners, neighbors := t.Ends(direction)
		var want blocks.EdgeList
		for node, owner := range w.entries[owners.Index] {
			edges, _ := w.visible(t, direction, owner)
			for _, edge := range edges {
				if position, inside := w.position[neighbors.Index][w.reached(neighbors.Index, edge, owner)]; inside {
					want.Sources, want.Targets, want.EdgeIDs = append(want.Sources, position), append(want.Targets, int32(node)), append(want.EdgeIDs, edge.id)
				}
			}
		}
		got := induced.Subgraph[t.Index]
		same(w, "induced edges", []any{got.Sources, got.Targets, got.EdgeIDs}, []any{want.Sources, want.Targets, want.EdgeIDs})
	}
}

func (w *twin) checkEdgeFeatures(edgeType int, data blocks.EdgeData) {
	edges := w.edges[w.graph.EdgeTypes[edgeType].Name]
	for i, id := range data.EdgeIDs {
		same(w, "an edge's feature", data.Features.Get("w").Float(i), float64(edges[slices.IndexFunc(edges, func(e plainEdge) bool { return e.id == id })].weight))
	}
}

func (w *twin) checkNodes(seeds []int) {
	for nodeType, entries := range w.entries {
		set := &w.batch.NodeSets[nodeType]
		var unknown []int32
		same(w, "nodes, seeds and their index", []any{set.IDs.Len(), set.NumSeeds, set.Labels.Get("born").Rows(), set.SeedIndex}, []any{len(entries), seeds[nodeType], seeds[nodeType], w.given[nodeType]})
		for i, want := range entries {
			got := entry{id: set.IDs.Quote(i), row: int(int32(set.Rows[i]))}
			if !set.Times.Absent() {
				got.time = set.Times.Float(i)
			}
			if len(set.Trees) > 0 {
				got.tree = int(set.Trees[i])
			}
			feature, label := float32(0), 0.0
			if want.row >= 0 {
				feature, label = featureOf(nodeType, want.row, featureWidth-1), w.nodes[nodeType].born[want.row]
			} else {
				unknown = append(unknown, int32(i))
			}
			if w.request.Half {
				feature = float16.Fromfloat32(feature).Float32()
			}
			if got != want || set.Features.Get("feat").Float((i+1)*featureWidth-1) != float64(feature) || i < set.NumSeeds && set.Labels.Get("born").Float(i) != label {
				w.Fatalf("node %d is %+v and should be %+v, with feature %v and label %v", i, got, want, feature, label)
			}
		}
		same(w, "unknown seeds", set.Unknown, unknown)
	}
}

// sampleOrSkip returns nil for a request that has no possible negative.
func sampleOrSkip(t *testing.T, src *source.Source, request *source.Request) *blocks.Batch {
	t.Helper()
	batch, err := src.Sample(t.Context(), request)
	if err != nil && !strings.Contains(err.Error(), "no node can be a negative") {
		t.Fatalf("%v\nrequest %+v", err, request)
	}
	return batch
}

func TestBatchesMatchThePlainTwin(t *testing.T) {
	edges := 0
	for seed := range uint64(50) {
		r := rand.New(rand.NewPCG(seed, 1))
		world := randomWorld(r)
		if seed >= 25 {
			world = worldOfTables(r)
		} else if seed%5 == 0 {
			world = worldWithHubs(r)
		}
		src := world.open(t)
		for range 24 {
			request := world.anyRequest(r, src.Graph())
			drawn := *request
			drawn.Sampling.Induced = false
			w := &twin{T: t, world: world, graph: src.Graph(), request: request, batch: sampleOrSkip(t, src, &drawn), excluded: map[[4]int]bool{}}
			if w.batch == nil {
				continue
			}
			for range world.nodes {
				w.entries, w.given, w.position = append(w.entries, nil), append(w.given, nil), append(w.position, map[entry]int32{})
			}
			w.seed()
			seeds := w.sizes()
			w.expand()
			w.checkNodes(seeds)
			if request.Sampling.Induced {
				w.checkInduced(sampleOrSkip(t, src, request))
			}
			edges += w.batch.NumEdges()
			w.batch.Release()
		}
	}
	if edges < 20_000 {
		t.Fatalf("only %d edges were checked", edges)
	}
}

// wrapped hides a layer inside one of the user's own, which cannot be sent to a peer.
func wrapped(layer sampler.Layer) sampler.Layer {
	if byType, ok := layer.(sampler.ByType); ok {
		byType.Types = maps.Clone(byType.Types)
		for name, inner := range byType.Types {
			byType.Types[name] = wrapped(inner)
		}
		return byType
	}
	own := sampler.Func(func(node sampler.Node) error { return layer.Sample(node.Chunk()) })
	if layer.(sampler.Fanout).Direction == graph.Out {
		return sampler.Out(own)
	}
	return own
}

func dump(batch *blocks.Batch) string {
	if batch == nil {
		return "refused"
	}
	defer batch.Release()
	return string(appendValue(nil, reflect.ValueOf([]any{batch.NodeSets, batch.Blocks, batch.Subgraph, batch.Pairs})))
}

// appendValue is many times quicker than printing, which would take most of these tests' time.
func appendValue(to []byte, v reflect.Value) []byte {
	switch v.Kind() {
	case reflect.Interface:
		return appendValue(to, v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			to = appendValue(to, v.Field(i))
		}
		return to
	case reflect.Slice:
		to = binary.AppendUvarint(to, uint64(v.Len()))
		if element := v.Type().Elem(); element.Kind() <= reflect.Float64 {
			return append(to, unsafe.Slice((*byte)(v.UnsafePointer()), v.Len()*int(element.Size()))...)
		}
		for i := range v.Len() {
			to = appendValue(to, v.Index(i))
		}
		return to
	}
	return fmt.Appendf(to, "%#v,", v)
}

func TestBatchesAreTheSameOnAnyPartsAndInsideCustomLayers(t *testing.T) {
	for seed := range uint64(18) {
		r := rand.New(rand.NewPCG(seed, 2))
		world := randomWorld(r)
		if seed >= 12 {
			world = worldOfTables(r)
		} else if seed%3 == 0 {
			world = worldWithHubs(r) // fetched lists are drawn from without the shortcuts for hubs
		}
		whole := world.open(t)
		remote, dir := beside(t, whole.Graph(), []int{2, 3, 5, 2}[seed%4], source.Options{})
		sources := map[string]*source.Source{"whole": whole, "beside part 0": remote, "all parts": open(t, harness.Open(t, dir), source.Options{})}
		for range 20 {
			request := world.anyRequest(r, whole.Graph())
			custom := *request
			custom.Layers = nil
			for _, layer := range request.Layers {
				custom.Layers = append(custom.Layers, wrapped(layer))
			}
			want := dump(sampleOrSkip(t, whole, request))
			for name, src := range sources {
				if dump(sampleOrSkip(t, src, request)) != want || dump(sampleOrSkip(t, src, &custom)) != want {
					t.Fatalf("seed %d: %s gives another batch for %+v", seed, name, request)
				}
			}
		}
		t0 := whole.Graph().EdgeTypes[0]
		walk := &sampler.Walk{Starts: world.someIDs(r, t0.Src, 20, false), Metapath: []string{t0.Name}, Length: 1, Weight: "w", Hide: []string{"held"}}
		if t0.Src == t0.Dst {
			walk.Length, walk.P, walk.Q, walk.Restart = 6, math.Sqrt2, 0.3, 0.1
		}
		want, _ := whole.Walk(t.Context(), walk)
		if got, err := remote.Walk(t.Context(), walk); err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("seed %d: walks differ across parts: %v", seed, err)
		}
	}
}
