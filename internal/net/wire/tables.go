package wire

import (
	"math"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/table"
)

// Tables is the reply to GET /tables.
type Tables struct {
	Tables []table.Info `json:"tables"`
}

// Rate is the body of PATCH /tables/{name}.
type Rate struct {
	LR float64 `json:"lr" wire:"required"`
}

// Seconds is a wait, written as a number of seconds.
type Seconds time.Duration

// Encode writes the wait.
func (s Seconds) Encode(w *Writer) { w.Value(time.Duration(s).Seconds()) }

// Decode reads the wait.
func (s *Seconds) Decode(r *Reader) {
	const day = 86400
	seconds := r.real().float()
	if !(seconds >= 0 && seconds <= day) {
		r.Failf("expected 0 to %d seconds, found %v", day, seconds)
		return
	}
	*s = Seconds(math.Ceil(seconds * float64(time.Second)))
}

// Pull is the body of POST /pull.
type Pull struct {
	Table   string     `json:"table" wire:"required"`
	IDs     blocks.IDs `json:"ids" wire:"required"`
	Overlay []string   `json:"overlay,omitempty"`
	MinStep int64      `json:"min_step,omitempty"`
	Timeout Seconds    `json:"timeout,omitempty"`
	Version *int64     `json:"version,omitempty"`
}

// Pulled is the reply to POST /pull: an array, with one more field for a synchronous table.
type Pulled struct{ table.Rows }

// Encode writes the rows.
func (m *Pulled) Encode(w *Writer) {
	switch {
	case !m.Synchronous:
		w.Tensor(m.Tensor)
	case w.format == MessagePack:
		start := len(w.text)
		w.Tensor(m.Tensor)
		w.text[start]++ // the size of the map
		_, _ = w.pack.EncodeString("step"), w.pack.EncodeInt(m.Step)
	default:
		w.Object()
		w.Field("dtype", m.DType)
		w.Field("shape", m.Shape)
		w.Key("data")
		w.spell(m.Tensor, 0)
		w.Field("step", m.Step)
		w.End()
	}
}

// Push is the body of POST /push.
type Push struct {
	Table string      `json:"table" wire:"required"`
	Op    table.Op    `json:"op" wire:"required"`
	IDs   *blocks.IDs `json:"ids,omitempty"`
	Data  PushedRows  `json:"data,omitempty"`
	// DType and Shape are for data that comes as the reply to a pull has it.
	DType   blocks.DType `json:"dtype,omitempty"`
	Shape   []int        `json:"shape,omitempty"`
	Client  string       `json:"client,omitempty"`
	Seq     *uint64      `json:"seq,omitempty"`
	Worker  *int         `json:"worker,omitempty"`
	Step    *int64       `json:"step,omitempty"`
	Version *int64       `json:"version,omitempty"`
}

// PushedRows is an array, or else a list or raw bytes, whose dtype is the table's.
type PushedRows struct {
	blocks.Tensor
	kind Kind
}

// Encode writes the rows as an array.
func (m *PushedRows) Encode(w *Writer) { w.Tensor(m.Tensor) }

// Decode reads the rows into the memory of m.Data.
func (m *PushedRows) Decode(r *Reader) {
	if m.kind = r.Peek(); m.kind == Binary {
		m.Tensor = blocks.TensorOf(r.bytes(Binary, m.Data))
	} else {
		r.Tensor(&m.Tensor)
	}
}

// For returns the push that m means for a table.
func (m *Push) For(spec *table.Spec) (push table.Push, err error) {
	push = table.Push{Table: m.Table, Op: m.Op, Client: m.Client}
	switch gated := spec.Sync != nil; {
	case (m.Client == "") != (m.Seq == nil):
		return push, fault.Invalidf("client and seq go together")
	case m.IDs == nil && m.Op != table.Leave:
		return push, fault.Invalidf(`the field "ids" is missing`)
	case gated && m.Op == table.Gradient && (m.Worker == nil || m.Step == nil), gated && m.Op == table.Leave && m.Worker == nil:
		return push, fault.Invalidf("table %q is synchronous: a gradient needs worker and step, and leave needs worker", m.Table)
	case !gated && (m.Worker != nil || m.Step != nil):
		return push, fault.Invalidf("table %q is not synchronous, so it knows no worker or step", m.Table)
	case m.DType != 0 && m.DType != spec.DType:
		return push, fault.Invalidf("push to %q: data has dtype %s, not %s", m.Table, m.DType, spec.DType)
	}
	push.IDs, push.Seq, push.Worker, push.Step = orZero(m.IDs), orZero(m.Seq), orZero(m.Worker), orZero(m.Step)
	if m.Data.Absent() {
		return push, nil
	}
	switch push.Rows = m.Data.Tensor; m.Data.kind {
	case Binary:
		push.Rows.DType, push.Rows.Shape = spec.DType, []int{len(push.Rows.Data) / spec.DType.Size()}
	case List:
		if push.Rows, err = Convert(push.Rows, spec.DType); err != nil {
			return push, fault.Invalidf("data: %w", err)
		}
	}
	if m.Shape != nil {
		push.Rows.Shape = m.Shape
	}
	return push, nil
}

func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

// Poll is the body of POST /changes.
type Poll struct {
	Table  string  `json:"table" wire:"required"`
	Cursor string  `json:"cursor,omitempty"`
	Wait   Seconds `json:"wait,omitempty"`
}

// Changes is the reply to POST /changes.
type Changes struct {
	Cursor  string   `json:"cursor"`
	Lost    bool     `json:"lost"`
	Changes []Change `json:"changes"`
}

// Change is one entry of Changes.
type Change struct {
	Op     table.Op   `json:"op"`
	IDs    blocks.IDs `json:"ids"`
	Client string     `json:"client"`
}

// Owned is the body of POST /owned.
type Owned struct {
	Part     int    `json:"part" wire:"required"`
	NodeType string `json:"node_type,omitempty"`
	Version  *int64 `json:"version,omitempty"`
}

// OwnedIDs is the reply to POST /owned.
type OwnedIDs struct {
	IDs blocks.IDs `json:"ids"`
}

// TextAsk is the body of POST /text.
type TextAsk struct {
	Column  string     `json:"column" wire:"required"`
	IDs     blocks.IDs `json:"ids" wire:"required"`
	Version *int64     `json:"version,omitempty"`
}

// Texts is the reply to POST /text.
type Texts struct {
	Text []string `json:"text"`
}

// PartCall is the header of the frame that is the body of POST /peer/table. The reply is the frame
// of a store.Reply. Both are as a table's log has them, so rows are never encoded.
type PartCall struct {
	Part int `json:"part"`
	*store.Call
}
