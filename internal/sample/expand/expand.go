// Package expand grows a batch from its seeds, hop by hop, and takes random walks. It hands each
// hop's whole frontier to a [draw.Picker], and so does not know where the lists are.
package expand

import (
	"cmp"
	"context"
	"sync"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/memo"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/sample/compiled"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/sampler"
)

// A long loop looks at its context after so many steps, or after longStep if they are tiny.
const checkEvery, longStep = 1 << 14, 1 << 20

// Expander expands requests on one graph. It is safe for concurrent use.
type Expander struct {
	*draw.Kernel
	expansions *sync.Pool
	pools      memo.Map[poolKey, *candidates]

	degrees memo.Map[degreesKey, []uint32]
	starts  memo.Map[saintKey, [2]*candidates]
	*preparations
}

// New returns the expander of a kernel's graph.
func New(k *draw.Kernel) *Expander {
	e, nodeTypes, edgeTypes := &Expander{Kernel: k, expansions: new(sync.Pool), preparations: new(preparations)}, len(k.Graph.NodeTypes), len(k.Graph.EdgeTypes)
	e.pools.Limit = draw.KeptSettings * edgeTypes
	e.degrees.Limit, e.starts.Limit = draw.KeptSettings, draw.KeptSettings
	e.expansions.New = func() any {
		return &expansion{
			nodes: make([]nodeList, nodeTypes), expanded: make([]int, nodeTypes),
			frontiers: make([]frontier, edgeTypes), asks: make([]draw.Ask, edgeTypes), answers: make([]draw.Answer, edgeTypes),
		}
	}
	return e
}

// At returns the expander of another snapshot of the same data set.
func (e *Expander) At(g *graph.Graph) *Expander {
	at := New(e.Kernel.At(g))
	at.expansions = e.expansions
	if changes, _ := g.Changes(); changes == nil || !changes.HasExtra() {
		at.preparations = e.preparations
	}
	return at
}

// expansion is the state of one batch on its way out from the seeds, and is then recycled.
type expansion struct {
	*Expander
	picker  draw.Picker
	request *compiled.Request
	seeds   sampler.Seeds
	rngSeed uint64
	batch   *blocks.Batch

	nodes     []nodeList // by node type
	expanded  []int      // by node type: how many nodes had their turn, in a subgraph
	frontiers []frontier // by edge type, as are the next two
	asks      []draw.Ask
	answers   []draw.Answer
	edges     int
	allowed   int // edges

	seeding  seeding
	contexts contexts
	inherits []uint32 // each pick's context
	choosing choosing
	sieves   []draw.Sieve // by node type
}

// frontier is the nodes that one edge type is asked about.
type frontier struct {
	owners, neighbors *graph.NodeType
	low, high         int // positions among the owners

	rows     []uint32
	contexts []uint64
	times    []int64
	exclude  []uint64
}

// Expand fills a batch with the nodes and edges that grow from resolved seeds, in the batch's own
// memory. It fails before it draws more than maxEdges, unless that is 0.
func (e *Expander) Expand(ctx context.Context, picker draw.Picker, request *compiled.Request, seeds sampler.Seeds, rngSeed uint64, maxEdges int, batch *blocks.Batch) error {
	x := e.expansions.Get().(*expansion)
	x.Expander = e
	x.picker, x.request, x.seeds, x.rngSeed, x.batch = picker, request, seeds, rngSeed, batch
	x.edges, x.allowed = 0, min(cmp.Or(maxEdges, e.Edges), e.Edges)
	err := x.run(ctx)
	// Not deferred: after a panic the state is not fit to recycle.
	x.Expander, x.picker, x.request, x.seeds, x.batch = nil, nil, nil, sampler.Seeds{}, nil
	for i := range x.nodes {
		x.nodes[i].rows = nil
	}
	clear(x.asks)
	e.expansions.Put(x)
	return err
}

