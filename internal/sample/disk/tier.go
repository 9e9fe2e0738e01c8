// Package disk reads the rows of files that do not fit in memory.
//
// A disk is slow at scattered rows and quick in order. So each [File] keeps its hottest rows in
// memory, and a sweep goes round and round the rest. Each list of rows that is announced or read
// becomes a ticket, which joins the sweep wherever that is, and is complete one turn later. The rows
// of an announced ticket wait in memory until it is read.
//
// Tickets join at an even pace. On average they are then half full, so a turn serves twice as many
// as it would if they all began together.
//
// A short list that nobody announced is read at once, by parallel reads beside the sweep.
package disk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edsrzf/mmap-go"

	"example.com/hopfeed/internal/base/bytesize"
	"example.com/hopfeed/internal/base/rawslice"
)

const (
	pageBytes = 4096 // direct reads start and end at multiples of this
	// seekBytes are read in order in the time of one scattered read.
	seekBytes = 32 << 10
	// sweepers and seekers bound the reads in flight: those of the sweeps, and those beside them.
	sweepers, seekers = 16, 64
	// leastBytes is what a tier takes if it is given less.
	leastBytes = 1 << 20
)

// Tier shares one budget of memory among files. That memory lies outside Go's heap, whose collector
// would let as much garbage pile up again.
type Tier struct {
	files      []*File
	region     mmap.MMap
	chunkBytes int           // a sweep reads at most so much at once
	blockBytes int           // announced rows wait in blocks of this size
	divided    chan struct{} // the hot rows and the blocks have their memory
	buffers    chan []byte   // of the sweepers
	seeking    chan struct{} // a token for each read beside the sweeps
	lists      sync.Pool
	goroutines sync.WaitGroup
	closed     atomic.Bool // set under the mutex

	mu        sync.Mutex
	lacking   func() int64 // see Memory
	adjusted  time.Time
	mostRoom  int64
	discarded int           // the first free blocks, whose memory has been given back
	room      int64         // for the blocks and for the tickets' lists
	free      [][]byte      // blocks; the last was used last
	used      int64         // of room
	weight    int64         // of all tickets
	draining  int           // readers that are about to free blocks
	changed   chan struct{} // closed and replaced when a ticket joins or leaves
}

// New returns a tier for some files, whose readers it closes even if it fails.
func New(memory Memory, specs []Spec) (*Tier, error) {
	t := &Tier{
		divided: make(chan struct{}), changed: make(chan struct{}),
		buffers: make(chan []byte, sweepers), seeking: make(chan struct{}, seekers), lacking: memory.lacking,
	}
	t.lists.New = func() any { return new(rowList) }
	size, widest := max(memory.Bytes, leastBytes), 0
	for _, spec := range specs {
		widest = max(widest, spec.RowBytes)
	}
	t.chunkBytes = roundUp(max(widest, int(min(size/256, 1<<20))))
	t.blockBytes = roundUp(max(widest, t.chunkBytes/4))
	for _, spec := range specs {
		t.files = append(t.files, newFile(t, spec))
	}
	bufferBytes := t.chunkBytes + 2*pageBytes
	var err error
	if t.region, err = mmap.MapRegion(nil, max(int(size), sweepers*bufferBytes+int(size/2)), mmap.COPY, mmap.ANON, 0); err != nil {
		return nil, errors.Join(fmt.Errorf("reserve %v for features; lower --feature-memory: %w", bytesize.Size(size), err), t.Close())
	}
	rawslice.PreferHugePages(t.region)
	rest := t.region
	for range sweepers {
		t.buffers <- rest[:bufferBytes]
		rest = rest[bufferBytes:]
	}
	t.goroutines.Go(func() { t.divide(memory.take(rest, &t.closed), specs) })
	return t, nil
}

// divide shares memory between the files' hot rows and the blocks.
//
// A byte saves about as many reads in a hot row as in a longer window. So the hot rows get the same
// fraction of the memory as the memory is of the files: nearly all, if those nearly fit.
func (t *Tier) divide(memory []byte, specs []Spec) {
	var total int64
	for _, spec := range specs {
		if !spec.Unused {
			total += spec.Bytes
		}
	}
	fraction := min(1, float64(len(memory))/float64(max(1, total)))
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, f := range t.files {
		if !specs[i].Unused {
			f.hot.count = int64(0.9 * fraction * fraction * float64(f.rows))
			size := int(f.hot.count) * f.rowBytes
			f.hot.data, memory = memory[:size], memory[min(len(memory), roundUp(size)):]
		}
	}
	for t.room = int64(len(memory)); len(memory) >= t.blockBytes; memory = memory[t.blockBytes:] {
		t.free = append(t.free, memory[:t.blockBytes])
	}
	t.mostRoom = t.room
	slices.Reverse(t.free)
	close(t.divided)
}

// Files returns a file for each spec, in their order.
func (t *Tier) Files() []*File { return t.files }

// Close frees the memory and closes the files. No Read or Announce may be running.
func (t *Tier) Close() (err error) {
	t.mu.Lock()
	t.closed.Store(true)
	t.mu.Unlock()
	t.goroutines.Wait()
	for _, f := range t.files {
		err = errors.Join(err, f.from.Close())
	}
	if t.region != nil {
		err = errors.Join(err, t.region.Unmap())
	}
	return err
}

// freeBlocks returns how many more blocks the budget allows. Like the rest of the unexported
// methods that touch tickets, it needs the tier's mutex.
func (t *Tier) freeBlocks() int {
	return min(len(t.free), int(max(0, t.room-t.used)/int64(t.blockBytes)))
}

func (t *Tier) takeBlock() []byte {
	block := t.free[len(t.free)-1]
	t.free, t.used = t.free[:len(t.free)-1], t.used+int64(t.blockBytes)
	t.discarded = min(t.discarded, len(t.free))
	return block
}

func (t *Tier) broadcast() {
	close(t.changed)
	t.changed = make(chan struct{})
}

// resume restarts the sweeps that stopped for lack of work or of memory.
func (t *Tier) resume() {
	for _, f := range t.files {
		if f.sweeping == 0 && len(f.tickets) > 0 {
			f.addSweeper()
		}
	}
}

func roundUp(bytes int) int { return (bytes + pageBytes - 1) &^ (pageBytes - 1) }

func await(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func happened(event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	default:
		return false
	}
}
