package draw

import (
	"math"
	"math/bits"
	"slices"

	"example.com/hopfeed/internal/base/prefetch"
	"example.com/hopfeed/internal/base/rawslice"
)

// Weighted draws use only sums, differences and products rounded to float64, in a fixed order,
// so that every CPU gives the same picks.

// markEvery is how many edges lie between two of a list's stored running sums. A draw searches
// the marks and then scans one such stretch.
const markEvery = 16

type marksKey struct {
	view   viewKey
	column string
}

// weighing is one node's edges laid end to end, each as long as its weight.
type weighing struct {
	d      *Drawer
	slot   int
	column *Values
	marks  []float64
	total  float64

	stretch [markEvery]float64
}

// span is the stretch of one edge.
type span struct {
	position      uint32
	start, weight float64
}

func (w *weighing) weight(position uint32) float64 {
	return w.column.float(int(w.d.entry(w.slot, position)))
}

// stretchAt returns the weights of the edges from a mark up to the next, valid until the next call.
func (w *weighing) stretchAt(first uint32) []float64 {
	d := w.d
	stretch := w.stretch[:min(markEvery, d.degrees[w.slot]-first)]
	if stored := w.column.float32s; stored != nil && d.filter.orders[w.slot] == nil {
		for i, weight := range stored[d.starts[w.slot]+uint64(first):][:len(stretch)] {
			stretch[i] = float64(weight)
		}
		return stretch
	}
	for i := range stretch {
		stretch[i] = w.weight(first + uint32(i))
	}
	return stretch
}

func (d *Drawer) sampleWeighted(f Fanout, column *Values, low, high int) error {
	var cache *listCache[float64]
	if d.part != fetched {
		cache, _ = d.kernel.marks.Get(marksKey{d.filter.key, f.Weight}, func() (*listCache[float64], error) {
			return newListCache[float64](d, len(d.stored.Neighbors)/markEvery+len(d.stored.Offsets)), nil
		})
		d.prefetchMarks(cache, low, high)
	}
	w := weighing{d: d, column: column}
	d.scratch.lanes.draw(&w, cache, f, low, high)
	for slot := low; slot < high; slot++ {
		if d.scratch.lanes.pick(d, slot, f.K) {
			continue
		}
		if next := slot + 2; next < high && !d.scratch.lanes.has(next) {
			size := uint64(column.tensor.DType.Size())
			prefetch.Start(column.tensor.Data[d.starts[next]*size:][:uint64(d.degrees[next])*size])
		}
		w.slot, w.marks, w.total = slot, nil, 0
		degree := d.degrees[slot]
		switch {
		case f.Replace:
			w.measure(cache, f.Weight)
			w.drawReplacing(f.K)
		case int(degree) <= f.K:
			for position := range degree {
				if w.weight(position) > 0 {
					d.pick(slot, position)
				}
			}
		default:
			d.scratch.chosen = d.scratch.chosen[:0]
			if f.K <= smallFanout {
				w.measure(cache, f.Weight)
				w.drawSkipping(f.K)
			}
			if len(d.scratch.chosen) < f.K {
				w.drawFromTree(f.K)
			}
			for _, position := range d.scratch.chosen {
				d.pick(slot, position)
			}
		}
	}
	return nil
}

// marksAt returns where the cache has a list's total weight, and then its marks.
func (d *Drawer) marksAt(slot int) uint64 {
	return d.starts[slot]/markEvery + uint64(d.indexes[d.first+slot])
}

// prefetchMarks starts loading what measure and the first search read of each list.
func (d *Drawer) prefetchMarks(cache *listCache[float64], low, high int) {
	var firsts, middles [chunkNodes]uint64
	for slot := low; slot < high; slot++ {
		firsts[slot] = d.marksAt(slot)
		middles[slot] = firsts[slot] + uint64(d.degrees[slot]/markEvery+1)/2
	}
	prefetch.At64(cache.items, 1, firsts[low:high])
	prefetch.At32(cache.states, d.upcoming())
	prefetch.At64(cache.items, 1, middles[low:high])
}

// measure finds the marks and the total of the edges in view. Unless it reports that the marks
// last, they are valid until the next call.
func (w *weighing) measure(cache *listCache[float64], name string) (lasting bool) {
	d := w.d
	degree := d.degrees[w.slot]
	// The cache has marks for the list before it is cut short by time, which serve any cut.
	uncut, shared := d.filter.uncut(d, w.slot)
	if !shared {
		cache = nil
	}
	index, offset := d.indexes[d.first+w.slot], d.marksAt(w.slot)
	var sums []float64
	if _, lasting = cache.lookup(index); lasting {
		sums = cache.items[offset:]
	} else if sums = d.filter.changes.long[w.slot].sumsFor(w, name); sums != nil {
		uncut = math.MaxUint32 // they have no total
	} else if hub := d.hubAt(w.slot); hub != nil && !shared && d.filter.skipped[w.slot] == 0 {
		if hub.marksOf != name {
			hub.marks, hub.marksOf = append(hub.marks[:0], w.computeSums(hub.degree)...), name
		}
		sums, uncut = hub.marks, hub.degree
	} else {
		sums = w.computeSums(uncut)
		cache.store(index, offset, sums, 0)
		if _, lasting = cache.lookup(index); lasting {
			sums = cache.items[offset:]
		}
	}
	if w.total, w.marks = sums[0], sums[1:][:degree/markEvery]; degree < uncut {
		if w.total = 0; len(w.marks) > 0 {
			w.total = w.marks[len(w.marks)-1]
		}
		for _, weight := range w.stretchAt(degree &^ (markEvery - 1)) {
			w.total += weight
		}
	}
	return lasting
}

