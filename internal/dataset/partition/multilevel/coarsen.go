package multilevel

import "math/bits"

const clusterRounds = 4

// clustering groups the nodes of a level by size-constrained label propagation.
type clustering struct {
	*attempt
	*level
	limit   Load     // of one cluster
	regions []uint32 // if set, a cluster stays within one region
	labels  []uint32 // each node's cluster, named after the node that it began with
	loads   []Load   // by label
	favored []uint32 // the cluster that a node would join if it had room
}

// cluster returns each node's cluster and the number of clusters. It reports fractions of its
// work that add up to 1.
func (a *attempt) cluster(l *level, limit Load, regions []uint32, report func(float64)) ([]uint32, int) {
	c := clustering{
		attempt: a, level: l, limit: limit, regions: regions,
		labels: make([]uint32, l.size()), loads: append([]Load(nil), l.Loads...), favored: make([]uint32, l.size()),
	}
	for node := range c.labels {
		c.labels[node] = uint32(node)
	}
	order, sums := c.byDegree(), newTally(l.size())
	const stretch = 1 << 14
	unreported := 1.0
	for range clusterRounds {
		moved := 0
		for i, node := range ahead(l, order, c.labels) {
			if i%stretch == stretch-1 {
				fraction := stretch / float64(clusterRounds*l.size())
				report(fraction)
				if unreported -= fraction; a.ctx.Err() != nil {
					break
				}
			}
			if c.rejoin(node, sums) {
				moved++
			}
		}
		if moved <= l.size()/20 {
			break
		}
	}
	c.joinLoners(order)
	report(unreported)
	return renumber(c.labels)
}

// byDegree orders the nodes by the magnitude of their degree, and else at random. Leaves then
// join their hubs before the hubs join each other.
func (c *clustering) byDegree() []uint32 {
	magnitudes := make([]uint8, c.size())
	var starts [66]int
	for node := range magnitudes {
		ends, _ := c.edges(uint32(node))
		magnitudes[node] = uint8(bits.Len(uint(len(ends))))
		starts[magnitudes[node]+1]++
	}
	for i := 1; i < len(starts); i++ {
		starts[i] += starts[i-1]
	}
	order := make([]uint32, c.size())
	for _, node := range shuffled(c.size(), &c.random) {
		order[starts[magnitudes[node]]] = node
		starts[magnitudes[node]]++
	}
	return order
}

// rejoin moves a node to the cluster that it is most tied to, among those with room.
func (c *clustering) rejoin(node uint32, sums *tally) (moved bool) {
	sums.reset()
	ends, weights := c.edges(node)
	for i, end := range ends {
		if end != node && (c.regions == nil || c.regions[end] == c.regions[node]) {
			sums.add(c.labels[end], weightAt(weights, i))
		}
	}
	own, load := c.labels[node], c.Loads[node]
	best, favored := own, dropped
	bestTie, favoredTie := uint64(sums.weight[own])<<32|1<<31, uint64(0)
	for _, label := range sums.keys {
		tie := uint64(sums.weight[label])<<32 | c.random.Uint64()>>32
		if tie > favoredTie {
			favored, favoredTie = label, tie
		}
		if tie > bestTie && label != own && c.loads[label].plus(load).within(c.limit) {
			best, bestTie = label, tie
		}
	}
	// A node stays alone sooner than join a cluster that it is barely tied to.
	if c.loads[own] == load && bestTie>>32 < favoredTie>>33 {
		best = own
	}
	c.favored[node] = favored
	c.join(node, best)
	return best != own
}

func (c *clustering) join(node, label uint32) {
	own := c.labels[node]
	c.loads[own] = c.loads[own].minus(c.Loads[node])
	c.loads[label] = c.loads[label].plus(c.Loads[node])
	c.labels[node] = label
}

// joinLoners groups nodes that are still alone and favour the same cluster, or none, until the
// level has halved. Otherwise the leaves of hubs and isolated nodes would stall the coarsening.
func (c *clustering) joinLoners(order []uint32) {
	clusters := 0
	for _, load := range c.loads {
		if load != (Load{}) {
			clusters++
		}
	}
	open := map[[2]uint32]uint32{} // the cluster being filled, by favoured cluster and region
	for _, node := range order {
		if clusters <= c.size()/2 {
			return
		}
		if c.loads[c.labels[node]] != c.Loads[node] {
			continue
		}
		key := [2]uint32{c.favored[node]}
		if c.regions != nil {
			key[1] = c.regions[node]
		}
		if label, found := open[key]; found && c.loads[label].plus(c.Loads[node]).within(c.limit) {
			c.join(node, label)
			clusters--
		} else {
			open[key] = c.labels[node]
		}
	}
}

// renumber replaces labels, each below len(labels), by consecutive ones, and counts them.
func renumber(labels []uint32) ([]uint32, int) {
	numbers, count := make([]uint32, len(labels)), uint32(0)
	for node, label := range labels {
		if numbers[label] == 0 {
			count++
			numbers[label] = count
		}
		labels[node] = numbers[label] - 1
	}
	return labels, int(count)
}
