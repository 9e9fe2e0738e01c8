//go:build !purego

package relabel

// relabelFast does all but the last rows, and stops early at one that is out of range.
func relabelFast(positions []int32, rows, slots, nodes []uint32, size int, base uint32) (done, newSize int) {
	for step := 0; done+relabelAhead < len(rows); done += step {
		// Assembly cannot be preempted, so it gets a slice of the work at a time.
		count := min(1<<16, len(rows)-relabelAhead-done)
		if step, size = relabelRows(&positions[done], &rows[done], count, slots, &nodes[0], size, base); step < count {
			return done + step, size
		}
	}
	return done, size
}

// relabelRows reads relabelAhead rows past the count.
//
//go:noescape
func relabelRows(positions *int32, rows *uint32, count int, slots []uint32, nodes *uint32, size int, base uint32) (done, newSize int)
