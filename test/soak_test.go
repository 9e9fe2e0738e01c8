package test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/client"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/table"
	"example.com/hopfeed/test/harness"
)

var soak = flag.Duration("soak", 2*time.Second, "how long TestSoak runs")

// gauge is something that must stay level: its later peak may pass its earlier one by half, and slack.
type gauge struct {
	name     string
	slack    float64
	read     func() float64
	readings []float64
}

func gaugesOf(t *testing.T, server *harness.Server) []*gauge {
	metric := func(name string) func() float64 {
		return func() float64 {
			_, page, err := server.Do(http.MethodGet, "/metrics", "")
			check(t, err)
			_, rest, _ := strings.Cut(string(page), "\n"+name+" ")
			text, _, _ := strings.Cut(rest, "\n")
			value, err := strconv.ParseFloat(text, 64)
			check(t, err)
			return value
		}
	}
	gauges := []*gauge{
		{name: "the server's goroutines", slack: 50, read: metric("go_goroutines")},
		{name: "the server's heap", slack: 32 << 20, read: metric("go_memstats_heap_inuse_bytes")},
		{name: "the trainers' goroutines", slack: 100, read: func() float64 { return float64(runtime.NumGoroutine()) }},
		{name: "the trainers' heap", slack: 32 << 20, read: func() float64 {
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			return float64(stats.HeapInuse)
		}},
	}
	if runtime.GOOS != "linux" {
		return gauges
	}
	return append(gauges,
		&gauge{name: "the server's descriptors", slack: 50, read: metric("process_open_fds")},
		&gauge{name: "the trainers' descriptors", slack: 100, read: func() float64 {
			entries, err := os.ReadDir("/proc/self/fd")
			check(t, err)
			return float64(len(entries))
		}})
}

func TestSoak(t *testing.T) {
	whole := open(t, richGraph(t, generate.Options{}))
	cut := harness.Partition(t, whole.Graph(), 2, partition.WriteOptions{})
	cluster := harness.Serve(t, cut, harness.Options{Parts: 2, Replicas: 1, State: true, Links: true})
	ctx := context.Background()

	var stops []func()
	var epochsDone, pushes [2]int
	for i, options := range []client.Options{{NoMap: true}, {MapParts: []int{1}, SampleHere: true, CacheBytes: 1 << 10}} {
		remote, local := newLoader(t, connect(t, cluster.Servers[i].URL, options), training), newLoader(t, whole, training)
		stops = append(stops, repeat(t, func() error {
			got, err := digests(ctx, remote, epochsDone[i], func() {})
			if want, _ := digests(ctx, local, epochsDone[i], func() {}); err == nil && !slices.Equal(got, want) {
				err = fmt.Errorf("epoch %d has the batches %x, want %x", epochsDone[i], got, want)
			}
			epochsDone[i]++
			return err
		}))
	}
	ids := blocks.IDs{Ints: []int64{0, 1, 2, 3}} // two rows of each part
	for i := range pushes {
		src := connect(t, cluster.Servers[2+i].URL, client.Options{NoMap: true})
		_, err := src.CreateTable(ctx, "counts", table.Spec{DType: blocks.Int64})
		check(t, err)
		stops = append(stops, repeat(t, func() error {
			_, err := src.Push(ctx, table.Push{Table: "counts", Op: table.Add, IDs: ids, Rows: blocks.TensorOf([]int64{1, 1, 1, 1})})
			pushes[i]++
			return err
		}))
	}

	// The first server is never restarted, so that whatever it leaks adds up.
	gauges, others, random := gaugesOf(t, cluster.Servers[0]), cluster.Servers[1:], rand.New(rand.NewPCG(*chaosSeed, 0))
	rounds := 0
	for end := time.Now().Add(*soak); (rounds < 3 || time.Now().Before(end)) && !t.Failed(); rounds++ {
		disturb(others, random, func() {})
		for i := 0; rounds%10 == 1 && i < len(others); i++ {
			others[i].WaitReady()
			if status := others[i].Terminate(); status != 0 {
				t.Errorf("a server ended with status %d in a rolling restart", status)
			}
			others[i].Start()
		}
		cluster.Start()
		time.Sleep(*outage)
		for _, g := range gauges {
			g.readings = append(g.readings, g.read())
		}
	}
	for _, stop := range stops {
		stop()
	}
	if t.Failed() {
		return
	}

	total := int64(pushes[0] + pushes[1])
	rows, err := connect(t, cluster.URL(), client.Options{}).Pull(ctx, table.Pull{Table: "counts", IDs: ids})
	check(t, err)
	if counts, _ := blocks.View[int64](rows.Tensor); total == 0 || !slices.Equal(counts, []int64{total, total, total, total}) {
		t.Errorf("after %d pushes the rows are %v", total, counts)
	}
	t.Logf("%d faults, %d epochs, %d pushes", rounds, epochsDone[0]+epochsDone[1], total)
	for _, g := range gauges {
		early, late := slices.Max(g.readings[:rounds/3]), slices.Max(g.readings[rounds-rounds/3:])
		t.Logf("%s: at most %.0f in the first third, %.0f in the last", g.name, early, late)
		if late > 1.5*early+g.slack {
			t.Errorf("%s did not stay level", g.name)
		}
	}
}