func (x *expansion) run(ctx context.Context) error {
	x.startBatch()
	if err := x.seed(ctx); err != nil {
		return err
	}
	x.closeHop()
	for hop := range x.request.Hops {
		if err := x.chooseHop(ctx, hop); err != nil {
			return err
		}
		x.closeHop()
	}
	if x.request.Induced {
		if err := x.induce(ctx); err != nil {
			return err
		}
	}
	if compiled.WeighsNodes(&x.request.Options) {
		if err := x.normalize(ctx); err != nil {
			return err
		}
	}
	if x.request.Causal && x.request.WholeTimes {
		if err := x.contexts.checkExact(); err != nil {
			return err
		}
	}
	return x.finishNodes(ctx)
}

// pickHop has the nodes whose turn it is draw their edges.
func (x *expansion) pickHop(ctx context.Context, hop int) error {
	rules := x.request.Hops[hop]
	for i, t := range x.Graph.EdgeTypes {
		owners, _ := t.Ends(rules[i].Direction)
		low := x.expanded[owners.Index]
		if x.request.Choose.Shared {
			low = 0
		}
		x.prepare(&rules[i], hop, low, len(x.nodes[owners.Index].rows))
	}
	x.passFrontiers()
	return x.pick(ctx)
}

// passFrontiers notes that all nodes so far have had their turn, of which a subgraph gives each one.
func (x *expansion) passFrontiers() {
	for i := 0; x.request.Layout == blocks.LayoutSubgraph && i < len(x.nodes); i++ {
		x.expanded[i] = len(x.nodes[i].rows)
	}
}

// startBatch empties the batch, keeping its memory.
func (x *expansion) startBatch() {
	b, g, request := x.batch, x.Graph, x.request
	b.RNGSeed, b.Layout = x.rngSeed, request.Layout
	b.NodeSets = rawslice.Extend(b.NodeSets, len(g.NodeTypes))
	for i, t := range g.NodeTypes {
		set := &b.NodeSets[i]
		set.Type, set.SeedIndex, set.Unknown, set.NumSampled = t.Name, set.SeedIndex[:0], set.Unknown[:0], set.NumSampled[:0]
		set.Features, set.Labels, set.SeedLabels, set.Encodings = set.Features[:0], set.Labels[:0], set.SeedLabels[:0], set.Encodings[:0]
		set.Weights, set.Mask, set.SeedMask = set.Weights[:0], set.Mask[:0], set.SeedMask[:0]
	}
	clear(x.expanded)
	b.Blocks, b.Subgraph = b.Blocks[:0], b.Subgraph[:0]
	if request.Layout == blocks.LayoutBlocks {
		b.Blocks = rawslice.Extend(b.Blocks, len(request.Hops))
		for i := range b.Blocks {
			b.Blocks[i] = rawslice.Extend(b.Blocks[i], len(g.EdgeTypes))
		}
		return
	}
	b.Subgraph = rawslice.Extend(b.Subgraph, len(g.EdgeTypes))
	for i, t := range g.EdgeTypes {
		list := &b.Subgraph[i]
		list.Relation = x.request.Relation(t, x.request.FirstDirection(i))
		list.Sources, list.Targets, list.NumSampled = list.Sources[:0], list.Targets[:0], list.NumSampled[:0]
		x.startEdgeData(&list.EdgeData)
	}
}

func relationOf(t *graph.EdgeType, direction graph.Direction) blocks.Relation {
	owners, neighbors := t.Ends(direction)
	return blocks.Relation{Type: t.Name, Src: neighbors.Index, Dst: owners.Index}
}

func (x *expansion) startEdgeData(data *blocks.EdgeData) {
	data.HasIDs, data.EdgeIDs, data.Features, data.Encodings = x.request.EdgeIDs, data.EdgeIDs[:0], data.Features[:0], data.Encodings[:0]
	data.Weights, data.Mask = data.Weights[:0], data.Mask[:0]
}

