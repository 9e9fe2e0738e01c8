package store

import (
	"slices"

	"example.com/hopfeed/table"
)

// changeCost is what a change's own record weighs, counted in ids.
const changeCost = 16

// feed keeps a table's latest changes for its subscribers.
type feed struct {
	first   int64 // the number of changes[0] among all that the table has had
	changes []change
	weight  int
	// watched is set by the first subscriber. Until then, changes are only counted.
	watched bool
}

type change struct {
	op     table.Op
	client string
	ids    []int64
}

func (f *feed) end() int64 { return f.first + int64(len(f.changes)) }

// add keeps at least the latest change, and as many before it as limit ids allow.
func (f *feed) add(op table.Op, client string, ids []int64, limit int) {
	switch {
	case len(ids) == 0:
		return
	case !f.watched:
		f.first++
		return
	}
	f.changes, f.weight = append(f.changes, change{op, client, slices.Clone(ids)}), f.weight+len(ids)+changeCost
	for f.weight > limit && len(f.changes) > 1 {
		f.weight -= len(f.changes[0].ids) + changeCost
		f.changes[0] = change{}
		f.changes, f.first = f.changes[1:], f.first+1
	}
}

// read fills a reply with the changes after a cursor.
func (f *feed) read(life uint64, from Cursor, reply *Reply) {
	f.watched, reply.Cursor = true, Cursor{Life: life, At: f.end()}
	if from == (Cursor{}) {
		return
	}
	if from.Life != life || from.At < f.first || from.At > f.end() {
		reply.Lost = true
		return
	}
	for _, c := range f.changes[from.At-f.first:] {
		reply.Runs = append(reply.Runs, Run{Op: c.op, Count: len(c.ids), Client: c.client})
		reply.IDs = append(reply.IDs, c.ids...)
	}
}
