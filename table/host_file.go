package table

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"os"
	"slices"
	"sync/atomic"
	"unsafe"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/prefetch"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/base/rowcopy"
	"example.com/hopfeed/internal/tables/rowshape"
)

// A host table is a folder with a lock and one file of entries: a header, the fields as JSON, a hash
// index, the entries' ids and an array per field. Entries never change. A writer appends one and then points a
// slot of the index at it with one atomic store, so death at any moment tears nothing. When a
// file is full or half garbage, its entries move to a new one with the next number.

const (
	fileMagic   = 0x3154534866706f68 // "hopfHST1"
	headerBytes = 128
	maxFields   = 256
	lookupChunk = 256 // ids whose cache misses overlap
	// A slot is 0 while empty. Otherwise it holds 32 bits of the id's hash and then the entry's
	// number from 1, or tombstone.
	tombstone  = math.MaxUint32
	maxEntries = 1 << 31
)

const (
	statusCurrent = iota
	statusRetired // a newer file exists, or is about to
	statusRemoved
)

type fileHeader struct {
	magic       uint64
	life        uint64 // the same in all files of a table
	fieldsBytes uint64
	capacity    uint64 // entries
	status      atomic.Uint64
	_           [3]uint64     // keeps what readers poll off the cache line that writers change
	used        atomic.Uint64 // entries appended
	live        atomic.Uint64 // entries in the index, unless dirty
	dirty       atomic.Uint64 // 1 during a write, and after one that was killed
}

// layout describes an entry.
type layout struct {
	fields []Field
	sizes  []int
	stride int // the bytes of the id and all fields
}

func newLayout(fields []Field) (layout, error) {
	l := layout{stride: 8}
	if len(fields) == 0 || len(fields) > maxFields {
		return l, fault.Invalidf("a host table needs 1 to %d fields, not %d", maxFields, len(fields))
	}
	for _, field := range fields {
		size, err := rowshape.Size(field.DType, field.Shape)
		if err != nil {
			return l, fault.Invalidf("field %q: %w", field.Name, err)
		}
		if field.Name == "" || l.find(field.Name) >= 0 {
			return l, fault.Invalidf("field %q: every field needs a name of its own", field.Name)
		}
		field.Shape = append([]int{}, field.Shape...)
		l.fields, l.sizes = append(l.fields, field), append(l.sizes, size)
		if l.stride += size; l.stride > rowshape.MaxBytes+8 {
			return l, fault.Invalidf("the fields of an entry take more than 1 GiB")
		}
	}
	return l, nil
}

func (l *layout) find(name string) int {
	return slices.IndexFunc(l.fields, func(f Field) bool { return f.Name == name })
}

func (l *layout) describe() []byte {
	text, _ := json.Marshal(l.fields) // names and numbers
	return text
}

// geometry places the parts of a file.
type geometry struct {
	layout             layout
	capacity, numSlots int
	slotsStart, size   int64
	arrays             []array // the ids, then each field
}

type array struct{ start, rowBytes int64 }

func (a array) offset(n int) int64 { return a.start + int64(n)*a.rowBytes }

func newGeometry(l layout, fieldsBytes, capacity int) geometry {
	const line = 64
	g := geometry{layout: l, capacity: capacity, numSlots: 1 << bits.Len(uint(capacity+capacity/4))}
	g.slotsStart = int64(headerBytes+fieldsBytes+line-1) &^ (line - 1)
	g.size = g.slotsStart + 8*int64(g.numSlots)
	for _, size := range append([]int{8}, l.sizes...) {
		a := array{(g.size + line - 1) &^ (line - 1), int64(size)}
		g.arrays, g.size = append(g.arrays, a), a.offset(capacity)
	}
	return g
}

// reserveEntries claims the memory of the entries from first up to last.
func (g *geometry) reserveEntries(file *os.File, first, last int) (err error) {
	for i := 0; i < len(g.arrays) && err == nil; i++ {
		err = reserve(file, g.arrays[i].offset(first), g.arrays[i].offset(last))
	}
	return err
}

// hostFile is a host table's file of entries, mapped. Readers see it through a mapping that cannot be written, so
// a stray write to a view faults and spoils nobody's data.
type hostFile struct {
	geometry
	number uint64
	file   *os.File
	unmap  func()
	header *fileHeader
	slots  []atomic.Uint64
	ids    []int64 // by entry
	fields [][]byte

	writable *hostFile // the same file, mapped for the handle's writer when first needed
	refs     atomic.Int64
}

// mapFile maps a file after checking it. The caller still owns the open file.
func mapFile(file *os.File, protection int) (*hostFile, error) {
	mapped, unmap, err := mapWhole(file, protection)
	if err != nil {
		return nil, &os.PathError{Op: "map", Path: file.Name(), Err: err}
	}
	s, err := parseFile(mapped)
	if err != nil {
		unmap()
		return nil, fault.New(fault.Corrupt, "%s: %w", file.Name(), err)
	}
	s.unmap = unmap
	return s, nil
}

