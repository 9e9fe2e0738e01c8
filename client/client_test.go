package client_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/hopfeed/client"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/internal/net/wire/wiretest"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/server"
	"example.com/hopfeed/source"
	"example.com/hopfeed/test/harness"
)

func TestMain(m *testing.M) { wiretest.MainWithoutLeaks(m) }

// serve runs a server until stop is called or the test ends.
func serve(t *testing.T, config server.Config) (address string, stop func()) {
	t.Helper()
	s, stopped := wiretest.Serve(t, func(ctx context.Context) (*server.Server, error) {
		if config.Log = io.Discard; config.Listen == "" {
			config.Listen = "127.0.0.1:0"
		}
		return server.New(ctx, config)
	})
	return s.URL(), func() { _ = stopped() }
}

// serveParts cuts a data set in two, and serves each part that many times.
func serveParts(t *testing.T, dir string, copies int) (addresses []string, stops []func()) {
	t.Helper()
	dir = harness.Partition(t, harness.Open(t, dir), 2, partition.WriteOptions{})
	for range 2 * copies {
		addresses = append(addresses, harness.FreeAddress(t))
	}
	for i, address := range addresses {
		_, stop := serve(t, server.Config{Data: dir, Listen: address, Part: []int{i % 2}, ReadOnly: i > 1, Peers: addresses, PeerTimeout: time.Second})
		stops = append(stops, stop)
	}
	return addresses, stops
}

func connect(t *testing.T, address string, o client.Options) *source.Source {
	t.Helper()
	src, err := client.Connect(t.Context(), address, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = src.Close() })
	return src
}

func expectSame(t *testing.T, local, remote *source.Source, request source.Request) {
	t.Helper()
	want, err := local.Sample(t.Context(), &request)
	if err != nil {
		t.Fatal(err)
	}
	got, err := remote.Sample(t.Context(), &request)
	if err != nil {
		t.Fatal(err)
	}
	if where := wiretest.Difference(want, got); where != "" {
		t.Errorf("%+v: %s", request, where)
	}
	got.Release()
}

func TestAClientGivesTheBatchesOfAFolder(t *testing.T) {
	t.Parallel()
	ownLayer := sampler.Func(func(node sampler.Node) error {
		if node.Degree() > 0 {
			node.Pick(node.Rand().IntN(node.Degree()))
		}
		return nil
	})
	for _, fixture := range wiretest.Fixtures() {
		local, dir := fixture.Open(t), fixture.Save(t)
		whole, _ := serve(t, server.Config{Data: dir})
		parts, _ := serveParts(t, dir, 1)
		for _, c := range []struct {
			address    string
			options    client.Options
			remoteRows bool
		}{
			{whole, client.Options{}, false},
			{whole, client.Options{NoMap: true}, true},
			{whole, client.Options{Dir: fixture.Save(t), SampleHere: true}, false},
			{parts[0], client.Options{}, false},
			{parts[1], client.Options{NoMap: true}, true},
			{parts[0], client.Options{MapParts: []int{1}, SampleHere: true}, true},
		} {
			remote := connect(t, c.address, c.options)
			for _, sample := range fixture.Cases {
				expectSame(t, local, remote, sample.Request)
			}
			request := fixture.Cases[0].Request
			request.Layers = []sampler.Layer{sampler.Fixed(2), ownLayer}
			expectSame(t, local, remote, request)
			if rows := remote.Stats().RemoteRows; rows > 0 != c.remoteRows {
				t.Errorf("with %+v, %d rows came over the network", c.options, rows)
			}
		}
	}
}

func TestAReplicaTakesOverUntilNoneIsLeft(t *testing.T) {
	t.Parallel()
	fixture := wiretest.Plain(1)
	local, request := fixture.Open(t), fixture.Cases[2].Request
	addresses, stops := serveParts(t, fixture.Save(t), 2)
	remote := connect(t, addresses[1], client.Options{NoMap: true, SampleHere: true, Patience: time.Second})
	expectSame(t, local, remote, request)
	stops[1]()
	expectSame(t, local, remote, request)
	stops[3]()
	_, err := remote.Sample(t.Context(), &request)
	if fault.CodeOf(err) != fault.Unavailable || !containsAll(err, "part 1", addresses[1], addresses[3]) || containsAll(err, addresses[0]) {
		t.Errorf("got %v", err)
	}
}

