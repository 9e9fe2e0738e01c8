package sampler_test

import (
	"fmt"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

func walkCounts(t *testing.T, src *source.Source, walk sampler.Walk) map[string]int {
	t.Helper()
	walks, err := src.Walk(t.Context(), &walk)
	if err != nil {
		t.Fatal(err)
	}
	counts := map[string]int{}
	for i, end := range walks.Indptr[1:] {
		counts[fmt.Sprint(walks.Nodes.Ints[walks.Indptr[i]:end])]++
	}
	return counts
}

func TestWalksFollowTheirDistribution(t *testing.T) {
	// A triangle 0, 1, 2 with a tail from 1 to 3.
	src := ofEdges(t, graph.EdgeData{Src: ints(0, 0, 1, 1), Dst: ints(1, 2, 2, 3), Undirected: true, Columns: blocks.Columns{column[float32]("w", 3, 1, 0, 1)}})
	for _, c := range []struct {
		walk sampler.Walk
		want map[string]float64
	}{
		{sampler.Walk{}, map[string]float64{"[0 1 0]": 1. / 6, "[0 1 2]": 1. / 6, "[0 1 3]": 1. / 6, "[0 2 0]": .25, "[0 2 1]": .25}},
		{sampler.Walk{Weight: "w"}, map[string]float64{"[0 1 0]": 9. / 16, "[0 1 3]": 3. / 16, "[0 2 0]": .25}},
		{sampler.Walk{P: 2, Q: 0.25}, map[string]float64{"[0 1 0]": .5 / 11, "[0 1 2]": 1. / 11, "[0 1 3]": 4. / 11, "[0 2 0]": 1. / 6, "[0 2 1]": 2. / 6}},
		{sampler.Walk{P: 0.5, Q: 2, Weight: "w"}, map[string]float64{"[0 1 0]": .75 * 12 / 13, "[0 1 3]": .75 / 13, "[0 2 0]": .25}},
		{sampler.Walk{Weight: "w", Restart: 0.5}, map[string]float64{"[0 0 0]": .25, "[0 0 1]": 3. / 16, "[0 0 2]": 1. / 16, "[0 1 0]": 21. / 64, "[0 1 3]": 3. / 64, "[0 2 0]": 1. / 8}},
	} {
		c.walk.Starts, c.walk.Length, c.walk.Repeats = ints(0), 2, 20_000
		fits(t, walkCounts(t, src, c.walk), c.want)
	}
	if distinct := len(walkCounts(t, src, sampler.Walk{Starts: ints(0), Length: 40, Repeats: 100})); distinct != 100 {
		t.Errorf("only %d of 100 walks differ", distinct)
	}
}

func TestWalksEndAtDeadEndsAndRepeatTheirMetapath(t *testing.T) {
	chain := ofEdges(t, graph.EdgeData{Src: ints(0, 1), Dst: ints(1, 2)})
	equal(t, walkCounts(t, chain, sampler.Walk{Starts: ints(0, 2), Length: 5, Q: 2}), "map[[0 1 2]:1 [2]:1]")
	equal(t, walkCounts(t, chain, sampler.Walk{Starts: ints(2), Length: 1, Backward: true}), "map[[2 1]:1]")

	shop := ofEdges(t, graph.EdgeData{Type: "user:buys:item", Src: blocks.IDs{Text: []string{"ann"}}, Dst: ints(7), Undirected: true})
	walk := sampler.Walk{Starts: blocks.IDs{Text: []string{"ann"}}, Length: 3, Metapath: []string{"user:buys:item", "item:rev_buys:user"}}
	walks, err := shop.Walk(t.Context(), &walk)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, []any{walks.Nodes.Text, shop.Graph().NodeTypes[walks.Types[3]].Name}, "[[ann 7 ann 7] item]")
	walk.Metapath = walk.Metapath[:1]
	_, err = shop.Walk(t.Context(), &walk)
	refused(t, err, `"user:buys:item" leads to "item"`)

	for word, walk := range map[string]sampler.Walk{
		"unknown start 9": {Starts: ints(9)}, "p is -1": {P: -1}, "restart is 2": {Restart: 2}, "length is -1": {Length: -1},
		"--max-nodes": {Starts: ints(0), Length: 1 << 40}, "--max-seeds": {Starts: ints(0), Repeats: 1 << 40}, `"nope"`: {Weight: "nope"},
	} {
		_, err := chain.Walk(t.Context(), &walk)
		refused(t, err, word)
	}
}
