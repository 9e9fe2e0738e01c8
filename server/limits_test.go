package server

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/hopfeed/client"
	"example.com/hopfeed/internal/net/admission"
	"example.com/hopfeed/internal/net/wire/wiretest"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/test/harness"
)

func TestEachLimitNamesItsSetting(t *testing.T) {
	t.Parallel()
	s := start(t, Config{MaxBody: 100_000, MaxNesting: 4, MaxSeeds: 40, MaxHops: 3, MaxNodes: 200, MaxEdges: 5000, MaxBytes: 9000})
	for _, c := range []struct{ setting, route, body string }{
		{"--max-body", "/sample", strings.Repeat(" ", 4<<20) + smallRequest},
		{"--max-nesting", "/sample", `{"seeds": [1], "fanouts": [{"params": [[1]]}]}`},
		{"--max-seeds", "/sample", `{"split": "train", "fanouts": [1]}`},
		{"--max-seeds", "/sample", `{"split": "train", "fanouts": [1], "epoch": {"batch": 0, "batch_size": 45}}`},
		{"--max-seeds", "/sample", `{"pairs": [[1, 2]], "fanouts": [1], "negatives": 9223372036854775807}`},
		{"--max-seeds", "/sample", `{"fanouts": [1], "epoch": {"all_nodes": true, "batch_size": 45}}`},
		{"--max-hops", "/sample", `{"seeds": [1], "fanouts": [1, 1, 1, 1]}`},
		{"--max-nodes", "/sample", `{"seeds": [1], "fanouts": [-1, -1, -1]}`},
		{"--max-edges", "/sample", `{"seeds": [1], "fanouts": [9223372036854775807], "replace": true}`},
		{"--max-bytes", "/sample", `{"seeds": [1], "fanouts": [-1, -1], "features": ["feat"]}`},
		{"--max-nodes", "/walk", `{"starts": [1], "length": 9223372036854775807}`},
		{"--max-edges", "/peer/pick", `{"part": 0, "asks": [{"rows": [1], "fanout": {"k": 1000000000, "replace": true}, "max_edges": 2000000000}]}`},
	} {
		s.expect(413, c.setting, "POST "+c.route, c.body)
	}
	chunked, err := s.client.Post(s.URL()+"/sample", "", io.MultiReader(strings.NewReader(strings.Repeat(" ", 200_000))))
	if err != nil || chunked.Body.Close() != nil || chunked.StatusCode != 413 {
		t.Errorf("a body in chunks: %v, %v", chunked, err)
	}
	s.expect(200, "", "POST /sample", smallRequest)
	start(t, Config{MemoryBudget: 1 << 20}).expect(413, "--memory-budget", "POST /sample", `{"seeds": [1], "fanouts": [200000], "replace": true}`)
}

func (r *running) reserved() (bytes int64) {
	for _, quota := range r.budget.Quotas() {
		bytes += quota.Reserved()
	}
	return bytes
}

func TestABulkJobIsRefusedAndStarvesNobody(t *testing.T) {
	t.Parallel()
	gate, samplers := newGate()
	s := start(t, Config{Workers: 1, QueueWait: time.Second, Samplers: samplers})
	defer gate.open()
	var first sync.WaitGroup
	first.Go(func() { s.expect(200, "", "POST /sample", gatedRequest) })
	<-gate.entered
	if got := s.expect(503, "--queue-wait", "POST /sample", gatedRequest); got.header.Get("Retry-After") != "1" {
		t.Errorf("Retry-After is %q", got.header.Get("Retry-After"))
	}
	s.expect(200, "", "POST /sample", smallRequest)
	s.expect(200, "", "POST /peer/pick", `{"part": 0, "asks": [{"rows": [1], "fanout": 2, "max_edges": 10}]}`)
	s.expect(200, "ok", "GET /healthz", "")
	gate.open()
	first.Wait()
	waitFor(t, func() bool { return s.reserved() == 0 && s.budget.Waiting.Load() == 0 })
}

