package wire

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/sampler"
)

// defaultKey is the key, beside those of edge types, for the types that are left out.
const defaultKey = "default"

// fanout is a sampler.Fanout whose nil fields are left to the request's defaults.
type fanout struct {
	k               *int
	replace         *bool
	direction       *direction
	weight, sampler *string
	params          json.RawMessage
	window          window
}

// window is a time_window: a number, or for dates a length of time such as "30d".
type window struct {
	size   float64
	inTime bool
}

var secondsOf = map[string]float64{"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}

// ParseWindow returns the seconds in a length of time such as "30d", or 0.
func ParseWindow(text string) float64 {
	count := strings.TrimRight(text, "smhdw")
	size, _ := strconv.ParseFloat(count, 64)
	return size * secondsOf[text[len(count):]]
}

func (w *window) Decode(r *Reader) {
	if r.Peek() != String {
		r.Value(&w.size)
	} else if text := r.String(); text == "Infinity" {
		w.size = math.Inf(1)
	} else {
		w.size, w.inTime = ParseWindow(text), true
	}
	if !(w.size > 0) {
		r.Failf(`expected a number above 0, or for dates one with the unit s, m, h, d or w, such as "30d"`)
	}
}

// of returns the window in the unit of a request's time column.
func (w *window) of(r *Reader, m *Sample) float64 {
	if w.inTime {
		r.check(draw.CheckDates(m.Graph, m.Sampling.Time, "time_window"))
	}
	return w.size
}

// field returns where a field of a fan-out's object goes, or nil if it has no such field.
func (f *fanout) field(key string) any {
	switch key {
	case "k":
		return &f.k
	case "replace":
		return &f.replace
	case "direction":
		return &f.direction
	case "weight":
		return &f.weight
	case "sampler":
		return &f.sampler
	case "params":
		return &f.params
	case "time_window":
		return &f.window
	default:
		return nil
	}
}

func (f *fanout) readField(r *Reader, key string) {
	if into := f.field(key); into == nil {
		r.Unknown()
	} else if !r.Null() {
		r.Value(into)
	}
}

// Decode reads a number, null or an object.
func (f *fanout) Decode(r *Reader) {
	if r.Peek() == Object {
		for key := range r.Fields() {
			f.readField(r, key)
		}
	} else {
		f.readField(r, "k")
	}
}

func firstSet[T any](fallback T, choices ...*T) T {
	for _, choice := range choices {
		if choice != nil {
			return *choice
		}
	}
	return fallback
}

func (f *fanout) with(defaults *fanout) sampler.Fanout {
	return sampler.Fanout{
		K:         firstSet(sampler.All, f.k),
		Replace:   firstSet(false, f.replace, defaults.replace),
		Direction: graph.Direction(firstSet(0, f.direction, defaults.direction)),
		Weight:    firstSet("", f.weight, defaults.weight),
		Sampler:   firstSet("", f.sampler, defaults.sampler),
		Params:    f.params,

		TimeWindow: f.window.size,
	}
}

// hop is one entry of fanouts: for all edge types, or by type.
type hop struct {
	all    fanout
	byType map[string]*fanout
}

func (h *hop) Decode(r *Reader) {
	if r.Peek() != Object {
		h.all.Decode(r)
		return
	}
	plain := false
	for key := range r.Fields() {
		if key == defaultKey || strings.Contains(key, ":") {
			h.readType(r, key)
		} else {
			plain = true
			h.all.readField(r, key)
		}
	}
	if plain && h.byType != nil {
		r.Failf("beside edge types, put the other settings under %q", defaultKey)
	}
}

func (h *hop) readType(r *Reader, name string) {
	const bytesOfEntry = 256
	if h.byType == nil {
		h.byType = map[string]*fanout{}
	}
	r.reserve(bytesOfEntry)
	h.byType[name] = new(fanout)
	h.byType[name].Decode(r)
}

func (h *hop) layer(r *Reader, m *Sample, defaults *fanout) sampler.Layer {
	complete := func(f *fanout) sampler.Fanout {
		whole := f.with(defaults)
		if f.window.of(r, m) > 0 && whole.Sampler == CallerSampler {
			r.Failf("fanouts: sampler %q takes the request's time_window, and none of its own", CallerSampler)
		}
		return whole
	}
	if h.byType == nil {
		return complete(&h.all)
	}
	layer := sampler.ByType{Types: map[string]sampler.Layer{}}
	for _, name := range slices.Sorted(maps.Keys(h.byType)) {
		if name == defaultKey {
			layer.Default = complete(h.byType[name])
		} else if _, err := m.Graph.EdgeType(name); r.check(err) {
			layer.Types[name] = complete(h.byType[name])
		}
	}
	return layer
}

// maxHops is far above any setting of --max-hops, and keeps a short body from taking much memory.
const maxHops = 4096

// readHops reads a list of fan-outs, or an object with such a list for each edge type.
func readHops(r *Reader) []hop {
	hops := []hop{}
	readList := func(read func(h *hop)) (count int) {
		for i := range r.Items() {
			if i == maxHops {
				r.check(fault.Bound{Name: "hops", Value: maxHops}.Passed(
					"there are more than %d hops, which no setting of --max-hops allows", maxHops))
			} else if i == len(hops) {
				hops = push(r, hops, hop{})
			}
			if count++; !r.Failed() {
				read(&hops[i])
			}
		}
		return count
	}
	if r.Peek() != Object {
		readList(func(h *hop) { h.Decode(r) })
		return hops
	}
	before := -1
	for name := range r.Fields() {
		count := readList(func(h *hop) { h.readType(r, name) })
		if before >= 0 && count != before {
			r.Failf("this list has %d fan-outs, and the one before it %d", count, before)
		}
		before = count
	}
	return hops
}

// layer is a sampler.Layer that is portable.
type layer struct{ sampler.Layer }

func (l layer) Encode(w *Writer) {
	w.Object()
	defer w.End()
	if byType, ok := l.Layer.(sampler.ByType); ok {
		for _, name := range slices.Sorted(maps.Keys(byType.Types)) {
			w.Field(name, layer{byType.Types[name]})
		}
		if byType.Default != nil {
			w.Field(defaultKey, layer{byType.Default})
		}
		return
	}
	f := l.Layer.(sampler.Fanout)
	w.Field("k", f.K)
	w.Optional("replace", f.Replace)
	w.Optional("direction", direction(f.Direction))
	w.Optional("weight", f.Weight)
	w.Optional("sampler", f.Sampler)
	w.Optional("params", f.Params)
	w.Optional("time_window", f.TimeWindow)
}

// peerFanout is the fan-out of a peer's ask, whose direction travels beside it.
type peerFanout draw.Fanout

func (p *peerFanout) Encode(w *Writer) { layer{sampler.Fanout(*p)}.Encode(w) }

func (p *peerFanout) Decode(r *Reader) {
	var f fanout
	f.Decode(r)
	f.direction = (*direction)(&p.Direction)
	*p = peerFanout(f.with(&f))
}
