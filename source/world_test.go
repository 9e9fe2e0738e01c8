package source_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/internal/net/peer"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/internal/sample/rows"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/test/harness"
)

// world is a small random graph, kept as plain lists beside the data set built from them.
type world struct {
	maxEdges int // of a relation
	tables   bool
	data     graph.Data
	nodes    []plainNodes
	edges    map[string][]plainEdge // by edge type, each direction of an undirected edge on its own
	timed    map[string]bool        // the edge types with a column "t"
}

type plainNodes struct {
	ids  blocks.IDs
	born []float64
}

type plainEdge struct {
	id       int64
	src, dst int // rows
	weight   float32
	time     int64
	held     bool
}

// featureOf is row's value in the column "feat".
func featureOf(nodeType, row, i int) float32 { return float32(1000*nodeType+row) + float32(i)/8 }

const featureWidth = 9

func randomWorld(r *rand.Rand) *world { return worldOf(r, &world{maxEdges: 400}) }

// worldWithHubs has lists of hundreds of edges, and nodes that have an edge to most others.
func worldWithHubs(r *rand.Rand) *world { return worldOf(r, &world{maxEdges: 6000}) }

// worldOfTables has one edge for each source, as references are, and most nodes in the order of birth.
func worldOfTables(r *rand.Rand) *world { return worldOf(r, &world{maxEdges: 400, tables: true}) }

func worldOf(r *rand.Rand, w *world) *world {
	w.edges, w.timed = map[string][]plainEdge{}, map[string]bool{}
	names := [][]string{{""}, {"a", "b"}, {"a", "b", "c"}}[r.IntN(3)]
	for t, name := range names {
		count, kind := 1+r.IntN(60), r.IntN(3)
		var nodes plainNodes
		var features []float32
		for row := range count {
			switch kind {
			case 0:
				nodes.ids.Ints = append(nodes.ids.Ints, int64(row))
			case 1:
				nodes.ids.Ints = append(nodes.ids.Ints, 1<<53+1-int64(row)<<48)
			default:
				nodes.ids.Text = append(nodes.ids.Text, fmt.Sprint("n", row))
			}
			nodes.born = append(nodes.born, float64(r.IntN(40))/2-5)
			for i := range featureWidth {
				features = append(features, featureOf(t, row, i))
			}
		}
		if w.tables {
			slices.Sort(nodes.born[:count-count/4])
		}
		w.nodes = append(w.nodes, nodes)
		w.data.Nodes = append(w.data.Nodes, graph.NodeData{Type: name, IDs: nodes.ids, Columns: blocks.Columns{
			{Name: "feat", Tensor: blocks.TensorOf(features, count, featureWidth)}, {Name: "born", Tensor: blocks.TensorOf(nodes.born)},
		}})
	}
	for relation := range 2*len(names) - 1 {
		w.addEdges(r, names, relation)
	}
	return w
}

func (w *world) addEdges(r *rand.Rand, names []string, relation int) {
	src, dst := r.IntN(len(names)), r.IntN(len(names))
	data := graph.EdgeData{Undirected: r.IntN(3) == 0}
	reverse := ""
	if names[0] != "" {
		data.Type = fmt.Sprintf("%s:r%d:%s", names[src], relation, names[dst])
		if reverse = data.Type; src != dst {
			reverse = fmt.Sprintf("%s:rev_r%d:%s", names[dst], relation, names[src])
		}
	}
	skewed := func(nodes plainNodes) int { return r.IntN(1 + r.IntN(1+r.IntN(nodes.ids.Len()))) }
	weights, times, held := []float32{}, []int64{}, []int64{}
	count := r.IntN(w.maxEdges) * min(1, r.IntN(8)+1-min(relation, 1))
	if w.tables {
		count, data.Undirected = w.nodes[src].ids.Len(), src != dst
	}
	for id := range int64(count) {
		edge := plainEdge{id, skewed(w.nodes[src]), skewed(w.nodes[dst]), float32(r.IntN(4)), int64(r.IntN(20) - 5), r.IntN(5) == 0}
		if w.tables {
			edge.src = (int(id) + relation%2) % count
		}
		data.Src.Append(w.nodes[src].ids, edge.src)
		data.Dst.Append(w.nodes[dst].ids, edge.dst)
		weights, times = append(weights, edge.weight), append(times, edge.time)
		if edge.held {
			held = append(held, id)
		}
		w.edges[data.Type] = append(w.edges[data.Type], edge)
		if data.Undirected && (src != dst || edge.src != edge.dst) {
			edge.src, edge.dst = edge.dst, edge.src
			w.edges[reverse] = append(w.edges[reverse], edge)
		}
	}
	data.Columns, data.Splits = blocks.Columns{{Name: "w", Tensor: blocks.TensorOf(weights)}}, map[string][]int64{"held": held}
	if relation != 1 {
		data.Columns = append(data.Columns, blocks.Column{Name: "t", Tensor: blocks.TensorOf(times)})
		w.timed[data.Type], w.timed[reverse] = true, true
	}
	w.data.Edges = append(w.data.Edges, data)
}

