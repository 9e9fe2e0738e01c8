package loader

import (
	"slices"
	"sync"

	"example.com/hopfeed/blocks"
)

// smallBatchesBytes is what automatic prefetch spends to smooth the flow of small batches.
const smallBatchesBytes = 256 << 20

// window holds the batches that are admitted and not yet delivered, bounded by count and bytes.
//
// A recycled batch brings its memory along, so it is charged an estimate from the start, and its
// true size before its rows are attached.
type window struct {
	workers    int
	maxBatches int // 0: by the size of the batches
	maxBytes   int64

	mu       sync.Mutex
	estimate int64  // follows the largest of the recent batches; 0 before the first
	charged  int64  // to the started jobs
	queued   int    // jobs that are admitted and have yet to get a worker
	started  []*job // by ascending batch
	next     int    // the batch to start next
	skip     []int  // later batches that were delivered before a resume
	left     int    // batches not yet admitted
	remote   bool   // some batch has waited on the network or a disk
	pinched  bool   // the bytes have held a batch back since the last delivery
}

func (w *window) open(from blocks.Position, batches int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.next, w.skip, w.left = from.Batch, from.Done, batches-from.Batch-len(from.Done)
}

// clear empties the window, once its jobs have ended, and returns them.
func (w *window) clear() []*job {
	w.mu.Lock()
	defer w.mu.Unlock()
	left := w.started
	w.started, w.queued, w.charged = nil, 0, 0
	return left
}

// depth returns the bound on batches.
func (w *window) depth() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.depthLocked()
}

func (w *window) depthLocked() int {
	if w.maxBatches > 0 {
		return w.maxBatches
	}
	least := w.workers + 1
	if w.remote {
		least += w.workers // to wait while the others compute
	}
	return max(least, min(8*w.workers, int(smallBatchesBytes/max(1, w.estimate))))
}

func (w *window) fits(more int64) bool { return w.charged+more <= w.maxBytes }

// admit makes room for one more batch, if the bounds allow it.
func (w *window) admit() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.left == 0 || w.estimate == 0 || w.queued+len(w.started) >= w.depthLocked() {
		return false
	}
	if !w.fits(int64(w.queued+1) * w.estimate) {
		w.pinched = true
		return false
	}
	w.queued, w.left = w.queued+1, w.left-1
	return true
}

// admitOldest makes room for a batch of any size, if the window is empty.
func (w *window) admitOldest() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.left == 0 || w.queued+len(w.started) > 0 {
		return false
	}
	w.queued, w.left = 1, w.left-1
	return true
}

// start gives a job its batch only once it has a worker, so batches begin in order however the
// scheduler runs their goroutines.
func (w *window) start(j *job) (batch int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	batch = w.next
	for w.next++; len(w.skip) > 0 && w.skip[0] == w.next; w.next++ {
		w.skip = w.skip[1:]
	}
	w.queued, w.started, j.needs = w.queued-1, append(w.started, j), w.estimate
	w.charge(j) // if the estimate has outgrown the room since admission, grow makes the job wait
	return batch
}

// grow charges a job for its true size. If that does not fit yet, it returns false and signals
// j.room later.
func (w *window) grow(j *job, size int64) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	j.needs, j.sized = size+size/16+1, true // buffers are allocated with that much to spare
	w.estimate = max(j.needs, w.estimate-w.estimate/64)
	j.parked = !w.charge(j)
	w.pinched = w.pinched || j.parked
	return !j.parked
}

// charge leaves room for the earlier jobs, so that the oldest seldom has to pass the bound.
func (w *window) charge(j *job) bool {
	more := max(0, j.needs-j.charge)
	if more > 0 && j != w.started[0] {
		var owed int64
		for _, earlier := range w.started[:slices.Index(w.started, j)] {
			if earlier.sized {
				owed += max(0, earlier.needs-earlier.charge)
			} else {
				owed += max(0, w.estimate-earlier.charge)
			}
		}
		if !w.fits(owed + more) {
			return false
		}
	}
	j.charge, w.charged = j.charge+more, w.charged+more
	return true
}

func (w *window) finish(j *job, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	j.finished, j.err = true, err
}

// ready returns the job to deliver next, or nil if it is not finished.
func (w *window) ready(anyOrder bool) *job {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, j := range w.started {
		if j.finished {
			return j
		}
		if !anyOrder {
			break
		}
	}
	return nil
}

// remove passes a delivered job's room on, and reports whether the bytes were the tighter bound.
func (w *window) remove(delivered *job) (pinched bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	at := slices.Index(w.started, delivered)
	w.started, w.charged = slices.Delete(w.started, at, at+1), w.charged-delivered.charge
	for _, j := range w.started {
		if j.parked && w.charge(j) {
			j.parked = false
			j.room <- struct{}{}
		}
	}
	w.remote = w.remote || delivered.share.Network+delivered.share.Disk > 0
	pinched, w.pinched = w.pinched, false
	return pinched
}
