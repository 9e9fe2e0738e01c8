package expand

import (
	"context"
	"math/bits"

	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/sample/draw"
)

// visits takes PinSAGE's walks, and counts where they are after each time through the metapath.
type visits struct {
	rules []draw.Rule // by step of the path

	// These have an entry for each walk that is under way.
	rows     []uint32
	contexts []uint64
	times    []int64
	places   []int32 // of its next visit, in visited

	visited []uint32 // by start, walk and time through: a row plus one
	tallies []tally  // a hash table, empty between starts
	used    []uint32
}

type tally struct{ key, count uint32 }

// visitsTogether is about how many visits are made in step.
const visitsTogether = 1 << 16

func (x *expansion) rankByVisits(ctx context.Context, starts *draw.Ask) error {
	chooser, v := &x.request.Choose, &x.choosing.visits
	v.rules = v.rules[:0]
	for step := range x.request.Path.Types {
		rule, err := x.pathRule(starts.Hop, step, 1)
		if err != nil {
			return err
		}
		v.rules = append(v.rules, rule)
	}
	each := chooser.Walks * chooser.Length
	v.tallies = rawslice.Resize(v.tallies, 4<<bits.Len(uint(each)))
	clear(v.tallies)
	for low, together := 0, max(1, visitsTogether/each); low < len(starts.Rows); low += together {
		high := min(low+together, len(starts.Rows))
		v.start(starts, low, high, chooser.Walks, chooser.Length)
		if err := x.walkForVisits(ctx, starts); err != nil {
			return err
		}
		for i := range high - low {
			v.count(v.visited[i*each:][:each], &x.choosing.ranking)
		}
		if err := x.checkRanked(); err != nil {
			return err
		}
	}
	return nil
}

// start begins the walks of the nodes from low up to high.
func (v *visits) start(starts *draw.Ask, low, high, walks, length int) {
	v.rows, v.contexts, v.times, v.places = v.rows[:0], v.contexts[:0], v.times[:0], v.places[:0]
	for i := low; i < high; i++ {
		key := keyed.With(uint64(starts.Hop), uint64(starts.Rows[i]))
		if len(starts.Contexts) > 0 {
			key = keyed.With(key, starts.Contexts[i])
		}
		for walk := range walks {
			v.rows, v.contexts, v.places = append(v.rows, starts.Rows[i]), append(v.contexts, key+uint64(walk)), append(v.places, int32(len(v.places)*length))
			if len(starts.Times) > 0 {
				v.times = append(v.times, starts.Times[i])
			}
		}
	}
	v.visited = rawslice.Resize(v.visited, len(v.rows)*length)
	clear(v.visited)
}

// keep has walk i go on from a row as walk number to, if goesOn is 1. It returns the next number.
func (v *visits) keep(to, i int, row uint32, goesOn int) int {
	if v.rows[to], v.contexts[to], v.places[to] = row, v.contexts[i], v.places[i]; len(v.times) > 0 {
		v.times[to] = v.times[i]
	}
	return to + goesOn
}

func (v *visits) truncate(walks int) {
	v.rows, v.contexts, v.places, v.times = v.rows[:walks], v.contexts[:walks], v.places[:walks], v.times[:min(walks, len(v.times))]
}

func (x *expansion) walkForVisits(ctx context.Context, starts *draw.Ask) error {
	chooser, v, path := &x.request.Choose, &x.choosing.visits, &x.request.Path
	stopsBelow := int64(chooser.Stop * 0x1p53)
	for through := 0; through < chooser.Length && len(v.rows) > 0; through++ {
		for step, t := range path.Types {
			f := &x.frontiers[t.Index]
			ends := frontier{exclude: f.exclude}
			ends.owners, ends.neighbors = t.Ends(path.Direction)
			picks, err := x.pickFor(ctx, draw.Ask{
				Rule: v.rules[step], RNGSeed: x.rngSeed, Hop: through*len(path.Types) + step, Rows: v.rows, Contexts: v.contexts,
				Times: v.times, FloatTimes: starts.FloatTimes, Exclude: x.exclusions(&ends),
			})
			if err != nil {
				return err
			}
			if len(picks.Rows) == len(v.rows) {
				copy(v.rows, picks.Rows)
				continue
			}
			moved := 0
			for i, first := range picks.Offsets[:len(v.rows)] {
				if first < picks.Offsets[i+1] {
					moved = v.keep(moved, i, picks.Rows[first], 1)
				}
			}
			v.truncate(moved)
		}
		left, stops := 0, keyed.Under(keyed.Key(x.rngSeed, stopDraws, uint64(through)))
		for i, row := range v.rows {
			v.visited[int(v.places[i])+through] = row + 1
			left = v.keep(left, i, row, int(uint64(stopsBelow-1-int64(stops.Key(v.contexts[i])>>11))>>63))
		}
		v.truncate(left)
	}
	return nil
}

// count ranks the rows that one node's walks have visited.
func (v *visits) count(visited []uint32, into *ranking) {
	mask := uint32(len(v.tallies) - 1)
	v.used = rawslice.Resize(v.used, len(visited))
	distinct := 0
	for _, key := range visited {
		at := uint32(uint64(key)*0x9e3779b97f4a7c15>>32) & mask
		for v.tallies[at].count != 0 && v.tallies[at].key != key {
			at = (at + 1) & mask
		}
		count := v.tallies[at].count
		v.tallies[at], v.used[distinct] = tally{key, count + 1}, at
		distinct += int((count - 1) >> 31)
	}
	for _, at := range v.used[:distinct] {
		if t := v.tallies[at]; t.key != 0 {
			into.offer(t.key-1, float32(t.count))
		}
		v.tallies[at].count = 0
	}
	into.next()
}
