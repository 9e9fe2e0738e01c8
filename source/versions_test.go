//go:build unix

package source_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/live"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/internal/net/peer"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/test/harness"
)

// version is a live graph's plain twin: all rows so far, with the removed edges in the split "gone".
type version struct {
	*world
	removed []map[string]bool // by node type, the quoted ids
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func joinIDs(a, b blocks.IDs) blocks.IDs {
	return blocks.IDs{Ints: slices.Concat(a.Ints, b.Ints), Text: slices.Concat(a.Text, b.Text)}
}

func joinColumns(a, b blocks.Columns) blocks.Columns {
	a = slices.Clone(a)
	for i, c := range b {
		a[i].Data, a[i].Shape = slices.Concat(a[i].Data, c.Data), append([]int{a[i].Rows() + c.Rows()}, c.Shape[1:]...)
	}
	return a
}

func (v version) typeOf(g *graph.Graph, relation int) *graph.EdgeType {
	t, _ := g.EdgeType(v.data.Edges[relation].Type)
	return t
}

// next makes a random update, and returns the version that it leads to. v.nodes has the ids that are left.
func (v version) next(r *rand.Rand, g *graph.Graph, removing bool) (*graph.Update, version) {
	w := *v.world
	w.data, w.nodes = graph.Data{Nodes: slices.Clone(w.data.Nodes), Edges: slices.Clone(w.data.Edges)}, slices.Clone(w.nodes)
	after, u := version{&w, slices.Clone(v.removed)}, &graph.Update{}
	for i := range w.data.Nodes {
		data, left := &w.data.Nodes[i], &w.nodes[i].ids
		nodes := graph.NodeUpdate{Type: data.Type}
		if at := r.IntN(left.Len()); removing && left.Len() > 3 && r.IntN(4) == 0 {
			nodes.Remove, after.removed[i] = left.Slice(at, at+1), maps.Clone(after.removed[i])
			after.removed[i][left.Quote(at)], *left = true, joinIDs(left.Slice(0, at), left.Slice(at+1, left.Len()))
		}
		features, born := []float32{}, []float64{}
		for row := data.IDs.Len(); r.IntN(3) > 0; row++ {
			if g.NodeTypes[i].HasTextIDs() {
				nodes.IDs.Text = append(nodes.IDs.Text, fmt.Sprint("n", row))
			} else {
				nodes.IDs.Ints = append(nodes.IDs.Ints, int64(row+1000*(r.IntN(10)/9)))
			}
			for j := range featureWidth {
				features = append(features, featureOf(i, row, j))
			}
			born = append(born, float64(r.IntN(40))/2-5)
		}
		nodes.Columns = blocks.Columns{{Name: "feat", Tensor: blocks.TensorOf(features, len(born), featureWidth)}, {Name: "born", Tensor: blocks.TensorOf(born)}}
		data.IDs, data.Columns, *left = joinIDs(data.IDs, nodes.IDs), joinColumns(data.Columns, nodes.Columns), joinIDs(*left, nodes.IDs)
		u.Nodes = append(u.Nodes, nodes)
	}
	for i := range w.data.Edges {
		edges := after.removeEdges(r, v.typeOf(g, i), &w.data.Edges[i], removing)
		after.addEdges(r, v.typeOf(g, i), &w.data.Edges[i], &edges)
		u.Edges = append(u.Edges, edges)
	}
	return u, after
}

func (v version) removeEdges(r *rand.Rand, t *graph.EdgeType, data *graph.EdgeData, removing bool) graph.EdgeUpdate {
	edges, gone := graph.EdgeUpdate{Type: data.Type}, map[int64]bool{}
	for _, id := range data.Splits["gone"] {
		gone[id] = true
	}
	pairs := map[[2]string]bool{}
	for n := 0; removing && data.Src.Len() > 0 && n < r.IntN(6); n++ {
		switch id := r.IntN(data.Src.Len()); {
		case gone[int64(id)]:
		case r.IntN(4) > 0:
			edges.Remove = append(edges.Remove, int64(id))
		default:
			edges.RemoveSrc.Append(data.Src, id)
			edges.RemoveDst.Append(data.Dst, id)
			if pairs[[2]string{data.Src.Quote(id), data.Dst.Quote(id)}] = true; t.Reverse == t {
				pairs[[2]string{data.Dst.Quote(id), data.Src.Quote(id)}] = true
			}
		}
	}
	for id := 0; removing && id < data.Src.Len(); id++ {
		src, dst := data.Src.Quote(id), data.Dst.Quote(id)
		if pairs[[2]string{src, dst}] || v.removed[t.Src.Index][src] || v.removed[t.Dst.Index][dst] || slices.Contains(edges.Remove, int64(id)) {
			gone[int64(id)] = true
		}
	}
	data.Splits = map[string][]int64{"held": data.Splits["held"], "gone": slices.Sorted(maps.Keys(gone))}
	return edges
}

func (v version) addEdges(r *rand.Rand, t *graph.EdgeType, data *graph.EdgeData, edges *graph.EdgeUpdate) {
	count, inOrder := r.IntN(v.maxEdges/8)*r.IntN(2), r.IntN(2) == 0
	edges.Src, edges.Dst = v.someIDs(r, t.Src, count, false), v.someIDs(r, t.Dst, count, false)
	weights, times := make([]float32, count), make([]int64, count)
	for i := range count {
		if weights[i], times[i] = float32(r.IntN(4)), 14; !inOrder {
			times[i] = int64(r.IntN(20) - 5)
		}
	}
	edges.Columns = blocks.Columns{{Name: "w", Tensor: blocks.TensorOf(weights)}, {Name: "t", Tensor: blocks.TensorOf(times)}}[:len(data.Columns)]
	data.Src, data.Dst, data.Columns = joinIDs(data.Src, edges.Src), joinIDs(data.Dst, edges.Dst), joinColumns(data.Columns, edges.Columns)
}

// liveParts is a store for each part, which all follow one log.
type liveParts struct {
	*testing.T
	dir, state string
	stores     []*live.Store
	imported   []peer.Owner
	remote     *owners
	log        []*graph.Update
	stamps     []live.Stamp
}

func (p *liveParts) restart(part int) {
	if p.stores[part] != nil {
		must(0, p.stores[part].Close())(p)
	}
	options := live.Options{Dir: filepath.Join(p.state, fmt.Sprint(part)), Keep: time.Hour, Memory: 64 << 20}
	p.stores[part] = must(live.Open(p.dir, []int{part}, options))(p)
	p.catchUp(part, int(p.stores[part].Stats().Position))
}

func (p *liveParts) catchUp(part, from int) {
	for i := from; i < len(p.log); i++ {
		receipt := must(p.stores[part].Apply(p.log[i], p.stamps[i], nil))(p)
		if p.stores[part].Publish(receipt.Version); receipt.Version != int64(i+1) {
			p.Fatalf("update %d has become version %d", i+1, receipt.Version)
		}
	}
}

// use calls read with a version as one part's server sees it, whose peers are at the latest.
func (p *liveParts) use(part int, version int64, read func(*source.Source)) {
	for other, store := range p.stores {
		latest := must(store.Acquire(live.Latest))(p)
		defer latest.Release()
		_, p.remote.parts[other] = source.ViewOf(p.imported[other], latest.Graph)
	}
	snapshot := must(p.stores[part].Acquire(version))(p)
	defer snapshot.Release()
	src, _ := source.ViewOf(p.imported[part], snapshot.Graph)
	read(src)
}

// compare checks requests of every kind, and returns the edges that it saw.
func (v version) compare(t *testing.T, r *rand.Rand, fresh, src *source.Source, extra *graph.Update) (edges int) {
	g := fresh.Graph()
	lostNodes := slices.ContainsFunc(v.removed, func(ids map[string]bool) bool { return len(ids) > 0 })
	for i := range 8 {
		request := v.anyRequest(r, g)
		if i == 0 && v.maxEdges <= 400 {
			request = v.chooserRequest(r, g)
		}
		hiding := *request
		hiding.Sampling.Hide, request.Extra = append(slices.Clone(request.Sampling.Hide), "gone"), extra
		for j := 0; i%4 == 1 && j < len(request.Layers); j++ {
			request.Layers = slices.Clone(request.Layers)
			request.Layers[j] = wrapped(request.Layers[j])
		}
		got := sampleOrSkip(t, src, request)
		for j := 0; got != nil && j < len(got.NodeSets); j++ {
			for at := range got.NodeSets[j].IDs.Len() {
				if id := got.NodeSets[j].IDs.Quote(at); v.removed[j][id] {
					t.Fatalf("removed node %s is in the batch of %+v", id, request)
				}
			}
		}
		if got != nil {
			edges += got.NumEdges()
		}
		drawsAnyNode := request.Sampling.Negatives.Count > 0 || request.Seeds.Subgraphs != nil
		if got := dump(got); (!lostNodes || !drawsAnyNode) && got != dump(sampleOrSkip(t, fresh, &hiding)) {
			t.Fatalf("version %d differs from a fresh import for %+v", src.Graph().Version(), request)
		}
	}
	t0 := g.EdgeTypes[0]
	walk := sampler.Walk{Starts: v.someIDs(r, t0.Src, 20, false), Metapath: []string{t0.Name}, Length: 1, Weight: []string{"", "w"}[r.IntN(2)]}
	if t0.Src == t0.Dst {
		walk.Length, walk.P, walk.Q = 6, 1.5, 0.3
	}
	if extra == nil {
		got := must(src.Walk(t.Context(), &walk))(t)
		walk.Hide = []string{"gone"}
		if want := must(fresh.Walk(t.Context(), &walk))(t); fmt.Sprint(got.Nodes, got.Indptr) != fmt.Sprint(want.Nodes, want.Indptr) {
			t.Fatalf("the walks of version %d differ from a fresh import's", src.Graph().Version())
		}
	}
	return edges
}

var histories = flag.Uint64("histories", 6, "of TestEveryVersionHasTheBatchesOfAFreshImport")

func TestEveryVersionHasTheBatchesOfAFreshImport(t *testing.T) {
	edges := 0
	for seed := range *histories {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { edges += followHistory(t, seed) })
	}
	if edges < 20_000 {
		t.Fatalf("only %d edges were checked", edges)
	}
}

