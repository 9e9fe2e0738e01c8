package expand

import (
	"context"
	"math/bits"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/prefetch"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/sample/draw"
)

// pageRank estimates personalized PageRank by the forward push of Andersen, Chung and Lang. A node
// whose residual has reached a limit adds it to its rank, and passes a share on along its edges.
type pageRank struct {
	pushes []push
	rows   []uint32
}

type degreesKey struct {
	direction graph.Direction
	hidden    draw.Hidden
}

// So many starts share the round trips to other servers, or as many as can reach about so many nodes.
const pushesTogether, reachedTogether = 128, 1 << 23

// push is the state of one start: a hash table of the nodes that it has reached.
type push struct {
	table       []residual
	size        int
	due, next   []uint32 // the rows that push in this round, and in the next
	rankedRows  []uint32
	ranks       []float32
	degrees     []uint32
	limitOfEdge float32
}

type residual struct {
	key          uint32 // the row plus one
	value, limit float32
	ranked       uint32 // the index of its rank plus one
}

// reserve makes room for so many more nodes.
func (p *push) reserve(more int) {
	if 2*(p.size+more) <= len(p.table) {
		return
	}
	old := p.table
	p.table = make([]residual, 1<<bits.Len(uint(3*(p.size+more))))
	for _, entry := range old {
		if entry.key != 0 {
			*p.find(entry.key - 1) = entry
		}
	}
}

// find returns a node's entry, or the free one where it belongs.
func (p *push) find(row uint32) *residual {
	mask := uint32(len(p.table) - 1)
	for at := uint32(uint64(row) * 0x9e3779b97f4a7c15 >> 32); ; at++ {
		if entry := &p.table[at&mask]; entry.key == row+1 || entry.key == 0 {
			return entry
		}
	}
}

// give adds a share to the residual of each row. Those that it takes to their limit are due next.
func (p *push) give(rows []uint32, share float32) {
	p.reserve(len(rows))
	for _, row := range rows {
		entry := p.find(row)
		if entry.key == 0 {
			entry.key, entry.limit = row+1, p.limitOfEdge*float32(max(p.degrees[row], 1))
			p.size++
		}
		before := entry.value
		if entry.value += share; entry.value >= entry.limit && before < entry.limit {
			p.next = append(p.next, row)
		}
	}
}

func (p *push) start(row uint32, alpha float32) {
	if len(p.table) > 16*max(p.size, 1<<10) { // left by a hub
		p.table = nil
	}
	clear(p.table)
	p.size, p.rankedRows, p.ranks = 0, p.rankedRows[:0], p.ranks[:0]
	p.due = append(p.due[:0], row)
	p.give(p.due, alpha)
	p.next = p.next[:0]
}

// round has the nodes that are due push along their lists, which start at some offsets.
func (p *push) round(offsets []int32, lists []uint32, alpha float32) {
	for i, row := range p.due {
		if i+2 < len(offsets) {
			prefetch.At32(p.degrees, lists[offsets[i+1]:min(offsets[i+2], offsets[i+1]+256)])
		}
		entry := p.find(row)
		if entry.ranked == 0 {
			p.rankedRows, p.ranks = append(p.rankedRows, row), append(p.ranks, 0)
			entry.ranked = uint32(len(p.ranks))
		}
		value, list := entry.value, lists[offsets[i]:offsets[i+1]]
		p.ranks[entry.ranked-1] += value
		entry.value = 0
		p.give(list, float32(float32((1-alpha)*value)/float32(len(list))))
	}
	p.due, p.next = p.next, p.due[:0]
}

func (x *expansion) rankByPageRank(ctx context.Context, starts *draw.Ask) error {
	chooser, state, path := &x.request.Choose, &x.choosing.pageRank, &x.request.Path
	rule, err := x.pathRule(starts.Hop, 0, draw.All)
	if err != nil {
		return err
	}
	degrees, err := x.degrees.Get(degreesKey{path.Direction, draw.HiddenOf(path.Types[0], x.request.Hide)}, func() ([]uint32, error) {
		return visibleDegrees(ctx, path.Types[0], path.Direction, x.request.Hide)
	})
	if err != nil {
		return err
	}
	together, alpha := min(pushesTogether, 1+int(reachedTogether*chooser.Alpha*chooser.Epsilon)), float32(chooser.Alpha)
	if x.listsAtHand() {
		together = 1 // whose table stays in the cache
	}
	for low := 0; low < len(starts.Rows); low += together {
		state.pushes = rawslice.Extend(state.pushes, min(together, len(starts.Rows)-low))
		for i := range state.pushes {
			p := &state.pushes[i]
			p.degrees, p.limitOfEdge = degrees, float32(chooser.Alpha*chooser.Epsilon)
			p.start(starts.Rows[low+i], alpha)
		}
		for {
			state.rows = state.rows[:0]
			for i := range state.pushes {
				state.rows = append(state.rows, state.pushes[i].due...)
			}
			if len(state.rows) == 0 {
				break
			}
			lists, err := x.pickFor(ctx, draw.Ask{Rule: rule, Rows: state.rows, Exclude: starts.Exclude})
			if err != nil {
				return err
			}
			offsets := lists.Offsets
			for i := range state.pushes {
				due := len(state.pushes[i].due)
				state.pushes[i].round(offsets[:due+1], lists.Rows, alpha)
				offsets = offsets[due:]
			}
		}
		for i := range state.pushes {
			for at, row := range state.pushes[i].rankedRows {
				x.choosing.ranking.offer(row, state.pushes[i].ranks[at])
			}
			x.choosing.ranking.next()
		}
		if err := x.checkRanked(); err != nil {
			return err
		}
	}
	return nil
}
