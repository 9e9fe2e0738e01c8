package rowcopy

// Moves collects rows to copy, in order, so that each can be fetched ahead of its turn.
type Moves struct {
	To, From []byte
	RowBytes int

	n         int
	positions [512]uint32
	indexes   [512]uint64
}

// Add notes that row from goes to row to.
func (m *Moves) Add(to, from int) {
	m.positions[m.n], m.indexes[m.n] = uint32(to), uint64(from)
	if m.n++; m.n == len(m.positions) {
		m.Flush()
	}
}

// Flush copies the rows that are still waiting.
func (m *Moves) Flush() {
	Copy(m.To, m.positions[:m.n], m.From, m.indexes[:m.n], m.RowBytes)
	m.n = 0
}

// Gather fills to with the rows of from at places, or without places with its first rows.
func Gather(to, from []byte, places []uint32, rowBytes int) {
	if places == nil {
		copy(to, from)
	}
	moves := Moves{To: to, From: from, RowBytes: rowBytes}
	for i, place := range places {
		moves.Add(i, int(place))
	}
	moves.Flush()
}

// Scatter is the reverse of Gather.
func Scatter(to []byte, places []uint32, from []byte, rowBytes int) {
	if places == nil {
		copy(to, from)
	}
	moves := Moves{To: to, From: from, RowBytes: rowBytes}
	for i, place := range places {
		moves.Add(int(place), i)
	}
	moves.Flush()
}
