package multilevel

// queue is a max-heap of nodes whose priorities can change.
type queue struct {
	entries []queued
	slots   []uint32 // by node: its index in entries plus one, or 0
}

type queued struct {
	priority float32
	node     uint32
}

func (q *queue) empty() bool { return len(q.entries) == 0 }

// outranks reports whether some queued node has more than the given priority.
func (q *queue) outranks(priority float32) bool {
	return !q.empty() && q.entries[0].priority > priority
}

func (q *queue) clear() {
	for _, entry := range q.entries {
		q.slots[entry.node] = 0
	}
	q.entries = q.entries[:0]
}

// set adds a node or changes its priority.
func (q *queue) set(node uint32, priority float32) {
	if q.slots[node] == 0 {
		q.entries = append(q.entries, queued{})
		q.slots[node] = uint32(len(q.entries))
	}
	q.settle(int(q.slots[node]-1), queued{priority, node})
}

func (q *queue) pop() uint32 {
	node, last := q.entries[0].node, q.entries[len(q.entries)-1]
	q.entries = q.entries[:len(q.entries)-1]
	q.slots[node] = 0
	if !q.empty() {
		q.settle(0, last)
	}
	return node
}

// settle puts entry where it belongs, starting from a free index. Among equals it goes first,
// which keeps a search near its latest move.
func (q *queue) settle(at int, entry queued) {
	for at > 0 && q.entries[(at-1)/2].priority <= entry.priority {
		q.put(at, q.entries[(at-1)/2])
		at = (at - 1) / 2
	}
	for child := 2*at + 1; child < len(q.entries); child = 2*at + 1 {
		if child+1 < len(q.entries) && q.entries[child+1].priority > q.entries[child].priority {
			child++
		}
		if q.entries[child].priority <= entry.priority {
			break
		}
		q.put(at, q.entries[child])
		at = child
	}
	q.put(at, entry)
}

func (q *queue) put(at int, entry queued) {
	q.entries[at] = entry
	q.slots[entry.node] = uint32(at + 1)
}
