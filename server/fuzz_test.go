package server

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/hopfeed/internal/net/wire"
)

// FuzzRoutes sends any body to each route that takes one. None may make the server fail.
func FuzzRoutes(f *testing.F) {
	s, _ := serveFixture(f, "plain", Config{
		MaxSeeds: 1000, MaxHops: 4, MaxNodes: 20_000, MaxEdges: 20_000, MaxBytes: 1 << 20, MaxTableBytes: 16 << 20,
		RequestTimeout: time.Second, LogLevel: "error",
	})
	s.client.Transport = &http.Transport{} // a connection for each input would use up the ports
	f.Cleanup(s.client.CloseIdleConnections)
	var lines []string
	for _, c := range recorded(f) {
		for _, e := range c.Exchanges {
			if c.Graph != "plain" || len(e.Request) == 0 {
				continue
			}
			if !slices.Contains(lines, e.Line) {
				lines = append(lines, e.Line)
				s.send(c.Format, e.Line, e.Request) // which creates the tables
			}
			f.Add(uint8(slices.Index(lines, e.Line)), uint8(c.Format), e.Request)
		}
	}
	f.Fuzz(func(t *testing.T, route, format uint8, body []byte) {
		s := &running{Server: s.Server, t: t, client: s.client}
		line := lines[int(route)%len(lines)]
		if strings.HasPrefix(line, "PUT") { // under a name that is free again afterwards
			line += "2"
			defer s.do("DELETE"+strings.TrimPrefix(line, "PUT"), "")
		}
		if got := s.send(wire.Format(format&1), line, body); got.Status == 500 {
			t.Errorf("%s: %s", line, got.Reply)
		}
	})
}

// FuzzUpdates sends any update. It makes one version or none, and the graph stays readable.
func FuzzUpdates(f *testing.F) {
	s := start(f, liveConfig(f, Config{MaxEdges: 1 << 20, NoSync: true, LogLevel: "error"}))
	s.client.Transport = &http.Transport{}
	f.Cleanup(s.client.CloseIdleConnections)
	f.Add(edgesInto(1, 2))
	f.Add(`{"remove_edges": [2], "remove_pairs": [[7, 1]], "remove_nodes": [9], "client": "c", "seq": 1}`)
	f.Add(`{"nodes": {"ids": [7, 1000], "data": {}}, "existing": "keep", "create_nodes": true}`)
	f.Fuzz(func(t *testing.T, body string) {
		s := &running{Server: s.Server, t: t, client: s.client}
		version := func() int {
			got := s.expect(200, "", "POST /sample", `{"seeds": [1, 7], "fanouts": [3, 3], "unknown_seeds": "isolated", "edge_features": ["w"]}`)
			var batch struct{ Version int }
			if err := json.Unmarshal([]byte(got.body), &batch); err != nil {
				t.Fatal(err)
			}
			return batch.Version
		}
		before, got := version(), s.send(wire.JSON, "POST /update", []byte(body))
		if made := version() - before; got.Status == 500 || made > 1 || made != 0 && got.Status != 200 {
			t.Errorf("status %d, and %d new versions: %s", got.Status, made, got.Reply)
		}
	})
}
