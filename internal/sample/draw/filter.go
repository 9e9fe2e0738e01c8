package draw

import (
	"slices"

	"example.com/hopfeed/internal/dataset/format"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/bitset"
	"example.com/hopfeed/internal/base/prefetch"
)

// filter narrows each list of a chunk to what may be drawn, before any layer sees it.
//
// Hiding edges and sorting by time give a list's view, which is the same for every request and
// so is cached. Exclusion thins a private copy, and the seed's time then cuts the view short.
type filter struct {
	active bool
	// orders has, for each list, the stored positions of the edges in view; or nil if they are
	// the first ones as stored.
	orders  [chunkNodes][]uint32
	viewed  [chunkNodes]uint32 // the length of each view
	thinned [chunkNodes]bool   // the view is not the start of the one that all requests share
	skipped [chunkNodes]uint32 // the edges of each view that are too old for the window
	hubs    hubs
	changes changes

	key          viewKey
	cache        *listCache[uint32]
	hidden       bitset.Set // by edge id
	times        Values
	ascending    uint32          // the neighbours below this row have their times in order
	excluding    [1 << 10]uint64 // a bitset of the low bits of the rows that exclude something
	arena        []uint32        // backs the orders that are not in the cache
	timed, spare []ranked

	coarse      [chunkNodes][]uint16 // each view's coarse times, or nil
	dropped     [chunkNodes]uint8
	coarseCache *listCache[uint16]
	made        []uint16
}

type viewKey struct {
	lists  *graph.Adjacency
	time   *format.Column
	hidden Hidden
}

// asStored is the cache's number for a view that is the whole list in its stored order. Any other
// number is the view's length plus one.
const asStored = 0

func (f *filter) start(d *Drawer) (err error) {
	ask := d.ask
	f.key, f.cache, f.coarseCache, f.hidden = viewKey{lists: d.stored, hidden: ask.hidden}, nil, nil, nil
	if f.changes.start(d); ask.time != nil {
		f.key.time = ask.time.Stored()
	}
	f.orders, f.thinned, f.skipped = [chunkNodes][]uint32{}, [chunkNodes]bool{}, [chunkNodes]uint32{}
	if f.times, err = d.Values(ask.time); err != nil {
		return err
	}
	if ask.hidden.splits != 0 {
		f.hidden = d.kernel.hiddenEdges(ask.hidden, ask.Hide)
	}
	f.ascending = d.kernel.ascendingRows(ask.time, &f.times)
	viewing := f.hidden != nil || !f.times.Absent()
	if viewing && d.part != fetched {
		f.cache, _ = d.kernel.views.Get(f.key, func() (*listCache[uint32], error) {
			return newListCache[uint32](d, len(d.stored.Neighbors)), nil
		})
	}
	if len(ask.Exclude) > 0 {
		clear(f.excluding[:])
		for _, pair := range ask.Exclude {
			bitset.Set(f.excluding[:]).Add(uint64(uint16(pair >> 32)))
		}
	}
	f.active = viewing || f.changes.lists != nil || len(ask.Exclude) > 0 || len(ask.Only) > 0
	return nil
}

func (f *filter) apply(d *Drawer) {
	f.arena, f.orders, f.thinned = f.arena[:0], [chunkNodes][]uint32{}, [chunkNodes]bool{}
	if f.changes.lists != nil {
		f.changes.apply(d)
	}
	if f.cache != nil {
		prefetch.At32(f.cache.states, d.upcoming())
	}
	if f.hidden != nil || !f.times.Absent() {
		for slot := range d.size {
			f.view(d, slot)
		}
	}
	for slot := 0; slot < d.size && len(d.ask.Exclude) > 0; slot++ {
		if row := d.Row(slot); bitset.Set(f.excluding[:]).Has(uint64(uint16(row))) {
			f.excludeOnce(d, slot, row)
		}
	}
	if f.viewed = d.degrees; !f.times.Absent() {
		f.cutByTime(d)
	}
	for slot := 0; slot < d.size && len(d.ask.Only) > 0; slot++ {
		f.keepOnly(d, slot, d.ask.Only[d.first+slot])
	}
}

// excludeOnce is exclude, which a hub goes through only the first time that the ask names it.
func (f *filter) excludeOnce(d *Drawer, slot int, row uint32) {
	if hub := f.hubs.known[d.indexes[d.first+slot]]; hub != nil {
		f.orders[slot], d.degrees[slot], f.thinned[slot] = hub.order, hub.degree, hub.thinned
		f.changes.long[slot] = nil
		return
	}
	long := d.mayRepeat(d.degrees[slot])
	if f.exclude(d, slot, row); long {
		f.hubs.add(d, slot, d.degrees[slot])
	}
}