// computeSums returns the total weight of a node's first edges, and then their marks.
func (w *weighing) computeSums(edges uint32) []float64 {
	sums, sum := append(w.d.scratch.marks[:0], 0), 0.0
	if stored := w.column.float32s; stored != nil && w.d.filter.orders[w.slot] == nil {
		for stretch := range slices.Chunk(stored[w.d.starts[w.slot]:][:edges], markEvery) {
			for _, weight := range stretch {
				sum += float64(weight)
			}
			sums = append(sums, sum)
		}
	} else {
		for position := range edges {
			if sum += w.weight(position); position%markEvery == markEvery-1 {
				sums = append(sums, sum)
			}
		}
	}
	sums[0], w.d.scratch.marks = sum, sums
	return sums[:1+edges/markEvery]
}

// reaches returns 1 if a sum is at most a point, else 0, without a branch. Neither is negative.
func reaches(sum, point float64) int {
	return int((math.Float64bits(sum) - math.Float64bits(point) - 1) >> 63)
}

// find returns the edge that lies at a point, unless that is past the end.
func (w *weighing) find(point float64) (edge span, found bool) {
	marks := 0
	for n := len(w.marks) + 1; n > 1; n -= n / 2 {
		marks += n / 2 * reaches(w.marks[marks+n/2-1], point)
	}
	var starts [markEvery + 1]float64
	if marks > 0 {
		starts[0] = w.marks[marks-1]
	}
	stretch, sum, passed := w.stretchAt(uint32(marks)*markEvery), starts[0], 0
	for i, weight := range stretch {
		sum += weight
		starts[i+1] = sum
		passed += reaches(sum, point)
	}
	if passed == len(stretch) {
		return span{}, false
	}
	return span{uint32(marks*markEvery + passed), starts[passed], stretch[passed]}, true
}

func (w *weighing) point(length float64) float64 {
	return float64(w.d.streams[w.slot].Float64() * length)
}

func (w *weighing) drawReplacing(k int) {
	if d := w.d; w.total > 0 {
		d.picks = rawslice.Extend(d.picks, len(d.picks)+k)[:len(d.picks)]
	}
	// A product can round up to the total and miss. Only weights from a damaged file keep doing so.
	for misses := 0; k > 0 && w.total > 0 && misses < 1000 && !w.d.givenUp(k); misses++ {
		if edge, found := w.find(w.point(w.total)); found {
			w.d.pick(w.slot, edge.position)
			k, misses = k-1, 0
		}
	}
}

// drawSkipping draws a point among the weight that is left, and steps over the edges taken. It
// stops short of k once so little is left that rounding would matter.
func (w *weighing) drawSkipping(k int) {
	var taken [smallFanout]span // ascending
	left := w.total
	for drawn := 0; drawn < k && left > w.total*0x1p-20; drawn++ {
		point, at := w.point(left), 0
		for ; at < drawn && taken[at].start <= point; at++ {
			point += taken[at].weight
		}
		edge, found := w.find(point)
		if !found || at > 0 && edge.position <= taken[at-1].position || at < drawn && edge.position >= taken[at].position {
			return
		}
		copy(taken[at+1:drawn+1], taken[at:drawn])
		taken[at], left = edge, left-edge.weight
		w.d.scratch.chosen = append(w.d.scratch.chosen, edge.position)
	}
}

// drawFromTree goes on until k edges are chosen or no weight is left, with a tree of sums that
// is exact whatever the weights, but reads the whole list once.
func (w *weighing) drawFromTree(k int) {
	s, degree := &w.d.scratch, w.d.degrees[w.slot]
	leaves := 1 << bits.Len32(degree-1)
	s.tree = rawslice.Resize(s.tree, 2*leaves)
	tree := s.tree
	for position := range degree {
		if w.d.givenUp(int(position)) {
			return
		}
		tree[leaves+int(position)] = w.weight(position)
	}
	clear(tree[leaves+int(degree):])
	for _, position := range s.chosen {
		tree[leaves+int(position)] = 0
	}
	for i := leaves - 1; i > 0; i-- {
		tree[i] = tree[2*i] + tree[2*i+1]
	}
	for len(s.chosen) < k && tree[1] > 0 && !w.d.givenUp(len(s.chosen)) {
		point, i := w.point(tree[1]), 1
		for i < leaves {
			if i *= 2; point >= tree[i] && tree[i+1] > 0 {
				point -= tree[i]
				i++
			}
		}
		s.chosen = append(s.chosen, uint32(i-leaves))
		for tree[i] = 0; i > 1; i /= 2 {
			tree[i/2] = tree[i&^1] + tree[i|1]
		}
	}
}