func containsAll(err error, texts ...string) bool {
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			return false
		}
	}
	return true
}

func TestARestartIsRiddenOutButAnotherImportIsRefused(t *testing.T) {
	t.Parallel()
	fixture, other := wiretest.Plain(1), wiretest.Plain(2).Save(t)
	local, request := fixture.Open(t), fixture.Cases[0].Request
	config := server.Config{Data: fixture.Save(t), Listen: harness.FreeAddress(t)}
	_, stop := serve(t, config)
	remote := connect(t, config.Listen, client.Options{NoMap: true})
	stop()
	failed := make(chan error)
	go func() {
		_, err := remote.Sample(t.Context(), &request)
		failed <- err
	}()
	time.Sleep(100 * time.Millisecond)
	if _, stop = serve(t, config); <-failed != nil {
		t.Error("the call did not wait for the server")
	}
	expectSame(t, local, remote, request)
	stop()
	config.Data = other
	serve(t, config)
	_, err := remote.Sample(t.Context(), &request)
	if fault.CodeOf(err) != fault.Mismatch || !containsAll(err, local.Graph().Fingerprint(), harness.Open(t, other).Fingerprint(), config.Listen) {
		t.Errorf("got %v", err)
	}
}

func TestAFollowerMovesToANewCluster(t *testing.T) {
	t.Parallel()
	before, after := wiretest.Plain(1), wiretest.Plain(2)
	request, sources := before.Cases[2].Request, []*source.Source{before.Open(t), after.Open(t)}
	blue, stops := serveParts(t, before.Save(t), 1)
	green, _ := serveParts(t, after.Save(t), 1)
	follower, err := client.Follow(t.Context(), blue[0]+","+green[0], client.Options{NoMap: true})
	if err != nil {
		t.Fatal(err)
	}
	defer follower.Close()
	var seen [2]atomic.Int32
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() {
			for seen[1].Load() < 10 && !t.Failed() {
				got, err := follower.Sample(t.Context(), &request)
				matches := 0
				for i := 0; i < 2 && err == nil; i++ {
					if want, _ := sources[i].Sample(t.Context(), &request); wiretest.Difference(want, got) == "" {
						seen[i].Add(1)
						matches++
					}
				}
				if matches != 1 {
					t.Errorf("a batch of neither import: %v", err)
				}
			}
		})
	}
	for seen[0].Load() < 10 && !t.Failed() {
		time.Sleep(time.Millisecond)
	}
	stops[1]()
	stops[0]()
	callers.Wait()
}

// proxy stands before a server, and has meddle answer a request or else pass it on.
func proxy(t *testing.T, dir string, meddle func(w http.ResponseWriter, r *http.Request, pass http.Handler)) string {
	t.Helper()
	address, _ := serve(t, server.Config{Data: dir})
	target, _ := url.Parse(address)
	pass := httputil.NewSingleHostReverseProxy(target)
	pass.Transport, pass.ErrorHandler = &http.Transport{DisableKeepAlives: true}, func(http.ResponseWriter, *http.Request, error) {}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { meddle(w, r, pass) }))
	t.Cleanup(front.Close)
	return front.URL
}

func TestRepliesThatAreCutOffAreAskedForAgain(t *testing.T) {
	t.Parallel()
	fixture := wiretest.Plain(1)
	var posts atomic.Int32
	address := proxy(t, fixture.Save(t), func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		whole := httptest.NewRecorder()
		pass.ServeHTTP(whole, r)
		body := whole.Body.Bytes()
		w.Header().Set("Content-Type", whole.Header().Get("Content-Type"))
		if turn := posts.Load() % 4; turn < 2 { // the other two come in chunks
			w.Header().Set("Content-Length", whole.Header().Get("Content-Length"))
		}
		_, _ = w.Write(body[:len(body)/2])
		w.(http.Flusher).Flush()
		if r.Method == http.MethodPost && posts.Add(1)%2 == 1 {
			panic(http.ErrAbortHandler)
		}
		_, _ = w.Write(body[len(body)/2:])
	})
	local, remote := fixture.Open(t), connect(t, address, client.Options{NoMap: true})
	for _, c := range fixture.Cases {
		expectSame(t, local, remote, c.Request)
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	fixture := wiretest.Plain(1)
	times := make(chan time.Time, 100)
	address := proxy(t, fixture.Save(t), func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.URL.Path != "/sample" {
			pass.ServeHTTP(w, r)
			return
		}
		times <- time.Now()
		failure, status := wire.FailureOf(fault.New(fault.Overloaded, "too busy"))
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(status)
		_, _ = w.Write(wire.Marshal(wire.JSON, failure))
	})
	_, err := connect(t, address, client.Options{Patience: 2 * time.Second}).Sample(t.Context(), &fixture.Cases[0].Request)
	if fault.CodeOf(err) != fault.Overloaded || !containsAll(err, "too busy", address) || len(times) != 2 {
		t.Fatalf("after %d tries: %v", len(times), err)
	}
	if first, second := <-times, <-times; second.Sub(first) < time.Second {
		t.Errorf("the second try came after %s", second.Sub(first))
	}
}

