package table

import (
	"errors"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
)

// Field is one named value of every entry of a host table.
type Field struct {
	Name  string       `json:"name"`
	DType blocks.DType `json:"dtype"`
	Shape []int        `json:"shape"` // empty for a scalar
}

// Host is a handle on a dictionary in shared memory, from 64-bit ids to entries of typed fields.
// Any number of goroutines and processes may use a table at once. Writers take turns; readers
// take no lock, and see each entry wholly old or wholly new. The table outlives its handles, until
// [RemoveHost] or the machine's next start.
type Host struct {
	name   string
	dir    string
	layout layout

	current   atomic.Pointer[hostFile] // holds a reference; nil once closed
	switching sync.Mutex               // held to replace current

	writing sync.Mutex // the file lock excludes only other handles
	lock    *flock.Flock

	stop    chan struct{}
	stopped sync.WaitGroup
}

// HostInfo describes a host table.
type HostInfo struct {
	Name    string  `json:"name"`
	Fields  []Field `json:"fields"`
	Entries int     `json:"entries"`
	Bytes   int64   `json:"bytes"` // of shared memory
}

// followEvery is how soon an idle handle lets go of memory that the table has moved out of.
const followEvery = time.Second

func newHost(name, dir string, first *hostFile) *Host {
	h := &Host{name: name, dir: dir, layout: first.layout, lock: flock.New(lockPath(dir)), stop: make(chan struct{})}
	h.current.Store(first)
	h.stopped.Go(func() {
		ticker := time.NewTicker(followEvery)
		defer ticker.Stop()
		for {
			select {
			case <-h.stop:
				return
			case <-ticker.C:
				if s, err := h.acquire(); err == nil {
					s.release()
				}
			}
		}
	})
	return h
}

// acquire returns the table's newest file, which the caller releases.
func (h *Host) acquire() (*hostFile, error) {
	for {
		s := h.current.Load()
		if s == nil {
			return nil, fault.New(fault.NotFound, "host table %q is closed, or has been removed", h.name)
		}
		if !s.retain() {
			continue
		}
		if s.header.status.Load() == statusCurrent {
			return s, nil
		}
		moved, err := h.follow(s)
		if err == nil && !moved {
			return s, nil // its successor has not appeared, so it still holds every entry
		}
		if s.release(); err != nil {
			return nil, err
		}
	}
}

// follow makes the handle leave a file for its successor, if there is one.
func (h *Host) follow(old *hostFile) (moved bool, err error) {
	h.switching.Lock()
	defer h.switching.Unlock()
	if h.current.Load() != old {
		return true, nil
	}
	next, err := openNewest(h.dir, old)
	switch {
	case next == old:
		return false, nil
	case err == nil && next.header.life != old.header.life:
		next.release()
		next = nil
	case err != nil && fault.CodeOf(err) != fault.NotFound:
		return false, err
	}
	h.current.Store(next)
	old.release()
	return true, nil
}

// Close releases the handle and leaves the table. Views stay valid until they are released.
func (h *Host) Close() error {
	h.writing.Lock()
	defer h.writing.Unlock()
	if h.lock == nil {
		return nil
	}
	close(h.stop)
	h.stopped.Wait()
	h.switching.Lock()
	defer h.switching.Unlock()
	if s := h.current.Swap(nil); s != nil {
		s.release()
	}
	lock := h.lock
	h.lock = nil
	return lock.Close()
}

// Fields returns the fields of an entry.
func (h *Host) Fields() []Field {
	fields := slices.Clone(h.layout.fields)
	for i := range fields {
		fields[i].Shape = append([]int{}, fields[i].Shape...)
	}
	return fields
}

// Info returns the table's size now.
func (h *Host) Info() (HostInfo, error) {
	s, err := h.acquire()
	if err != nil {
		return HostInfo{}, err
	}
	defer s.release()
	return HostInfo{Name: h.name, Fields: h.Fields(), Entries: s.count(), Bytes: s.arrays[0].start + int64(s.header.used.Load())*int64(s.layout.stride)}, nil
}

// Get returns a copy of the entries of ids: one tensor per field with a row per id, zeros where
// found is false.
func (h *Host) Get(ids []int64) (fields blocks.Columns, found []bool, err error) {
	view, err := h.View()
	if err != nil {
		return nil, nil, err
	}
	defer view.Release()
	fields, found = make(blocks.Columns, len(h.layout.fields)), make([]bool, len(ids))
	for f, field := range h.layout.fields {
		fields[f].Name = field.Name
		fields[f].Reset(field.DType, len(ids), field.Shape...)
	}
	for i, id := range ids {
		var entry Entry
		entry, found[i] = view.Find(id)
		for f := 0; found[i] && f < len(fields); f++ {
			copy(fields[f].Row(i), entry.in.value(entry.n, f))
		}
	}
	return fields, found, nil
}

// View reads a host table in place. What it hands out is read-only, never changes, and is valid
// until Release. A view sees every change made before it was taken and perhaps later ones, and
// keeps memory that the table has outgrown from being freed: release it soon.
type View struct {
	in       *hostFile
	released atomic.Bool
}

// View returns a view of the table.
func (h *Host) View() (*View, error) {
	s, err := h.acquire()
	if err != nil {
		return nil, err
	}
	return &View{in: s}, nil
}

// Release ends the view. Releasing twice is harmless.
func (v *View) Release() {
	if !v.released.Swap(true) {
		v.in.release()
	}
}

func (v *View) open() *hostFile {
	if v.released.Load() {
		panic(errors.New("table: a view was used after its release"))
	}
	return v.in
}

// Entry is the fields of one id, in the memory of a view.
type Entry struct {
	in *hostFile
	n  int
}

// Field returns a field as a tensor of one row, or an absent tensor if there is no such field.
func (e Entry) Field(name string) blocks.Tensor {
	if e.in == nil {
		return blocks.Tensor{}
	}
	f := e.in.layout.find(name)
	if f < 0 {
		return blocks.Tensor{}
	}
	field := &e.in.layout.fields[f]
	return blocks.Tensor{DType: field.DType, Shape: append([]int{1}, field.Shape...), Data: e.in.value(e.n, f)}
}

// Find returns the entry of an id.
func (v *View) Find(id int64) (entry Entry, found bool) {
	s := v.open()
	if _, n := s.find(id); n >= 0 {
		return Entry{s, n}, true
	}
	return Entry{}, false
}

// All yields every entry, in no set order. An id that stays in the table meanwhile comes once.
func (v *View) All() iter.Seq2[int64, Entry] {
	return func(yield func(int64, Entry) bool) {
		s := v.open()
		for i := range s.slots {
			if n := s.entryOf(s.slots[i].Load()); n >= 0 && !yield(s.ids[n], Entry{s, n}) {
				return
			}
		}
	}
}

// Gather copies a field of ids[p] to row p of into, for each p in places. It returns, in the
// memory of places, those whose id the table does not hold.
func (v *View) Gather(field string, ids []int64, places []uint32, into blocks.Tensor) ([]uint32, error) {
	s := v.open()
	f := s.layout.find(field)
	if f < 0 {
		return nil, fault.Invalidf("there is no field %q", field)
	}
	if has := &s.layout.fields[f]; has.DType != into.DType || len(into.Shape) == 0 || !slices.Equal(has.Shape, into.Shape[1:]) {
		return nil, fault.Invalidf("field %q holds %s of shape %v, not %s of shape %v",
			field, has.DType, has.Shape, into.DType, into.Shape[min(1, len(into.Shape)):])
	}
	return s.gather(f, ids, places, into.Data), nil
}
