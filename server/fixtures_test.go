package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/internal/net/wire/wiretest"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/test/harness"
)

func TestMain(m *testing.M) { wiretest.MainWithoutLeaks(m) }

// running is a server in this process.
type running struct {
	*Server
	t      testing.TB
	stop   func() error // drains it and returns what Serve did
	client *http.Client
	logged *lockedBuffer
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// start serves until the test ends; a plain graph, unless the config names another.
func start(t testing.TB, config Config) *running {
	t.Helper()
	if config.Data == "" {
		config.Data = wiretest.Plain(1).Save(t)
	}
	r := &running{t: t, logged: new(lockedBuffer), client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
	config.Listen, config.Log = "127.0.0.1:0", r.logged
	config.QueueWait, config.PeerTimeout = cmp.Or(config.QueueWait, time.Minute), cmp.Or(config.PeerTimeout, time.Minute)
	r.Server, r.stop = wiretest.Serve(t, func(ctx context.Context) (*Server, error) { return New(ctx, config) })
	return r
}

// startCluster cuts a data set and serves each part.
func startCluster(t testing.TB, parts int, config Config) (servers []*running) {
	t.Helper()
	config.Data = harness.Partition(t, harness.Open(t, config.Data), parts, partition.WriteOptions{})
	listeners := make([]net.Listener, parts)
	for part := range listeners {
		var err error
		if listeners[part], err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			t.Fatal(err)
		}
		config.Peers = append(config.Peers, listeners[part].Addr().String())
	}
	for part, listener := range listeners {
		config.Part, config.Listener = []int{part}, listener
		servers = append(servers, start(t, config))
	}
	return servers
}

type response struct {
	status int // 0 if there was no answer
	header http.Header
	body   string
}

// do sends a request such as "POST /sample", with headers as name, value, ….
func (r *running) do(line, body string, headers ...string) response {
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(r.t.Context(), method, r.URL()+path, strings.NewReader(body))
	if err != nil {
		return response{body: err.Error()}
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	got, err := r.client.Do(request)
	if err != nil {
		return response{body: err.Error()}
	}
	defer got.Body.Close()
	text, err := io.ReadAll(got.Body)
	if err != nil {
		return response{body: err.Error()}
	}
	return response{got.StatusCode, got.Header, string(text)}
}

// expect is do for a reply with a status and some text in its body or error message.
func (r *running) expect(status int, text, line, body string, headers ...string) response {
	r.t.Helper()
	got := r.do(line, body, headers...)
	found := got.body
	if failure := new(wire.Failure); status >= 400 && json.Unmarshal([]byte(got.body), failure) == nil {
		found = string(failure.Error.Code) + ": " + failure.Error.Message
	}
	if got.status != status || !strings.Contains(found, text) {
		r.t.Errorf("%s %.200s: got %d %.300s, want %d with %q", line, body, got.status, got.body, status, text)
	}
	return got
}

// waitFor waits until the condition holds.
func waitFor(t testing.TB, condition func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(harness.Patience); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatal("gave up waiting")
		}
	}
}

// gate is the sampler "gate", which holds its worker until open is called.
type gate struct {
	entered chan struct{}
	opened  chan struct{}
	open    func()
}

func newGate() (*gate, sampler.Registry) {
	g := &gate{entered: make(chan struct{}, 1000), opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	return g, sampler.Registry{"gate": func(sampler.Fanout) (sampler.Layer, error) { return g, nil }}
}

func (g *gate) Sample(sampler.Chunk) error {
	g.entered <- struct{}{}
	<-g.opened
	return nil
}

const (
	smallRequest = `{"seeds": [1], "fanouts": [2], "rng_seed": 1}`
	// gatedRequest is expected to be large.
	gatedRequest = `{"seeds": [1], "fanouts": [{"sampler": "gate", "k": 200000, "replace": true}]}`
)
