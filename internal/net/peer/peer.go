// Package peer defines the two sides of a source in a cluster: the [Remote] that it calls for the
// parts that are elsewhere, and the [Owner] that answers such calls for its own.
package peer

import (
	"context"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/workers"
	"example.com/hopfeed/internal/sample/compiled"
	"example.com/hopfeed/internal/sample/disk"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/internal/sample/rows"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/table"
)

// Role is a source's place in a cluster.
type Role struct {
	Remote Remote // nil if there is no other process
	// Delegate hands whole expansions to Remote, unless a layer has to run in this process.
	Delegate bool
	// Guest says that the files at hand are those that servers on this host have open.
	Guest bool
	// Live says that the source's graph is the import of a server with --live.
	Live bool
	// TableParts are those, among the parts at hand, whose tables the source owns.
	TableParts []int
}

// Remote reaches the parts that are not at hand. Package cluster implements it. Its calls have
// deadlines, retry as they see fit, and are safe for concurrent use.
type Remote interface {
	// Pick has a server of the part run [Owner.Pick]. No rule is a custom one.
	Pick(ctx context.Context, task *workers.Task, part int, asks []draw.Ask, answers []draw.Answer) error
	rows.Remote
	// Table has the part's writable server run [Owner.Table].
	Table(ctx context.Context, task *workers.Task, part int, call store.ScatteredCall, reply *store.Reply) error
	// Expand has any server expand a request, whose layers are portable. It sets every field that the
	// expansion does, in the batch's own memory, but may leave NodeSet.Rows empty.
	Expand(ctx context.Context, task *workers.Task, request *compiled.Request, seeds sampler.Seeds, rngSeed uint64, batch *blocks.Batch) error
	// IsMutable reports, without a request, whether a server has said so of a column's full name.
	IsMutable(column string) bool
	Close() error
}

// Owner is what a server needs of its source beyond the public methods. Pick, Rows and Table check
// what they are given, and never wait for the network.
type Owner interface {
	// Pick answers asks about a part at hand, with up to maxEdges picks in all.
	Pick(ctx context.Context, part int, asks []draw.Ask, answers []draw.Answer, maxEdges int) error
	// WalkFor and PullFor are the source's Walk and Pull, as part of a task.
	WalkFor(ctx context.Context, task *workers.Task, walk *sampler.Walk) (*sampler.Walks, error)
	PullFor(ctx context.Context, task *workers.Task, pull table.Pull) (table.Rows, error)
	// Rows gathers rows of a part at hand, reusing the tensor's memory.
	Rows(ctx context.Context, task *workers.Task, ask *rows.PartAsk, usage *disk.Meter, into *blocks.Tensor) error
	// Hear has rows of a part at hand read ahead, if they lie on disk.
	Hear(ctx context.Context, announcement *rows.Announcement) (rows.Receipt, error)
	// Disk returns the reader of those rows.
	Disk() *rows.Disk
	// Table answers a call to the tables of a part that the source owns. The caller bounds the size
	// of a pull; one of no ids tells the size of a row.
	Table(ctx context.Context, part int, call *store.Call, reply *store.Reply) error
	// EraseRemoved deletes the rows of removed nodes from the tables that the source owns, and their files.
	EraseRemoved(ctx context.Context) error
	// CheckFiles is the graph's, and also reports a file that has failed its checksum after a panic.
	CheckFiles() error
	// WithSpec calls use with a table's spec as the source last saw it, mostly without a request. If
	// use finds the request invalid and the table has been replaced since, it is called again. It
	// must not change the spec.
	WithSpec(ctx context.Context, name string, use func(*table.Spec) error) error
}
