package graph

import (
	"context"

	"example.com/hopfeed/internal/dataset/delta"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/format"
)

// Direction says which of a node's edges it samples.
type Direction uint8

const (
	// In follows edges from destination to source, against the flow of messages.
	In Direction = iota
	// Out follows edges from source to destination.
	Out
)

// EdgeType holds the edges of one relation.
type EdgeType struct {
	Name     string // "src:relation:dst"
	Index    int    // in Graph.EdgeTypes
	Src, Dst *NodeType
	Count    int64 // edge ids; an undirected edge is listed both ways under one
	// Reverse is the edge type that has the same edges and ids turned round: this one itself if
	// it is undirected, and nil if there is none.
	Reverse *EdgeType
	Columns []*Column
	Splits  []*Split

	lists   [2][]*Adjacency
	degrees [2]format.File
	offsets [2]format.File // of part 0
	files   *files
	// idsPerPart is how many edge ids each part has the column rows of. The last part has all
	// later ones, so that no row moves when edges are added.
	idsPerPart int64
	removed    delta.Removed
	snapshot   *Graph // set in a version of a live graph
}

// Removed reports whether an update has removed an edge. No other edge takes its id.
func (t *EdgeType) Removed(id int64) bool { return t.removed.Has(uint64(id)) }

func (t *EdgeType) String() string { return t.Name }

// Ends returns the type of the nodes that own the lists of a direction, and of their neighbours.
func (t *EdgeType) Ends(direction Direction) (owners, neighbors *NodeType) {
	if direction == Out {
		return t.Src, t.Dst
	}
	return t.Dst, t.Src
}

// Lists returns the neighbour lists of a part's nodes, or nil if they are not at hand.
// Most programs read edges by sampling them instead, which also reaches other servers.
func (t *EdgeType) Lists(direction Direction, part int) *Adjacency { return t.lists[direction][part] }

// Degrees returns the length of every node's list, by row, whichever parts are at hand.
func (t *EdgeType) Degrees(direction Direction) ([]uint32, error) {
	return t.DegreesContext(context.Background(), direction)
}

// DegreesContext is Degrees that waits no longer than ctx lasts, where a client has to fetch them.
func (t *EdgeType) DegreesContext(ctx context.Context, direction Direction) ([]uint32, error) {
	if t.snapshot != nil {
		stored, err := t.snapshot.base.EdgeTypes[t.Index].DegreesContext(ctx, direction)
		return t.changedDegrees(direction, stored), err
	}
	if file := t.degrees[direction]; file.Path != "" {
		data, err := t.files.sharedWithin(ctx, file)
		return rawslice.Cast[uint32](data), err
	}
	data, err := t.files.sharedWithin(ctx, t.offsets[direction]) // of the only part
	if err != nil {
		return nil, err
	}
	offsets := rawslice.Cast[uint64](data)
	owners, _ := t.Ends(direction)
	degrees := make([]uint32, owners.Count)
	for row := range degrees {
		_, index := owners.Locate(uint32(row))
		degrees[row] = uint32(offsets[index+1] - offsets[index])
	}
	return degrees, nil
}

// Adjacency is a run of neighbour lists. List i is the entries from Offsets[i] up to
// Offsets[i+1] of the other arrays, by ascending edge id.
type Adjacency struct {
	Offsets   []uint64
	Neighbors []uint32       // rows
	EdgeIDs   blocks.Tensor  // uint32 or uint64
	Columns   blocks.Columns // the edge columns of at most 64 bytes a row, unless they are encoded
	// Single says that every list has one edge, so that Offsets[i] is i. ByRow adds that its id is
	// its node's row.
	Single, ByRow bool
}
