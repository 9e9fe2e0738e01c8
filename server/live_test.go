package server

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

// liveConfig adds a log of the server's own.
func liveConfig(t testing.TB, config Config) Config {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no --live")
	}
	config.Live, config.State = true, t.TempDir()
	return config
}

// edgesInto is an update of the plain graph.
func edgesInto(node, count int) string {
	list := func(value int) string {
		return fmt.Sprintf("[%s%d]", strings.Repeat(fmt.Sprint(value, ","), count-1), value)
	}
	return fmt.Sprintf(`{"edges": {"src": %s, "dst": %s, "data": {"w": %[1]s, "t": %[1]s}}}`, list(7), list(node))
}

func TestWritersAreToldWhyTheyWait(t *testing.T) {
	t.Parallel()
	s := start(t, liveConfig(t, Config{LiveMemory: 64 << 10, QueueWait: time.Millisecond}))
	obstacle := filepath.Join(s.config.State, "graph")
	if err := errors.Join(os.RemoveAll(obstacle), os.WriteFile(obstacle, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	s.expect(200, `"version":1`, "POST /update", edgesInto(1, 4000))
	s.expect(500, "graph", "POST /compact", "")
	if got := s.expect(503, "compaction has failed", "POST /update", edgesInto(1, 1)); !strings.Contains(got.header.Get(slowedHeader), "--live-memory") {
		t.Errorf("the headers are %v", got.header)
	}
	if page := s.do("GET /metrics", "").body; strings.Contains(page, "failures_total 0\n") || strings.Contains(page, "slowed_seconds_total 0\n") {
		t.Errorf("the page is\n%s", page)
	}
	if err := os.Remove(obstacle); err != nil {
		t.Fatal(err)
	}
	s.expect(200, `"compacted_version":1`, "POST /compact", "")
	s.expect(200, `"version":2`, "POST /update", edgesInto(1, 1))
	if err := s.Reload(t.Context()); err == nil {
		t.Error("a live server has reloaded")
	}
}

func TestAnEpochKeepsItsVersionUnderAStream(t *testing.T) {
	t.Parallel()
	s := start(t, liveConfig(t, Config{LiveMemory: 64 << 10}))
	s.expect(200, "", "POST /update", edgesInto(1, 9))
	const batch = `{"split": "train", "fanouts": [3], "weight": "w", "features": ["feat"], "edge_ids": true, "epoch": {"batch": 0, "batch_edges": 300}`
	want := s.expect(200, `"version":1`, "POST /sample", batch+"}").body
	var running sync.WaitGroup
	for writer := range 2 {
		running.Go(func() {
			for i := range maxLastingViews {
				got := s.expect(200, "", "POST /update", edgesInto(writer+i, 100))
				version, _, _ := strings.Cut(got.body[1:], ",")
				s.expect(200, version+",", "POST /sample", batch+","+version+"}")
				s.expect(200, "", "POST /sample", smallRequest)
				s.expect(200, want, "POST /sample", batch+`, "version": 1}`)
			}
		})
	}
	running.Wait()
	waitFor(t, func() bool { return !strings.Contains(s.do("GET /info", "").body, `"compactions":0`) })
	s.expect(200, want, "POST /sample", batch+`, "version": 1}`)
	s.expect(400, "no version 99", "POST /sample", smallRequest, "Hopfeed-Version", "99")
}
