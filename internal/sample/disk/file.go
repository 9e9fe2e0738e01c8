package disk

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/workers"
)

// Spec describes a file of rows.
type Spec struct {
	Name     string // for errors
	From     Reader // the tier closes it
	Bytes    int64
	RowBytes int
	// Heat says how likely a row is to be read, on any scale, and may be nil. Among equals, the first
	// rows are kept.
	Heat   func(index uint64) uint64
	Unused bool // so far, so it keeps no rows in memory
}

// File reads the rows of one file. It is safe for concurrent use.
type File struct {
	tier      *Tier
	name      string
	from      Reader
	rows      uint64
	rowBytes  int
	chunkRows uint64
	chunks    int
	blockRows int
	hot       hotRows

	// The tier's mutex guards these.
	tickets  []*ticket // oldest first
	weight   int64     // of those
	next     int       // the chunk that the sweep reads next
	credit   float64   // a waiting ticket may join unless this is negative
	sweeping int       // goroutines
}

func newFile(t *Tier, spec Spec) *File {
	f := &File{tier: t, name: spec.Name, from: spec.From, rows: uint64(spec.Bytes / int64(spec.RowBytes)), rowBytes: spec.RowBytes}
	f.chunkRows, f.blockRows = uint64(t.chunkBytes/f.rowBytes), t.blockBytes/f.rowBytes
	f.chunks = int((f.rows + f.chunkRows - 1) / f.chunkRows)
	f.hot.heat, f.hot.chosen = spec.Heat, make(chan struct{})
	return f
}

// Move delivers row indexes[i] of from to positions[i] of a result. It is called for pieces of a
// read, on several goroutines at once, and keeps none of its arguments.
type Move func(positions []uint32, from []byte, indexes []uint64)

// Read delivers the row at each index to the position of the same number. It is quickest if just
// these indexes have been announced. While it waits for the disk, the task gives up its worker.
// Once it has returned, move is not called again.
func (f *File) Read(ctx context.Context, task *workers.Task, positions []uint32, indexes []uint64, move Move) (Usage, error) {
	if err := f.check(indexes); err != nil || len(indexes) == 0 {
		return Usage{}, err
	}
	f.tier.adjust()
	r := readings.Get().(*reading)
	defer r.recycle()
	r.file, r.task, r.positions, r.indexes, r.move = f, task, positions, indexes, move
	err := r.run(ctx)
	return r.usage, err
}

func (f *File) check(indexes []uint64) error {
	if len(indexes) > 0 && slices.Max(indexes) >= f.rows {
		return fault.Invalidf("%s has %d rows, so none at %d", f.name, f.rows, slices.Max(indexes))
	}
	return nil
}

// isFew reports whether so many rows are read sooner one by one than by a turn of the sweep.
func (f *File) isFew(rows int) bool {
	return rows <= 1024 || uint64(rows)*seekBytes < f.rows*uint64(f.rowBytes)/2
}

// Turn says when announced rows will be read.
type Turn struct {
	Stream uint64 `json:"stream"` // tells the trainers apart, who share the memory evenly
	Step   int64  `json:"step"`   // the number of the batch
	Passed int64  `json:"passed"` // the stream will read no step below this any more
}

const (
	// maxTickets bounds the announcements that a file holds.
	maxTickets = 1024
	// announceWait bounds the wait for room to announce.
	announceWait = 5 * time.Second
	// IdleLimit is how long a stream's rows are kept after its last sign of life.
	IdleLimit = time.Minute
)

// ErrNoRoom says that rows cannot be read ahead yet. They may be announced again at once.
var ErrNoRoom = errors.New("there is no room to read these rows ahead")

// Announce has rows read ahead of a Read of the same indexes. It waits until the stream's earlier
// announcements have joined the sweep, and returns ErrNoRoom if that takes some seconds.
func (f *File) Announce(ctx context.Context, turn Turn, indexes []uint64) error {
	t := f.tier
	t.Forget(turn)
	if err := f.check(indexes); err != nil || len(indexes) == 0 {
		return err
	}
	if err := await(ctx, f.chooseHot()); err != nil {
		return err
	}
	k := f.newTicket(indexes)
	k.stream, k.step, k.touched = turn.Stream, turn.Step, time.Now()
	timeout := time.NewTimer(announceWait)
	defer timeout.Stop()
	for {
		t.mu.Lock()
		known := k.count == 0 || slices.ContainsFunc(f.tickets, func(other *ticket) bool {
			return other.key == k.key && (other.reader != nil || other.stream == k.stream && other.step == k.step)
		})
		if known {
			t.mu.Unlock()
			t.lists.Put(k.list)
			return nil
		}
		if f.hasRoomFor(k) {
			f.loadHot()
			f.add(k)
			t.mu.Unlock()
			return nil
		}
		changed := t.changed
		t.mu.Unlock()
		select {
		case <-changed:
			continue
		case <-timeout.C:
		case <-ctx.Done():
		}
		t.lists.Put(k.list)
		return cmp.Or(context.Cause(ctx), ErrNoRoom)
	}
}

func (f *File) hasRoomFor(k *ticket) bool {
	return len(f.tickets) < maxTickets && f.tier.used+k.list.bytes() <= f.tier.room+f.tier.room/8 &&
		!slices.ContainsFunc(f.tickets, func(other *ticket) bool { return other.stream == k.stream && !other.joined })
}

// Forget drops what a stream announced for the steps that it has passed, and all that streams
// announced which have since fallen silent.
func (t *Tier) Forget(turn Turn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	for _, f := range t.files {
		for _, k := range slices.Backward(f.tickets) {
			if k.stream == turn.Stream {
				k.touched = now
			}
			if k.reader == nil && (k.stream == turn.Stream && k.step < turn.Passed || now.Sub(k.touched) > IdleLimit) {
				f.remove(k)
			}
		}
	}
}

// readSpan reads the rows from first up to end into a buffer, and returns them and how many bytes
// that took. The buffer starts on a page, and has two pages to spare.
func (f *File) readSpan(buffer []byte, first, end uint64) (rows []byte, read int, err error) {
	start, size := int64(first)*int64(f.rowBytes), int(end-first)*f.rowBytes
	skip := int(start % pageBytes)
	read, err = f.from.ReadAt(buffer[:roundUp(skip+size)], start-int64(skip))
	if read < skip+size { // otherwise, an error only says that the last page is not whole
		return nil, read, fault.New(fault.Corrupt, "read %s at byte %d: %w", f.name, start-int64(skip)+int64(read), err)
	}
	return buffer[skip : skip+size], read, nil
}
