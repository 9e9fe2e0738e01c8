package source

import (
	"context"
	"io"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/sampler"
)

// Request describes one batch. A source only reads it, and keeps nothing of it.
type Request struct {
	Seeds    sampler.Seeds
	Layers   []sampler.Layer // Layers[0] applies to the seeds, as in PyG and unlike DGL
	RNGSeed  uint64
	Sampling sampler.Options

	// Each of these names columns, as "name" for every type that has it or as "type:name".
	// Features and Labels may also name tables.
	Features     []string // node columns: a row for each node of the batch
	Labels       []string // node columns: a row for each distinct seed; for a split of edges, also one edge column
	EdgeFeatures []string // edge columns: a row for each edge of the batch

	// Overlay names host tables. A field of theirs lies over the feature or label of its name, the
	// first table's on top. An id that only they hold may be a seed, and has no edges.
	Overlay []string

	// Half returns float32 features as float16, which halves the bytes between hosts.
	Half bool
}

// RowsAsk asks the owner of a part for rows of a column.
type RowsAsk struct {
	Column  string   // its full name
	OfEdges bool     // whether it is an edge column
	Indexes []uint64 // within the part
	Half    bool     // send float32 as float16
}

// Remote reaches the parts that are not at hand. Package client implements it. Its calls have
// deadlines, retry as they see fit, and are safe for concurrent use.
type Remote interface {
	// Pick has a server of the part run [Source.PickPart]. Each Layer is a sampler.Fanout.
	Pick(ctx context.Context, part int, asks []sampler.Ask, answers []sampler.Answer) error
	// Rows has a server of the part run [Source.PartRows], and hands the bytes of the rows to read
	// as they arrive. After a failure it may call read again, from the start.
	Rows(ctx context.Context, part int, ask *RowsAsk, read func(io.Reader) error) error
	// Expand has any server run [Source.Expand]. The job's layers are portable. It sets every
	// field that the expansion does, in the batch's own memory, but may leave NodeSet.Rows empty.
	Expand(ctx context.Context, job *sampler.Job, batch *blocks.Batch) error
	Close() error
}
