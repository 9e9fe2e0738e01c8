package partition

import (
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/keyed"
)

// lists are the neighbour lists of one edge type in one direction.
type lists struct {
	*graph.EdgeType
	direction graph.Direction
}

// find returns the arrays that hold a row's list, and the list's range in them.
func (l lists) find(row uint32) (in *graph.Adjacency, from, to uint64) {
	owners, _ := l.Ends(l.direction)
	part, index := owners.Locate(row)
	in = l.Lists(l.direction, part)
	return in, in.Offsets[index], in.Offsets[index+1]
}

func (l lists) of(row uint32) []uint32 {
	in, from, to := l.find(row)
	return in.Neighbors[from:to]
}

// union shows the mapped lists of all types as one undirected graph, without a copy.
type union struct {
	firsts  []int     // see firstNodes
	byOwner [][]lists // by node type
	entries int64
}

func newUnion(g *graph.Graph) *union {
	u := &union{firsts: firstNodes(g), byOwner: make([][]lists, len(g.NodeTypes))}
	// Where every edge has a reverse, the in-lists alone have each pair at both ends.
	directions := []graph.Direction{graph.In}
	if !u.symmetric(g) {
		directions = append(directions, graph.Out)
	}
	for _, t := range g.EdgeTypes {
		for _, direction := range directions {
			owners, _ := t.Ends(direction)
			u.byOwner[owners.Index] = append(u.byOwner[owners.Index], lists{t, direction})
			for part := range g.Parts() {
				u.entries += int64(len(t.Lists(direction, part).Neighbors))
			}
		}
	}
	return u
}

// symmetric compares a sum of hashes of all edges with that of the edges turned round.
func (u *union) symmetric(g *graph.Graph) bool {
	var difference uint64
	for _, t := range g.EdgeTypes {
		for row := range t.Dst.Count {
			dst := uint64(u.firsts[t.Dst.Index] + row)
			for _, neighbor := range (lists{t, graph.In}).of(uint32(row)) {
				src := uint64(u.firsts[t.Src.Index]) + uint64(neighbor)
				difference += keyed.Mix(src<<32|dst) - keyed.Mix(dst<<32|src)
			}
		}
	}
	return difference == 0
}

func (u *union) neighbors(node uint32, scratch *[]uint32) []uint32 {
	t := 0
	for int(node) >= u.firsts[t+1] {
		t++
	}
	row, all := node-uint32(u.firsts[t]), (*scratch)[:0]
	if len(u.byOwner) == 1 && len(u.byOwner[0]) == 1 {
		return u.byOwner[0][0].of(row)
	}
	for _, l := range u.byOwner[t] {
		_, others := l.Ends(l.direction)
		first := uint32(u.firsts[others.Index])
		for _, neighbor := range l.of(row) {
			all = append(all, first+neighbor)
		}
	}
	*scratch = all
	return all
}