func TestASilentServerIsNamedAndASlowOneAwaited(t *testing.T) {
	t.Parallel()
	fixture := wiretest.Plain(1)
	request := fixture.Cases[0].Request
	stalling := func(t *testing.T, stall func(r *http.Request) time.Duration) string {
		return proxy(t, fixture.Save(t), func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
			whole := httptest.NewRecorder()
			pass.ServeHTTP(whole, r)
			select {
			case <-time.After(stall(r)):
				w.Header().Set("Content-Type", whole.Header().Get("Content-Type"))
				_, _ = w.Write(whole.Body.Bytes())
			case <-r.Context().Done():
			}
		})
	}
	frozen := func(t *testing.T, o client.Options) (string, *source.Source) {
		var stall atomic.Int64
		address := stalling(t, func(*http.Request) time.Duration { return time.Duration(stall.Load()) })
		src := connect(t, address, o)
		stall.Store(int64(time.Hour))
		return address, src
	}
	var cases sync.WaitGroup // they only sleep, so they need not wait for a core each
	defer cases.Wait()
	for name, run := range map[string]func(*testing.T){
		"slow": func(t *testing.T) {
			address := stalling(t, func(r *http.Request) time.Duration {
				return map[string]time.Duration{"/sample": 4500 * time.Millisecond}[r.URL.Path]
			})
			expectSame(t, fixture.Open(t), connect(t, address, client.Options{Patience: time.Second}), request)
		},
		"silent": func(t *testing.T) {
			address, src := frozen(t, client.Options{Patience: time.Second})
			if _, err := src.Sample(t.Context(), &request); fault.CodeOf(err) != fault.Unavailable || !containsAll(err, address, "has not answered") {
				t.Errorf("got %v", err)
			}
		},
		"deadline": func(t *testing.T) {
			address, src := frozen(t, client.Options{})
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			defer cancel()
			if _, err := src.Sample(ctx, &request); !errors.Is(err, context.DeadlineExceeded) || !containsAll(err, address) {
				t.Errorf("got %v", err)
			}
		},
		"closed": func(t *testing.T) {
			_, src := frozen(t, client.Options{})
			time.AfterFunc(200*time.Millisecond, func() { _ = src.Close() })
			if _, err := src.Sample(t.Context(), &request); !containsAll(err, "closed") {
				t.Errorf("got %v", err)
			}
		},
	} {
		cases.Go(func() { t.Run(name, run) })
	}
}

func TestConnectingSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer mute.Close()
	stranger := httptest.NewServer(http.NotFoundHandler())
	defer stranger.Close()
	nobody := harness.FreeAddress(t)
	for address, want := range map[string]string{
		nobody:                      nobody,
		mute.Addr().String():        mute.Addr().String(),
		stranger.URL:                "not as a hopfeed server does",
		"ftp://" + nobody:           "is not an address",
		"":                          "is not an address",
		"http://me:pw123@" + nobody: "HOPFEED_TOKEN",
	} {
		if _, err := client.Connect(t.Context(), address, client.Options{Patience: 500 * time.Millisecond}); !containsAll(err, want) || containsAll(err, "pw123") {
			t.Errorf("%q: got %v, want %q", address, err, want)
		}
	}
	address, _ := serve(t, server.Config{Data: wiretest.Plain(1).Save(t)})
	if _, err := client.Connect(t.Context(), address, client.Options{Dir: wiretest.Plain(2).Save(t)}); fault.CodeOf(err) != fault.Mismatch {
		t.Errorf("a copy of another data set: %v", err)
	}
}
