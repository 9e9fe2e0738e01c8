package store

import (
	"time"

	"example.com/hopfeed/table"
)

// Verb is what a call asks of a store.
type Verb string

// The verbs, each with the fields of a Call that it reads. All may be retried, a push if it has
// a Client.
const (
	VerbCreate  Verb = "create"  // Spec, Origin, Follows
	VerbList    Verb = "list"    // Table, or none for all
	VerbDrop    Verb = "drop"    // Origin.Restore, to undo that restore alone
	VerbRate    Verb = "rate"    // LR
	VerbPull    Verb = "pull"    // IDs, Step, Wait
	VerbPush    Verb = "push"    // Op, IDs, Data, Worker, Step, Client, Seq
	VerbChanges Verb = "changes" // Cursor, Wait
	VerbScan    Verb = "scan"    // Cursor: a page of the written rows, with their optimizer state
	VerbLoad    Verb = "load"    // IDs, Data, Step: takes such a page; with Origin.Restore, into a staged table
	VerbStage   Verb = "stage"   // Spec, LR, Origin: starts a restore, in a table that nobody else sees
	VerbCommit  Verb = "commit"  // Origin, Follows: makes the staged table the real one
)

// Call is a request to one part's store. Those that change a table are also its log records.
type Call struct {
	Verb  Verb   `json:"verb"`
	Table string `json:"table,omitempty"`
	// Tag, from Reply.Tags, makes the call fail with fault.NotFound if the table has since been
	// replaced by one of another spec.
	Tag    uint64        `json:"tag,omitempty"`
	Spec   *table.Spec   `json:"spec,omitempty"`
	LR     float64       `json:"lr,omitempty"`
	Op     table.Op      `json:"op,omitempty"`
	Worker int           `json:"worker,omitempty"`
	Step   int64         `json:"step,omitempty"`
	Client string        `json:"client,omitempty"`
	Seq    uint64        `json:"seq,omitempty"`
	Cursor Cursor        `json:"cursor,omitzero"`
	Wait   time.Duration `json:"wait,omitempty"`
	Origin Origin        `json:"origin,omitzero"`
	// Follows marks a call to any part but the first, which alone settles what tables exist. A table
	// of another restore is then the leftover of one that was cut off, and is replaced.
	Follows bool `json:"follows,omitempty"`
	// Version is that of the caller's graph. A live server that has not reached it waits.
	Version int64 `json:"version,omitempty"`

	Grown *Growth `json:"-"` // nil if the graph is as the store was opened with
	IDs   []int64 `json:"-"`
	Data  []byte  `json:"-"`
}

// ScatteredCall is a call whose rows lie scattered in Data, among those for other parts.
type ScatteredCall struct {
	*Call
	Places   []uint32 // ascending: the rows of Data that go with IDs; nil for all
	RowBytes int
}

// Origin is how a table came to be, and is the same on all parts.
type Origin struct {
	Restore uint64 `json:"restore,omitempty"` // a random number, if a restore made it
	// InitByID makes the initial value of a node with a text id depend on that id. Without it, as
	// in the tables of release 0.1.0, the value depends on the node's row.
	InitByID bool `json:"init_by_id,omitempty"`
}

// Cursor is a place in one part's changes or rows. The zero Cursor means now, or the first row.
type Cursor struct {
	Life uint64 `json:"life"` // tells the table from earlier ones of its name
	At   int64  `json:"at"`
}

// Reply is a store's answer.
type Reply struct {
	table.Receipt
	Tables   []table.Info `json:"tables,omitempty"`
	Tags     []uint64     `json:"tags,omitempty"`      // one for each of Tables
	Origin   Origin       `json:"origin,omitzero"`     // of the last of Tables
	Pristine bool         `json:"pristine,omitempty"`  // whether nothing has ever changed that one
	RowBytes int          `json:"row_bytes,omitempty"` // of a pull
	Missing  []int        `json:"missing,omitempty"`   // the workers that an open step still waits for
	Cursor   Cursor       `json:"cursor,omitzero"`     // where to go on; zero after the last page of a scan
	Lost     bool         `json:"lost,omitempty"`
	Runs     []Run        `json:"runs,omitempty"` // the changes, which divide IDs among them

	IDs []int64 `json:"-"`
	// Data takes a pull's rows, and is set by the caller: row i goes to row Places[i] of it, or
	// without Places to row i. Places ascend. A store makes room if there are none.
	Data   []byte   `json:"-"`
	Places []uint32 `json:"-"`
}

// Run is one change, of the next Count ids.
type Run struct {
	Op     table.Op `json:"op"`
	Count  int      `json:"count"`
	Client string   `json:"client,omitempty"`
}