func parseFile(data []byte) (*hostFile, error) {
	bad := errors.New("not a host table of a version that this program reads")
	if len(data) < headerBytes {
		return nil, bad
	}
	header := (*fileHeader)(unsafe.Pointer(unsafe.SliceData(data)))
	if format := data[7]; string(data[:7]) == "hopfHST" && format > '1' {
		return nil, fmt.Errorf("the host table has format %c and this hopfeed reads up to 1; upgrade hopfeed", format)
	}
	var fields []Field
	if header.magic != fileMagic || header.fieldsBytes > uint64(len(data)-headerBytes) || header.capacity > maxEntries ||
		header.used.Load() > header.capacity || json.Unmarshal(data[headerBytes:][:header.fieldsBytes], &fields) != nil {
		return nil, bad
	}
	l, err := newLayout(fields)
	if err != nil {
		return nil, err
	}
	s := &hostFile{geometry: newGeometry(l, int(header.fieldsBytes), int(header.capacity)), header: header}
	if s.size != int64(len(data)) {
		return nil, errors.New("the file has the wrong size")
	}
	s.slots = unsafe.Slice((*atomic.Uint64)(unsafe.Pointer(&data[s.slotsStart])), s.numSlots)
	for _, a := range s.arrays {
		s.fields = append(s.fields, data[a.start:a.offset(s.capacity)])
	}
	s.ids, s.fields = rawslice.Cast[int64](s.fields[0]), s.fields[1:]
	s.refs.Store(1)
	return s, nil
}

func (s *hostFile) retain() bool {
	for {
		if n := s.refs.Load(); n == 0 || s.refs.CompareAndSwap(n, n+1) {
			return n > 0
		}
	}
}

func (s *hostFile) release() {
	if s.refs.Add(-1) > 0 {
		return
	}
	if s.writable != nil {
		s.writable.release()
	}
	s.unmap()
	if s.file != nil {
		_ = s.file.Close()
	}
}

// value returns a field of entry n.
func (s *hostFile) value(n, field int) []byte {
	size := s.layout.sizes[field]
	return s.fields[field][n*size:][:size:size]
}

// entryOf returns the entry that a slot's value points at, or -1.
func (s *hostFile) entryOf(value uint64) int {
	if n := int(uint32(value) - 1); n < s.capacity {
		return n
	}
	return -1
}

// hashOf returns an id's first slot, unmasked, and the high half of its slot's value.
func hashOf(id int64) (start int, tag uint64) {
	hash := keyed.Mix(uint64(id))
	return int(uint32(hash)), hash >> 32 << 32
}

// find returns an id's slot and entry, or else the slot that it would take and -1.
func (s *hostFile) find(id int64) (slot, entry int) {
	start, tag := hashOf(id)
	reusable, mask := -1, len(s.slots)-1
	for probe := range s.slots {
		slot = (start + probe) & mask
		value := s.slots[slot].Load()
		if value == 0 {
			break
		}
		if uint32(value) == tombstone && reusable < 0 {
			reusable = slot
		}
		if value>>32<<32 == tag {
			if entry := s.entryOf(value); entry >= 0 && s.ids[entry] == id {
				return slot, entry
			}
		}
	}
	if reusable >= 0 {
		return reusable, -1
	}
	return slot, -1
}

// gather is View.Gather. Each step of a lookup misses the cache, so it takes a chunk of ids
// through one step at a time, and the misses overlap.
func (s *hostFile) gather(field int, ids []int64, places []uint32, into []byte) []uint32 {
	var homes, entries [lookupChunk]uint32
	var tags, values [lookupChunk]uint64
	moves, mask := rowcopy.Moves{To: into, From: s.fields[field], RowBytes: s.layout.sizes[field]}, len(s.slots)-1
	rest, slots := places[:0], s.slots
	for chunk := range slices.Chunk(places, lookupChunk) {
		for i, place := range chunk {
			home, tag := hashOf(ids[place])
			homes[i], tags[i] = uint32(home&mask), tag
		}
		prefetch.At32(slots, homes[:len(chunk)])
		for i, home := range homes[:len(chunk)] {
			value := slots[home].Load()
			for probe := 1; value>>32<<32 != tags[i] && value != 0 && probe <= mask; probe++ {
				value = slots[(int(home)+probe)&mask].Load()
			}
			values[i], entries[i] = value, uint32(value)-1
		}
		prefetch.At32(s.ids, entries[:len(chunk)])
		for i, place := range chunk {
			entry := s.entryOf(values[i])
			if values[i] != 0 && (entry < 0 || s.ids[entry] != ids[place]) {
				_, entry = s.find(ids[place]) // another id has the same 32 bits
			}
			if entry < 0 {
				rest = append(rest, place)
			} else {
				moves.Add(int(place), entry)
			}
		}
	}
	moves.Flush()
	return rest
}

func (s *hostFile) count() int {
	if s.header.dirty.Load() == 0 {
		return int(s.header.live.Load())
	}
	n := 0
	for i := range s.slots {
		if s.entryOf(s.slots[i].Load()) >= 0 {
			n++
		}
	}
	return n
}

// publish points the index at entry n, which is written.
func (s *hostFile) publish(n int) {
	id := s.ids[n]
	slot, old := s.find(id)
	_, tag := hashOf(id)
	s.slots[slot].Store(tag | uint64(n+1))
	if old < 0 {
		s.header.live.Add(1)
	}
}