// prepare writes the ask of one edge type, for the owners from position low up to high.
func (x *expansion) prepare(rule *draw.Rule, hop, low, high int) {
	f := &x.frontiers[rule.EdgeType]
	f.owners, f.neighbors = x.Graph.EdgeTypes[rule.EdgeType].Ends(rule.Direction)
	f.low, f.high = low, high
	owners := &x.nodes[f.owners.Index]
	ask := draw.Ask{
		Rule: *rule, RNGSeed: x.rngSeed, Hop: hop, Rows: owners.rows[low:high], Exclude: x.exclusions(f),
		FloatTimes: x.contexts.floatTimes, EdgeIDs: x.request.EdgeIDs, EdgeTimes: x.request.Causal,
		MaxEdges: max(x.allowed-x.edges, 0),
	}
	var contexts []uint32
	if x.contexts.inUse {
		contexts = owners.contexts[low:high]
	}
	if owners.unknown.Len() > 0 {
		f.rows, x.inherits = f.rows[:0], x.inherits[:0]
		for i, row := range ask.Rows {
			if int64(row) < int64(f.owners.Count) {
				f.rows, x.inherits = append(f.rows, row), append(x.inherits, contextAt(contexts, i))
			}
		}
		ask.Rows, contexts = f.rows, x.inherits
	}
	if x.contexts.inUse {
		f.contexts = gather(f.contexts, x.contexts.keys, contexts)
		ask.Contexts = f.contexts
	}
	if x.contexts.timed {
		f.times = x.contexts.timesOf(f.times, contexts)
		ask.Times = f.times
	}
	x.asks[rule.EdgeType] = ask
}

// pick has the asks answered, with an offset for each node of the frontiers, asked about or not.
func (x *expansion) pick(ctx context.Context) error {
	if err := x.picker.Pick(ctx, x.asks, x.answers); err != nil {
		return err
	}
	x.answerForAll()
	return nil
}

// answerForAll gives the nodes that are not in the graph, and so were not asked about, empty lists.
func (x *expansion) answerForAll() {
	for i := range x.frontiers {
		f, answer := &x.frontiers[i], &x.answers[i]
		asked, rows := len(x.asks[i].Rows), x.nodes[f.owners.Index].rows[f.low:f.high]
		answer.Offsets = rawslice.Extend(answer.Offsets, len(rows)+1)
		for at := len(rows); at > asked; at-- {
			answer.Offsets[at] = answer.Offsets[asked]
			if int64(rows[at-1]) < int64(f.owners.Count) {
				asked--
			}
		}
	}
}

func (x *expansion) addHop(ctx context.Context, hop int) error {
	for i := range x.answers {
		if x.edges += len(x.answers[i].Rows); x.edges > x.Limits.Edges {
			return x.TooManyEdges()
		}
	}
	var err error
	if x.request.Layout == blocks.LayoutSubgraph {
		for i := 0; i < len(x.answers) && err == nil; i++ {
			err = x.addToSubgraph(ctx, i)
		}
	} else {
		err = x.addBlock(ctx, x.batch.Blocks[len(x.request.Hops)-1-hop])
	}
	total := 0
	for i := range x.nodes {
		total += len(x.nodes[i].rows)
	}
	if total > x.Limits.Nodes {
		return x.TooManyNodes()
	}
	return err
}

func (x *expansion) addBlock(ctx context.Context, block blocks.Block) error {
	for i, t := range x.Graph.EdgeTypes {
		edges, answer := &block[i], &x.answers[i]
		edges.Relation, edges.NumDst = x.request.Relation(t, x.asks[i].Direction), x.frontiers[i].high
		edges.Indptr = rawslice.Resize(edges.Indptr, len(answer.Offsets))
		copy(edges.Indptr, answer.Offsets)
		edges.Indices = rawslice.Resize(edges.Indices, len(answer.Rows))
		if err := x.relabel(ctx, i, edges.Indices); err != nil {
			return err
		}
		x.startEdgeData(&edges.EdgeData)
		edges.EdgeIDs = append(edges.EdgeIDs, answer.EdgeIDs...)
	}
	for i := range block {
		block[i].NumSrc = len(x.nodes[block[i].Src].rows)
	}
	return nil
}

func (x *expansion) addToSubgraph(ctx context.Context, edgeType int) error {
	list, answer := &x.batch.Subgraph[edgeType], &x.answers[edgeType]
	first := len(list.Sources)
	list.Sources = rawslice.Extend(list.Sources, first+len(answer.Rows))
	list.Targets = rawslice.Extend(list.Targets, first+len(answer.Rows))
	if err := x.relabel(ctx, edgeType, list.Sources[first:]); err != nil {
		return err
	}
	low := int32(x.frontiers[edgeType].low)
	spread(list.Targets[first:], answer.Offsets, func(i int) int32 { return low + int32(i) })
	list.EdgeIDs = append(list.EdgeIDs, answer.EdgeIDs...)
	list.NumSampled = append(list.NumSampled, int32(len(answer.Rows)))
	return nil
}

