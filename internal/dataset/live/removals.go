package live

import (
	"cmp"
	"iter"
	"math"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/delta"
)

// list is one node's at a version.
type list struct {
	*graph.Adjacency
	changes *delta.Lists // nil if it is as stored
	delta.Pieces
}

func listAt(g *graph.Graph, t *graph.EdgeType, direction graph.Direction, part int, index uint32) list {
	l := list{Adjacency: t.Lists(direction, part)}
	if changes, _ := g.Changes(); changes.Edges[t.Index].Lists[direction] != nil {
		l.changes = &changes.Edges[t.Index].Lists[direction][part]
		l.Pieces = l.changes.Pieces(index, t.Count, g.Version())
	} else {
		l.Start, l.Length = uint32(l.Offsets[index]), uint32(l.Offsets[index+1]-l.Offsets[index])
	}
	return l
}

func listOf(g *graph.Graph, t *graph.EdgeType, direction graph.Direction, row uint32) list {
	owners, _ := t.Ends(direction)
	part, index := owners.Locate(row)
	return listAt(g, t, direction, part, index)
}

// edges yields the id and the neighbour of each edge, removed or not.
func (l list) edges() iter.Seq2[int64, uint32] {
	return func(yield func(int64, uint32) bool) {
		for _, piece := range l.Both() {
			for entry := piece.Start; entry < piece.End; entry++ {
				if !yield(l.EdgeIDs.Int(int(entry)), l.Neighbors[entry]) {
					return
				}
			}
		}
	}
}

// owners has, by edge type and id, a node whose in-list has the edge. A type's are found when the first
// of its edges is removed by id.
type owners map[int][]uint32

func (o owners) of(g *graph.Graph, t *graph.EdgeType) []uint32 {
	if o[t.Index] == nil {
		rows := make([]uint32, t.Count)
		for row := range uint32(t.Dst.Count) {
			for id := range listOf(g, t, graph.In, row).edges() {
				rows[id] = row
			}
		}
		o[t.Index] = rows
	}
	return o[t.Index]
}

func (o owners) add(c *change) {
	for i, rows := range o {
		o[i] = append(rows, c.edges[i].dst...)
	}
}

func (r *resolver) removeEdge(t *graph.EdgeType, id int64, src, dst uint32) {
	if r.goneEdges[t.Index] == nil {
		r.goneEdges[t.Index] = map[int64]bool{}
	}
	if !r.goneEdges[t.Index][id] {
		r.goneEdges[t.Index][id] = true
		r.edges[t.Index].removed = append(r.edges[t.Index].removed, removal{Row: id, Src: src, Dst: dst})
	}
}

func (r *resolver) removeEdges(t *graph.EdgeType, owners owners) error {
	for _, id := range r.ofEdges[t.Index].Remove {
		if id < 0 || id >= t.Count {
			return fault.Invalidf("unknown edge id %d: there are %d", id, t.Count)
		} else if t.Removed(id) {
			return fault.Invalidf("edge %d has been removed already", id)
		}
		dst := owners.of(r.graph, t)[id]
		l := listOf(r.graph, t, graph.In, dst)
		entry, found := l.Find(l.EdgeIDs, id)
		if !found {
			return fault.New(fault.Corrupt, "no list has edge %d: the data set is damaged", id)
		}
		r.removeEdge(t, id, l.Neighbors[entry], dst)
	}
	return nil
}

// existing returns the rows of nodes that must be there.
func existing(t *graph.NodeType, ids blocks.IDs) ([]uint32, error) {
	ids, rows, err := lookUp(t, ids)
	for i, row := range rows {
		if row == blocks.NoRow {
			return nil, fault.Invalidf("unknown %s %s", cmp.Or(t.Name, "node"), ids.Quote(i))
		} else if t.Removed(row) {
			return nil, fault.Invalidf("%s %s has been removed already", cmp.Or(t.Name, "node"), ids.Quote(i))
		}
	}
	return rows, err
}

// removePairs reads the shorter list of each pair's two, and each list once.
func (r *resolver) removePairs(t *graph.EdgeType) error {
	given := &r.ofEdges[t.Index]
	src, srcErr := existing(t.Src, given.RemoveSrc)
	dst, err := existing(t.Dst, given.RemoveDst)
	if err = cmp.Or(srcErr, err); err != nil || len(src) == 0 {
		return err
	}
	type side struct {
		direction graph.Direction
		row       uint32
	}
	found, read := map[[2]uint32]bool{}, map[side]bool{}
	for i := range src {
		found[[2]uint32{src[i], dst[i]}] = false
	}
	for i := range src {
		shorter, least := side{}, uint32(math.MaxUint32)
		for _, s := range [...]side{{graph.In, dst[i]}, {graph.Out, src[i]}} {
			if l := listOf(r.graph, t, s.direction, s.row); l.Length+l.TailLength < least {
				shorter, least = s, l.Length+l.TailLength
			}
		}
		if !read[shorter] {
			read[shorter] = true
			r.eachEdge(t, shorter.direction, shorter.row, func(id int64, src, dst uint32) {
				if _, asked := found[[2]uint32{src, dst}]; asked {
					found[[2]uint32{src, dst}] = true
					r.removeEdge(t, id, src, dst)
				}
			})
		}
		if !found[[2]uint32{src[i], dst[i]}] {
			return fault.Invalidf("no edge leads from %s to %s", given.RemoveSrc.Quote(i), given.RemoveDst.Quote(i))
		}
	}
	return nil
}

// eachEdge visits the edges of a list that the snapshot still has.
func (r *resolver) eachEdge(t *graph.EdgeType, direction graph.Direction, row uint32, visit func(id int64, src, dst uint32)) {
	for id, neighbor := range listOf(r.graph, t, direction, row).edges() {
		switch {
		case t.Removed(id):
		case direction == graph.In:
			visit(id, neighbor, row)
		default:
			visit(id, row, neighbor)
		}
	}
}

func (r *resolver) removeNodes(t *graph.NodeType) error {
	rows, err := existing(t, r.ofNodes[t.Index].Remove)
	if len(rows) > 0 {
		r.goneNodes[t.Index] = map[uint32]bool{}
	}
	for _, row := range rows {
		if r.goneNodes[t.Index][row] {
			continue
		}
		r.goneNodes[t.Index][row] = true
		r.nodes[t.Index].removed = append(r.nodes[t.Index].removed, removal{Row: int64(row)})
		for _, edges := range r.graph.EdgeTypes {
			for _, direction := range [...]graph.Direction{graph.In, graph.Out} {
				if owners, _ := edges.Ends(direction); owners == t && !isReverse(edges) {
					r.eachEdge(edges, direction, row, func(id int64, src, dst uint32) { r.removeEdge(edges, id, src, dst) })
				}
			}
		}
	}
	return err
}