func open(t testing.TB, g *graph.Graph, options source.Options) *source.Source {
	t.Helper()
	src, err := source.New(g, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = src.Close() })
	return src
}

func (w *world) open(t testing.TB) *source.Source {
	t.Helper()
	g, err := graph.Build(w.data)
	if err != nil {
		t.Fatal(err)
	}
	return open(t, g, source.Options{})
}

func (w *world) someIDs(r *rand.Rand, t *graph.NodeType, n int, unknownToo bool) (ids blocks.IDs) {
	for range n {
		from := w.nodes[t.Index].ids
		if unknownToo && r.IntN(4) == 0 {
			if from = (blocks.IDs{Ints: []int64{-77, -78}}); t.HasTextIDs() {
				from = blocks.IDs{Text: []string{"who", "else"}}
			}
		}
		ids.Append(from, r.IntN(1+r.IntN(from.Len())))
	}
	return ids
}

func randomFanout(r *rand.Rand, timed bool, direction graph.Direction) sampler.Fanout {
	f := sampler.Fanout{K: []int{sampler.All, 0, 1, 2, 3, 5, 17, 60}[r.IntN(8)], Direction: direction}
	switch r.IntN(8) {
	case 0:
		f.Replace = true
	case 1:
		f.Weight, f.Replace = "w", r.IntN(2) == 0
	case 2:
		f.Sampler, f.Weight = sampler.Labor, []string{"", "w"}[r.IntN(2)]
	case 3:
		f.Sampler, f.Weight = sampler.Top, "w"
	case 4:
		if timed {
			f.Sampler = sampler.Recent
		}
	}
	return f
}

// hubRequest names the same few nodes in many trees, for one hop.
func (w *world) hubRequest(r *rand.Rand, g *graph.Graph) *source.Request {
	request := w.randomRequest(r, g)
	for request.Seeds.Pairs == nil || len(request.Layers) == 0 {
		request = w.randomRequest(r, g)
	}
	request.Layers, request.Sampling.Disjoint = request.Layers[:1], true
	return request
}

// anyRequest is randomRequest with the options that version 0.1 did not have.
func (w *world) anyRequest(r *rand.Rand, g *graph.Graph) *source.Request {
	if w.maxEdges > 400 {
		return w.withTimeOptions(r, g, w.hubRequest(r, g))
	}
	return w.withTimeOptions(r, g, w.randomRequest(r, g))
}

func (w *world) withTimeOptions(r *rand.Rand, g *graph.Graph, request *source.Request) *source.Request {
	o := &request.Sampling
	if o.Time == "" {
		return request
	}
	o.TimeWindow, o.Causal = []float64{0, 0, 3, 7.5, 14}[r.IntN(5)], !o.Induced && r.IntN(3) == 0
	for i, layer := range request.Layers {
		if f, ok := layer.(sampler.Fanout); ok && f.Sampler == sampler.Recent {
			f.Replace = r.IntN(2) == 0
			request.Layers[i] = f
		}
	}
	if p := request.Seeds.Pairs; o.Negatives.Count > 0 && r.IntN(2) == 0 {
		if t, _ := g.EdgeType(p.Type); o.Time == "born" || w.timed[t.Name] {
			o.Negatives = sampler.Negatives{Count: o.Negatives.Count, Historical: true}
		}
	}
	return request
}

