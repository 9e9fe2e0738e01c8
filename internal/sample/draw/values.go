package draw

import (
	"math"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/prefetch"
	"example.com/hopfeed/internal/base/rawslice"
)

// Values is a column as a sampler sees it: a row for each entry of some neighbour lists.
type Values struct {
	tensor    blocks.Tensor
	width     int
	neighbors []uint32 // set if the rows belong to the neighbours and not to the edges
	// The commonest types of weights and times, ready to index.
	float32s []float32
	int32s   []int32
	int64s   []int64
}

// ValuesOf returns the values of the entries themselves, or with neighbors of the rows that those name.
func ValuesOf(tensor blocks.Tensor, neighbors []uint32) Values {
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

// Absent reports whether there is no such column.
func (v *Values) Absent() bool { return v.tensor.Absent() }

// DType returns the type of the values.
func (v *Values) DType() blocks.DType { return v.tensor.DType }

// Float returns the first value of an entry's row.
func (v *Values) Float(entry uint64) float64 { return v.float(v.row(entry) * v.width) }

// Int is Float for whole numbers.
func (v *Values) Int(entry uint64) int64 { return v.tensor.Int(v.row(entry) * v.width) }

// Row returns the bytes of an entry's row.
func (v *Values) Row(entry uint64) []byte { return v.tensor.Row(v.row(entry)) }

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

// Key returns an integer that sorts as the entry's value does.
func (v *Values) Key(entry uint64) int64 {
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

// keysAt is Key for many entries. Its loops do nothing else, so that their cache misses overlap.
func (v *Values) keysAt(entries []uint64, keys []int64) {
	if values, neighbors := v.int64s, v.neighbors; values != nil && neighbors != nil {
		for i, entry := range entries {
			keys[i] = int64(neighbors[entry])
		}
		for i, row := range keys[:len(entries)] {
			keys[i] = values[row]
		}
		return
	}
	if values := v.int32s; values != nil && v.neighbors == nil {
		for i, entry := range entries {
			keys[i] = int64(values[entry])
		}
		return
	}
	if values := v.int64s; values != nil {
		for i, entry := range entries {
			keys[i] = values[entry]
		}
		return
	}
	v.prefetch(entries)
	for i, entry := range entries {
		keys[i] = v.Key(entry)
	}
}

// fillKeys gives the edges of the list at start their keys, and reports whether those ascend.
func (v *Values) fillKeys(edges []ranked, start uint64) (ascending bool) {
	var entries [64]uint64
	var keys [64]int64
	ascending, last := true, int64(math.MinInt64)
	for some := range slices.Chunk(edges, len(entries)) {
		for i, edge := range some {
			entries[i] = start + uint64(edge.position)
		}
		v.keysAt(entries[:len(some)], keys[:])
		for i, key := range keys[:len(some)] {
			some[i].key, ascending, last = key, ascending && key >= last, key
		}
	}
	return ascending
}

// Order returns the first n entries by ascending value, equal ones in turn.
func (v *Values) Order(n int) []uint32 {
	entries, order := make([]ranked, n), make([]uint32, n)
	for i := range entries {
		entries[i] = ranked{v.Key(uint64(i)), uint32(i)}
	}
	entries, _ = sortByKey(entries, nil)
	for i, entry := range entries {
		order[i] = entry.position
	}
	return order
}

// bits returns an entry's value as an int64, or a float as the bits of a float64.
func (v *Values) bits(entry uint64) int64 {
	if v.tensor.DType.IsFloat() {
		return int64(math.Float64bits(v.Float(entry)))
	}
	return v.Key(entry)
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
