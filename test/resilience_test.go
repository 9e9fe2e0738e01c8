package test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"example.com/hopfeed/client"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/test/harness"
)

// The default leaves room for a busy machine, and is still below the second after which any waiting
// call has its server probed. make bench-deadlines uses 200ms.
var frozenDeadline = flag.Duration("frozen.deadline", 900*time.Millisecond, "the deadline of each call beside a frozen replica")

func TestAFrozenReplicaFailsFewCalls(t *testing.T) {
	whole := open(t, richGraph(t, generate.Options{}))
	cut := harness.Partition(t, whole.Graph(), 2, partition.WriteOptions{})
	request := &source.Request{Seeds: sampler.Split("train"), Layers: twice(sampler.Fixed(3)), Features: []string{"feat"}}
	want, err := whole.Sample(t.Context(), request)
	check(t, err)

	type call = func(context.Context) error
	sampleWith := func(ctx context.Context, src *source.Source) error {
		got, err := src.Sample(ctx, request)
		if err == nil && digest(got) != digest(want) {
			t.Error("the batch differs")
		}
		return err
	}
	inGo := func(options client.Options) func(*testing.T, []*harness.Server) call {
		return func(t *testing.T, servers []*harness.Server) call {
			src := connect(t, servers[0].URL, options)
			return func(ctx context.Context) error { return sampleWith(ctx, src) }
		}
	}
	for name, prepare := range map[string]func(*testing.T, []*harness.Server) call{
		"a server samples":   inGo(client.Options{NoMap: true}),
		"the client samples": inGo(client.Options{NoMap: true, SampleHere: true}),
		"between peers": func(_ *testing.T, servers []*harness.Server) call {
			return func(ctx context.Context) error { return postSample(ctx, servers[0].URL) }
		},
		"connecting": func(t *testing.T, servers []*harness.Server) call {
			var src *source.Source
			return func(ctx context.Context) (err error) {
				if src != nil {
					return sampleWith(ctx, src)
				}
				if src, err = client.Connect(ctx, servers[1].URL+","+servers[3].URL, client.Options{NoMap: true}); err == nil {
					t.Cleanup(func() { _ = src.Close() })
				}
				return err
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			servers := harness.Serve(t, cut, harness.Options{Parts: 2, Replicas: 1}).Servers
			call := prepare(t, servers)
			servers[1].Freeze() // of the two servers of part 1, calls go to this one first
			var failures []error
			var slowest time.Duration
			for i := 0; i < 100 && len(failures) <= 2; i++ {
				ctx, cancel := context.WithTimeout(t.Context(), *frozenDeadline)
				started := time.Now()
				if err := call(ctx); err != nil {
					failures = append(failures, err)
				}
				slowest = max(slowest, time.Since(started))
				cancel()
			}
			if t.Logf("%d calls failed, and the slowest took %s", len(failures), slowest); len(failures) > 2 {
				t.Errorf("%q", failures)
			}
		})
	}
}

func postSample(ctx context.Context, url string) error {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, url+"/sample", strings.NewReader(`{"split": "train", "fanouts": [3, 3], "features": ["feat"]}`))
	request.Header.Set("Authorization", "Bearer "+testToken)
	request.Close = true
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%d %s", reply.StatusCode, body)
	}
	return err
}

const testToken = "a-token-of-these-tests"

func TestAServerOutlivesItsLimitOnDescriptors(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no ulimit")
	}
	cluster := harness.NewCluster(t, richGraph(t, generate.Options{}), harness.Options{})
	s := cluster.Servers[0]
	s.Command, s.Env = append([]string{"sh", "-c", `ulimit -n 1024 && exec "$@"`, "sh"}, s.Command...), []string{"HOPFEED_TOKEN=" + testToken}
	cluster.Start()
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", s.Address)
		check(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}

	for range 1200 {
		dial()
	}
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Second) // less than --stall-timeout, which would make room
	defer cancel()
	if err := postSample(ctx, s.URL); err != nil {
		t.Fatalf("beside idle connections without a token: %v", err)
	}

	for range 520 {
		conn := dial()
		fmt.Fprintf(conn, "HEAD /info HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n", testToken)
		_, err := conn.Read(make([]byte, 1))
		check(t, err)
	}
	const limit = `"limit":{"name":"connections","value":512,"setting":"ulimit -n"}`
	if err := postSample(t.Context(), s.URL); err == nil || !strings.Contains(err.Error(), limit) {
		t.Errorf("beside connections with a token: %v", err)
	}
	s.WaitReady()
}
