package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/sampler"
)

// ramp returns a graph in which node i has i%7 in-edges, except for the hub, node 20.
func ramp(t *testing.T, nodes int) *graph.Graph {
	var src, dst []int64
	for node := range nodes {
		for range rampDegree(int64(node)) {
			src, dst = append(src, 0), append(dst, int64(node))
		}
	}
	g, err := graph.Build(graph.Data{
		Nodes: []graph.NodeData{{Count: nodes}},
		Edges: []graph.EdgeData{{Src: blocks.IDs{Ints: src}, Dst: blocks.IDs{Ints: dst}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { g.Close() })
	return g
}

func rampDegree(node int64) int64 {
	if node == 20 {
		return 500
	}
	return node % 7
}

func firstNodes(n int) sampler.Seeds {
	ids := make([]int64, n)
	for i := range ids {
		ids[i] = int64(i)
	}
	return sampler.Nodes(ids...)
}

var oneFullLayer = []sampler.Layer{sampler.Full()}

// epochOf returns the steps of each rank.
func epochOf(g *graph.Graph, seeds sampler.Seeds, s Settings, epoch int) ([][]Step, error) {
	ranks := make([][]Step, max(1, s.WorldSize))
	for s.Rank = range ranks {
		p, err := New(context.Background(), g, seeds, oneFullLayer, s)
		if err != nil {
			return nil, err
		}
		ranks[s.Rank] = make([]Step, p.Len())
		for batch := range p.Len() {
			if err := p.Step(epoch, batch, &ranks[s.Rank][batch]); err != nil {
				return nil, err
			}
		}
	}
	return ranks, nil
}

// checkEpoch checks the rules that hold for every plan, and returns the number of seeds delivered.
func checkEpoch(t *testing.T, ranks [][]Step, s Settings) int {
	t.Helper()
	seen, rngSeeds := map[int64]bool{}, map[uint64]bool{}
	for rank, steps := range ranks {
		if len(steps) != len(ranks[0]) {
			t.Fatalf("%+v: rank %d takes %d steps and rank 0 takes %d", s, rank, len(steps), len(ranks[0]))
		}
		for i, step := range steps {
			size := len(step.InputIndex)
			mustBeFull := s.DropLast || len(ranks) == 1 && i < len(steps)-1 && s.BatchEdges == 0
			if size == 0 || s.BatchSize > 0 && size > s.BatchSize || mustBeFull && size != s.BatchSize {
				t.Fatalf("%+v: batch %d of rank %d has %d seeds", s, i, rank, size)
			}
			if !slices.Equal(step.Seeds.Nodes[0].IDs.Ints, step.InputIndex) || step.RNGSeed >= 1<<53 || rngSeeds[step.RNGSeed] {
				t.Fatalf("%+v: batch %d of rank %d is %+v", s, i, rank, step)
			}
			rngSeeds[step.RNGSeed] = true
			for _, input := range step.InputIndex {
				if seen[input] {
					t.Fatalf("%+v: seed %d comes twice", s, input)
				}
				seen[input] = true
			}
		}
	}
	return len(seen)
}

func TestEverySmallPlanDeliversEachSeedOnceOrCannotExist(t *testing.T) {
	g := ramp(t, 30)
	for n := 1; n <= 30; n++ {
		for choice := range 4 * 5 * 2 {
			s := Settings{WorldSize: choice%4 + 1, BatchSize: choice/4%5 + 1, DropLast: choice >= 20, Shuffle: n%2 == 0}
			round := s.WorldSize * s.BatchSize
			steps, want := (n+round-1)/round, n
			if s.DropLast {
				steps, want = n/round, n/round*round
			}
			ranks, err := epochOf(g, firstNodes(n), s, 3)
			if possible := steps > 0 && n/s.WorldSize >= steps; possible != (err == nil) {
				t.Fatalf("%d seeds, %+v: got error %v", n, s, err)
			}
			if err == nil && (checkEpoch(t, ranks, s) != want || len(ranks[0]) != steps) {
				t.Fatalf("%d seeds, %+v: want %d seeds in %d steps, got %v", n, s, want, steps, ranks)
			}
		}
	}
}

func TestSeedAndEpochDoNotStandInForEachOther(t *testing.T) {
	g := ramp(t, 100)
	a, errA := epochOf(g, firstNodes(100), Settings{BatchSize: 50, Shuffle: true, Seed: 1}, 0)
	b, errB := epochOf(g, firstNodes(100), Settings{BatchSize: 50, Shuffle: true, Seed: 0}, 1)
	if errA != nil || errB != nil {
		t.Fatal(errA, errB)
	}
	if slices.Equal(a[0][0].InputIndex, b[0][0].InputIndex) || a[0][0].RNGSeed == b[0][0].RNGSeed {
		t.Fatalf("seed 1 at epoch 0 repeats seed 0 at epoch 1: %+v", a[0][0])
	}
	if got := fmt.Sprint(a[0][0].Next, a[0][1].Next); got != "{0 1 [] } {1 0 [] }" {
		t.Fatalf("the positions are %s", got)
	}
}

func TestShuffleIsUniform(t *testing.T) {
	// Each case counts the outcomes of the first few places, which should be equally likely.
	for _, c := range []struct{ size, places, outcomes int }{{4, 4, 24}, {9, 2, 72}, {64, 1, 64}, {65, 2, 65 * 64}, {1000, 1, 1000}} {
		const each = 30
		counts := map[int]float64{}
		for key := range c.outcomes * each {
			p, outcome := newPermutation(c.size, uint64(key)), 0
			for place := range c.places {
				outcome = outcome*c.size + p.at(place)
			}
			counts[outcome]++
		}
		statistic := float64(c.outcomes-len(counts)) * each
		for _, count := range counts {
			statistic += (count - each) * (count - each) / each
		}
		if chance := (distuv.ChiSquared{K: float64(c.outcomes - 1)}).Survival(statistic); chance < 1e-4 || len(counts) > c.outcomes {
			t.Errorf("%+v: %d outcomes, with chance %g", c, len(counts), chance)
		}
	}
}

func TestBatchesBoundedByEdges(t *testing.T) {
	g := ramp(t, 200)
	for _, s := range []Settings{{BatchEdges: 40}, {BatchEdges: 40, BatchSize: 5}, {BatchEdges: 40, WorldSize: 7}, {BatchEdges: 1}} {
		ranks, err := epochOf(g, firstNodes(200), s, 0)
		if err != nil {
			t.Fatal(err)
		}
		if delivered := checkEpoch(t, ranks, s); delivered != 200 {
			t.Fatalf("%+v delivers %d seeds", s, delivered)
		}
		for _, step := range slices.Concat(ranks...) {
			load := int64(0)
			for _, node := range step.InputIndex {
				load += 1 + rampDegree(node)
			}
			if load > s.BatchEdges && len(step.InputIndex) > 1 {
				t.Errorf("%+v: seeds %v have load %d", s, step.InputIndex, load)
			}
		}
		if s == (Settings{BatchEdges: 40}) && len(ranks[0]) > 24 {
			t.Errorf("a load of 800 and a hub took %d batches of 40", len(ranks[0]))
		}
	}
}

func TestRefusals(t *testing.T) {
	g := ramp(t, 9)
	for want, s := range map[string]Settings{
		"batch size is 0":         {},
		"rank 2 is outside":       {BatchSize: 1, Rank: 2, WorldSize: 2},
		"each of 10 ranks":        {BatchSize: 1, WorldSize: 10},
		"rank 1 has only 4 seeds": {BatchSize: 1, WorldSize: 2},
		"drop-last leaves no":     {BatchSize: 10, DropLast: true},
		"turn off shuffle":        {BatchEdges: 10, Shuffle: true},
	} {
		if _, err := New(context.Background(), g, firstNodes(9), oneFullLayer, s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", s, err, want)
		}
	}
	p, err := New(context.Background(), g, firstNodes(9), nil, Settings{BatchSize: 4})
	if err != nil {
		t.Fatal(err)
	}
	if err := p.Step(0, 3, new(Step)); err == nil || !strings.Contains(err.Error(), "no batch 3") {
		t.Errorf("a batch past the end gives %v", err)
	}
}
