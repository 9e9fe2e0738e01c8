package multilevel

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"example.com/hopfeed/internal/base/keyed"
)

type lists [][]uint32

func (l lists) join(a, b int) { l[a], l[b] = append(l[a], uint32(b)), append(l[b], uint32(a)) }

func (l lists) graph() Graph {
	g := Graph{Neighbors: func(node uint32, _ *[]uint32) []uint32 { return l[node] }}
	for _, list := range l {
		g.Loads, g.Entries = append(g.Loads, Load{1}), g.Entries+int64(len(list))
	}
	return g
}

func (l lists) crossing(parts []uint16) (edges int64) {
	for node, list := range l {
		for _, end := range list {
			if parts[end] != parts[node] {
				edges++
			}
		}
	}
	return edges / 2
}

func grid(side int) lists {
	l := make(lists, side*side)
	for node := range l {
		if node%side > 0 {
			l.join(node, node-1)
		}
		if node >= side {
			l.join(node, node-side)
		}
	}
	return l
}

func mustCut(t testing.TB, g Graph, parts int) []uint16 {
	t.Helper()
	owners, err := Cut(t.Context(), g, Options{Parts: parts})
	if err != nil {
		t.Fatal(err)
	}
	return owners
}

// imbalance returns how far any part is from the mean in one quantity, beyond rounding.
func imbalance(g Graph, owners []uint16, parts, quantity int) (worst float64) {
	held, mean := make([]float64, parts), 0.0
	for node, part := range owners {
		held[part] += float64(g.Loads[node][quantity])
		mean += float64(g.Loads[node][quantity]) / float64(parts)
	}
	for _, amount := range held {
		worst = max(worst, (math.Abs(amount-mean)-1)/mean)
	}
	return worst
}

func TestFindsKnownCuts(t *testing.T) {
	// Node n is in clique n%4, and the cliques form a ring.
	cliques := make(lists, 4*20)
	for a := range cliques {
		for b := a + 4; b < len(cliques); b += 4 {
			cliques.join(a, b)
		}
	}
	for a := range 4 {
		cliques.join(a, (a+1)%4)
	}
	star := make(lists, 200)
	for leaf := 1; leaf < len(star); leaf++ {
		star.join(0, leaf)
	}
	for name, c := range map[string]struct {
		lists
		parts int
		most  int64
	}{
		"cliques": {cliques, 4, 4}, "grid in two": {grid(20), 2, 20}, "grid in four": {grid(20), 4, 42},
		"star": {star, 2, 96}, "no edges": {make(lists, 100), 3, 0},
	} {
		owners := mustCut(t, c.graph(), c.parts)
		if crossing := c.crossing(owners); crossing > c.most {
			t.Errorf("%s: %d edges are cut, want at most %d", name, crossing, c.most)
		}
		if off := imbalance(c.graph(), owners, c.parts, 0); off > Slack/1000.0 {
			t.Errorf("%s: a part is %.3f from the mean", name, off)
		}
	}
}

// Work is counted in lists read, which does not depend on the machine.
func TestStarsAndPathsCostFewPasses(t *testing.T) {
	const edges = 10_000
	for name, c := range map[string]struct {
		other func(node int) int
		most  int64
	}{"star": {func(int) int { return 0 }, 7_500}, "path": {func(node int) int { return node - 1 }, 7}} {
		l := make(lists, edges+1)
		for node := 1; node < len(l); node++ {
			l.join(c.other(node), node)
		}
		var read atomic.Int64
		g := l.graph()
		g.Neighbors = func(node uint32, _ *[]uint32) []uint32 {
			read.Add(int64(len(l[node])))
			return l[node]
		}
		if crossing := l.crossing(mustCut(t, g, 4)); crossing > c.most {
			t.Errorf("%s: %d edges are cut, want at most %d", name, crossing, c.most)
		}
		if passes := read.Load() / g.Entries; passes > 40 {
			t.Errorf("%s: the lists were read %d times over", name, passes)
		}
	}
}

func TestBalancesEveryQuantity(t *testing.T) {
	l := grid(20)
	g := l.graph()
	for node := range g.Loads {
		g.Loads[node][1] = int64(1 + node/20) // grows down the grid
		if node%20 < 5 && node < 300 {
			g.Loads[node][2] = 1 // along one side only
		}
	}
	owners := mustCut(t, g, 3)
	for quantity := range len(Load{}) {
		if off := imbalance(g, owners, 3, quantity); off > Slack/1000.0 {
			t.Errorf("quantity %d: a part is %.3f from the mean", quantity, off)
		}
	}
	if crossing := l.crossing(owners); crossing > 90 {
		t.Errorf("%d of 760 edges are cut", crossing)
	}
}

func drawLists(t *rapid.T) lists {
	l := make(lists, rapid.IntRange(1, 16).Draw(t, "nodes"))
	node := rapid.IntRange(0, len(l)-1)
	for range rapid.IntRange(0, 40).Draw(t, "edges") {
		l.join(node.Draw(t, "a"), node.Draw(t, "b"))
	}
	return l
}

func TestAnySmallGraphIsBalanced(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, parts := drawLists(t), rapid.IntRange(2, 20).Draw(t, "parts")
		a := &attempt{ctx: context.Background(), style: rapid.SampledFrom(styles[:]).Draw(t, "style"), diligence: thorough}
		result := a.run(&level{Graph: l.graph()}, slices.Repeat([]int64{1}, parts), nil)
		if off := imbalance(l.graph(), result.parts, parts, 0); off > Slack/1000.0 {
			t.Fatalf("a part is %.3f from the mean: %v", off, result.parts)
		}
		if want := l.crossing(result.parts); result.crossing != want {
			t.Fatalf("the search counts %d cut edges, and there are %d", result.crossing, want)
		}
	})
}

func TestResultIgnoresTheNumberOfCores(t *testing.T) {
	l, random := make(lists, 150), keyed.Stream(1)
	for range 400 {
		l.join(int(random.Below(150)), int(random.Below(150)))
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	alone := mustCut(t, l.graph(), 3)
	runtime.GOMAXPROCS(5)
	if !slices.Equal(alone, mustCut(t, l.graph(), 3)) {
		t.Error("1 and 5 cores give different cuts")
	}
}

func TestProgressAndCancellation(t *testing.T) {
	var mu sync.Mutex
	var done float64
	options := Options{Parts: 3, Progress: func(fraction float64) {
		mu.Lock()
		defer mu.Unlock()
		done += fraction
	}}
	if _, err := Cut(t.Context(), grid(10).graph(), options); err != nil || math.Abs(done-1) > 1e-9 {
		t.Errorf("progress adds up to %v, error %v", done, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	options.Progress = func(float64) { cancel() }
	if _, err := Cut(ctx, grid(10).graph(), options); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled cut returns %v", err)
	}
}
