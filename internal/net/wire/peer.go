package wire

import (
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/sample/draw"
)

// Cluster is the reply to GET /cluster.
type Cluster struct {
	Fingerprint string   `json:"fingerprint" wire:"required"`
	Assignment  string   `json:"assignment" wire:"required"`
	NumParts    int      `json:"num_parts"`
	Live        bool     `json:"live,omitempty"` // the graph takes updates, so its files are only those of the import
	Self        Member   `json:"self"`
	Peers       []Member `json:"peers"`
}

// Member describes one server.
type Member struct {
	Address  string   `json:"address,omitempty"`
	Parts    []int    `json:"parts"`
	ReadOnly bool     `json:"read_only"`
	Healthy  bool     `json:"healthy"`
	Error    string   `json:"error,omitempty"`
	Host     string   `json:"host,omitempty"`
	Dir      string   `json:"dir,omitempty"`
	Instance string   `json:"instance,omitempty"` // tells the process from others, whatever its addresses
	Mutable  []string `json:"mutable,omitempty"`  // the columns that take pushes
	OnDisk   bool     `json:"on_disk,omitempty"`  // its columns exceed its memory
}

// Pick is the body of POST /peer/pick.
type Pick struct {
	Part    int    `json:"part" wire:"required"`
	Asks    Asks   `json:"asks" wire:"required"`
	Version *int64 `json:"version,omitempty"` // from a client of a live graph
}

// Asks is a list of asks, none with a custom rule. Reading reuses the memory of their arrays, and
// leaves the rules to be compiled.
type Asks []draw.Ask

// ask points at the fields of a draw.Ask, or holds those that travel in another form.
type ask struct {
	EdgeType      *int        `json:"edge_type"`
	Direction     *direction  `json:"direction"`
	Fanout        *peerFanout `json:"fanout" wire:"required"`
	RNGSeed       *uint64     `json:"rng_seed"`
	Hop           *int        `json:"hop"`
	Rows          *[]uint32   `json:"rows"`
	Contexts      *[]uint64   `json:"contexts"`
	Times         *[]int64    `json:"times"`
	Only          *[]uint32   `json:"only"`
	Time          *string     `json:"time"`
	TimeInclusive *bool       `json:"time_inclusive"`
	FloatTimes    *bool       `json:"float_times"`
	Hide          *[]string   `json:"hide"`
	Exclude       *[]uint64   `json:"exclude"`
	EdgeIDs       *bool       `json:"edge_ids"`
	EdgeTimes     *bool       `json:"edge_times,omitempty"`
	Columns       *bool       `json:"columns"`
	MaxEdges      *int        `json:"max_edges"`
}

func askOf(a *draw.Ask) *ask {
	return &ask{
		&a.EdgeType, (*direction)(&a.Direction), (*peerFanout)(&a.Fanout), &a.RNGSeed, &a.Hop,
		&a.Rows, &a.Contexts, &a.Times, &a.Only, &a.Time, &a.TimeInclusive, &a.FloatTimes, &a.Hide, &a.Exclude,
		&a.EdgeIDs, &a.EdgeTimes, &a.Columns, &a.MaxEdges,
	}
}

// Encode writes the asks.
func (m Asks) Encode(w *Writer) {
	w.List(len(m))
	for i := range m {
		fields := askOf(&m[i])
		if !m[i].EdgeTimes {
			fields.EdgeTimes = nil // a server of version 0.1 refuses the field
		}
		w.Value(fields)
	}
	w.End()
}

// Decode reads the asks.
func (m *Asks) Decode(r *Reader) {
	*m = (*m)[:0]
	for i := range r.Items() {
		if *m = grow(r, *m, 1); r.Failed() {
			return
		}
		a := &(*m)[i]
		*a = draw.Ask{Rows: a.Rows[:0], Contexts: a.Contexts[:0], Times: a.Times[:0], Only: a.Only[:0], Exclude: a.Exclude[:0]}
		r.Value(askOf(a))
	}
}

// Answers is the reply to POST /peer/pick. To read it, give it an entry per ask, whose memory
// is reused.
type Answers []draw.Answer

type answer struct {
	Offsets []int32        `json:"offsets"`
	Rows    []uint32       `json:"rows"`
	EdgeIDs []int64        `json:"edge_ids,omitempty"`
	Times   []int64        `json:"times,omitempty"`
	Columns blocks.Columns `json:"columns,omitempty"`
}

// Encode writes the answers.
func (m Answers) Encode(w *Writer) {
	w.List(len(m))
	for i := range m {
		w.Value((*answer)(&m[i]))
	}
	w.End()
}

// Decode reads the answers.
func (m Answers) Decode(r *Reader) {
	count := 0
	for i := range r.Items() {
		if count++; count > len(m) {
			break
		}
		a := &m[i]
		*a = draw.Answer{Offsets: a.Offsets[:0], Rows: a.Rows[:0], EdgeIDs: a.EdgeIDs[:0], Times: a.Times[:0], Columns: a.Columns[:0]}
		r.Value((*answer)(a))
		if last := len(a.Offsets) - 1; last < 0 || a.Offsets[0] != 0 || int(a.Offsets[last]) != len(a.Rows) || !slices.IsSorted(a.Offsets) {
			r.Failf("the offsets do not fit %d rows", len(a.Rows))
		}
	}
	if count != len(m) {
		r.Failf("expected %d answers", len(m))
	}
}

// Bytes returns the size of the answers' arrays.
func (m Answers) Bytes() int64 {
	total := 0
	for i := range m {
		total += len(rawslice.Bytes(m[i].Offsets)) + len(rawslice.Bytes(m[i].Rows)) + 8*(len(m[i].EdgeIDs)+len(m[i].Times))
		for _, column := range m[i].Columns {
			total += len(column.Data)
		}
	}
	return int64(total)
}
