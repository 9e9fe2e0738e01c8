package wire

import (
	"math/rand/v2"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

// Sample is the body of POST /sample.
type Sample struct {
	Graph *graph.Graph // set before reading: it gives the names and the order of the types
	// Pin, if set, is called once the version has been read. Its snapshot then replaces Graph.
	Pin func(version *int64) (*graph.Graph, error)

	source.Request
	HasRNGSeed bool
	OmitNodes  bool // for a reader that has the ids, and takes them from the rows
	Rows       bool // attach each node's row at import
	Epoch      *Epoch
	Picks      [][]Picks // for each hop so far whose sampler is the caller
}

// NewRNGSeed returns the seed for a request that names none. A JSON parser without 64-bit integers
// still reads it exactly.
func NewRNGSeed() uint64 { return rand.Uint64() >> 11 }

// Epoch asks for one batch of an epoch over a request's seeds.
type Epoch struct {
	Number     int    `json:"number"`
	Batch      *int   `json:"batch"`             // nil asks for the epoch's size
	Batches    int    `json:"batches,omitempty"` // above 0, asks for the plan of so many batches from Batch on
	BatchSize  int    `json:"batch_size"`
	BatchEdges int64  `json:"batch_edges"`
	Shuffle    bool   `json:"shuffle"`
	DropLast   bool   `json:"drop_last"`
	Seed       uint64 `json:"seed"`
	Rank       int    `json:"rank"`
	WorldSize  int    `json:"world_size"`
	OwnPart    bool   `json:"own_part"`
	AllNodes   bool   `json:"all_nodes"`
}

// EpochSize answers a request with an epoch and no batch.
type EpochSize struct {
	NumBatches int      `json:"num_batches"`
	NumSeeds   int      `json:"num_seeds"`
	Version    *int64   `json:"version,omitempty"`  // which the epoch's batches should ask for; /plan has none
	Warnings   []string `json:"warnings,omitempty"` // as from source.Source.Warnings
	OnDisk     bool     `json:"on_disk,omitempty"`  // so the server would sample this epoch ahead
}

var layouts = []string{blocks.LayoutBlocks: "blocks", blocks.LayoutSubgraph: "subgraph"}

// choice is a flag that travels as one of two words.
type choice struct {
	flag    *bool
	off, on string
}

func (c choice) Encode(w *Writer) {
	if *c.flag {
		w.String(c.on)
	} else {
		w.String(c.off)
	}
}

func (c choice) Decode(r *Reader) { *c.flag = r.Choice(c.off, c.on) == 1 }

// negativeSampling is the way in which negatives are drawn, as a word.
type negativeSampling struct{ *sampler.Negatives }

func (n negativeSampling) Encode(w *Writer) { choice{&n.Historical, "degree", "historical"}.Encode(w) }

func (n negativeSampling) Decode(r *Reader) {
	way := r.Choice("uniform", "degree", "historical")
	n.ByDegree, n.Historical = way == 1, way == 2
}

// columnNames is a list of columns, which may be given by type.
type columnNames struct{ names *[]string }

func (c columnNames) Encode(w *Writer) { w.Value(*c.names) }

func (c columnNames) Decode(r *Reader) {
	read := func(prefix string) {
		for range r.Items() {
			r.reserve(len(prefix))
			*c.names = push(r, *c.names, prefix+r.String())
		}
	}
	if r.Peek() != Object {
		read("")
		return
	}
	for typeName := range r.Fields() {
		read(typeName + ":")
	}
}

// extra is the nodes and edges that one request adds to the graph.
type extra struct{ *Sample }

func (e extra) Encode(w *Writer) { w.Value(&Update{Update: *e.Extra}) }

func (e extra) Decode(r *Reader) {
	update := &Update{Graph: e.Graph}
	r.Value(update)
	e.Extra = &update.Update
}

// option is a field that maps straight to a place in the request.
type option struct {
	key   string
	place any
	set   bool // whether it differs from the default
}

func (m *Sample) options() []option {
	o := &m.Sampling
	return []option{
		{"features", columnNames{&m.Features}, len(m.Features) > 0},
		{"labels", columnNames{&m.Labels}, len(m.Labels) > 0},
		{"edge_features", columnNames{&m.EdgeFeatures}, len(m.EdgeFeatures) > 0},
		{"overlay", &m.Overlay, len(m.Overlay) > 0},
		{"edge_ids", &o.EdgeIDs, o.EdgeIDs},
		{"rows", &m.Rows, m.Rows},
		{"omit_nodes", &m.OmitNodes, m.OmitNodes},
		{"half", &m.Half, m.Half},
		{"raw", &m.Raw, m.Raw},
		{"induced", &o.Induced, o.Induced},
		{"disjoint", &o.Disjoint, o.Disjoint},
		{"unknown_seeds", choice{&o.IsolateUnknown, "refuse", "isolated"}, o.IsolateUnknown},
		{"time", &o.Time, o.Time != ""},
		{"time_inclusive", &o.TimeInclusive, o.TimeInclusive},
		{"causal", &o.Causal, o.Causal},
		{"hide", &o.Hide, len(o.Hide) > 0},
		{"negative_sampling", negativeSampling{&o.Negatives}, o.Negatives.ByDegree || o.Negatives.Historical},
		{"filter_negatives", &o.Negatives.NeverTrue, o.Negatives.NeverTrue},
		{"version", &m.Version, m.Version != nil},
		{"extra", extra{m}, m.Extra != nil},
		{"choose", chooser{&o.Choose}, o.Choose.Method != ""},
		{"pad", padding{&o.Pad}, isPadded(m)},
		{"epoch", &m.Epoch, m.Epoch != nil},
		{"picks", &m.Picks, len(m.Picks) > 0},
	}
}

// Encode writes the request. Its layers must be portable.
func (m *Sample) Encode(w *Writer) {
	w.Object()
	encodeSeeds(w, m)
	w.Key("fanouts")
	w.List(len(m.Layers))
	for _, l := range m.Layers {
		w.Value(layer{l})
	}
	w.End()
	if m.HasRNGSeed {
		w.Field("rng_seed", m.RNGSeed)
	}
	if m.Sampling.Layout != blocks.LayoutBlocks {
		w.Field("layout", layouts[blocks.LayoutSubgraph])
	}
	if m.Sampling.Exclude != sampler.ExcludeUnlessTimed {
		w.Field("exclude", m.Sampling.Exclude == sampler.ExcludeAlways)
	}
	w.Optional("time_window", m.Sampling.TimeWindow)
	for _, option := range m.options() {
		if option.set {
			w.Field(option.key, option.place)
		}
	}
	w.End()
}

// Decode reads the request into a Sample that has only Graph set.
func (m *Sample) Decode(r *Reader) {
	var defaults fanout
	var hops []hop
	var timeWindow window
	seeds, options := seedFields{Sample: m}, m.options()
	read := func(place any) {
		if !r.Null() {
			r.Value(place)
		}
	}
	for key := range r.Fields() {
		switch key {
		case "fanouts":
			hops = readHops(r)
		case "replace", "direction", "weight", "sampler":
			defaults.readField(r, key)
		case "time_window":
			read(&timeWindow)
		case "rng_seed":
			if m.HasRNGSeed = !r.Null(); m.HasRNGSeed {
				r.Value(&m.RNGSeed)
			}
		case "layout":
			if !r.Null() {
				m.Sampling.Layout = blocks.Layout(r.Choice(layouts...))
			}
		case "exclude":
			if !r.Null() {
				if m.Sampling.Exclude = sampler.ExcludeNever; r.Bool() {
					m.Sampling.Exclude = sampler.ExcludeAlways
				}
			}
		default:
			if place := placeOf(options, key); place != nil {
				read(place)
			} else if !seeds.read(r, key) {
				r.Unknown()
			}
		}
	}
	if m.Pin != nil && !r.Failed() {
		if g, err := m.Pin(m.Version); r.check(err) {
			m.Graph = g
		}
	}
	seeds.finish(r)
	m.Sampling = m.implied()
	m.Sampling.TimeWindow = timeWindow.of(r, m)
	if hops == nil {
		r.Failf(`the field "fanouts" is missing`)
	}
	if m.Epoch != nil && m.HasRNGSeed {
		r.Failf("with epoch, each batch's rng_seed derives from epoch.seed; leave rng_seed out")
	}
	for i := 0; i < len(hops) && !r.Failed(); i++ {
		m.Layers = append(m.Layers, hops[i].layer(r, m, &defaults))
	}
}

func placeOf(options []option, key string) any {
	for _, option := range options {
		if option.key == key {
			return option.place
		}
	}
	return nil
}
