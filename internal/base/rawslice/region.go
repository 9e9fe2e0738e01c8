package rawslice

// Region is zeroed memory that only grows. Once large, on Linux, it lies outside Go's heap: it
// then grows without a copy, and does not count toward the garbage that the collector tolerates.
type Region struct {
	Bytes  []byte // valid until the next Grow or Free
	mapped bool
}

// Grow makes the region at least size bytes long.
func (r *Region) Grow(size int) {
	if size > len(r.Bytes) && (size < hugePage || !r.remap(size+size/2)) {
		grown := Resize[byte](nil, size+size/2)
		copy(grown, r.Bytes)
		r.Free()
		r.Bytes = grown
	}
}

// Free empties the region.
func (r *Region) Free() {
	if r.mapped {
		r.unmap()
	}
	*r = Region{}
}