// randomRequest mixes the options of version 0.1. The golden batches come from it, so it never changes.
func (w *world) randomRequest(r *rand.Rand, g *graph.Graph) *source.Request {
	chance := func(n int) bool { return r.IntN(n) == 0 }
	request := &source.Request{RNGSeed: r.Uint64(), Features: []string{"feat"}, Labels: []string{"born"}, EdgeFeatures: []string{"w"}, Half: chance(4)}
	o := &request.Sampling
	*o = sampler.Options{Layout: blocks.Layout(r.IntN(2)), EdgeIDs: true, Disjoint: chance(4), IsolateUnknown: chance(4), Time: []string{"", "", "t", "born"}[r.IntN(4)]}
	o.Induced, o.TimeInclusive = o.Layout == blocks.LayoutSubgraph && chance(4), o.Time != "" && chance(2)
	if chance(3) {
		o.Hide = []string{"held"}
	}
	direction := graph.Direction(r.IntN(2))
	for range r.IntN(4) {
		if o.Layout == blocks.LayoutBlocks {
			direction = graph.Direction(r.IntN(2))
		}
		var layer sampler.Layer = randomFanout(r, o.Time != "", direction)
		if chance(3) {
			layer = sampler.ByType{Default: layer, Types: map[string]sampler.Layer{g.EdgeTypes[0].Name: randomFanout(r, o.Time != "", direction)}}
		}
		request.Layers = append(request.Layers, layer)
	}
	if n := r.IntN(6); chance(3) {
		t := g.EdgeTypes[r.IntN(len(g.EdgeTypes))]
		pairs := &sampler.Pairs{Type: t.Name, Src: w.someIDs(r, t.Src, n, o.IsolateUnknown), Dst: w.someIDs(r, t.Dst, n, o.IsolateUnknown)}
		if o.Exclude = sampler.Exclusion(r.IntN(3)); chance(3) {
			pairs.Candidates = w.someIDs(r, t.Dst, 2*n, false)
		} else {
			o.Negatives = sampler.Negatives{Count: r.IntN(4), ByDegree: chance(2), NeverTrue: chance(2)}
		}
		request.Seeds.Pairs = pairs
	} else {
		for _, t := range g.NodeTypes {
			request.Seeds.Nodes = append(request.Seeds.Nodes, sampler.NodeSeeds{Type: t.Name, IDs: w.someIDs(r, t, r.IntN(6), o.IsolateUnknown)})
		}
	}
	if o.Time != "" {
		times, step := make([]float64, request.Seeds.Len()), []float64{4, 4.25}[r.IntN(2)]
		for i := range times {
			times[i] = step * float64(r.IntN(5))
		}
		request.Seeds.Times = blocks.TensorOf(times)
	}
	return request
}

// owners is a Remote whose parts are sources in this process, each with only its own files.
type owners struct {
	peer.Remote
	parts []peer.Owner
}

func (o owners) Pick(ctx context.Context, _ *workers.Task, part int, asks []draw.Ask, answers []draw.Answer) error {
	for _, ask := range asks {
		if ask.Custom != nil {
			return fmt.Errorf("%s cannot be sent", ask.Custom.Name)
		}
	}
	return o.parts[part].Pick(ctx, part, asks, answers, math.MaxInt32)
}

func (o owners) Rows(ctx context.Context, _ *workers.Task, ask *rows.PartAsk, read func(io.Reader) error) error {
	var rows blocks.Tensor
	if err := o.parts[ask.Part].Rows(ctx, nil, ask, nil, &rows); err != nil {
		return err
	}
	return read(bytes.NewReader(rows.Data))
}

func (owners) OnDisk(int) bool { return false }

func (owners) IsMutable(string) bool { return false }

func (owners) Table(context.Context, *workers.Task, int, store.ScatteredCall, *store.Reply) error {
	return fault.New(fault.NotFound, "there are no tables")
}

func (owners) Close() error { return nil }

// beside cuts a graph and returns a source that holds part 0 alone, and the cut's folder.
func beside(t testing.TB, g *graph.Graph, parts int, options source.Options) (*source.Source, string) {
	t.Helper()
	dir := harness.Partition(t, g, parts, partition.WriteOptions{})
	var remote owners
	for part := range parts {
		remote.parts = append(remote.parts, ownerOf(t, harness.Open(t, dir, part)))
	}
	src, _ := openInCluster(t, harness.Open(t, dir, 0), options, remote)
	return src, dir
}

func openInCluster(t testing.TB, g *graph.Graph, options source.Options, remote peer.Remote) (*source.Source, peer.Owner) {
	t.Helper()
	src, owner, err := source.NewInCluster(g, options, peer.Role{Remote: remote})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = src.Close() })
	return src, owner
}

func ownerOf(t testing.TB, g *graph.Graph) peer.Owner {
	t.Helper()
	_, owner := openInCluster(t, g, source.Options{}, nil)
	return owner
}
