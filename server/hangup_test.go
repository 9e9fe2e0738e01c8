package server

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/hopfeed/internal/net/credentials"
	"example.com/hopfeed/internal/net/wire/wiretest"
	"example.com/hopfeed/sampler"
)

// newCrawler returns the sampler "crawl", which takes a millisecond for each chunk, and its count of them.
func newCrawler() (*atomic.Int64, sampler.Registry) {
	chunks := new(atomic.Int64)
	return chunks, sampler.Registry{"crawl": func(sampler.Fanout) (sampler.Layer, error) { return crawler{chunks}, nil }}
}

type crawler struct{ chunks *atomic.Int64 }

func (c crawler) Sample(sampler.Chunk) error {
	c.chunks.Add(1)
	time.Sleep(time.Millisecond)
	return nil
}

const crawlChunks = 5000 // of 32 seeds

func TestARequestStopsWhenItsCallerHangsUp(t *testing.T) {
	t.Parallel()
	cert, key := selfSigned(t)
	trust, err := credentials.TLS("", "", cert)
	if err != nil {
		t.Fatal(err)
	}
	trust.ServerName = "127.0.0.1"
	seeds := strings.Repeat("1,", 32*crawlChunks)
	request := fmt.Sprintf(`{"seeds": [%s1], "disjoint": true, "fanouts": [{"k": 1, "sampler": "crawl"}]}`, seeds)
	for name, config := range map[string]Config{"plain": {}, "TLS": {TLSCert: cert, TLSKey: key, TLSCA: cert}} {
		t.Run(name, func(t *testing.T) {
			chunks, samplers := newCrawler()
			config.Data, config.Samplers = wiretest.Plain(1).Save(t), samplers
			servers := startCluster(t, 2, config)
			for _, s := range servers { // one owns the seed, and the other must pass the news on
				chunks.Store(0)
				conn := s.dial("")
				if config.TLSCert != "" {
					conn = tls.Client(conn, trust)
				}
				fmt.Fprintf(conn, postSample, len(request), request)
				waitFor(t, func() bool { return chunks.Load() > 0 })
				_ = conn.Close()
				waitFor(t, func() bool { return servers[0].reserved()+servers[1].reserved() == 0 })
				if chunks.Load() >= crawlChunks {
					t.Error("the request ran to its end")
				}
			}
		})
	}
}

func TestAWaitEndsWhenItsCallerHangsUp(t *testing.T) {
	t.Parallel()
	gate, samplers := newGate()
	s := start(t, Config{Workers: 1, Samplers: samplers})
	defer gate.open()
	s.dial(postSample, len(gatedRequest), gatedRequest)
	<-gate.entered
	s.expect(200, "", "PUT /tables/t", `{"dtype": "float32", "shape": [], "rows": 1, "optimizer": {"name": "sgd", "lr": 1}, "sync": {"workers": 1}}`)
	for i, request := range [][2]string{{"/sample", gatedRequest}, {"/pull", `{"table": "t", "ids": [0], "min_step": 1}`}} {
		_ = s.dial(strings.Replace(postSample, "/sample", request[0], 1), len(request[1]), request[1]).Close()
		waitFor(t, func() bool { return strings.Count(s.logged.String(), `"status":499`) == i+1 })
	}
}

func TestACallerThatOnlyStopsSendingGetsItsReply(t *testing.T) {
	t.Parallel()
	gate, samplers := newGate()
	s := start(t, Config{Samplers: samplers})
	halfClosed, pipelining := s.dial(postSample, len(gatedRequest), gatedRequest), s.dial(postSample, len(gatedRequest), gatedRequest)
	_ = halfClosed.(*net.TCPConn).CloseWrite()
	<-gate.entered
	fmt.Fprint(pipelining, "GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
	time.Sleep(100 * time.Millisecond) // for the server to wonder about both
	gate.open()
	expectOn(t, halfClosed, 200, "nodes")
	if replies, _ := io.ReadAll(pipelining); strings.Count(string(replies), "HTTP/1.1 200 OK") != 2 {
		t.Errorf("two requests in a row got %q", replies)
	}
}

func TestAPushOutlivesItsCaller(t *testing.T) {
	t.Parallel()
	s := start(t, Config{})
	s.expect(200, "", "PUT /tables/t", `{"dtype": "int32", "shape": []}`)
	const push = `{"table": "t", "op": "add", "ids": [1], "data": [7]}`
	s.changing.Lock() // as a reload does
	_ = s.dial(strings.Replace(postSample, "/sample", "/push", 1), len(push), push).Close()
	time.Sleep(100 * time.Millisecond)
	s.changing.Unlock()
	waitFor(t, func() bool { return strings.Contains(s.do("POST /pull", `{"table": "t", "ids": [1]}`).body, "[7]") })
}
