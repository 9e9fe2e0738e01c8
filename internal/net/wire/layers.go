package wire

import (
	"encoding/json"
	"maps"
	"slices"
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

func (h *hop) layer(r *Reader, g *graph.Graph, defaults *fanout) sampler.Layer {
	if h.byType == nil {
		return h.all.with(defaults)
	}
	layer := sampler.ByType{Types: map[string]sampler.Layer{}}
	for _, name := range slices.Sorted(maps.Keys(h.byType)) {
		if name == defaultKey {
			layer.Default = h.byType[name].with(defaults)
		} else if _, err := g.EdgeType(name); r.check(err) {
			layer.Types[name] = h.byType[name].with(defaults)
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
