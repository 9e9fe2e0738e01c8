package build

import (
	"context"
	"fmt"
	"math/bits"

	"github.com/zeebo/xxh3"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/inorder"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/base/spool"
	"example.com/hopfeed/internal/dataset/format"
)

// side says which end of an edge owns the list that holds it.
type side int

const (
	incoming side = iota // the destination
	outgoing             // the source
)

const (
	cellBits    = 16      // the survey counts entries in this many bits of the owner's row
	surveyed    = 1 << 16 // edges per step of the survey; the digest depends on it
	bucketRows  = 1 << 18 // the most lists in a bucket
	dealtAtOnce = 1 << 18
	cachedSort  = 1 << 18 // entries that a core sorts within its cache
)

// sorter turns edges into neighbour lists with a stable two-level counting sort. A survey counts
// the entries of each cell, a run of rows. Cells are grouped into buckets that fit a core's cache.
// One pass deals the entries into their buckets in the scratch store, and a second sorts each.
type sorter struct {
	ctx      context.Context
	folder   *Folder
	edges    *Edges
	bothWays bool
	idBytes  int
	owners   [2]int64 // by side: the number of nodes
	shift    [2]uint  // by side: from a row to its cell
	cells    [2][]uint64

	selfLoops int64
	digest    string // of the ends, by edge id
}

// piece is a run of edges.
type piece struct {
	first int64
	ends  [2][]uint32 // by side
}

func (s *sorter) take(p *piece, i int64, size int) bool {
	p.first = i * int64(size)
	n := int(max(0, min(int64(size), s.edges.Count-p.first)))
	p.ends[incoming], p.ends[outgoing] = rawslice.Resize(p.ends[incoming], n), rawslice.Resize(p.ends[outgoing], n)
	return n > 0
}

func newSorter(ctx context.Context, folder *Folder, in *Input, t *Edges) (*sorter, error) {
	s := &sorter{
		ctx: ctx, folder: folder, edges: t, bothWays: t.Undirected && t.Src == t.Dst, idBytes: format.EdgeIDType(t.Count).Size(),
		owners: [2]int64{incoming: in.Nodes[t.Dst].Count, outgoing: in.Nodes[t.Src].Count},
	}
	for side, n := range s.owners {
		s.shift[side] = uint(max(0, bits.Len64(uint64(n))-cellBits))
		s.cells[side] = make([]uint64, (n+1<<s.shift[side]-1)>>s.shift[side])
	}
	return s, s.survey()
}

// survey checks the ends, counts each cell's entries and digests the edges.
func (s *sorter) survey() error {
	type job struct {
		piece
		cells [2][]uint64 // the worker's own counts, over all its jobs
		loops int64
		sums  [2]uint64
	}
	task := s.folder.Progress.Start("counting edges", s.edges.Count)
	defer task.End()
	var jobs []*job
	hash := xxh3.New()
	err := inorder.Run(s.ctx, s.folder.Workers, inorder.Stages[job]{
		Take: func(j *job, i int64) (bool, error) {
			more := s.take(&j.piece, i, surveyed)
			if more && j.cells[0] == nil {
				j.cells = [2][]uint64{make([]uint64, len(s.cells[0])), make([]uint64, len(s.cells[1]))}
				jobs = append(jobs, j)
			}
			return more, nil
		},
		Work: func(j *job) error {
			src, dst := j.ends[outgoing], j.ends[incoming]
			if err := s.edges.Ends(j.first, src, dst); err != nil {
				return err
			}
			in, out := j.cells[incoming], j.cells[outgoing]
			inShift, outShift := s.shift[incoming]&31, s.shift[outgoing]&31
			for i, u := range src {
				v := dst[i]
				if int64(u) >= s.owners[outgoing] || int64(v) >= s.owners[incoming] {
					return fault.Invalidf("edge %d joins rows %d and %d, of %d and %d nodes", j.first+int64(i), u, v, s.owners[outgoing], s.owners[incoming])
				}
				in[v>>inShift]++
				if u == v && s.edges.Src == s.edges.Dst {
					j.loops++
				}
				if !s.bothWays {
					out[u>>outShift]++
				} else if u != v {
					in[u>>inShift]++
					src[i], dst[i] = min(u, v), max(u, v) // the lists do not keep which came first
				}
			}
			j.sums = [2]uint64{xxh3.Hash(rawslice.Bytes(src)), xxh3.Hash(rawslice.Bytes(dst))}
			return nil
		},
		Emit: func(j *job) error {
			task.Add(int64(len(j.ends[0])))
			_, err := hash.Write(rawslice.Bytes(j.sums[:]))
			return err
		},
	})
	for _, j := range jobs {
		s.selfLoops += j.loops
		for side, cells := range j.cells {
			for cell, n := range cells {
				s.cells[side][cell] += n
			}
		}
	}
	s.digest = digest(hash)
	return err
}