// spread gives each pick a value of the node that made it.
func spread[T any](picks []T, offsets []int32, valueOf func(node int) T) {
	for node, end := range offsets[1:] {
		value := valueOf(node)
		for i := offsets[node]; i < end; i++ {
			picks[i] = value
		}
	}
}

// relabel turns one edge type's picks into positions.
func (x *expansion) relabel(ctx context.Context, edgeType int, positions []int32) error {
	ask, answer, contexts := &x.asks[edgeType], &x.answers[edgeType], x.inherited(edgeType)
	if ask.Timed() {
		if err := x.contexts.moveOn(ctx, contexts, answer.Times, ask.TimeColumn().DType); err != nil {
			return err
		}
	}
	nodes := &x.nodes[x.frontiers[edgeType].neighbors.Index]
	if len(nodes.rows) == 0 && x.contexts.inUse && !x.request.Induced && x.picksDiffer(ask) {
		nodes.fill(positions, answer.Rows, contexts)
		return nil
	}
	return nodes.add(ctx, positions, answer.Rows, contexts)
}

// picksDiffer reports whether an ask can pick no node twice in one context, since each neighbour
// has only one edge: rows that refer to the nodes asked about.
func (x *expansion) picksDiffer(ask *draw.Ask) bool {
	back := x.Graph.EdgeTypes[ask.EdgeType].Lists(graph.Out-ask.Direction, 0)
	return back != nil && back.Single && ask.Custom == nil && ask.BuiltIn() && !ask.Replace && !x.request.Causal
}

// inherited returns the context of each pick: that of the node which made it.
func (x *expansion) inherited(edgeType int) []uint32 {
	if !x.contexts.inUse {
		return nil
	}
	f, answer := &x.frontiers[edgeType], &x.answers[edgeType]
	contexts := x.nodes[f.owners.Index].contexts[f.low:]
	x.inherits = rawslice.Resize(x.inherits, len(answer.Rows))
	spread(x.inherits, answer.Offsets, func(i int) uint32 { return contexts[i] })
	return x.inherits
}

// closeHop notes how many nodes are new.
func (x *expansion) closeHop() {
	for i := 0; x.request.Layout == blocks.LayoutSubgraph && i < len(x.nodes); i++ {
		set := &x.batch.NodeSets[i]
		set.NumSampled = append(set.NumSampled, int32(len(x.nodes[i].rows)-x.expanded[i]))
	}
}

// finishNodes translates rows and contexts into the user's terms.
func (x *expansion) finishNodes(ctx context.Context) error {
	for i, t := range x.Graph.NodeTypes {
		set, list := &x.batch.NodeSets[i], &x.nodes[i]
		set.Rows = list.rows
		set.IDs.Clear()
		done := 0
		for position := 0; list.unknown.Len() > 0 && position < set.NumSeeds; position++ {
			if outside := int64(set.Rows[position]) - int64(t.Count); outside >= 0 {
				t.AppendIDs(&set.IDs, set.Rows[done:position])
				set.IDs.Append(list.unknown, int(outside))
				set.Rows[position], set.Unknown, done = blocks.NoRow, append(set.Unknown, int32(position)), position+1
			}
		}
		for ; done < len(set.Rows); done += longStep {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			t.AppendIDs(&set.IDs, set.Rows[done:min(done+longStep, len(set.Rows))])
		}
		x.contexts.describe(set, list.contexts)
	}
	return nil
}

// rule compiles a rule that the request implies, but does not list among its hops.
func (e *Expander) rule(edgeType int, fanout draw.Fanout, filter draw.Filter) (draw.Rule, error) {
	rule := draw.Rule{EdgeType: edgeType, Fanout: fanout, Filter: filter}
	err := e.Compile(&rule)
	return rule, err
}
