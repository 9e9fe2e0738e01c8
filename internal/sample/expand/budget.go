package expand

import (
	"context"
	"math/bits"

	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/rawslice"
)

// budget holds HGT's candidates of one type. Each node of the batch has spread a credit of 1 over its
// picks of each edge type, and a candidate is drawn in proportion to the square of its credit.
type budget struct {
	candidates nodeList
	credits    []float32 // by candidate

	positions []int32
	sums      []float64 // a binary tree in an array, whose leaves are the candidates' weights
	rows      []uint32
	contexts  []uint32
}

// spendBudgets lets the newest nodes name candidates, and then draws each type's budget among all so far.
func (x *expansion) spendBudgets(ctx context.Context, hop int) error {
	x.choosing.budgets = rawslice.Extend(x.choosing.budgets, len(x.nodes))
	budgets := x.choosing.budgets
	for i := 0; hop == 0 && i < len(budgets); i++ {
		b, denseRows := &budgets[i], 0
		if x.nodes[i].dense {
			denseRows = x.Graph.NodeTypes[i].Count
		}
		b.candidates.start(b.candidates.rows, denseRows)
		b.credits = b.credits[:0]
	}
	if err := x.pickHop(ctx, hop); err != nil {
		return err
	}
	for i := range x.answers {
		if x.edges += len(x.answers[i].Rows); x.edges > x.Limits.Edges {
			return x.TooManyEdges()
		}
		if err := budgets[x.frontiers[i].neighbors.Index].credit(ctx, x.answers[i].Offsets, x.answers[i].Rows, x.inherited(i)); err != nil {
			return err
		}
	}
	total := 0
	for i, t := range x.Graph.NodeTypes {
		b, nodes := &budgets[i], &x.nodes[i]
		b.draw(nodes, x.request.Choose.Budget.Of(t.Name)[hop], keyed.Stream(keyed.Key(x.rngSeed, budgetDraws, uint64(hop), uint64(i))))
		if err := nodes.add(ctx, b.positions[:len(b.rows)], b.rows, b.contexts); err != nil {
			return err
		}
		if total += len(nodes.rows); total > x.Limits.Nodes {
			return x.TooManyNodes()
		}
	}
	return nil
}

func (b *budget) credit(ctx context.Context, offsets []int32, picks, contexts []uint32) error {
	b.positions = rawslice.Resize(b.positions, len(picks))
	if err := b.candidates.add(ctx, b.positions, picks, contexts); err != nil {
		return err
	}
	known := len(b.credits)
	b.credits = rawslice.Extend(b.credits, len(b.candidates.rows))
	clear(b.credits[known:])
	for node, end := range offsets[1:] {
		share := 1 / float32(end-offsets[node])
		for _, candidate := range b.positions[offsets[node]:end] {
			b.credits[candidate] += share
		}
	}
	return nil
}

// draw sets rows and contexts to count candidates that the batch lacks, or to all of them.
func (b *budget) draw(batch *nodeList, count int, random keyed.Stream) {
	leaves := 1 << bits.Len(uint(max(len(b.credits), 1)-1))
	b.sums, b.positions = rawslice.Resize(b.sums, 2*leaves), rawslice.Resize(b.positions, max(len(b.credits), len(batch.rows)))
	sums := b.sums
	for i, credit := range b.credits {
		sums[leaves+i] = float64(credit) * float64(credit) // exact
	}
	clear(sums[leaves+len(b.credits):])
	b.candidates.findAll(b.positions, batch.rows, batch.contexts)
	for _, candidate := range b.positions[:len(batch.rows)] {
		if candidate >= 0 {
			sums[leaves+int(candidate)] = 0
		}
	}
	for i := leaves - 1; i > 0; i-- {
		sums[i] = sums[2*i] + sums[2*i+1]
	}
	for b.rows, b.contexts = b.rows[:0], b.contexts[:0]; len(b.rows) < count && sums[1] > 0; {
		at, point := 1, float64(random.Float64()*sums[1])
		for at < leaves {
			if at *= 2; point >= sums[at] && sums[at+1] > 0 {
				point -= sums[at]
				at++
			}
		}
		if b.rows = append(b.rows, b.candidates.rows[at-leaves]); !b.candidates.dense {
			b.contexts = append(b.contexts, b.candidates.contexts[at-leaves])
		}
		for sums[at] = 0; at > 1; at /= 2 {
			sums[at/2] = sums[at&^1] + sums[at|1]
		}
	}
}
