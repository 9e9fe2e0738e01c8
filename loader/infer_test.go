package loader_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/npy"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/source"
	"example.com/hopfeed/test/harness"
)

// sumLayer gives each seed twice its own input plus those of its in-neighbours.
func sumLayer(_ int, batch *blocks.Batch) (blocks.Tensor, error) {
	own := slices.IndexFunc(batch.NodeSets, func(set blocks.NodeSet) bool { return set.NumSeeds > 0 })
	input := func(set, position int) int64 { return batch.NodeSets[set].Features.Get("x").Int(position) }
	sums := make([]int64, batch.NodeSets[own].NumSeeds)
	for seed := range sums {
		sums[seed] = 2 * input(own, seed)
		for _, edges := range batch.Blocks[0] {
			if edges.Dst == own {
				for _, position := range edges.Sources(seed) {
					sums[seed] += input(edges.Src, int(position))
				}
			}
		}
	}
	return blocks.TensorOf(sums), nil
}

// hubs returns a random graph in which each relation's first destination is a hub. A node's id is
// a thousand less its row.
func hubs(nodeTypes []string, edgeTypes ...string) (data graph.Data, x map[string][]int64) {
	const nodes = 60
	random := rand.New(rand.NewPCG(1, 2))
	x = map[string][]int64{}
	for _, name := range nodeTypes {
		var ids blocks.IDs
		for row := range int64(nodes) {
			ids.Ints, x[name] = append(ids.Ints, 1000-row), append(x[name], random.Int64N(100))
		}
		data.Nodes = append(data.Nodes, graph.NodeData{Type: name, IDs: ids, Columns: blocks.Columns{{Name: "x", Tensor: blocks.TensorOf(x[name])}}})
	}
	for _, name := range edgeTypes {
		edges := graph.EdgeData{Type: name}
		for i := range int64(200) {
			edges.Src.Ints = append(edges.Src.Ints, 1000-random.Int64N(nodes))
			edges.Dst.Ints = append(edges.Dst.Ints, 1000-i%2*random.Int64N(nodes))
		}
		data.Edges = append(data.Edges, edges)
	}
	return data, x
}

func sumWholeGraph(data graph.Data, x map[string][]int64) map[string][]int64 {
	next := map[string][]int64{}
	for name, values := range x {
		for _, value := range values {
			next[name] = append(next[name], 2*value)
		}
	}
	for _, edges := range data.Edges {
		names := strings.Split(edges.Type, ":")
		for i, src := range edges.Src.Ints {
			next[names[len(names)-1]][1000-edges.Dst.Ints[i]] += x[names[0]][1000-src]
		}
	}
	return next
}

func TestInferEqualsTheWholeGraph(t *testing.T) {
	for _, types := range [][2][]string{{{""}, {""}}, {{"user", "item"}, {"user:buys:item", "item:suits:user", "user:follows:user"}}} {
		data, want := hubs(types[0], types[1]...)
		for range 3 {
			want = sumWholeGraph(data, want)
		}
		g := must(graph.Build(data))
		src, dir := open(t, harness.Partition(t, g, 3, partition.WriteOptions{})), t.TempDir()
		var done, total int64
		err := loader.Infer(t.Context(), src, loader.Inference{
			Feature: "x", Layers: 3, Output: filepath.Join(dir, "out.npy"), BatchEdges: 30,
			Progress: func(d, t int64) { done, total = d, t },
			Apply: func(layer int, batch *blocks.Batch) (blocks.Tensor, error) {
				if seeds := len(batch.InputIndex); seeds > 1 && seeds+batch.NumEdges() > 30 {
					t.Errorf("a batch has %d seeds and %d edges", seeds, batch.NumEdges())
				}
				return sumLayer(layer, batch)
			},
		})
		if err != nil || done != total || total != int64(3*60*len(want)) {
			t.Fatalf("%d of %d nodes: %v", done, total, err)
		}
		for name, values := range want {
			file := filepath.Join(dir, strings.ReplaceAll("out."+name+".npy", "..", "."))
			if got := must(blocks.View[int64](must(npy.Read(file)))); !slices.Equal(got, values) {
				t.Errorf("%s has %v, want %v", file, got, values)
			}
		}
		if files := must(os.ReadDir(dir)); len(files) != len(want) {
			t.Errorf("the folder has %v", files)
		}
	}
}

func TestFailedInferenceLeavesNothing(t *testing.T) {
	data, _ := hubs([]string{""}, "")
	src := must(source.New(must(graph.Build(data)), source.Options{}))
	defer src.Close()
	for want, last := range map[string]func() (blocks.Tensor, error){
		"layer 1: no model":   func() (blocks.Tensor, error) { return blocks.Tensor{}, errors.New("no model") },
		"int64 of shape [99]": func() (blocks.Tensor, error) { return blocks.TensorOf(make([]int64, 99)), nil },
		"needs a dtype":       func() (blocks.Tensor, error) { return blocks.Tensor{}, nil },
	} {
		dir := t.TempDir()
		err := loader.Infer(t.Context(), src, loader.Inference{
			Feature: "x", Layers: 2, Output: filepath.Join(dir, "out.npy"), BatchEdges: 30,
			Apply: func(layer int, batch *blocks.Batch) (blocks.Tensor, error) {
				if layer == 1 && batch.InputIndex[0] > 30 {
					return last()
				}
				return sumLayer(layer, batch)
			},
		})
		if files := must(os.ReadDir(dir)); err == nil || !strings.Contains(err.Error(), want) || len(files) > 0 {
			t.Errorf("got %v and files %v, want %q and none", err, files, want)
		}
	}
}
