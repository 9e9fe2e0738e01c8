package draw

import (
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"example.com/hopfeed/internal/dataset/delta"
)

// longViews keeps the views of the long lists that have changed. New edges extend a view, and the
// versions before them read its start.
type longViews struct {
	mu    sync.RWMutex
	lists map[longKey]*longList
	bytes atomic.Int64
}

// longViewBytes is what the views may take before they are dropped, and built again on demand.
const longViewBytes = 1 << 30

type longKey struct {
	view  viewKey
	index uint32
}

// longList has the newest view of a list and one older, so that a pinned epoch and online requests
// do not undo each other's work.
type longList struct {
	mu    sync.Mutex
	views [2]*longView
}

// longView serves the versions with the same removals, from the one that has since edge ids on.
type longView struct {
	list         *longList
	removal      uint32
	since, edges int64
	settled      int // the length of order at since; later edges follow by ascending id
	order        []uint32
	marks        map[string][]float64 // as from sumsFor, by column
}

func (v *longViews) list(key longKey) *longList {
	v.mu.RLock()
	l := v.lists[key]
	v.mu.RUnlock()
	if l != nil && v.bytes.Load() <= longViewBytes {
		return l
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.lists == nil || v.bytes.Load() > longViewBytes {
		v.lists = map[longKey]*longList{}
		v.bytes.Store(0)
	}
	if v.lists[key] == nil {
		v.lists[key] = new(longList)
	}
	return v.lists[key]
}

// view returns a list's view, and the part of its order that the drawer's version has.
func (v *longViews) view(d *Drawer, index uint32) (*longView, []uint32) {
	c, l := &d.filter.changes, v.list(longKey{d.filter.key, index})
	l.mu.Lock()
	defer l.mu.Unlock()
	// Read under the lock, so that no view is extended from an older copy of the tail than it has.
	p, before := c.lists.Pieces(index, c.edges, c.version), l.bytes()
	defer func() { v.bytes.Add(l.bytes() - before) }()
	at := slices.IndexFunc(l.views[:], func(view *longView) bool { return view != nil && view.removal == p.Removal && view.since <= c.edges })
	if at < 0 {
		if newest := l.views[0]; newest != nil && (c.edges < newest.edges || p.Removal < newest.removal) {
			at = 1
		} else {
			at, l.views[1] = 0, newest
		}
		order := appendPositions(nil, c.inView(d, p, 0))
		l.views[at] = &longView{list: l, removal: p.Removal, since: c.edges, edges: c.edges, settled: len(order), order: order}
	} else if l.views[at].edges < c.edges {
		l.views[at] = l.views[at].extended(d, p)
	}
	view, ids := l.views[at], c.lists.EdgeIDs[p.Start:]
	if view.edges == c.edges {
		return view, view.order
	}
	later := view.order[view.settled:]
	return view, view.order[:view.settled+sort.Search(len(later), func(i int) bool { return int64(ids[later[i]]) >= c.edges })]
}

func (l *longList) bytes() (bytes int64) {
	for _, view := range l.views {
		if view != nil {
			bytes += 5 * int64(cap(view.order))
		}
	}
	return bytes
}

// extended adds the edges that are new at the drawer's version. Late ones give another view, since
// readers may still be using this one.
func (v *longView) extended(d *Drawer, p delta.Pieces) *longView {
	c, times := &d.filter.changes, &d.filter.times
	added := c.inView(d, p, v.edges)
	place := func(order []uint32, edge ranked) int {
		return sort.Search(len(order), func(i int) bool { return times.Key(uint64(p.Start+order[i])) > edge.key })
	}
	inTurn := times.Absent() || len(added) == 0 ||
		place(v.order, added[0]) == len(v.order) && slices.IsSortedFunc(added, func(a, b ranked) int { return int(a.position) - int(b.position) })
	if inTurn {
		v.order, v.edges = appendPositions(v.order, added), c.edges
		return v
	}
	merged := &longView{list: v.list, removal: v.removal, since: c.edges, edges: c.edges, settled: len(v.order) + len(added), marks: map[string][]float64{}}
	same := place(v.order, added[0]) / markEvery
	for name, marks := range v.marks {
		merged.marks[name] = slices.Clip(marks[:min(len(marks), 1+same)])
	}
	rest := v.order
	merged.order = make([]uint32, 0, merged.settled+merged.settled/8)
	for _, edge := range added {
		at := place(rest, edge)
		merged.order, rest = append(append(merged.order, rest[:at]...), edge.position), rest[at:]
	}
	merged.order = append(merged.order, rest...)
	return merged
}

// sumsFor returns a zero and then the marks of a node's weights, unless a window has cut off its start.
func (v *longView) sumsFor(w *weighing, name string) []float64 {
	if v == nil || w.d.filter.skipped[w.slot] > 0 {
		return nil
	}
	v.list.mu.Lock()
	defer v.list.mu.Unlock()
	marks := v.marks[name]
	if marks == nil {
		marks = []float64{0}
	}
	sum := marks[len(marks)-1]
	for position := uint32(len(marks)-1) * markEvery; position < w.d.degrees[w.slot]&^(markEvery-1); position++ {
		if sum += w.weight(position); position%markEvery == markEvery-1 {
			marks = append(marks, sum)
		}
	}
	if v.marks == nil {
		v.marks = map[string][]float64{}
	}
	v.marks[name] = marks
	return marks
}
