package graph

import "example.com/hopfeed/blocks"

// Update is one change to a live graph, which is applied whole or not at all. Removals apply before
// additions. New nodes take the next rows and new edges the next ids, and no id is used twice.
type Update struct {
	Nodes []NodeUpdate
	Edges []EdgeUpdate
	// KeepExisting skips a new node that exists already, which is otherwise refused.
	KeepExisting bool
	// CreateNodes adds the unknown ends of new edges, with gaps or zeros in their columns.
	CreateNodes bool
	// Client and Seq, which ascends, have the update applied once however often it is sent.
	Client string
	Seq    int64
}

// NodeUpdate changes the nodes of one type.
type NodeUpdate struct {
	Type string // empty if there is only one
	IDs  blocks.IDs
	NewRows
	Remove blocks.IDs // with all their edges
}

// EdgeUpdate changes the edges of one relation, and with them those of its reverse.
type EdgeUpdate struct {
	Type     string // "src:relation:dst"; empty if there is only one
	Src, Dst blocks.IDs
	NewRows
	Remove []int64 // edge ids
	// RemoveSrc and RemoveDst list pairs, all of whose edges are removed.
	RemoveSrc, RemoveDst blocks.IDs
}

// NewRows gives every column of a type a row for each new node or edge.
type NewRows struct {
	// Columns may have any type of number whose values the column can hold.
	Columns blocks.Columns
	// Text has class names, ISO dates or texts, by column. An empty one is a gap. Where a row has
	// several, the rows follow each other.
	Text map[string][]string
}

// Receipt says what an update has become.
type Receipt struct {
	Version int64
	// FirstEdgeIDs has the id of the first new edge of each edge type that has any, by its name.
	FirstEdgeIDs map[string]int64
}