func followHistory(t *testing.T, seed uint64) (edges int) {
	r := rand.New(rand.NewPCG(seed, 20))
	first := version{world: []func(*rand.Rand) *world{randomWorld, worldWithHubs, worldOfTables, worldWithHubs}[seed/2%4](r)}
	for range first.nodes {
		first.removed = append(first.removed, map[string]bool{})
	}
	for _, data := range first.data.Edges {
		data.Splits["gone"] = nil
	}
	parts, imported := 1+2*int(seed%2), first.open(t).Graph()
	p := &liveParts{T: t, state: t.TempDir(), stores: make([]*live.Store, parts), remote: &owners{parts: make([]peer.Owner, parts)}}
	p.dir = harness.Partition(t, imported, parts, partition.WriteOptions{ReplicateTopology: seed%4 == 3})
	for part := range parts {
		_, owner := openInCluster(t, harness.Open(t, p.dir, part), source.Options{}, p.remote)
		p.imported = append(p.imported, owner)
		p.restart(part)
		t.Cleanup(func() { _ = p.stores[part].Close() })
	}
	const updates = 12
	versions, fresh, expired, removesFrom := []version{first}, []*source.Source{first.open(t)}, r.IntN(updates/2), r.IntN(updates)*r.IntN(2)
	for step := range updates {
		u, next := versions[step].next(r, imported, step >= removesFrom)
		stamp := live.Stamp{Time: time.Now(), Position: int64(step + 1)}
		if step < expired {
			stamp.Time = stamp.Time.Add(-2 * time.Hour)
		}
		versions, fresh, p.log, p.stamps = append(versions, next), append(fresh, next.open(t)), append(p.log, u), append(p.stamps, stamp)
		for part := range parts {
			p.catchUp(part, step)
			if r.IntN(4*parts) == 0 {
				must(0, p.stores[part].Compact(t.Context()))(t)
			}
			if r.IntN(6) == 0 {
				p.restart(part)
			}
		}
		oldest := min(expired, step+1)
		if _, err := p.stores[0].Acquire(int64(oldest - 1)); oldest > 0 && source.CodeOf(err) != source.CodeVersionGone {
			t.Fatalf("version %d has expired, and gives %v", oldest-1, err)
		}
		for _, at := range []int{step + 1, oldest + r.IntN(step+2-oldest)} {
			p.use(r.IntN(parts), int64(at), func(src *source.Source) {
				edges += versions[at].compare(t, r, fresh[at], src, nil)
				if extra, then := versions[at].next(r, imported, false); step%3 == 0 {
					then.compare(t, r, then.open(t), src, extra)
				}
			})
		}
	}
	if at := expired + r.IntN(updates+1-expired); parts == 1 {
		dir := filepath.Join(t.TempDir(), "snapshot")
		folder := must(build.Create(t.Context(), dir, build.Options{}))(t)
		defer folder.Close()
		must(0, p.stores[0].Export(t.Context(), folder, int64(at)))(t)
		snapshot := harness.Open(t, dir)
		must(0, snapshot.Verify(t.Context(), nil))(t)
		cut, _ := beside(t, snapshot, 2, source.Options{})
		extra, then := versions[at].next(r, imported, false)
		versions[at].compare(t, r, fresh[at], cut, nil)
		then.compare(t, r, then.open(t), cut, extra)
	}
	return edges
}
