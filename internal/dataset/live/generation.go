package live

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/bitset"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/memo"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/delta"
	"example.com/hopfeed/internal/dataset/format"
)

// generation is a data set whose arrays go on in memory. They never move. One writer appends to them,
// and readers see only what lies within the counts of a published version.
type generation struct {
	base   *graph.Graph
	dir    string // empty for the import
	saved  saved
	oldest int64

	nodes   []*table // by type
	edges   []*table // by type; a reverse relation has its forward one's
	tables  []*table // each once
	history history
	version int64 // the writer's
	memory  atomic.Int64

	snapshots memo.Map[int64, *graph.Graph]
	splits    memo.Map[int64, []graph.Split]
	shared    delta.Shared
	frees     []func()
	closing   *sync.WaitGroup
	err       error // of the first array that could not be reserved
}

// table is a node type or a relation.
type table struct {
	nodes    *graph.NodeType // one of the two is set
	edges    *graph.EdgeType
	number   int // among the tables
	room     int64
	columns  []*column
	ids      atomic.Pointer[delta.IDs]
	lists    [2][]delta.Lists // the same both ways if undirected
	used     [2][]uint32      // entries of each
	bits     []uint64
	log      delta.Removals
	removals atomic.Pointer[[]removal] // that have not expired, in order

	count, removed int64 // the writer's
	linked         []linked
	listed         bitset.Set // the rows that splits name, from the first removal on
}

type column struct {
	*graph.Column
	arrays  delta.Column
	classes atomic.Pointer[[]string]
	odd     atomic.Pointer[[]delta.Value]
}

// removal is a node's or an edge's. It is stored as it is.
type removal struct {
	Version, Row int64
	Src, Dst     uint32
}

// grow makes a generation of a data set, with room for so much memory of changes.
func grow(base *graph.Graph, memory int64) *generation {
	g := &generation{base: base, oldest: base.Version(), version: base.Version()}
	g.snapshots.Limit, g.splits.Limit = 16, 4
	room := memory + MaxUpdateBytes
	for _, t := range base.NodeTypes {
		g.nodes = append(g.nodes, g.addTable(&table{nodes: t, count: int64(t.Count), room: room / nodeBytes(base, t)}, t.Columns, room))
		g.nodes[t.Index].ids.Store(&delta.IDs{First: int64(t.Count)})
	}
	g.edges = make([]*table, len(base.EdgeTypes))
	for _, t := range base.EdgeTypes {
		if isReverse(t) {
			g.edges[t.Index] = g.edges[t.Reverse.Index]
			continue
		}
		edges := g.addTable(&table{edges: t, count: t.Count, room: room / edgeBytes(t)}, t.Columns, room)
		g.edges[t.Index] = edges
		if g.growLists(edges, graph.In); t.Reverse == t {
			edges.lists[graph.Out], edges.used[graph.Out] = edges.lists[graph.In], edges.used[graph.In]
		} else {
			g.growLists(edges, graph.Out)
		}
	}
	return g
}

// isReverse reports whether a relation is another's turned round, which comes before it.
func isReverse(t *graph.EdgeType) bool { return t.Reverse != nil && t.Reverse.Index < t.Index }

// nodeBytes is about what a new node takes, and edgeBytes the least that an edge does.
func nodeBytes(g *graph.Graph, t *graph.NodeType) int64 {
	size := 32 + rowBytes(t.Columns)
	for _, edges := range g.EdgeTypes {
		if edges.Src == t || edges.Dst == t {
			size += 64
		}
	}
	return size
}

func edgeBytes(t *graph.EdgeType) int64 { return rowBytes(t.Columns) + 2*entryBytes(t) }

func entryBytes(t *graph.EdgeType) int64 {
	return 8 + rowBytes(slices.DeleteFunc(slices.Clone(t.Columns), func(c *graph.Column) bool { return !c.Stored().Listed() }))
}

func rowBytes(columns []*graph.Column) (size int64) {
	for _, c := range columns {
		size += int64(c.StoredRowBytes())
	}
	return size
}

// reserve extends one of the data set's arrays.
func (g *generation) reserve(stored []byte, room int64) []byte {
	return g.reserveFrom(stored, g.base.MappedFile(stored), room)
}