// keepOnly thins a list to its edges with one neighbour. Most lists have none.
func (f *filter) keepOnly(d *Drawer, slot int, only uint32) {
	list := func(slot int) []uint32 { return d.lists.Neighbors[d.starts[slot]:][:d.degrees[slot]] }
	if later := slot + 2; later < d.size {
		prefetch.Start(list(later))
	}
	if f.orders[slot] != nil {
		f.thin(d, slot, func(neighbor uint32) bool { return neighbor == only })
		return
	}
	first, all := len(f.arena), list(slot)
	for next := 0; !d.givenUp(len(f.arena) - first); next++ {
		at := indexOf(all[next:], only)
		if at < 0 {
			break
		}
		next += at
		f.arena = append(f.arena, uint32(next))
	}
	if f.thinned[slot], d.degrees[slot] = true, uint32(len(f.arena)-first); len(f.arena) > first {
		f.orders[slot] = f.arena[first:]
	}
}

// uncut returns how many edges a list has in view at any time, and whether that view is the one
// that all requests share.
func (f *filter) uncut(d *Drawer, slot int) (edges uint32, shared bool) {
	if !f.active || f.thinned[slot] {
		return d.degrees[slot], !f.thinned[slot]
	}
	return f.viewed[slot], true
}

func (f *filter) view(d *Drawer, slot int) {
	index, start := d.indexes[d.first+slot], d.starts[slot]
	if f.changes.changed[slot] {
		return
	} else if number, found := f.cache.lookup(index); found {
		if number != asStored {
			f.orders[slot], d.degrees[slot] = f.cache.items[start:][:number-1], number-1
		}
		return
	}
	if list := d.lists.Neighbors[start:][:d.degrees[slot]]; f.hidden == nil && (len(list) < 2 || list[len(list)-1] < f.ascending && slices.IsSorted(list)) {
		f.cache.store(index, start, nil, asStored)
		return
	}
	edges := f.timed[:0]
	for position := range d.degrees[slot] {
		if f.hidden == nil || !f.hides(d.lists.EdgeIDs.Int(int(start)+int(position))) {
			edges = append(edges, ranked{position: position})
		}
	}
	sorted := f.times.Absent() || f.times.fillKeys(edges, start)
	if f.timed = edges; sorted && len(edges) == int(d.degrees[slot]) {
		f.cache.store(index, start, nil, asStored)
		return
	}
	if !sorted {
		edges, f.spare = sortByKey(edges, f.spare)
		f.timed = edges
	}
	first := len(f.arena)
	f.arena = appendPositions(f.arena, edges)
	f.orders[slot], d.degrees[slot] = f.arena[first:], uint32(len(edges))
	f.cache.store(index, start, f.orders[slot], d.degrees[slot]+1)
}

// hides reports whether an edge is in a hidden split, which no new one is.
func (f *filter) hides(id int64) bool {
	return id/64 < int64(len(f.hidden)) && f.hidden.Has(uint64(id))
}

func (f *filter) exclude(d *Drawer, slot int, row uint32) {
	owner := uint64(row) << 32
	low, _ := slices.BinarySearch(d.ask.Exclude, owner)
	high, _ := slices.BinarySearch(d.ask.Exclude, owner+1<<32)
	if low >= high {
		return
	}
	pairs := d.ask.Exclude[low:high]
	var suspects uint64 // spares most neighbours the search
	for _, pair := range pairs {
		suspects |= 1 << (pair % 64)
	}
	f.thin(d, slot, func(neighbor uint32) bool {
		if suspects>>(neighbor%64)&1 == 0 {
			return true
		}
		_, excluded := slices.BinarySearch(pairs, owner|uint64(neighbor))
		return !excluded
	})
}

func (f *filter) thin(d *Drawer, slot int, keep func(neighbor uint32) bool) {
	first, list, order := len(f.arena), d.lists.Neighbors[d.starts[slot]:], f.orders[slot]
	arena := slices.Grow(f.arena, int(d.degrees[slot]))
	for position := range d.degrees[slot] {
		if d.givenUp(int(position)) {
			break
		}
		if order != nil {
			position = order[position]
		}
		if keep(list[position]) {
			arena = append(arena, position)
		}
	}
	if kept := uint32(len(arena) - first); kept < d.degrees[slot] {
		f.arena, f.orders[slot], f.thinned[slot], d.degrees[slot] = arena, arena[first:], true, kept
		f.changes.long[slot] = nil
	} else {
		f.arena = arena[:first]
	}
}
