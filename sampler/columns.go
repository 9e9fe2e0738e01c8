package sampler

import (
	"math"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/prefetch"
	"example.com/hopfeed/internal/base/rawslice"
)

// Values is a column as a sampler sees it: a row for each edge of each node of a chunk.
type Values struct {
	tensor    blocks.Tensor
	width     int
	neighbors []uint32 // set if the rows belong to the neighbours and not to the edges
	// The commonest types of weights and times, ready to index.
	float32s []float32
	int32s   []int32
	int64s   []int64
}

func valuesOf(tensor blocks.Tensor, neighbors []uint32) Values {
	v := Values{tensor: tensor, width: tensor.Width(), neighbors: neighbors}
	switch tensor.DType {
	case blocks.Float32:
		v.float32s = rawslice.Cast[float32](tensor.Data)
	case blocks.Int32:
		v.int32s = rawslice.Cast[int32](tensor.Data)
	case blocks.Int64:
		v.int64s = rawslice.Cast[int64](tensor.Data)
	}
	return v
}

// Float returns the value, or the first of its row, for edge i of a node.
func (v *Values) Float(node Node, i int) float64 { return v.float(v.row(node.entry(i)) * v.width) }

// Int is Float for whole numbers, exact beyond 2⁵³.
func (v *Values) Int(node Node, i int) int64 { return v.tensor.Int(v.row(node.entry(i)) * v.width) }

// Row returns the little-endian bytes of the whole row. They are read-only.
func (v *Values) Row(node Node, i int) []byte { return v.tensor.Row(v.row(node.entry(i))) }

func (v *Values) absent() bool { return v.tensor.Absent() }

func (v *Values) row(entry uint64) int {
	if v.neighbors != nil {
		return int(v.neighbors[entry])
	}
	return int(entry)
}

func (v *Values) float(i int) float64 {
	if v.float32s != nil {
		return float64(v.float32s[i])
	}
	return v.tensor.Float(i)
}

// key returns an integer that sorts as the entry's value does.
func (v *Values) key(entry uint64) int64 {
	i := v.row(entry)
	switch {
	case v.int64s != nil:
		return v.int64s[i]
	case v.int32s != nil:
		return int64(v.int32s[i])
	case v.tensor.DType.IsFloat():
		return floatKey(v.float(i))
	}
	key := v.tensor.Int(i)
	if key < 0 && v.tensor.DType == blocks.Uint64 {
		return math.MaxInt64
	}
	return key
}

// prefetch starts loading the values of some entries, or the first step to them.
func (v *Values) prefetch(entries []uint64) {
	if v.neighbors != nil {
		prefetch.At64(v.neighbors, 1, entries)
	} else {
		prefetch.At64(v.tensor.Data, v.tensor.DType.Size(), entries)
	}
}

func floatKey(x float64) int64 {
	bits := int64(math.Float64bits(x))
	if bits < 0 {
		return -(bits & math.MaxInt64)
	}
	return bits
}

// edgeColumn returns the column of t that name means, or nil. Naming a relation's column names
// its reverse's too, since they are the same edges.
func edgeColumn(t *graph.EdgeType, name string) *graph.Column {
	column := t.Column(name)
	if column == nil && t.Reverse != nil {
		if turned := t.Reverse.Column(name); turned != nil {
			return t.Column(turned.Name)
		}
	}
	return column
}

// use is what a column of numbers serves as, in the words of an error.
type use string

const (
	weights use = "weight"
	ranks   use = "rank"
	times   use = "time"
)

func (f Fanout) use() use {
	if f.Sampler == Top {
		return ranks
	}
	return weights
}

type verdictKey struct {
	column *graph.Column
	use    use
}

// checkEdgeColumn returns an error unless some edge type has the column and all that do can use it.
func (e *Engine) checkEdgeColumn(name string, as use) error {
	found := name == ""
	for _, t := range e.graph.EdgeTypes {
		if column := edgeColumn(t, name); name != "" && column != nil {
			found = true
			if err := e.checkValues(column, as); err != nil {
				return err
			}
		}
	}
	if found {
		return nil
	}
	_, err := e.graph.EdgeColumns(name)
	return fault.Invalidf("weight: %w", err)
}

// checkValues reads what is at hand of a column, the first time that it is used this way.
func (e *Engine) checkValues(column *graph.Column, as use) error {
	_, err := e.verdicts.get(verdictKey{column, as}, func() (none struct{}, err error) {
		switch {
		case column.RowBytes() != column.DType.Size():
			return none, fault.Invalidf("%s column %q has rows of shape %v, not one number each", as, column, column.Shape)
		case len(column.Classes) > 0:
			return none, fault.Invalidf("%s column %q holds text, not numbers", as, column)
		case as == times && column.DType == blocks.Bool:
			return none, fault.Invalidf("%s column %q holds booleans, not numbers", as, column)
		case column.Nodes != nil:
			whole, err := column.Whole()
			if at := firstUnfit(whole, as, 0, len(whole.Data)/column.RowBytes()); at >= 0 {
				err = fault.Invalidf("%s column %q is %v for node %s", as, column, whole.Float(at), column.Nodes.Quote(uint32(at)))
			}
			return none, err
		}
		for part := range e.graph.Parts() {
			if lists := column.Edges.Lists(graph.In, part); lists != nil && err == nil {
				err = checkListed(column, lists, as, 0, uint64(len(lists.Neighbors)))
			}
			if lists := column.Edges.Lists(graph.Out, part); lists != nil && err == nil && e.graph.Parts() > 1 {
				err = checkListed(column, lists, as, 0, uint64(len(lists.Neighbors))) // other edges than the part's in-lists have
			}
		}
		return none, err
	})
	return err
}

func checkListed(column *graph.Column, lists *graph.Adjacency, as use, low, high uint64) error {
	values := lists.Columns.Get(column.Name)
	if at := firstUnfit(values, as, int(low), int(high)); at >= 0 {
		return fault.Invalidf("%s column %q is %v for edge %d", as, column, values.Float(at), lists.EdgeIDs.Int(at))
	}
	return nil
}

// firstUnfit returns the index of a NaN, or for weights also of a negative or huge number; or -1.
func firstUnfit(tensor blocks.Tensor, as use, first, end int) int {
	low, high := math.Inf(-1), math.Inf(1)
	if as == weights {
		low, high = 0, math.MaxFloat64/math.MaxUint32 // a list's sum stays finite
	} else if !tensor.DType.IsFloat() {
		return -1
	}
	values := valuesOf(tensor, nil)
	for i := first; i < end; i++ {
		if x := values.float(i); !(x >= low && x <= high) {
			return i
		}
	}
	return -1
}
