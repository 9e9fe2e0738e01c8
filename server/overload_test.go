package server

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/test/harness"
)

var (
	overloadData  = flag.String("overload.data", "", "a data set with the column feat, the split train and ids that are rows (a small one is made up)")
	overloadPhase = flag.Duration("overload.phase", 4*time.Second, "how long each phase of BenchmarkOverload lasts")
)

// crowd calls a server in another process, and never waits as Retry-After asks it to.
type crowd struct {
	*testing.B
	server *harness.Server
	client *http.Client
}

func (c crowd) send(method, path, body string) (status int) {
	request, _ := http.NewRequest(method, c.server.URL+path, strings.NewReader(body))
	request.Header.Set("Accept", "application/msgpack")
	reply, err := c.client.Do(request)
	if err != nil {
		c.Error(err)
		return 0
	}
	defer reply.Body.Close()
	buffer := readBuffers.Get().(*[256 << 10]byte)
	defer readBuffers.Put(buffer)
	for err == nil {
		_, err = reply.Body.Read(buffer[:])
	}
	if !errors.Is(err, io.EOF) || reply.StatusCode != 200 && reply.StatusCode != 503 {
		c.Errorf("%s: status %d, %v", path, reply.StatusCode, err)
	}
	return reply.StatusCode
}

var readBuffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// bulk has some clients ask for batches of an epoch, each at most once in an interval, while
// meanwhile runs. It returns the requests per second that were served, and answered at all.
func (c crowd) bulk(features string, clients int, interval time.Duration, meanwhile func(context.Context)) (served, answered float64) {
	var ok, all atomic.Int64
	calling, stop := context.WithCancel(c.Context())
	var callers sync.WaitGroup
	for range clients {
		callers.Go(func() {
			for next := time.Now().Add(rand.N(interval + 1)); calling.Err() == nil; next = next.Add(interval) {
				time.Sleep(time.Until(next))
				if c.send("POST", "/sample", fmt.Sprintf(`{"split": "train", "fanouts": [15, 10, 5], "features": [%s],
					"epoch": {"number": %d, "batch": 0, "batch_size": 1024, "shuffle": true}}`, features, rand.N(1<<30))) == 200 {
					ok.Add(1)
				}
				all.Add(1)
			}
		})
	}
	time.Sleep(*overloadPhase/2 + interval) // until the buffers exist and the files are mapped
	ok.Store(0)
	all.Store(0)
	phase, cancel := context.WithTimeout(calling, *overloadPhase)
	defer cancel()
	started := time.Now()
	meanwhile(phase)
	served, answered = float64(ok.Load())/time.Since(started).Seconds(), float64(all.Load())/time.Since(started).Seconds()
	stop()
	callers.Wait()
	return served, answered
}

// latencies returns the sorted times, in milliseconds, of a call that is repeated until ctx ends.
func latencies(ctx context.Context, pause time.Duration, call func()) (times []float64) {
	for ; ctx.Err() == nil; time.Sleep(pause) {
		started := time.Now()
		call()
		times = append(times, time.Since(started).Seconds()*1000)
	}
	slices.Sort(times)
	return times
}

func newCrowd(b *testing.B, args ...string) crowd {
	dir := *overloadData
	if dir == "" {
		dir = harness.Generate(b, generate.Options{Nodes: 200_000, Features: 100})
	}
	server := harness.Serve(b, dir, harness.Options{Args: append(args, "--no-verify", "--log-level", "error")}).Servers[0]
	transport := &http.Transport{MaxIdleConnsPerHost: 300}
	b.Cleanup(transport.CloseIdleConnections)
	return crowd{b, server, &http.Client{Transport: transport}}
}

// BenchmarkOverload has 256 clients ask for ten times what a server can serve. Run it with
// -benchtime 1x.
func BenchmarkOverload(b *testing.B) {
	const clients, budgetMiB, rounds = 256, 2048, 5
	for _, features := range []string{"", `"feat"`} {
		b.Run("features="+cmp.Or(strings.Trim(features, `"`), "none"), func(b *testing.B) {
			c := newCrowd(b, "--memory-budget", fmt.Sprint(budgetMiB, "MiB"))
			capacity, _ := c.bulk(features, 4, 0, func(ctx context.Context) { <-ctx.Done() })

			// A client that waits asks for nothing, so the queue must be shorter than its interval.
			interval := time.Duration(clients / (10 * capacity) * float64(time.Second))
			c.server.Kill()
			c.server.Command = append(c.server.Command, "--queue-wait", (interval / 2).String())
			c.server.Start()
			c.server.WaitReady()
			var health, peaks, asked, served []float64
			var memory float64
			watch := func(ctx context.Context) {
				var watching sync.WaitGroup
				watching.Go(func() { latencies(ctx, 100*time.Millisecond, func() { memory = max(memory, c.anonymousMiB()) }) })
				health = append(health, latencies(ctx, 20*time.Millisecond, func() {
					if c.send("GET", "/healthz", "") != 200 {
						b.Error("a health check was refused")
					}
				})...)
				watching.Wait()
			}
			for range rounds { // in turns, since a machine's speed drifts
				peak, _ := c.bulk(features, 4, 0, func(ctx context.Context) { <-ctx.Done() })
				ok, answered := c.bulk(features, clients, interval, watch)
				peaks, asked, served = append(peaks, peak), append(asked, answered/peak), append(served, ok/peak)
			}
			median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[rounds/2] }
			b.Logf("served/peak by round: %.2f", served)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(peaks), "peak-batches/s")
			b.ReportMetric(median(asked), "asked/peak")
			b.ReportMetric(median(served), "served/peak")
			b.ReportMetric(memory/budgetMiB, "memory/budget")
			b.ReportMetric(slices.Max(health), "healthz-max-ms")
		})
	}
}

// anonymousMiB returns the server's memory without its mapped files, which only Linux reports.
func (c crowd) anonymousMiB() float64 {
	_, page, _ := c.server.Do("GET", "/metrics", "")
	var bytes float64
	if found := regexp.MustCompile(`(?m)^process_resident_memory_anon_bytes (\d+)`).FindSubmatch(page); found != nil {
		bytes, _ = strconv.ParseFloat(string(found[1]), 64)
	}
	return bytes / (1 << 20)
}

// BenchmarkOneSeed measures small requests, alone and beside a bulk job that keeps every worker
// busy. Run it with -benchtime 1x.
func BenchmarkOneSeed(b *testing.B) {
	c := newCrowd(b)
	for _, bulkClients := range []int{0, 8} {
		name := map[int]string{0: "alone", 8: "beside-bulk"}[bulkClients]
		served, _ := c.bulk(`"feat"`, bulkClients, 0, func(ctx context.Context) {
			times := latencies(ctx, 2*time.Millisecond, func() {
				if c.send("POST", "/sample", fmt.Sprintf(`{"seeds": [%d], "fanouts": [15, 10], "features": ["feat"]}`, rand.N(100_000))) != 200 {
					b.Error("a small request was refused")
				}
			})
			b.ReportMetric(times[len(times)/2], name+"-p50-ms")
			b.ReportMetric(times[len(times)*99/100], name+"-p99-ms")
		})
		b.ReportMetric(served, "bulk-batches/s")
	}
	b.ReportMetric(0, "ns/op")
}
