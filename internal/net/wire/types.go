package wire

import (
	"slices"

	"example.com/hopfeed/graph"
)

// isKeyed reports whether the next value is an object keyed by type, and not an array.
func (r *Reader) isKeyed(g *graph.Graph) bool {
	if !g.Typed() || r.Peek() != Object {
		return false
	}
	key := string(r.scan.firstKey())
	return key != "dtype" && key != "shape" && key != "data" ||
		slices.ContainsFunc(g.NodeTypes, func(t *graph.NodeType) bool { return t.Name == key })
}

// ByType calls read for each value of an object keyed by type; or once, with no name, for a bare
// value.
func (r *Reader) ByType(g *graph.Graph, read func(typeName string)) {
	if !r.isKeyed(g) {
		read("")
		return
	}
	for typeName := range r.Fields() {
		read(typeName)
	}
}

// byType writes one value per type, keyed by name unless the only name is empty.
func (w *Writer) byType(count int, name func(i int) string, write func(i int)) {
	if count == 1 && name(0) == "" {
		write(0)
		return
	}
	w.Object()
	for i := range count {
		w.Key(name(i))
		write(i)
	}
	w.End()
}

// typedValues is a value for each of some types.
type typedValues []typedValue

type typedValue struct {
	typeName string
	value    any
}

func (v *typedValues) addIf(wanted bool, typeName string, value any) {
	if wanted {
		*v = append(*v, typedValue{typeName, value})
	}
}

func (v typedValues) Encode(w *Writer) {
	w.byType(len(v), func(i int) string { return v[i].typeName }, func(i int) { w.Value(v[i].value) })
}

// nodeType returns the index of a node type, or 0 after failing.
func (r *Reader) nodeType(g *graph.Graph, name string) int {
	t, err := g.NodeType(name)
	if !r.check(err) {
		return 0
	}
	return t.Index
}

// direction is graph.Direction as "in" or "out".
type direction graph.Direction

var directions = []string{graph.In: "in", graph.Out: "out"}

func (d direction) Encode(w *Writer)  { w.String(directions[d&1]) }
func (d *direction) Decode(r *Reader) { *d = direction(r.Choice(directions...)) }
