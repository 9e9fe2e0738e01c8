package disk

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/base/workers"
)

// movedBytes bounds the hot rows that are delivered between two looks at the deadline.
const movedBytes = 8 << 20

// reading is one call of Read.
type reading struct {
	file      *File
	task      *workers.Task
	positions []uint32
	indexes   []uint64
	move      Move
	usage     Usage

	batch rowBatch
	cold  []uint32 // places in indexes
}

var readings = sync.Pool{New: func() any { return new(reading) }}

func (r *reading) recycle() {
	*r = reading{batch: r.batch, cold: r.cold}
	readings.Put(r)
}

// rowBatch holds the arguments of one call of a Move.
type rowBatch struct {
	positions []uint32
	indexes   []uint64
}

func (b *rowBatch) clear() { b.positions, b.indexes = b.positions[:0], b.indexes[:0] }

func (b *rowBatch) add(position uint32, index uint64) {
	b.positions, b.indexes = append(b.positions, position), append(b.indexes, index)
}

func (r *reading) run(ctx context.Context) error {
	f := r.file
	r.usage.Rows = int64(len(r.indexes))
	chosen := f.chooseHot()
	k := f.claim(r)
	if k == nil && f.isFew(len(r.indexes)) && !f.hot.loaded.Load() {
		return r.seek(ctx, nil)
	}
	if k == nil {
		if err := r.wait(ctx, chosen); err != nil {
			return err
		}
		if !f.isFew(f.hot.misses(r.indexes)) {
			k = f.join(r)
		}
	}
	if k == nil {
		if err := r.copyHot(ctx); err != nil {
			return err
		}
		return r.seek(ctx, &f.hot)
	}
	defer f.finish(k, &r.usage)
	err := r.drain(ctx, k)
	if err == nil {
		err = r.copyHot(ctx)
	}
	if err == nil {
		err = r.wait(ctx, k.complete)
	}
	if err != nil {
		return err
	}
	return k.err
}

func (r *reading) wait(ctx context.Context, event <-chan struct{}) error {
	if happened(event) {
		return nil
	}
	return r.away(func() error { return await(ctx, event) })
}

func (r *reading) away(wait func() error) error {
	return r.task.Away(func() error {
		defer func(began time.Time) { r.usage.Waited += time.Since(began) }(time.Now())
		return wait()
	})
}

// drain delivers the rows that were read ahead, and frees their blocks.
func (r *reading) drain(ctx context.Context, k *ticket) error {
	f, t := r.file, r.file.tier
	defer func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.draining--
		t.resume()
	}()
	if err := await(ctx, k.parked); err != nil {
		return err
	}
	if happened(k.complete) && k.err != nil {
		return k.err
	}
	perBlock := f.blockRows
	for block := k.dropped; block*perBlock < k.ahead; block++ {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		r.batch.clear()
		at := k.rowAfter(block * perBlock)
		for row := range min(perBlock, k.ahead-block*perBlock) {
			if at == k.count {
				at = 0
			}
			r.batch.add(r.positions[k.list.rows[at].place], uint64(row))
			at++
		}
		r.move(r.batch.positions, *k.block(block), r.batch.indexes)
		t.mu.Lock()
		k.freeBlock(block)
		t.resume()
		t.mu.Unlock()
	}
	return nil
}

func (r *reading) copyHot(ctx context.Context) error {
	f := r.file
	if !f.hot.loaded.Load() {
		f.tier.mu.Lock()
		load := f.loadHot()
		f.tier.mu.Unlock()
		if err := r.wait(ctx, load.complete); err != nil {
			return err
		}
		if load.err != nil {
			return load.err
		}
	}
	for first, step := 0, max(1, movedBytes/f.rowBytes); first < len(r.indexes); first += step {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		r.batch.clear()
		for i := first; i < min(first+step, len(r.indexes)); i++ {
			if rank, hot := f.hot.rank(r.indexes[i]); hot {
				r.batch.add(r.positions[i], rank)
			}
		}
		if len(r.batch.indexes) > 0 {
			r.move(r.batch.positions, f.hot.data, r.batch.indexes)
		}
	}
	return nil
}

// seek reads the rows that are not among some hot ones, or all if those are nil, beside the sweep.
func (r *reading) seek(ctx context.Context, hot *hotRows) error {
	r.cold = r.cold[:0]
	for i, index := range r.indexes {
		if hot == nil || !hot.has(index) {
			r.cold = append(r.cold, uint32(i))
		}
	}
	if len(r.cold) == 0 {
		return nil
	}
	slices.SortFunc(r.cold, func(a, b uint32) int { return cmp.Compare(r.indexes[a], r.indexes[b]) })
	r.batch.clear()
	for _, i := range r.cold {
		r.batch.add(r.positions[i], r.indexes[i])
	}
	r.usage.Misses = int64(len(r.cold))
	runs := seekRuns{rest: r.batch, span: uint64(max(1, seekBytes/r.file.rowBytes))}
	var bytes atomic.Int64
	err := r.away(func() error {
		group, ctx := errgroup.WithContext(ctx)
		for range min(len(r.cold), seekers/2) {
			group.Go(func() error { return fault.Reading(func() error { return r.seekEach(ctx, &runs, &bytes) }) })
		}
		return group.Wait()
	})
	r.usage.Bytes += bytes.Load()
	return err
}

// seekRuns hands out ascending rows in runs that one read covers.
type seekRuns struct {
	mu   sync.Mutex
	rest rowBatch
	span uint64 // rows that a run may stretch over
}

func (s *seekRuns) next() (run rowBatch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := 0
	for n < len(s.rest.indexes) && s.rest.indexes[n]-s.rest.indexes[0] < s.span {
		n++
	}
	run, s.rest = rowBatch{s.rest.positions[:n], s.rest.indexes[:n]}, rowBatch{s.rest.positions[n:], s.rest.indexes[n:]}
	return run
}

var seekBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (r *reading) seekEach(ctx context.Context, runs *seekRuns, bytes *atomic.Int64) error {
	f, memory := r.file, seekBuffers.Get().(*[]byte)
	defer seekBuffers.Put(memory)
	*memory = rawslice.Resize(*memory, max(seekBytes, f.rowBytes)+3*pageBytes)
	buffer := (*memory)[-rawslice.Address(*memory)%pageBytes:]
	for run := runs.next(); len(run.indexes) > 0; run = runs.next() {
		select {
		case f.tier.seeking <- struct{}{}:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		first := run.indexes[0]
		rows, read, err := f.readSpan(buffer, first, run.indexes[len(run.indexes)-1]+1)
		<-f.tier.seeking
		if bytes.Add(int64(read)); err != nil {
			return err
		}
		for i := range run.indexes {
			run.indexes[i] -= first
		}
		r.move(run.positions, rows, run.indexes)
	}
	return nil
}