// bucket is a run of lists.
type bucket struct {
	firstRow, rows int64
	start, end     uint64 // of its entries, among all
}

// window is a run of sorted entries: all of a bucket, unless that is too large for memory.
type window struct {
	firstRow  int64
	offsets   []uint64 // where each list of the bucket starts, and the last one ends
	low, high uint64   // of the window's entries, among all
	fields    [][]byte // the neighbours, the edge ids, then each column
}

// pass sorts one side.
type pass struct {
	*sorter
	side     side
	turns    uint8 // 1 if each edge goes both ways, else 0
	columns  []Column
	widths   []int // of each field
	step     int   // entries read at a time
	capacity uint64
	buckets  []bucket
	bucketOf []uint32       // by cell
	dealt    []*spool.Spool // each field, then the owners, in the order of the buckets
}

// sort hands emit the lists of one side, in order.
func (s *sorter) sort(side side, columns []Column, emit func(*window) error) error {
	p := &pass{sorter: s, side: side, columns: columns, widths: []int{4, s.idBytes}}
	if s.bothWays {
		p.turns = 1
	}
	entryBytes := 4 + s.idBytes
	for _, column := range columns {
		p.widths = append(p.widths, column.RowBytes())
		entryBytes += column.RowBytes()
	}
	p.capacity = uint64(min(1<<30, max(16, s.folder.Memory/8/int64(s.folder.Workers*entryBytes))))
	p.step = int(min(dealtAtOnce, p.capacity/4))
	entries := p.planBuckets()
	for range len(p.widths) + 1 {
		dealt := s.folder.Scratch.New()
		defer dealt.Close()
		p.dealt = append(p.dealt, dealt)
	}
	task := s.folder.Progress.Start([...]string{"sorting edges by destination", "sorting edges by source"}[side], 2*int64(entries))
	defer task.End()
	if err := p.deal(task.Add); err != nil {
		return err
	}
	return p.sortBuckets(func(w *window) error {
		task.Add(int64(w.high - w.low))
		return emit(w)
	})
}

func (p *pass) planBuckets() (entries uint64) {
	// Past a thousand or so buckets, dealing would write pieces too small to be quick.
	target := min(p.capacity, max(cachedSort, uint64(p.edges.Count)>>10))
	shift := p.shift[p.side]
	for cell, n := range p.cells[p.side] {
		last := len(p.buckets) - 1
		if last < 0 || entries+n-p.buckets[last].start > target || p.buckets[last].rows >= bucketRows {
			p.buckets, last = append(p.buckets, bucket{firstRow: int64(cell) << shift, start: entries}), last+1
		}
		entries += n
		b := &p.buckets[last]
		b.rows, b.end = min(int64(cell+1)<<shift, p.owners[p.side])-b.firstRow, entries
		p.bucketOf = append(p.bucketOf, uint32(last))
	}
	return entries
}