func TestMemoryIsReservedBeforeWork(t *testing.T) {
	t.Parallel()
	gate, samplers := newGate()
	// Each request is expected to take a quarter of the share for large results.
	s := start(t, Config{Workers: 8, MemoryBudget: 16 << 20, Samplers: samplers})
	defer gate.open()
	var requests sync.WaitGroup
	for range 7 {
		requests.Go(func() { s.expect(200, "", "POST /sample", gatedRequest) })
	}
	waitFor(t, func() bool { return len(gate.entered) >= 4 && int(s.budget.Waiting.Load())+len(gate.entered) == 7 })
	if len(gate.entered) != 4 {
		t.Errorf("%d requests are at work", len(gate.entered))
	}
	gate.open()
	requests.Wait()
}

func TestAResultLargerThanExpectedChangesLanes(t *testing.T) {
	t.Parallel()
	var s *running
	hub := sampler.Func(func(node sampler.Node) error {
		err := sampler.Fanout{K: 100_000, Replace: true}.Sample(node.Chunk())
		if err == nil && s.budget.Small.Reserved() > 0 {
			t.Error("the edges were drawn in the small lane")
		}
		return err
	})
	s = start(t, Config{MemoryBudget: 4 << 20, Samplers: sampler.Registry{"hub": func(sampler.Fanout) (sampler.Layer, error) { return hub, nil }}})
	want := s.expect(200, "", "POST /sample", `{"seeds": [1], "fanouts": [100000], "replace": true, "rng_seed": 1}`).body
	s.expect(200, want, "POST /sample", `{"seeds": [1], "fanouts": [1], "sampler": "hub", "rng_seed": 1}`)
	waitFor(t, func() bool { return s.reserved() == 0 })
}

func TestNoRequestDrawsMoreEdgesThanItHasMemoryFor(t *testing.T) {
	t.Parallel()
	const budget = 16 << 20
	var servers []*running
	hub := func(f sampler.Fanout) (sampler.Layer, error) {
		edges, _ := strconv.Atoi(string(f.Params[len(`{"edges":`) : len(f.Params)-1]))
		return sampler.Func(func(node sampler.Node) error {
			err := sampler.Fanout{K: edges, Replace: true}.Sample(node.Chunk())
			covered := func(s *running) bool {
				b := s.budget
				return b.Bulk.Reserved() >= int64(edges)*admission.BytesPerEdge || b.Peers.Reserved() == b.Peers.Size
			}
			if err == nil && (edges*admission.BytesPerEdge > budget/2 || !slices.ContainsFunc(servers, covered)) {
				t.Errorf("%d edges were drawn without the memory for them", edges)
			}
			return err
		}), nil
	}
	servers = startCluster(t, 2, Config{Data: wiretest.Plain(1).Save(t), MemoryBudget: budget, Samplers: sampler.Registry{"hub": hub}})
	const fanout = `{"k": 1, "sampler": "hub", "params": {"edges":%d}}`
	part, _ := harness.Open(t, servers[0].config.Data).NodeTypes[0].Locate(1)
	for _, s := range servers { // the owner of the seed, and the other
		s.expect(200, "", "POST /sample", fmt.Sprintf(`{"seeds": [1], "fanouts": [`+fanout+`]}`, 600_000), "Accept", "application/msgpack")
		s.expect(413, "--memory-budget", "POST /sample", fmt.Sprintf(`{"seeds": [1], "fanouts": [`+fanout+`]}`, 900_000))
		s.expect(413, "--memory-budget", "POST /sample", fmt.Sprintf(`{"seeds": [1], "fanouts": [`+fanout+`, {"sampler": "caller"}]}`, 900_000))
	}
	servers[part].expect(413, "--memory-budget", "POST /peer/pick",
		fmt.Sprintf(`{"part": %d, "asks": [{"rows": [1], "max_edges": 10000000, "fanout": `+fanout+`}]}`, part, 900_000))
	waitFor(t, func() bool { return servers[0].reserved()+servers[1].reserved() == 0 })
}

