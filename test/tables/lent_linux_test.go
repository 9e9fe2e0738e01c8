package tables

import (
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/client"
	"example.com/hopfeed/table"
	"example.com/hopfeed/test/harness"
)

func TestLargeCallsPassThroughSharedMemoryAndOutliveARestart(t *testing.T) {
	const width = 1 << 14
	for _, state := range []bool{false, true} {
		cluster := harness.Serve(t, save(t, ring(), 2), harness.Options{Parts: 2, State: state})
		near, far := connect(t, cluster.Servers[0].URL, client.Options{}), connect(t, cluster.Servers[0].URL, client.Options{NoMap: true})
		near.create("wide", table.Spec{DType: blocks.Float32, Shape: []int{width}})
		values, sums := make([]float32, numNodes*width), make([]float32, numNodes*width)
		for round := range 3 {
			for i := range values {
				values[i] = float32(i + round)
				sums[i] += values[i]
			}
			near.push("wide", table.Add, allNodes(), values...)
			if round == 0 && !strings.Contains(string(must(os.ReadFile("/proc/self/maps"))(t)), "memfd:hopfeed") {
				t.Error("no memory is on loan")
			}
			if !slices.Equal(far.pull("wide", allNodes()), sums) || !slices.Equal(near.pull("wide", allNodes()), sums) {
				t.Fatalf("round %d with state %v: the rows differ", round, state)
			}
			if server := cluster.Servers[round%2]; state && round < 2 { // it forgets its loans
				server.Kill()
				server.Start()
				server.WaitReady()
			}
		}
	}
}