// hand is a piece of the edges, sorted by bucket.
type hand struct {
	piece
	bucket []uint32 // by entry, before sorting
	next   []uint32 // by bucket: where its next entry goes, and in the end where it ends
	edge   []uint32 // by entry: its edge's index in the piece
	column []byte
	fields [][]byte // as pass.dealt
}

func (p *pass) deal(advance func(int64)) error {
	filled := make([]uint64, len(p.buckets))
	return inorder.Run(p.ctx, p.folder.Workers, inorder.Stages[hand]{
		Take: func(h *hand, i int64) (bool, error) { return p.take(&h.piece, i, p.step), nil },
		Work: p.sortHand,
		Emit: func(h *hand) error {
			start := 0
			for b, end := range h.next {
				for f := 0; f < len(h.fields) && start < int(end); f++ {
					width := len(h.fields[f]) / len(h.edge)
					if _, err := p.dealt[f].WriteAt(h.fields[f][start*width:int(end)*width], int64(p.buckets[b].start+filled[b])*int64(width)); err != nil {
						return err
					}
				}
				filled[b] += uint64(int(end) - start)
				if start = int(end); filled[b] > p.buckets[b].end-p.buckets[b].start {
					return fault.Invalidf("the edges changed while they were being read")
				}
			}
			advance(int64(start))
			return nil
		},
	})
}

func (p *pass) sortHand(h *hand) error {
	if err := p.edges.Ends(h.first, h.ends[outgoing], h.ends[incoming]); err != nil {
		return err
	}
	owners, others := h.ends[p.side], h.ends[1-p.side]
	edge := p.order(h, owners, others)
	h.fields = rawslice.Extend(h.fields, len(p.dealt))
	for f, width := range append(p.widths[:len(p.widths):len(p.widths)], 4) {
		h.fields[f] = rawslice.Resize(h.fields[f], len(edge)*width)
	}
	neighbors, dealtOwners := rawslice.Cast[uint32](h.fields[0]), rawslice.Cast[uint32](h.fields[len(p.widths)])
	for at, entry := range edge {
		i := entry >> p.turns
		owner, other := owners[i], others[i]
		swap := (owner ^ other) & -(entry & uint32(p.turns))
		edge[at], dealtOwners[at], neighbors[at] = i, owner^swap, other^swap
	}
	if p.idBytes == 8 {
		addTo(rawslice.Cast[uint64](h.fields[1]), edge, uint64(h.first))
	} else {
		addTo(rawslice.Cast[uint32](h.fields[1]), edge, uint32(h.first))
	}
	for c, column := range p.columns {
		width := column.RowBytes()
		h.column = rawslice.Resize(h.column, len(owners)*width)
		if err := ReadAt(column.Data, h.column, h.first*int64(width)); err != nil {
			return fmt.Errorf("column %q: %w", column.Name, err)
		}
		for at, i := range edge {
			copy(h.fields[2+c][at*width:][:width], h.column[int(i)*width:])
		}
	}
	return nil
}

// order sorts the hand's entries by bucket. An entry is its edge's index; of edges that go both
// ways, twice that, plus one for the way back. The passes are kept apart because a store whose
// address waits for two loads stalls the loads after it.
func (p *pass) order(h *hand, owners, others []uint32) []uint32 {
	h.bucket, h.next = rawslice.Resize(h.bucket, len(owners)<<p.turns), rawslice.Resize(h.next, len(p.buckets)+1)
	buckets, next, bucketOf, shift := h.bucket, h.next, p.bucketOf, p.shift[p.side]&31
	none := uint32(len(p.buckets)) // for the way back of a self-loop
	if p.bothWays {
		for i, owner := range owners {
			if buckets[2*i], buckets[2*i+1] = bucketOf[owner>>shift], bucketOf[others[i]>>shift]; owner == others[i] {
				buckets[2*i+1] = none
			}
		}
	} else {
		for i, owner := range owners {
			buckets[i] = bucketOf[owner>>shift]
		}
	}
	clear(next)
	for _, b := range buckets {
		next[b]++
	}
	var start uint32
	for b, n := range next {
		next[b], start = start, start+n
	}
	entries := next[none]
	for i, b := range buckets {
		buckets[i] = next[b]
		next[b]++
	}
	edge := rawslice.Resize(h.edge, len(buckets))
	for entry, place := range buckets {
		edge[place] = uint32(entry)
	}
	h.edge, h.next = edge[:entries], next[:none]
	return h.edge
}