func TestBusyPeersDoNotDeadlock(t *testing.T) {
	t.Parallel()
	servers := startCluster(t, 3, Config{Data: wiretest.Plain(1).Save(t), Workers: 1, MemoryBudget: 1 << 20})
	var requests sync.WaitGroup
	for i := range 60 {
		requests.Go(func() {
			servers[i%3].expect(200, "", "POST /sample", `{"split": "train", "fanouts": [-1, -1], "features": ["feat"]}`, "Accept", "application/msgpack")
		})
	}
	requests.Wait()
}

// dial opens a connection and sends some text.
func (r *running) dial(format string, args ...any) net.Conn {
	r.t.Helper()
	conn, err := net.Dial("tcp", r.listener.Addr().String())
	if err == nil {
		r.t.Cleanup(func() { _ = conn.Close() })
		_, err = fmt.Fprintf(conn, format, args...)
	}
	if err != nil {
		r.t.Fatal(err)
	}
	return conn
}

const postSample = "POST /sample HTTP/1.1\r\nHost: localhost\r\nAccept: application/msgpack\r\nContent-Length: %d\r\n\r\n%s"

func expectOn(t *testing.T, conn net.Conn, status int, text string) {
	t.Helper()
	got, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer got.Body.Close()
	if body, _ := io.ReadAll(got.Body); got.StatusCode != status || !strings.Contains(string(body), text) {
		t.Errorf("got %d %q, want %d with %q", got.StatusCode, body, status, text)
	}
}

func TestStalledClientsHoldNothingForLong(t *testing.T) {
	t.Parallel()
	s := start(t, Config{StallTimeout: time.Second})
	const large = `{"seeds": [1], "fanouts": [3000000], "replace": true, "edge_ids": true}`
	s.dial(postSample, len(large), large) // and never reads
	inHeaders := s.dial("POST /sample HTTP/1.1\r\nHost")
	inBody := s.dial(postSample, 10<<20, strings.Repeat(" ", 20<<10))
	unused := s.dial("")
	expectOn(t, inBody, 400, "--stall-timeout")
	expectOn(t, inHeaders, 400, "")
	if answer, err := io.ReadAll(unused); len(answer) > 0 || err != nil {
		t.Errorf("a connection without a request got %q, error %v", answer, err)
	}
	waitFor(t, func() bool { return strings.Contains(s.logged.String(), `"status":200`) && s.reserved() == 0 })
	expectOn(t, s.dial(postSample, 1<<40, strings.Repeat(" ", 20<<10)), 413, "--max-body")
}

func TestConnectionsAreLimited(t *testing.T) {
	t.Parallel()
	s := start(t, Config{MaxConnections: 4})
	for range 4 {
		expectOn(t, s.dial(postSample, len(smallRequest), smallRequest), 200, "")
	}
	s.expect(503, "--max-connections", "POST /sample", smallRequest)
	s.expect(200, "ok", "GET /healthz", "")
}

func TestTheClientWaitsOutOverload(t *testing.T) {
	t.Parallel()
	gate, samplers := newGate()
	s := start(t, Config{Workers: 1, QueueWait: 50 * time.Millisecond, Samplers: samplers})
	defer gate.open()
	src, err := client.Connect(t.Context(), s.URL(), client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer src.Close()
	request := &source.Request{Seeds: sampler.Nodes(1), Layers: []sampler.Layer{sampler.Fanout{K: 200000, Replace: true, Sampler: "gate"}}}
	var calls sync.WaitGroup
	for range 2 {
		calls.Go(func() {
			if _, err := src.Sample(t.Context(), request); err != nil {
				t.Error(err)
				gate.open()
			}
		})
	}
	waitFor(t, func() bool { return strings.Contains(s.logged.String(), `"status":503`) || t.Failed() })
	gate.open()
	calls.Wait()
}