func (g *generation) reserveFrom(stored []byte, from format.MappedFile, room int64) (array []byte) {
	if g.err == nil {
		var free func()
		if array, free, g.err = reserve(stored, from, (room+7)&^7); g.err == nil {
			g.frees = append(g.frees, free)
		}
	}
	return array
}

func (g *generation) file(file format.File) []byte {
	if file.Path == "" {
		return nil
	}
	data, err := g.base.File(file.Path)
	g.err = cmp.Or(g.err, err)
	return data
}

func (g *generation) addTable(t *table, columns []*graph.Column, textRoom int64) *table {
	t.number, g.tables = len(g.tables), append(g.tables, t)
	t.removals.Store(new([]removal))
	for _, from := range columns {
		c, stored, room := &column{Column: from}, from.Stored(), t.room*int64(from.StoredRowBytes())
		c.classes.Store(new(slices.Clip(from.Classes)))
		c.odd.Store(new([]delta.Value))
		c.arrays.Parts = make([][]byte, g.base.Parts())
		for part := range c.arrays.Parts {
			if g.base.HoldsRows(part) {
				c.arrays.Parts[part] = g.reserve(from.Part(part), room)
			}
		}
		if stored.Whole.Path != "" && g.base.Parts() == 1 {
			c.arrays.Whole = c.arrays.Parts[0]
		} else if stored.Whole.Path != "" {
			c.arrays.Whole = g.reserve(g.file(stored.Whole), room)
		}
		if from.Kind == graph.Text {
			c.arrays.TextOffsets = rawslice.Cast[uint64](g.reserve(g.file(stored.TextOffsets), 8*t.room))
			c.arrays.Text = g.reserve(g.file(stored.Text), textRoom)
		}
		t.columns = append(t.columns, c)
	}
	return t
}

// minTail is the room of a new tail. It doubles from there, so an entry takes up to four places.
const minTail = 4

func (g *generation) growLists(t *table, direction graph.Direction) {
	owners, _ := t.edges.Ends(direction)
	nodes, room := g.nodes[owners.Index].room, 2*minTail*t.room
	for part := range g.base.Parts() {
		stored := t.edges.Lists(direction, part)
		if int64(len(stored.Neighbors))+room > math.MaxUint32 || stored.EdgeIDs.DType != blocks.Uint32 {
			g.err = cmp.Or(g.err, fault.Invalidf("a live relation has fewer than 2³² edges, and in each part fewer than 2³² entries, those of changes "+
				"included; part %d of %q has %d and room for %d, so cut more parts or give changes less memory", part, t.edges, len(stored.Neighbors), room))
		}
		l := delta.Lists{
			Neighbors: rawslice.Cast[uint32](g.reserve(rawslice.Bytes(stored.Neighbors), 4*room)),
			EdgeIDs:   rawslice.Cast[uint32](g.reserve(stored.EdgeIDs.Data, 4*room)),
			Stored:    t.edges.Count,
		}
		for _, c := range stored.Columns {
			c.Data = g.reserve(c.Data, room*int64(c.RowBytes()))
			c.Shape = append([]int{len(c.Data) / c.RowBytes()}, c.Shape[1:]...)
			l.Columns = append(l.Columns, c)
		}
		heads := g.reserve(nil, (int64(len(stored.Offsets))+nodes)*int64(unsafe.Sizeof(delta.Head{})))
		if l.Heads = rawslice.Records[delta.Head](heads); len(stored.Offsets) >= format.WriteUnit/8 {
			rawslice.PreferHugePages(heads)
		}
		for i := 0; i+1 < len(stored.Offsets) && g.err == nil; i++ {
			start, end := stored.Offsets[i], stored.Offsets[i+1]
			if l.Heads[i].Start, l.Heads[i].Length = uint32(start), uint32(end-start); start > end || end > uint64(len(stored.Neighbors)) {
				g.err = fault.New(fault.Corrupt, "a list of part %d runs from %d to %d of %d entries: the data set is damaged", part, start, end, len(stored.Neighbors))
			}
		}
		t.lists[direction], t.used[direction] = append(t.lists[direction], l), append(t.used[direction], uint32(len(stored.Neighbors)))
	}
}

// Close unmaps in the background, since the last reader should not wait for that.
func (g *generation) Close() error {
	go func() {
		defer g.closing.Done()
		g.free()
	}()
	return nil
}

func (g *generation) free() {
	_ = g.shared.Close()
	for _, free := range g.frees {
		free()
	}
	_ = g.base.Close()
}