func addTo[T uint32 | uint64](sums []T, values []uint32, base T) {
	for i, value := range values {
		sums[i] = base + T(value)
	}
}

// filling is a window and the buffers that fill it.
type filling struct {
	window
	bucket bucket
	next   []uint64 // by list: where its next entry goes
	places []uint32 // by entry read: first its owner, then its place in the window
	values []byte
}

func (p *pass) sortBuckets(emit func(*window) error) error {
	buckets, low := p.buckets, uint64(0)
	return inorder.Run(p.ctx, p.folder.Workers, inorder.Stages[filling]{
		Take: func(f *filling, _ int64) (bool, error) {
			if len(buckets) == 0 {
				return false, nil
			}
			f.bucket, f.firstRow, f.low, f.high = buckets[0], buckets[0].firstRow, low, min(low+p.capacity, buckets[0].end)
			if low = f.high; low == f.bucket.end {
				buckets = buckets[1:]
			}
			return true, nil
		},
		Work: p.fill,
		Emit: func(f *filling) error { return emit(&f.window) },
	})
}

// readOwners calls visit with the owners of each run of the bucket's entries in f.places.
func (p *pass) readOwners(f *filling, visit func(first int64) error) error {
	for at := f.bucket.start; at < f.bucket.end; at += uint64(p.step) {
		f.places = rawslice.Resize(f.places, int(min(uint64(p.step), f.bucket.end-at)))
		if err := ReadAt(p.dealt[len(p.widths)], rawslice.Bytes(f.places), 4*int64(at)); err != nil {
			return err
		}
		if err := visit(int64(at)); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) fill(f *filling) error {
	f.offsets = rawslice.Resize(f.offsets, int(f.bucket.rows)+1)
	offsets, firstRow := f.offsets, uint32(f.firstRow)
	clear(offsets)
	err := p.readOwners(f, func(int64) error {
		for _, owner := range f.places {
			offsets[owner-firstRow+1]++
		}
		return nil
	})
	if err != nil {
		return err
	}
	offsets[0] = f.bucket.start
	for i := range offsets[1:] {
		offsets[i+1] += offsets[i]
	}
	f.next, f.fields = append(f.next[:0], offsets...), rawslice.Extend(f.fields, len(p.widths))
	next, low, size := f.next, f.low, f.high-f.low
	for field, width := range p.widths {
		// Entries outside the window all land in one spare place after it.
		f.fields[field] = rawslice.Resize(f.fields[field], int(size+1)*width)[:int(size)*width]
	}
	return p.readOwners(f, func(first int64) error {
		for i, owner := range f.places {
			f.places[i] = uint32(min(next[owner-firstRow]-low, size))
			next[owner-firstRow]++
		}
		for field, width := range p.widths {
			f.values = rawslice.Resize(f.values, len(f.places)*width)
			if err := ReadAt(p.dealt[field], f.values, first*int64(width)); err != nil {
				return err
			}
			scatter(f.fields[field][:int(size+1)*width], f.values, f.places, width)
		}
		return nil
	})
}

func scatter(to, values []byte, places []uint32, width int) {
	switch width {
	case 4:
		scatterAs(rawslice.Cast[uint32](to), rawslice.Cast[uint32](values), places)
	case 8:
		scatterAs(rawslice.Cast[uint64](to), rawslice.Cast[uint64](values), places)
	default:
		for i, place := range places {
			copy(to[int(place)*width:][:width], values[i*width:])
		}
	}
}

func scatterAs[T any](to, values []T, places []uint32) {
	for i, place := range places {
		to[place] = values[i]
	}
}
