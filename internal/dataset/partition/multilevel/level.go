package multilevel

import (
	"iter"

	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/prefetch"
)

// Load is what a node adds to its part, in each quantity that is balanced.
type Load [3]int64

func (l Load) plus(other Load) Load {
	return Load{l[0] + other[0], l[1] + other[1], l[2] + other[2]}
}

func (l Load) minus(other Load) Load {
	return Load{l[0] - other[0], l[1] - other[1], l[2] - other[2]}
}

func (l Load) within(limit Load) bool {
	return l[0] <= limit[0] && l[1] <= limit[1] && l[2] <= limit[2]
}

// Graph is an undirected graph whose nodes are numbered from 0.
type Graph struct {
	Loads []Load // by node
	// Neighbors lists the other end of each of a node's edges; every edge is listed at both ends.
	// It may build the list in *scratch, and is called from several goroutines.
	Neighbors func(node uint32, scratch *[]uint32) []uint32
	Entries   int64 // the length of all lists together
}

// level is the caller's graph or a contraction of it. One goroutine uses it.
type level struct {
	Graph
	scratch []uint32

	// A contracted level has no Neighbors function, but lists of its own.
	offsets []int64
	ends    []uint32
	weights []uint32
}

func (l *level) size() int { return len(l.Loads) }

// edges returns a node's neighbours, which may include itself, and the edges' weights for
// weightAt. Both are valid until the next call.
func (l *level) edges(node uint32) (ends, weights []uint32) {
	if l.Neighbors != nil {
		return l.Neighbors(node, &l.scratch), nil
	}
	from, to := l.offsets[node], l.offsets[node+1]
	return l.ends[from:to], l.weights[from:to]
}

// ahead yields nodes, having asked the memory for the lists of the later ones, and for the values
// of the next one's neighbours. Otherwise a pass over a large graph does little but wait.
func ahead[T any](l *level, nodes []uint32, values []T) iter.Seq2[int, uint32] {
	const step, cachedNodes = 16, 1 << 16
	return func(yield func(int, uint32) bool) {
		for i, node := range nodes {
			if later := nodes[i+1:]; l.size() > cachedNodes && len(later) > 0 {
				for j := step; i%step == 0 && j < min(2*step, len(later)); j++ {
					ends, _ := l.edges(later[j])
					prefetch.Start(ends)
					prefetch.At32(l.Loads, later[j:j+1])
				}
				ends, _ := l.edges(later[0])
				prefetch.At32(values, ends[:min(len(ends), 256)])
			}
			if !yield(i, node) {
				return
			}
		}
	}
}

func weightAt(weights []uint32, i int) uint32 {
	if weights == nil {
		return 1
	}
	return weights[i]
}

func (l *level) total() (sum Load) {
	for _, load := range l.Loads {
		sum = sum.plus(load)
	}
	return sum
}

// dropped is the group of a node that a contraction leaves out.
const dropped = ^uint32(0)

// contract returns the graph that has one node for each group.
func (l *level) contract(groupOf []uint32, groups int) *level {
	coarse := &level{Graph: Graph{Loads: make([]Load, groups)}, offsets: make([]int64, 1, groups+1)}
	starts := make([]uint32, groups+2)
	for node, group := range groupOf {
		if group != dropped {
			coarse.Loads[group] = coarse.Loads[group].plus(l.Loads[node])
			starts[group+2]++
		}
	}
	for group := range groups {
		starts[group+2] += starts[group+1]
	}
	members := make([]uint32, starts[groups+1])
	for node, group := range groupOf {
		if group != dropped {
			members[starts[group+1]] = uint32(node)
			starts[group+1]++
		}
	}

	sums := newTally(groups)
	gather := func(group int) {
		sums.reset()
		for _, node := range ahead(l, members[starts[group]:starts[group+1]], groupOf) {
			ends, weights := l.edges(node)
			for i, end := range ends {
				if other := groupOf[end]; other != uint32(group) && other != dropped {
					sums.add(other, weightAt(weights, i))
				}
			}
		}
	}
	// Counting first costs a second pass, but lists that grow would take thrice the memory.
	for group := range groups {
		gather(group)
		coarse.Entries += int64(len(sums.keys))
		coarse.offsets = append(coarse.offsets, coarse.Entries)
	}
	coarse.ends, coarse.weights = make([]uint32, 0, coarse.Entries), make([]uint32, 0, coarse.Entries)
	for group := range groups {
		gather(group)
		coarse.ends = append(coarse.ends, sums.keys...)
		for _, other := range sums.keys {
			coarse.weights = append(coarse.weights, sums.weight[other])
		}
	}
	return coarse
}

// tally sums weights by key, and is cleared in the time that it took to fill.
type tally struct {
	weight []uint32
	keys   []uint32 // those with a weight, as first added
}

func newTally(keys int) *tally { return &tally{weight: make([]uint32, keys)} }

func (t *tally) add(key, weight uint32) {
	if t.weight[key] == 0 {
		t.keys = append(t.keys, key)
	}
	t.weight[key] += weight
}

func (t *tally) reset() {
	for _, key := range t.keys {
		t.weight[key] = 0
	}
	t.keys = t.keys[:0]
}

// shuffled returns the numbers below n in random order.
func shuffled(n int, random *keyed.Stream) []uint32 {
	order := make([]uint32, n)
	for i := range order {
		j := random.Below(uint64(i + 1))
		order[i], order[j] = order[j], uint32(i)
	}
	return order
}
