// Package table holds rows that change while training runs: embeddings, a model's parameters,
// and a dictionary that the processes of one machine share.
//
// # Sharded and synchronous tables
//
// Use them through a source, in process or over HTTP. Describe a table with a [Spec], write to it
// with a [Push] and read it with a [Pull]. A sharded table keeps each row on the part that owns
// its id and applies pushes as they come. A synchronous table lives on one part, and applies the
// mean of each step's first gradients.
//
// [Options] says where a process keeps the tables that it owns, and within which limits.
//
// # Host tables
//
// A [Host] table lives in shared memory under a name. [CreateHost] or [OpenHost] it in any number
// of processes; readers take no lock, and a [View] reads rows without a copy.
package table

import (
	"time"

	"example.com/hopfeed/blocks"
)

// Op is what a push does.
type Op string

// The kinds of push. Repeated ids in one push accumulate; for Assign the last wins.
const (
	Assign   Op = "assign"
	Add      Op = "add"
	Gradient Op = "gradient" // one step of the table's optimizer
	Delete   Op = "delete"   // the rows, with their optimizer state, go back to how they started
	Leave    Op = "leave"    // synchronous tables: steps stop waiting for Worker until it pushes again
)

// Push is a change to rows of a table, or of a mutable column.
type Push struct {
	Table string
	Op    Op
	IDs   blocks.IDs
	Rows  blocks.Tensor // one per id, of the table's dtype; or the same elements as a vector

	// Worker and Step are for synchronous tables, which take a push only during its Step.
	Worker int
	Step   int64

	// Client and Seq are for a caller that passes on the pushes of others, and are otherwise
	// left for the source to fill. A push is applied only if Seq is above Client's last.
	Client string
	Seq    uint64
}

// Receipt is the answer to a push that was not refused.
type Receipt struct {
	Accepted bool  `json:"accepted"` // false if it came too late for its step
	Repeated bool  `json:"repeated"` // it had arrived before, and Accepted is the first verdict
	Step     int64 `json:"step"`     // as Info.Step, after this push
}

// Pull asks for rows of a table or a node column.
type Pull struct {
	Table   string
	IDs     blocks.IDs
	Overlay []string // host tables whose field called Table comes first, in this order
	// Version says which nodes of a live graph exist; nil is the latest. Pushed rows are always the latest.
	Version *int64

	MinStep int64         // synchronous tables: wait until the table has reached this step
	Timeout time.Duration // for that wait, in place of Sync.Timeout

	// Into lends its memory to the result, if it has enough, until the pull has ended.
	Into blocks.Tensor
}

// Rows is the answer to a pull: a row per id, in the order asked. It belongs to the caller.
type Rows struct {
	blocks.Tensor
	Synchronous bool  // whether the table is
	Step        int64 // if so, the step that these rows are for
}

// Kind says how a table is kept.
type Kind string

// The kinds of table that a store holds.
const (
	Sharded     Kind = "sharded"
	Synchronous Kind = "synchronous"
	Column      Kind = "column" // a sharded table over a data set's imported rows
)

// Info is a table's spec, with the current learning rate, and its state.
type Info struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	Spec
	Stored  int64          `json:"stored"`  // rows that have been written
	Bytes   int64          `json:"bytes"`   // of memory that they take
	Step    int64          `json:"step"`    // optimizer steps so far, which is the open step of a synchronous table
	Durable bool           `json:"durable"` // false if it is in memory only
	Workers []WorkerReport `json:"workers,omitempty"`

	InitialLR float64 `json:"initial_lr,omitempty"` // the learning rate that it was created with
}

// WorkerReport is what a synchronous table has seen of one worker.
type WorkerReport struct {
	Accepted    int64   `json:"accepted"`     // gradients that counted
	Dropped     int64   `json:"dropped"`      // gradients that came after their step had closed
	Missed      int64   `json:"missed"`       // steps that closed without it, before it left
	LateSteps   int64   `json:"late_steps"`   // how far behind the dropped gradients were, in all
	LateSeconds float64 `json:"late_seconds"` // how long after their steps they came, in all
	Left        bool    `json:"left"`
}

// Change tells a subscriber which rows one push has changed on one part. Pull them to see how.
type Change struct {
	Op     Op
	IDs    blocks.IDs
	Client string // who pushed
	// Lost is set, and nothing else, in place of changes that the subscriber was too slow for or
	// that a restart erased. Any row may have changed.
	Lost bool
}

// Restored says what became of a checkpoint's rows.
type Restored struct {
	Rows int64 // that the table now has
	// Dropped counts the ids that were nodes at the checkpoint, and are none in this data set.
	Dropped int64
	// Kept counts those of Dropped whose rows are among Rows, as a table with integer ids takes any id.
	Kept int64
}
