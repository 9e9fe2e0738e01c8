// Package relabel turns the rows of drawn neighbours into positions in a batch's list of nodes.
package relabel

import "example.com/hopfeed/internal/base/prefetch"

// Rows sets positions[i] to the position of rows[i] among nodes[:size], after appending the
// row if it is new, and returns the new size. Slots has an entry per row: base plus its position,
// or less than base if it has none. Nodes has room for all the rows.
//
// Nothing here branches on whether a row is new, which no CPU could predict.
func Rows(positions []int32, rows, slots, nodes []uint32, size int, base uint32) int {
	positions, nodes = positions[:len(rows)], nodes[:size+len(rows)]
	done, size := relabelFast(positions, rows, slots, nodes, size, base)
	next := base + uint32(size)
	for i := done; i < len(rows); i++ {
		if i%relabelAhead == 0 {
			prefetch.At32(slots, rows[min(len(rows), i+relabelAhead):min(len(rows), i+2*relabelAhead)])
		}
		row := rows[i]
		slot := slots[row]
		isNew := uint32(int32(slot-base) >> 31) // all ones or none
		slot ^= (slot ^ next) & isNew
		slots[row], positions[i], nodes[next-base] = slot, int32(slot-base), row
		next -= isNew
	}
	return int(next - base)
}

// relabelAhead is how many slots are on their way from memory.
const relabelAhead = 256
