//go:build !purego

package draw

import "golang.org/x/sys/cpu"

// siftFast is sift for as many rows as it can do eight at a time. It reads past them where their
// array goes on.
func siftFast(into []uint64, rows, window []uint32, rowMask uint32, base uint64) (done, passed int) {
	if done = min(len(rows), cap(rows)&^7); done == 0 || !cpu.X86.HasBMI1 || !cpu.X86.HasBMI2 {
		return 0, 0
	}
	_, _ = into[done-1], window[rowMask/32]
	return done, siftBMI(&into[0], &rows[0], done, &window[0], rowMask, base)
}

//go:noescape
func siftBMI(into *uint64, rows *uint32, count int, window *uint32, rowMask uint32, base uint64) (passed int)
