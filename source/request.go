package source

import (
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/sample/compiled"
	"example.com/hopfeed/internal/sample/rows"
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
	Features []string // node columns: a row for each node of the batch
	// Labels are node columns, with a row for each distinct seed. With a split they may also be its
	// own labels, which go to NodeSet.SeedLabels, or one column of its edges.
	Labels       []string
	EdgeFeatures []string // edge columns: a row for each edge of the batch

	// Overlay names host tables. A field of theirs lies over the feature or label of its name, the
	// first table's on top. An id that only they hold may be a seed, and has no edges.
	Overlay []string

	// Half returns float32 features as float16, which halves the bytes between hosts.
	Half bool
	// Raw returns encoded features as they are stored, to decode on a device. Beside each list of
	// features, Encodings then says how.
	Raw bool

	// Version names a version of a live graph; nil is the latest. There, Overlay names host tables of
	// the server's machine, unless the source is pinned with [Source.At].
	Version *int64
	// Extra adds nodes and edges for this request alone. The batch is what that update would have given.
	Extra *graph.Update

	call compiled.Call
}

func (r *Request) delivery() rows.Delivery { return rows.Delivery{Half: r.Half, Raw: r.Raw} }

// Call is for packages loader and server. Its type is internal, so other programs cannot use it,
// and it may change.
func (r *Request) Call() *compiled.Call { return &r.call }
